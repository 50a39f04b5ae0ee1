"""Have Jupyter Book write the pages whose text or outputs have changed."""

import json
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from latentscale.errors import StudyError
from latentscale.files import listed
from latentscale.fingerprint import digest
from latentscale.memory import uncollected
from latentscale.progress import plain_console
from latentscale.publishing.chapters import Chapter
from latentscale.publishing.pages import page_name
from latentscale.publishing.sources import LIBRARY, digest_files, files_in
from latentscale.publishing.states import installed


def write_site(
    root: Path, pages: Sequence[Path], chapters: Sequence[Chapter], profile: str, preview: bool
) -> Path:
    """Bring the site up to date, and return the path of its first page."""
    book, output = root / "book", root / "_build" / ("preview" if preview else "")
    html, marker = output / "html", output / "stamp"
    names = {page: page_name(book, page) for page in pages}
    executed = {chapter.page: [chapter.executed] for chapter in chapters}
    tools = [
        root / "_config.yml",
        book / "_toc.yml",
        *listed(book, "*.bib"),
        *files_in(LIBRARY / "publishing", book / "_static"),  # Sphinx copies these only with a page
    ]
    now: dict[str, Any] = {
        "frame": digest(profile, list(names.values()), digest_files(tools)),
        "pages": {
            name: digest_files([page, *executed.get(page, ())]) for page, name in names.items()
        },
        # Sphinx knows which pages show these: images, included files and docstrings.
        "others": digest_files(path for path in files_in(book, LIBRARY) if path not in names),
    }
    before = {}
    with suppress(OSError, ValueError):
        before = json.loads(marker.read_bytes())
    whole = (
        isinstance(before, dict)
        and before.get("frame") == now["frame"]
        and set(before.pop("installed")) <= set(installed())
        and before.pop("listing") == _listing(html)
    )
    if not (whole and before == now):
        marker.unlink(missing_ok=True)
        for old in [] if whole else (html, output / ".doctrees", output / "jupyter_execute"):
            shutil.rmtree(old, ignore_errors=True)
        changed = [
            n for n, state in now["pages"].items() if not whole or before["pages"][n] != state
        ]
        plain_console().print(f"Writing {len(changed)} of {len(pages)} pages")
        outputs = {names[chapter.page]: str(chapter.executed) for chapter in chapters}
        contents = _preview_contents(output, [*names.values()]) if preview else book / "_toc.yml"
        settings = {"changed": changed, "outputs": outputs, "profile": profile}
        failed = _run_sphinx(root, output, contents, settings, strict=not preview)
        shutil.rmtree(html / "assets", ignore_errors=True)
        for chapter in chapters:
            shutil.copytree(chapter.assets, html / "assets", dirs_exist_ok=True)
        if failed:
            raise StudyError("Jupyter Book gave the warnings or errors above")
        marker.write_text(json.dumps(now | {"installed": installed(), "listing": _listing(html)}))
    return html / f"{names[pages[0]]}.html"


def _listing(html: Path) -> str:
    return digest(list(map(str, listed(html, "**/*"))))


def _preview_contents(output: Path, names: list[str]) -> Path:
    others = {"chapters": [{"file": name} for name in names[1:]]} if names[1:] else {}
    output.mkdir(exist_ok=True)
    (output / "_toc.yml").write_text(json.dumps({"format": "jb-book", "root": names[0], **others}))
    return output / "_toc.yml"


@uncollected()
def _run_sphinx(root: Path, output: Path, contents: Path, settings: dict, strict: bool) -> bool:
    """Whether it failed."""
    from jupyter_book.sphinx import build_sphinx

    shutil.rmtree(output / ".jupyter_cache", ignore_errors=True)
    return bool(
        build_sphinx(
            root / "book",
            output / "html",
            noconfig=True,
            path_config=root / "_config.yml",
            confoverrides={
                "external_toc_path": contents.as_posix(),
                "nb_execution_mode": "cache",
                "nb_execution_cache_path": str(output / ".jupyter_cache"),
                "latex_individualpages": False,
                **{f"latentscale_{name}": value for name, value in settings.items()},
            },
            quiet=True,
            warningiserror=strict,
            keep_going=True,
        )
    )

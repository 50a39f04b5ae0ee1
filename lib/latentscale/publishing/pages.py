"""Where the book is, and which pages it has."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from sphinx_external_toc.parsing import MalformedError, parse_toc_data

from latentscale.errors import LatentScaleError, StudyError
from latentscale.publishing.sources import files_in
from latentscale.study.project import find_project
from latentscale.study.yaml_files import read_yaml

_PAGE_SUFFIXES = (".md", ".ipynb")


def book_root() -> Path:
    """The project around the working directory."""
    root = find_project()
    if root is None or not (root / "book").is_dir():
        raise StudyError(
            "There is no book here. Go to a folder that has _config.yml, book/ and params/, "
            "or make one with: latentscale init DIR"
        )
    return root


def listed_pages(book: Path) -> list[Path]:
    """The pages in `_toc.yml`, in the book's order."""
    return list(dict.fromkeys(page for _, pages in listed_parts(book) for page in pages))


def listed_parts(book: Path) -> list[tuple[str, list[Path]]]:
    """The front page, and then the caption and the pages of each part."""
    contents = book / "_toc.yml"
    try:
        site = parse_toc_data(read_yaml(contents))
    except (LatentScaleError, MalformedError) as error:
        raise StudyError(f"Cannot read {contents}: {' '.join(str(error).split())}") from None

    def under(names: list[str]) -> Iterator[Path]:
        for name in names:
            yield _page(book, name)
            yield from under(site[name].child_files())

    parts = [(part.caption or "", list(under(part.files()))) for part in site.root.subtrees]
    return [("", [_page(book, site.root.docname)]), *parts]


def page_name(book: Path, page: Path) -> str:
    """As in `_toc.yml`: its path from `book`, without a suffix."""
    return page.relative_to(book).with_suffix("").as_posix()


def chosen_pages(book: Path, names: Sequence[str]) -> list[Path]:
    """The named pages, those in the named folders, and the bibliography that they cite."""
    pages = []
    for name in (name.removeprefix("book/") for name in names):
        inside = [path for path in files_in(book / name) if path.suffix in _PAGE_SUFFIXES]
        pages += inside or [_page(book, name)]
    return list(dict.fromkeys([*pages, *book.glob("references.md")]))


def read_notebook(page: Path) -> Any:
    """A page as a notebook; None if it is plain Markdown."""
    import nbformat
    from myst_nb.core.read import is_myst_markdown_notebook, read_myst_markdown_notebook

    text = page.read_text(encoding="utf-8-sig")
    try:
        if page.suffix == ".ipynb":
            return nbformat.reads(text, as_version=4)
        if is_myst_markdown_notebook(text):
            return read_myst_markdown_notebook(text, path=page)
    except Exception as error:  # the readers' errors have no common base
        raise StudyError(f"{page} is not a valid notebook: {error}") from None
    return None


def _page(book: Path, name: str) -> Path:
    for path in (book / f"{name}{suffix}" for suffix in ("", *_PAGE_SUFFIXES)):
        if path.is_file() and path.resolve().is_relative_to(book.resolve()):
            return path
    raise StudyError(f"There is no page {name} in {book}")

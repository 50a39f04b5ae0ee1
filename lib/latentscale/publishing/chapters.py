"""Execute the book's chapters side by side, and keep their outputs for as long as they hold."""

import re
import shutil
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

import nbformat
from dask.system import CPU_COUNT
from jupyter_cache import get_cache
from jupyter_cache.base import CacheBundleIn
from myst_nb.core.read import is_myst_markdown_notebook, read_myst_markdown_notebook
from nbformat import NotebookNode

from latentscale.errors import StudyError
from latentscale.files import write_atomically
from latentscale.fingerprint import digest
from latentscale.progress import plain_console, progress_bar
from latentscale.publishing import ASSETS
from latentscale.study.jupyter import Kernels, NotebookError

# Whichever chapter first needs a kernel is told that it is being compiled. Readers need not be.
_NOTICE = re.compile(r"latentscale: compiling .*\n?")


@dataclass(frozen=True)
class Chapter:
    """A page with code. Its `folder` is named after its code and all that the code can see."""

    page: Path
    source: NotebookNode
    folder: Path

    @property
    def executed(self) -> Path:
        return self.folder / "executed.ipynb"

    @property
    def assets(self) -> Path:
        return self.folder / "assets"


def read_notebook(page: Path) -> NotebookNode | None:
    """A page as a notebook; None if it is plain Markdown."""
    text = page.read_text(encoding="utf-8")
    try:
        if page.suffix == ".ipynb":
            return nbformat.reads(text, as_version=4)
        return (
            read_myst_markdown_notebook(text, path=page)
            if is_myst_markdown_notebook(text)
            else None
        )
    except Exception as error:  # the readers' errors have no common base
        raise StudyError(f"{page} is not a valid notebook: {error}") from None


def read_chapters(pages: Sequence[Path], state: str, cache: Path) -> list[Chapter]:
    """The pages that are notebooks. `state` is a digest of all that their code can see."""
    chapters = []
    for page in pages:
        if (source := read_notebook(page)) is None:
            continue
        code = [(cell.source, cell.metadata) for cell in source.cells if cell.cell_type == "code"]
        key = digest(state, str(page), code, source.metadata.get("kernelspec"))
        chapters.append(Chapter(page, source, cache / key))
    return chapters


def execute_chapters(
    chapters: Sequence[Chapter], environment: Mapping[str, str], workers: int | None
) -> None:
    """Execute those that have no outputs yet. One that raises does not stop the others."""
    due = [chapter for chapter in chapters if not chapter.executed.exists()]
    if not due:
        return
    console, failures = plain_console(), []
    console.print(f"Executing {len(due)} of {len(chapters)} chapters")
    kernels, threads = Kernels(), ThreadPoolExecutor(workers or CPU_COUNT)
    try:
        with progress_bar() as bar:
            futures = [threads.submit(_execute, chapter, kernels, environment) for chapter in due]
            for future in bar.track(as_completed(futures), total=len(due)):
                if failure := future.result():
                    failures.append(failure)
                    console.print(f"Failed: {failure}")
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        kernels.close()
    if failures:
        raise StudyError(f"{len(failures)} of {len(due)} chapters failed. First: {failures[0]}")


def fill_jupyter_cache(chapters: Sequence[Chapter], folder: Path) -> None:
    """Make a cache of just these outputs, from which Jupyter Book takes them."""
    shutil.rmtree(folder, ignore_errors=True)
    cache = get_cache(folder)
    for chapter in chapters:
        notebook = nbformat.read(chapter.executed, as_version=4)
        timing = {"execution_seconds": notebook.metadata.pop("seconds")}
        bundle = CacheBundleIn(notebook, str(chapter.page), data=timing)
        cache.cache_notebook_bundle(bundle, check_validity=False, overwrite=True)


def _execute(chapter: Chapter, kernels: Kernels, environment: Mapping[str, str]) -> str:
    """Execute a chapter, and describe its failure if it fails."""
    shutil.rmtree(chapter.folder, ignore_errors=True)
    chapter.assets.mkdir(parents=True)
    notebook, variables = chapter.source, {**environment, ASSETS: str(chapter.assets)}
    try:
        with kernels.new(variables=variables, code=str(notebook.cells)) as kernel:
            started = time.perf_counter()
            kernel.run(notebook)
    except NotebookError as error:
        failed = chapter.folder / "failed.ipynb"
        write_atomically(failed, nbformat.writes(notebook).encode())
        return f"{chapter.page}: {' '.join(str(error).split())}\nSee {failed}"
    for cell in notebook.cells:
        if "outputs" in cell:
            cell.outputs = [
                out for out in cell.outputs if not _NOTICE.fullmatch(out.get("text", ""))
            ]
    notebook.metadata.seconds = time.perf_counter() - started
    notebook.metadata.language_info = {"name": "python", "pygments_lexer": "ipython3"}
    write_atomically(chapter.executed, nbformat.writes(notebook).encode())
    return ""

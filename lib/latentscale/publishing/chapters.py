"""Execute the book's chapters side by side, and keep their outputs for as long as they hold."""

import json
import re
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from latentscale.errors import StudyError
from latentscale.files import write_atomically
from latentscale.fingerprint import digest, fingerprint
from latentscale.progress import counting, plain_console
from latentscale.publishing import ASSETS
from latentscale.publishing.pages import read_notebook
from latentscale.publishing.sources import library_sources
from latentscale.publishing.states import installed
from latentscale.study.reads import Read
from latentscale.study.runner import START, cores

# Whichever chapter first needs a kernel is told that it is being compiled. Readers need not be.
_NOTICE = re.compile(r"latentscale: compiling .*\n?")
_WATCHING = "latentscale.publishing.watching"
_UNTIMED = 1.5  # seconds


@dataclass(frozen=True)
class Chapter:
    """A page with code. Its `folder` has the last execution, with a record of what that read."""

    page: Path
    source: Any
    folder: Path

    @property
    def executed(self) -> Path:
        return self.folder / "executed.ipynb"

    @property
    def assets(self) -> Path:
        return self.folder / "assets"

    @cached_property
    def code(self) -> str:
        return "\n".join(cell.source for cell in self.source.cells if cell.cell_type == "code")

    @cached_property
    def key(self) -> str:
        code = [(one.source, one.metadata) for one in self.source.cells if one.cell_type == "code"]
        return digest(str(self.page), code, self.source.metadata.get("kernelspec"), _recorder())

    @cached_property
    def record(self) -> dict[str, Any]:
        with suppress(OSError, ValueError):
            return json.loads((self.folder / "record.json").read_bytes())
        return {}

    @property
    def seconds(self) -> float:
        return self.record.get("seconds", _UNTIMED)


def read_chapters(book: Path, pages: Sequence[Path], cache: Path) -> list[Chapter]:
    """The pages that are notebooks."""
    return [
        Chapter(page, source, cache / digest(page.relative_to(book).as_posix()))
        for page in pages
        if (source := read_notebook(page)) is not None
    ]


def stale(chapters: Sequence[Chapter], state: Callable[[Read], str]) -> list[Chapter]:
    """Those whose code, or anything that it read or called, has changed since it last ran."""
    packages, sources = set(installed()), library_sources()  # a further package changes nothing

    def holds(chapter: Chapter, record: dict[str, Any]) -> bool:
        return (
            record.get("key") == chapter.key
            and chapter.executed.exists()
            and packages.issuperset(record["installed"])
            and all(state(tuple(read)) == was for read, was in record["reads"])
            and (record["sources"] == sources or fingerprint(*record["reach"]) == record["library"])
        )

    return [chapter for chapter in chapters if not holds(chapter, chapter.record)]


def kernels_for(chapters: Sequence[Chapter], workers: int | None) -> int:
    """How many are worth starting for these chapters."""
    worth = round(sum(chapter.seconds for chapter in chapters) / START)
    return max(1, min(len(chapters), workers or min(cores(), worth)))


class Executor(ExitStack):
    """Threads that each keep a kernel for some `chapters`. Its environment has the `variables`."""

    def __init__(
        self, variables: Mapping[str, str], chapters: Sequence[Chapter], workers: int | None
    ) -> None:
        from latentscale.study.jupyter import Kernels

        super().__init__()
        self._variables, self._workers = variables, kernels_for(chapters, workers)
        self._chapters = sorted(chapters, key=lambda chapter: -chapter.seconds)
        self._found = {"installed": installed(), "sources": library_sources()}
        self._kernels, self._threads = Kernels(), ThreadPoolExecutor(self._workers)
        self.callback(self._kernels.close)
        self.callback(self._threads.shutdown, wait=False, cancel_futures=True)

    def warm_up(self) -> None:
        """Start the kernels in the background, as the studies are still running."""

        def start(chapter: Chapter) -> None:
            with self._kernels.new(code=chapter.code):
                pass

        for chapter in self._chapters[: self._workers]:
            self._threads.submit(start, chapter)

    def execute(self) -> None:
        """A chapter that raises does not stop the others."""
        chapters = self._chapters
        failures, total = [], sum(chapter.seconds for chapter in chapters)
        futures = {self._threads.submit(self._execute, c): c for c in chapters}
        with counting("chapters", len(chapters), total) as advance:
            for future in as_completed(futures):
                if failure := future.result():
                    failures.append(failure)
                    plain_console().print(f"Failed: {failure}")
                advance(futures[future].seconds)
        if failures:
            raise StudyError(
                f"{len(failures)} of {len(chapters)} chapters failed. First: {failures[0]}"
            )

    def _execute(self, chapter: Chapter) -> str:
        """Execute a chapter in its page's folder, and describe its failure if it fails."""
        import nbformat

        from latentscale.study.jupyter import NotebookError

        shutil.rmtree(chapter.folder, ignore_errors=True)
        chapter.assets.mkdir(parents=True)
        notebook, variables = chapter.source, {**self._variables, ASSETS: str(chapter.assets)}
        reads = chapter.folder / "reads.json"
        try:
            with self._kernels.new(None, variables, chapter.code, chapter.page.parent) as kernel:
                started = time.perf_counter()
                scratch = str(chapter.assets), str(kernel.folder)
                kernel.call_function(_WATCHING, "watch", chapter.code, *scratch)
                kernel.run(notebook)
                kernel.call_function(_WATCHING, "write_record", str(reads))
        except NotebookError as error:
            failed = chapter.folder / "failed.ipynb"
            write_atomically(failed, nbformat.writes(notebook).encode())
            return f"{chapter.page}: {' '.join(str(error).split())}\nSee {failed}"
        for cell in (cell for cell in notebook.cells if "outputs" in cell):
            cell.outputs = [o for o in cell.outputs if not _NOTICE.fullmatch(o.get("text", ""))]
        notebook.metadata.seconds = seconds = time.perf_counter() - started
        notebook.metadata.language_info = {"name": "python", "pygments_lexer": "ipython3"}
        write_atomically(chapter.executed, nbformat.writes(notebook).encode())
        record = json.loads(reads.read_bytes())
        record |= {"key": chapter.key, "seconds": seconds, **self._found}
        write_atomically(chapter.folder / "record.json", json.dumps(record).encode())
        reads.unlink()
        return ""


@cache
def _recorder() -> str:
    """The code that makes a chapter's record. One that other code made cannot be trusted."""
    return fingerprint([__name__, _WATCHING], ["Executor", "execute", "watch", "write_record"])

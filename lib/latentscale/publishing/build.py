"""Build the book: the studies, then the chapters, then the pages, each only if it is stale."""

import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from filelock import FileLock

from latentscale.errors import StudyError
from latentscale.files import listed
from latentscale.progress import QUIET, plain_console
from latentscale.publishing.chapters import Chapter, Executor, read_chapters, stale
from latentscale.publishing.pages import book_root, chosen_pages, listed_pages
from latentscale.publishing.site import write_site
from latentscale.publishing.states import states
from latentscale.study import project
from latentscale.study.jobs import Job
from latentscale.study.params import book_studies, with_originals
from latentscale.study.runner import plan, run_studies


class Build:
    """The book around the working directory, at a profile; or a preview of some `chapters`."""

    def __init__(self, profile: str, chapters: Sequence[str], results: Path | None) -> None:
        self.root, self.profile = book_root(), profile
        results = results or project.default_results(self.root / "params" / "any.yml")
        self.store = results.resolve()
        book, studies = self.root / "book", [] if chapters else with_originals(book_studies())
        self.pages = chosen_pages(book, chapters) if chapters else listed_pages(book)
        self.chapters = read_chapters(book, self.pages, self.root / "_build" / "chapters")
        self.scopes = [study.select(profile) for study in studies]

    def jobs(self) -> list[Job]:
        """The notebooks that the studies lack."""
        return plan(self.scopes, self.store)

    def due(self, jobs: Sequence[Job]) -> list[Chapter]:
        """The chapters that are stale, or will be once `jobs` have stored their results."""
        now = states(self.profile, self.store, (scope.study for scope in self.scopes))
        filled = {("listing", str(self.store / job.study.name / job.key)) for job in jobs}
        return stale(self.chapters, lambda read: "" if read in filled else now(read))


def build_book(
    profile: str = "quick",
    chapters: Sequence[str] = (),
    *,
    results: Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Path:
    """Build the book around the working directory, and return the path of its first page.

    With `chapters`, pages or folders under `book/`, build a preview of those alone. It runs only
    the studies that they load, and warnings, such as of links to other pages, are not errors.
    """
    build = Build(profile, chapters, results)
    output = build.root / "_build"
    variables = {
        project.PROJECT: str(build.root),
        project.PROFILE: profile,
        project.RESULTS: str(build.store),
        QUIET: "1",
    }
    if chapters:
        options = {"workers": workers, "scheduler": scheduler}
        variables[project.RUN_MISSING] = " ".join(f"--{k}={v}" for k, v in options.items() if v)
    try:
        with ExitStack() as stack:
            output.mkdir(exist_ok=True)
            stack.enter_context(FileLock(output / ".lock"))
            jobs = build.jobs()
            due, names = build.due(jobs), {job.study.name for job in jobs}
            executor = stack.enter_context(Executor(variables, due, workers))
            if pending := [scope for scope in build.scopes if scope.study.name in names]:
                executor.warm_up()
                run_studies(pending, build.store, workers=workers, scheduler=scheduler)
            elif not chapters:
                plain_console().print(f"The studies are up to date at the {profile} profile")
            for unused in {*listed(output, "chapters/*/")} - {one.folder for one in build.chapters}:
                if not chapters:
                    shutil.rmtree(unused)
            if due:
                plain_console().print(f"Executing {len(due)} of {len(build.chapters)} chapters")
                executor.execute()
            return write_site(build.root, build.pages, build.chapters, profile, bool(chapters))
    except OSError as error:
        raise StudyError(f"Cannot build the book in {output}: {error}") from None

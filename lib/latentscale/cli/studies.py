"""The commands that run studies, export their results and build the book."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from latentscale.errors import StudyError

_NOTEBOOKS = Path("notebooks")

Params = Annotated[Path, typer.Argument(help="A params file, such as params/bauer_sterba.yml.")]
Profile = Annotated[str, typer.Option(help="smoke, quick, paper, or another in the params file.")]
Replications = Annotated[int | None, typer.Option(help="Instead of the profile's number.")]
Only = Annotated[
    list[str] | None,
    typer.Option(metavar="FACTOR=LEVEL", help="Keep the conditions with this level. Repeatable."),
]
Workers = Annotated[int | None, typer.Option(min=1, help="Local processes. Default: one a core.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Use this Dask cluster, not a local one.")
]
Results = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The result store. Default: results/.")
]


def run(
    params: Params,
    profile: Profile = "quick",
    replications: Replications = None,
    only: Only = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    results: Results = None,
) -> None:
    """Compute whatever a study's results lack."""
    from latentscale.study import load_study
    from latentscale.study.runner import run_studies

    scope = load_study(params).select(profile, replications, _selection(only))
    with _resumable():
        run_studies([scope], results, workers=workers, scheduler=scheduler)


def verify(
    params: Annotated[
        list[Path] | None, typer.Argument(help="Params files. Default: all those in params/.")
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    results: Results = None,
) -> None:
    """After a change of code, adopt the results that it leaves as they were.

    It repeats a few replications of each condition. If one moves, its whole study is left alone.
    """
    from latentscale.study.params import book_studies, load_study, with_originals
    from latentscale.study.verification import verify_studies

    studies = list(map(load_study, params)) if params else with_originals(book_studies())
    with _resumable():
        verify_studies(studies, results, workers=workers, scheduler=scheduler)


def export(
    params: Params,
    out: Annotated[Path, typer.Argument(help="A .csv, .parquet or .xlsx file to write.")],
    profile: Profile = "quick",
    replications: Replications = None,
    only: Only = None,
    results: Results = None,
    superseded: Annotated[
        bool, typer.Option("--superseded", help="Write those of earlier parameters or code.")
    ] = False,
) -> None:
    """Write a study's raw results, one row per replication, estimator and parameter."""
    from latentscale.study import export as files
    from latentscale.study.loading import load_results, load_superseded
    from latentscale.study.params import load_study

    files.check_destination(out)
    selection = _selection(only)
    if superseded:
        table = load_superseded(load_study(params), results, replications, selection)
    else:
        table = load_results(
            params, profile, replications=replications, only=selection, results=results
        )
    files.export(table, out)
    print(f"Wrote {len(table):,} {'superseded ' if superseded else ''}rows to {out}")


def status(
    params: Annotated[
        Path | None, typer.Argument(help="A params file. Default: the whole book.")
    ] = None,
    profile: Profile = "quick",
    workers: Workers = None,
    results: Results = None,
) -> None:
    """Check every study, and say what a build would run and for about how long.

    With a params file, check that one, show how much of each profile is stored, and list its
    superseded results.
    """
    from latentscale.study.project import require_book_extra

    require_book_extra()
    if params is None:
        from latentscale.publishing.forecast import forecast

        print(*forecast(profile, results, workers), sep="\n")
    else:
        from latentscale.study.status import study_status

        print(study_status(params, results))


def build(
    profile: Profile = "quick",
    chapter: Annotated[
        list[str] | None,
        typer.Option(help="Preview just this page or folder of book/. Repeatable."),
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    results: Results = None,
    pdf: Annotated[bool, typer.Option("--pdf", help="Also print it to _build/book.pdf.")] = False,
) -> None:
    """Run what is missing, then build the book in _build/html."""
    from latentscale.study.project import require_book_extra

    require_book_extra()
    from latentscale.publishing.build import build_book
    from latentscale.publishing.pages import book_root

    if pdf and chapter:
        raise StudyError("--pdf prints the whole book, so it cannot go with --chapter")
    with _resumable():
        page = build_book(
            profile, chapter or (), results=results, workers=workers, scheduler=scheduler
        )
    print(f"The book is at {page}")
    if pdf:
        from latentscale.publishing.pdf import write_pdf

        print(f"The PDF is at {write_pdf(book_root(), profile)}")
    if (folder := book_root() / _NOTEBOOKS).is_dir():
        from latentscale.publishing.lab import Lab

        if edited := Lab(book_root() / "book", folder).edited():
            print(f"It lacks your edits to the notebooks of {', '.join(edited)}.")
            print("To carry them over, run: make from-lab (or latentscale notebooks --to-book)")


def init(folder: Annotated[Path, typer.Argument(help="A new or empty folder.")]) -> None:
    """Write the book's sources and params files to a folder, to edit and build there."""
    from latentscale.publishing.sources import copy_sources

    copy_sources(folder)
    print(f"Wrote the book's sources to {folder}. In that folder, run: latentscale build")


@contextmanager
def _resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        message = "Stopped. What was finished is kept, and the same command goes on from there."
        print(f"\n{message}", file=sys.stderr)
        raise


def _selection(only: list[str] | None) -> dict[str, list[str]]:
    selection: dict[str, list[str]] = {}
    for item in only or ():
        factor, equals, level = item.partition("=")
        if not equals:
            raise StudyError(f"--only takes FACTOR=LEVEL, such as clusters=25, not {item!r}")
        selection.setdefault(factor, []).append(level)
    return selection


def notebooks(
    folder: Annotated[Path, typer.Argument(help="Where they are kept.")] = _NOTEBOOKS,
    profile: Profile = "quick",
    to_book: Annotated[
        bool, typer.Option("--to-book", help="Carry their edits back to the pages in book/.")
    ] = False,
) -> None:
    """Write the book's pages as notebooks, to run in Jupyter. No edit of yours is overwritten."""
    from latentscale.study.project import require_book_extra

    require_book_extra()
    from latentscale.publishing.lab import Lab
    from latentscale.publishing.pages import book_root

    lab = Lab(book_root() / "book", folder)
    for line in lab.carry_back() if to_book else lab.write(profile):
        print(line)

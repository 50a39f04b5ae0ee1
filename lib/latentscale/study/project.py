"""Where a book's sources and results lie, and which profile is in force."""

import os
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from latentscale.errors import StudyError
from latentscale.study.reads import note, unrecorded

# The build tells its chapters' kernels these things through the environment.
PROJECT = "LATENTSCALE_PROJECT"
RESULTS = "LATENTSCALE_RESULTS"
PROFILE = "LATENTSCALE_PROFILE"
RUN_MISSING = "LATENTSCALE_RUN_MISSING"
"""If this is set, to options of `run`, loading results computes those that are missing."""

ORIGINAL = "original"
"""The folder in `params/` that keeps each study as the book's text describes it."""

_BOOK_EXTRA = "distributed cryptography filelock ipykernel jupyter_book jupytext papermill ruamel"


def require_book_extra() -> None:
    """Refuse to go on without the tool chain of the studies and the book."""
    if missing := _not_installed(_BOOK_EXTRA):
        raise StudyError(
            f"Studies and the book need the [book] extra ({missing[0]} is not installed). "
            'In a clone of latentscale, run: pip install ".[book]"'
        )


@cache
def _not_installed(names: str) -> list[str]:
    return [name for name in names.split() if find_spec(name) is None]


def current_profile() -> str:
    """The profile being built, and otherwise `quick`."""
    profile = os.environ.get(PROFILE, "quick")
    note(("profile",), lambda: profile)
    return profile


@unrecorded()
def shipped_sources() -> Path:
    """The book that came with this library: a copy inside a wheel, or else the checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "_sources" if (package / "_sources").is_dir() else package.parents[1]


@unrecorded()
def find_project(near: Path | None = None) -> Path | None:
    """The folder with `_config.yml` and `params/` around `near` or the working directory."""
    starts = [near, os.environ.get(PROJECT), Path.cwd()]
    for start in (Path(start).resolve() for start in starts if start):
        for folder in (start, *start.parents):
            if (folder / "_config.yml").is_file() and (folder / "params").is_dir():
                return folder
    return None


def params_folder() -> Path:
    """The folder of the book's studies."""
    return (find_project() or shipped_sources()) / "params"


def find_params(params: str | os.PathLike[str]) -> Path:
    """The path of a params file, given as a path or as the name of one of the book's studies."""
    path = Path(params)
    if path.suffix or path.parts[:-1] not in ((), (ORIGINAL,)):
        return path
    return params_folder() / f"{path}.yml"


def original_of(params_file: Path) -> Path | None:
    """The file with the design that the book's text describes, if this is the reader's copy."""
    original = params_file.parent / ORIGINAL / params_file.name
    return original if original.is_file() else None


def copy_of(params_file: Path) -> Path | None:
    """The reader's copy, if this is an original."""
    folder = params_file.absolute().parent
    copy = folder.with_name(params_file.name) if folder.name == ORIGINAL else None
    return copy if copy and copy.is_file() else None


def default_results(params_file: Path) -> Path:
    """`results/` in the project of a params file, or else in the working directory."""
    note(("store",), lambda: os.environ.get(RESULTS, ""))
    if RESULTS in os.environ:
        return Path(os.environ[RESULTS])
    project = find_project(params_file.parent)
    installed = project is not None and project.name == "_sources"
    return (Path.cwd() if project is None or installed else project) / "results"

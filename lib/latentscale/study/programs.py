"""The code behind a study's estimators: its notebook, and any files of the reader's own."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from latentscale.errors import StudyError
from latentscale.fingerprint import fingerprint_of
from latentscale.messages import first_line
from latentscale.study.declarations import own_estimators
from latentscale.syntax import Piece, whole


@dataclass(frozen=True)
class Program:
    """The code behind some of a study's estimators: the notebook's, or a file of the reader's too.

    Each has its own key for a condition, so that an edit to that file costs only its own fits.
    """

    code: str
    """A digest of the `sources`, and of the library's code behind them."""
    sources: tuple[Piece, ...]
    estimators: list[str]
    files: dict[str, tuple[str, bytes]]
    """For each name in the notebook's `inputs`, what its file is called there, and its contents."""


def programs_of(
    notebook: Sequence[Piece],
    estimators: Sequence[str],
    own: Mapping[str, Path],
    inputs: Mapping[str, Path],
) -> list[Program]:
    """The notebook's own program first, and then one for each file of estimators."""
    files = {
        name: (name + re.sub(r"[^\w.]", "", path.suffix), _read(f"inputs.{name}", path))
        for name, path in inputs.items()
    }
    modules = [_parsed(p, files[name][1]) for name, p in inputs.items() if p.suffix == ".py"]
    found: dict[str, Program] = {}
    for name in sorted(estimators, key=own.__contains__):
        sources, added = (*notebook, *modules), {}
        if name in own:
            added[name] = f"{name}.estimator.py", _read("estimators", own[name])
            sources += (_parsed(own[name], added[name][1]),)
        code = fingerprint_of(*sources)
        found.setdefault(code, Program(code, sources, [], dict(files))).files.update(added)
        found[code].estimators.append(name)
    return list(found.values())


def _read(key: str, path: Path) -> bytes:
    """A file that a params file names under `key`."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise StudyError(f"{key}: cannot read {path}: {error.strerror}") from None


def split_estimators(entries: Sequence[str], folder: Path) -> tuple[list[str], dict[str, Path]]:
    """The estimators' names, and the file of each that is given as `file.py:function`."""
    names, files = [], {}
    for entry in entries:
        file, _, name = entry.rpartition(":") if ".py:" in entry else ("", "", entry)
        if name.endswith(".py"):
            raise StudyError(f"estimators: name the function too, as {name}:my_function")
        names.append(name)
        if file:
            files[name] = folder / file
    if len(set(names)) < len(names):
        raise StudyError("estimators: one is listed twice")
    return names, files


def _parsed(path: Path, content: bytes) -> Piece:
    try:
        return whole(content.decode("utf-8-sig"))
    except (SyntaxError, ValueError) as error:
        raise StudyError(f"{path} is not valid Python: {error}") from None


def check_function(name: str, path: Path) -> None:
    """Refuse an estimator that its file does not give."""
    try:
        found = own_estimators([name], {name: str(path)})[name]
    except Exception as error:  # the reader's code can raise anything
        if error.args != (name,):
            cause = f"{type(error).__name__}: {first_line(error)}"
            raise StudyError(f"estimators: {path} raised {cause}") from None
        found = None
    if not callable(found):
        raise StudyError(f"estimators: {path} defines no function {name!r}")

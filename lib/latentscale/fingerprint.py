"""A digest of the code behind a number. It keys results, executed chapters and compiled kernels."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from latentscale import syntax
from latentscale.files import checksum, listed
from latentscale.syntax import Piece

_PACKAGE = Path(__file__).parent

_SHORT = 2000  # characters
_BY_ANY_NAME = {"getattr", "attrgetter", "methodcaller", "eval", "exec", "globals", "import_module"}


def fingerprint(imports: Iterable[str], mentions: Iterable[str] = ()) -> str:
    """Digest of the library's code that a program with these imports and names can reach.

    A function, class, method or constant counts once its module is imported and its name is
    mentioned by code that counts. So a plot does not count for a program that draws none. Comments,
    docstrings, layout and the version of Python never do. If the program looks up names that it
    computes, as with `getattr`, all that it imports counts.
    """
    mentioned = set(mentions)
    everything = bool(mentioned & _BY_ANY_NAME)
    reached: list[tuple[tuple[str, int], str]] = []
    blocked = defaultdict[str, list[tuple[tuple[str, int], Piece]]](list)
    waiting = [(("", 0), Piece((), "", (), list(imports)))]
    seen = set[str]()
    while waiting:
        place, piece = waiting.pop()
        if lacking := [name for name in piece.names if not (everything or name in mentioned)]:
            blocked[lacking[0]].append((place, piece))
            continue
        reached.append((place, piece.digest))
        for name in set(piece.mentions) - mentioned:
            mentioned.add(name)
            waiting += blocked.pop(name, [])
        for name in chain.from_iterable(map(_homes, piece.imports)):
            if name not in seen and (path := _source_of(name)):
                seen.add(name)
                waiting += [((name, at), one) for at, one in enumerate(_read(path))]
    return checksum(" ".join(place[0] + code for place, code in sorted(reached)).encode())


@lru_cache(maxsize=256)
def fingerprint_of(*sources: Piece) -> str:
    """Digest of some programs, and of the library's code that they can reach."""
    return digest([source.digest for source in sources], fingerprint(*reach(sources)))


def reach(sources: Sequence[Piece]) -> tuple[list[str], list[str]]:
    """The imports and mentions of some programs, as `fingerprint` takes them."""
    imports = {name for source in sources for name in source.imports}
    return sorted(imports), sorted({name for source in sources for name in source.mentions})


def library_fingerprint() -> str:
    """Digest of all the library's code."""
    return fingerprint(library_modules(), _BY_ANY_NAME)


def library_modules() -> list[str]:
    """The names of all the package's modules."""
    files = (path.relative_to(_PACKAGE).with_suffix("") for path in listed(_PACKAGE, "**/*.py"))
    return sorted(".".join(["latentscale", *f.parts]) for f in files if "_sources" not in f.parts)


def digest(*data: Any) -> str:
    """A digest of plain data that ignores the order of keys, and takes 2.0 for 2."""
    text = json.dumps(data)
    return (_digest if len(text) < _SHORT else _digest.__wrapped__)(text)


@lru_cache(maxsize=10_000)  # each load of a study asks for the same ones
def _digest(text: str) -> str:
    plain = json.loads(text, parse_float=_whole_if_possible)
    return checksum(json.dumps(plain, sort_keys=True).encode())


def cache_folder() -> Path:
    """Where what is slow to make, and the same for all projects, is kept."""
    return Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("latentscale"))


def _whole_if_possible(text: str) -> float:
    return int(number) if (number := float(text)).is_integer() else number


@cache
def _homes(name: str) -> list[str]:
    """The module behind a dotted name. One that a package loads on first use has its own."""
    if name.partition(".")[0] != "latentscale":
        return []
    home, _, attribute = name.rpartition(".")
    if _source_of(name):
        return [name]
    if (path := _source_of(home)) and path.suffix == ".pyi" and attribute != "*":
        lazy = (one for piece in _read(path) if attribute in piece.names for one in piece.imports)
        return [own for one in lazy for own in _homes(one)]
    return [home]


@cache
def _source_of(module: str) -> Path | None:
    stem = _PACKAGE.joinpath(*module.split(".")[1:])
    paths = (stem / "__init__.pyi", stem / "__init__.py", stem.with_name(f"{stem.name}.py"))
    # By the folder's own spelling: some file systems would take the class `Rows` for rows.py.
    return next((p for p in paths if p.is_file() and p in p.parent.iterdir()), None)


@cache
def _read(path: Path) -> list[Piece]:
    """A module's pieces. Finding them all takes a second, so they are kept on the disk."""
    package = ".".join(["latentscale", *path.relative_to(_PACKAGE).parent.parts])
    source = path.read_text(encoding="utf-8-sig")
    kept = cache_folder() / "pieces" / _rules() / checksum(f"{package}{path.name}{source}".encode())
    with suppress(OSError, ValueError):  # a file that is half written is no JSON
        return [Piece(*fields) for fields in json.loads(kept.read_bytes())]
    found = syntax.pieces(source, package, stub=path.suffix == ".pyi")
    with suppress(OSError):
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_text(json.dumps(found), encoding="utf-8")
    return found


@cache
def _rules() -> str:
    return checksum(Path(syntax.__file__).read_bytes())

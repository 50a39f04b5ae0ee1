"""A digest of the code behind a number. It keys both the result store and compiled kernels."""

import ast
import json
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

from latentscale.files import checksum

_PACKAGE = Path(__file__).parent


def fingerprint(names: Iterable[str]) -> str:
    """Digest of the modules behind some dotted names, and of all that they import from the package.

    Comments, docstrings, layout and the version of Python do not count. A name that a package
    loads on first use brings in only the module that its `__init__.pyi` gives for it.
    """
    digests: dict[str, str] = {}
    waiting, seen = list(names), set()
    while waiting:
        if (name := waiting.pop()) in seen or name.partition(".")[0] != "latentscale":
            continue
        seen.add(name)
        if path := _source_of(name):
            digests[name], imported = _read(path)
            waiting += imported
        elif path := _source_of(home := name.rpartition(".")[0]):
            attribute = name.removeprefix(home)
            lazy = path.suffix == ".pyi" and attribute != ".*"
            waiting += [n for n in _read(path)[1] if n.endswith(attribute)] if lazy else [home]
    return digest(digests)


def digest_source(source: str, package: str = "") -> tuple[str, frozenset[str]]:
    """Digest of what `source` does, and the dotted names that it imports."""
    tree = ast.parse(source)
    imported: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imported.update(alias.name for alias in node.names)
            # Without "as", the statement binds the top of the package too.
            imported.update(a.name.partition(".")[0] for a in node.names if not a.asname)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            home = resolve_name("." * node.level + (node.module or ""), package)
            imported.update(f"{home}.{alias.name}" for alias in node.names)
    return checksum("\0".join(_tokens(tree)).encode()), frozenset(imported)


def library_modules() -> list[str]:
    """The names of all the package's modules."""
    files = (path.relative_to(_PACKAGE).with_suffix("") for path in _PACKAGE.rglob("*.py"))
    return sorted(".".join(["latentscale", *f.parts]) for f in files if "_sources" not in f.parts)


def digest(*data: Any) -> str:
    """A digest of plain data that ignores the order of keys, and takes 2.0 for 2."""
    plain = json.loads(json.dumps(data), parse_float=_whole_if_possible)
    return checksum(json.dumps(plain, sort_keys=True).encode())


def _whole_if_possible(text: str) -> float:
    return int(number) if (number := float(text)).is_integer() else number


def _tokens(node: Any) -> Iterator[str]:
    """A syntax tree in words that, unlike those of `ast.dump`, are the same on every Python.

    So it leaves out empty fields, which new versions add, and the empty text that some of them put
    in f-strings.
    """
    if isinstance(node, ast.Constant):
        yield ascii(node.value)
    elif isinstance(node, ast.AST):
        yield type(node).__name__
        for name, value in sorted(ast.iter_fields(node)):
            if isinstance(value, list):
                value = [item for item in value if not _says_nothing(item, node)]
            if value not in (None, []):
                yield name
                yield from _tokens(value)
        yield "end"
    elif isinstance(node, list):
        for item in node:
            yield from _tokens(item)
    else:
        yield ascii(node)


def _says_nothing(node: Any, parent: ast.AST) -> bool:
    if isinstance(parent, ast.JoinedStr):
        return isinstance(node, ast.Constant) and node.value == ""
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


@cache
def _source_of(module: str) -> Path | None:
    stem = _PACKAGE.joinpath(*module.split(".")[1:])
    paths = (stem / "__init__.pyi", stem / "__init__.py", stem.with_name(f"{stem.name}.py"))
    # By the folder's own spelling: some file systems would take the class `Rows` for rows.py.
    return next((p for p in paths if p.is_file() and p in p.parent.iterdir()), None)


@cache
def _read(path: Path) -> tuple[str, frozenset[str]]:
    package = ".".join(["latentscale", *path.relative_to(_PACKAGE).parent.parts])
    return digest_source(path.read_text(encoding="utf-8"), package)

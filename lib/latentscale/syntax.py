"""What Python source does, definition by definition, whatever its comments and layout."""

import ast
import re
from collections.abc import Iterator, Sequence
from copy import copy
from importlib.util import resolve_name
from typing import Any, NamedTuple

from latentscale.files import checksum

_HOOK = re.compile(r"__\w+__|_repr_\w+|model_\w+")  # what Python, IPython or pydantic may call
_NAMES = re.compile(r"[\w. ]+")  # text that `getattr` might be given, whole or split
_WRAPPERS = {  # decorators that do nothing until the function is called
    *("property", "cached_property", "classmethod", "staticmethod", "cache", "lru_cache"),
    *("contextmanager", "dataclass", "styled", "takes_options"),
}


class Piece(NamedTuple):
    """Some of a module's code. It can have no effect unless other code mentions all its `names`."""

    names: Sequence[str]
    """None for code that runs on import, one for a definition, and two for a class's member."""
    digest: str
    mentions: Sequence[str]
    imports: Sequence[str]
    """As dotted names."""


def whole(source: str) -> Piece:
    """A notebook's code, or a reader's module, all of which counts."""
    piece = _piece(ast.parse(source), (), "")
    quoted = re.findall(r"""["'](latentscale[\w.]*)["']""", source)  # as for `import_module`
    return piece._replace(imports=(*piece.imports, *quoted))


def pieces(source: str, package: str, stub: bool = False) -> list[Piece]:
    """A module of the library. A `stub` lists the names that its package loads on first use."""
    found: list[Piece] = []
    foreign: set[str] = set()  # another library may call any method of a class that extends these
    for node in ast.parse(source).body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            bound = [(alias.asname or alias.name).partition(".")[0] for alias in node.names]
            found.append(_piece(node, bound if stub else (), package))
            if not found[-1].imports[0].startswith("latentscale"):
                foreign.update(bound)
        elif isinstance(node, ast.ClassDef):
            names, shell = _defined(node), copy(node)
            if any(_root(base) in foreign for base in node.bases):
                foreign.add(node.name)
            else:
                members = {one: _defined(one) for one in node.body if not _is_field(one)}
                shell.body = [one for one in node.body if not members.get(one)]
                found += [_piece(k, [*names, *v], package) for k, v in members.items() if v]
            found.append(_piece(shell, names, package))
        elif not _says_nothing(node, None):
            found.append(_piece(node, _defined(node), package))
    return found


def _piece(tree: ast.AST, names: Sequence[str], package: str) -> Piece:
    mentions, imports, waiting = set[str](), list[str](), [tree]
    while waiting:
        node = waiting.pop()
        waiting += [one for one in ast.iter_child_nodes(node) if not _says_nothing(one, node)]
        match node:
            case ast.Name(name, ast.Load()) | ast.Attribute(attr=name) | ast.alias(name, str()):
                mentions.add(name)
            case ast.Constant(str(text)):
                listed = _NAMES.fullmatch(text)
                mentions.update(re.findall(r"\w+" if listed else r"@(\w+)", text))  # as in a query
            case ast.Import(aliases):
                imports += [alias.name for alias in aliases]
                # Without "as", the statement binds the top of the package too.
                imports += [alias.name.partition(".")[0] for alias in aliases if not alias.asname]
            case ast.ImportFrom(module, aliases, level) if package or not level:
                home = resolve_name("." * level + (module or ""), package)
                imports += [f"{home}.{alias.name}" for alias in aliases]
    code = checksum("\0".join(_tokens(tree)).encode())
    return Piece(names, code, tuple(sorted(mentions)), tuple(imports))


def _defined(node: ast.stmt) -> list[str]:
    """The one name that a statement defines, if it does nothing else."""
    match node:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            inert = all(_root(decorator) in _WRAPPERS for decorator in node.decorator_list)
        case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
            inert = not any(isinstance(inner, ast.Call) for inner in ast.walk(node))
        case _:
            return []
    return [name] if inert and not _HOOK.fullmatch(name) else []


def _is_field(node: ast.stmt) -> bool:
    return isinstance(node, ast.AnnAssign)


def _root(node: Any) -> str:
    """`a`, of `a.b[c](d)`."""
    while not isinstance(node, ast.Name | None):
        node = getattr(node, "func", None) or getattr(node, "value", None)
    return node.id if node else ""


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


def _says_nothing(node: Any, parent: ast.AST | None) -> bool:
    if isinstance(parent, ast.JoinedStr):
        return isinstance(node, ast.Constant) and node.value == ""
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)

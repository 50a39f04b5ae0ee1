"""Inside a kernel: give each notebook the process as a new kernel would have it.

Starting Python takes far longer than most notebooks do, so a kernel runs many in turn. After each,
its variables, its own modules and the usual settings of other libraries are put back. Whatever else
it changed cannot safely be undone, and then `finish` raises so that the kernel is replaced.
"""

import builtins
import gc
import os
import random
import re
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, chdir, suppress
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from types import MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
from IPython import get_ipython

from latentscale.syntax import Piece, whole

_SETTER = re.compile(r"set(?!$|attr)")  # a function's name, such as `set_config` or `seterr`
_PUT_BACK = {"latentscale", "matplotlib", "numpy", "pandas", "seaborn"}  # by `_restore`
_MOST_ENTRIES = 1000  # of a container, whose entries are each watched in turn

_undo = ExitStack()
_frozen: set[int] = set()


class SpoiledError(Exception):
    """The notebook has changed something that the next would see."""


def begin(folder: str, variables: Mapping[str, str], code: str, shared: bool) -> None:
    """Get ready to run `code` in `folder`. If the kernel is `shared`, take note of its state."""
    _undo.enter_context(chdir(folder))
    _undo.callback(_replace, os.environ, dict(os.environ))
    os.environ.update(variables)
    own = {path.stem for path in Path().glob("*.py")}
    _undo.callback(sys.modules.update, {n: sys.modules.pop(n) for n in own & sys.modules.keys()})
    _undo.callback(sys.path.remove, folder)
    sys.path.insert(0, folder)
    sys.path_importer_cache.pop(folder, None)
    _undo.callback(_forget_modules, folder)
    if shared:
        programs = list(_programs(code, own))
        imports = {name for one in programs for name in one.imports if _top(name) not in own}
        mentions = {name for one in programs for name in one.mentions}
        _undo.callback(_check, list(_reachable(imports, mentions)), mentions)
        _undo.enter_context(warnings.catch_warnings())
        _undo.callback(_restore, np.geterr(), np.get_printoptions(), dict(_options(pd.options)))
        _freeze()
    get_ipython().execution_count = 1


def finish() -> None:
    """Undo what the notebook did, or raise."""
    get_ipython().reset()
    _undo.close()


@lru_cache(maxsize=64)
def program(code: str) -> Piece:
    """What a notebook's code imports and mentions. It may have IPython's magics."""
    with suppress(SyntaxError):  # which its cell will report
        return whole(get_ipython().transform_cell(code))
    return whole("")


def _programs(code: str, own: set[str]) -> Iterator[Piece]:
    """The notebook's code, and that of the modules beside it which it may load."""
    yield (part := program(code))
    for name in own & set(map(_top, part.imports)):
        yield from _programs(Path(f"{name}.py").read_text("utf-8-sig"), own - {name})


def _reachable(imports: set[str], mentions: set[str]) -> Iterator[tuple[Any, dict[Any, Any]]]:
    """Each object that code with these imports and names can get at, with its contents."""
    waiting: list[Any] = [builtins]
    seen = set()
    for name in sorted(imports):
        home, _, attribute = name.rpartition(".")
        with suppress(Exception):  # which the notebook's own import will report
            waiting.append(getattr(import_module(home), attribute) if home else import_module(name))
            continue
        with suppress(Exception):
            waiting.append(import_module(name))
    while waiting:
        if id(one := waiting.pop()) in seen:
            continue
        seen.add(id(one))
        if isinstance(one, ModuleType) and _top(one.__name__) == "latentscale":
            waiting += [getattr(one, name) for name in mentions & set(dir(one))]
        contents = _contents(one, mentions)
        yield one, contents
        if not isinstance(one, dict | list):
            waiting += [contents[name] for name in mentions & contents.keys()]
        elif len(contents) <= _MOST_ENTRIES:
            waiting += contents.values()


def _contents(one: Any, mentions: set[str]) -> dict[Any, Any]:
    if isinstance(one, dict):
        return dict(dict.items(one))
    if isinstance(one, list | set):
        return dict(enumerate(one))
    attributes = getattr(one, "__dict__", {})
    return {k: v for k, v in attributes.items() if k in mentions or not k.startswith("_")}


def _check(watched: list[tuple[Any, dict[Any, Any]]], mentions: set[str]) -> None:
    for one, before in watched:
        name, after = str(getattr(one, "__name__", "")), _contents(one, mentions)
        if callable(one) and _SETTER.match(name) and _top(str(one.__module__)) not in _PUT_BACK:
            raise SpoiledError(f"{name} may have changed a setting")
        for key in before.keys() | after.keys():
            was, now = before.get(key, before), after.get(key, after)
            imported = key not in before and isinstance(now, ModuleType)
            if not (was is now or imported or (isinstance(was, MethodType) and was == now)):
                raise SpoiledError(f"{key} of {name or type(one).__name__} has changed")


def _restore(errors: Any, printing: Any, options: dict[str, Any]) -> None:
    np.seterr(**errors)
    np.set_printoptions(**printing)
    np.random.seed()  # noqa: NPY002
    random.seed()
    for name, value in _options(pd.options):
        if name in options and value is not options[name]:
            pd.set_option(name, options[name])
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
    if matplotlib := sys.modules.get("matplotlib"):
        matplotlib.rc_file_defaults()


def _options(group: Any) -> Iterator[tuple[str, Any]]:
    """pandas' options, read without the warnings of those that it means to drop."""
    waiting = [("", group.d)]
    for prefix, entries in waiting:
        for name, value in entries.items():
            if isinstance(value, dict):
                waiting.append((f"{prefix}{name}.", value))
            else:
                yield prefix + name, value


def _forget_modules(folder: str) -> None:
    """Those from the notebook's folder, with their bytecode, which can miss a quick edit."""
    tops = {path.stem for path in Path(folder).iterdir()} & sys.modules.keys()
    for name in [name for name in sys.modules if _top(name) in tops] if tops else ():
        attributes = vars(sys.modules[name])
        places = [attributes.get("__file__"), *attributes.get("__path__", ())]
        if any(str(place).startswith(folder + os.sep) for place in places):
            del sys.modules[name]
            with suppress(OSError, KeyError, TypeError):
                Path(attributes["__cached__"]).unlink()


def _freeze() -> None:
    """Spare each later collection of garbage the search through all that has been imported."""
    if len(sys.modules) not in _frozen:
        _frozen.add(len(sys.modules))
        gc.freeze()


def _replace(mapping: Any, contents: dict[str, str]) -> None:
    for name in mapping.keys() - contents:
        del mapping[name]
    mapping.update({name: text for name, text in contents.items() if mapping.get(name) != text})


def _top(name: str) -> str:
    return name.partition(".")[0]

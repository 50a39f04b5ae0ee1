"""Inside a chapter's kernel: note every file and folder that the chapter looks at.

Python tells an audit hook of the files that it opens. Libraries that read in compiled code first
ask Python whether the file is there, or where it is, so those questions count too.
"""

import json
import os
import re
import site
import sys
import sysconfig
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache, partial, wraps
from pathlib import Path
from typing import Any

from latentscale.fingerprint import cache_folder, fingerprint, reach
from latentscale.publishing.sources import LIBRARY
from latentscale.publishing.states import state_of
from latentscale.study import project
from latentscale.study.clean_slate import program
from latentscale.study.reads import Read, is_recording, note, recording, unrecorded

_LIBRARY = f"{LIBRARY}{os.sep}"
_WRITING = os.O_WRONLY | os.O_TRUNC | os.O_EXCL
_NO_PATH = re.compile(r"^~|[<>\n]")  # IPython asks whether each text that it shows is a file's name
_STARTS_A_PROGRAM = {"subprocess.Popen", "os.system", "os.forkpty", "os.posix_spawn", "os.spawn"}

_stack = ExitStack()
_chapter: dict[str, Any] = {}


def watch(code: str, *scratch: str) -> None:
    """Start the record of a chapter with this `code`. The `scratch` folders are the build's."""
    _install()
    _chapter.update(code=code, folder=Path.cwd(), made=list(scratch))
    _chapter["reads"] = _stack.enter_context(recording())
    for name in set(re.findall(r"[\w./\\~-]+\.\w+", code)):  # as in a query, or a shell's command
        with unrecorded():
            found = os.path.isfile(name)  # noqa: PTH113
        if found:
            _note_path("file", name)


def write_record(destination: str) -> None:
    """End the record, and write it as JSON."""
    files = (getattr(module, "__dict__", {}).get("__file__") for module in [*sys.modules.values()])
    paths = (Path(file) for file in files if file)  # on Windows, with either kind of slash
    own = [path for path in paths if not str(path).startswith((_LIBRARY, *_ignored()))]
    with unrecorded():
        texts = [path.read_text("utf-8-sig") for path in own if path.suffix == ".py"]
    sources = [program(text) for text in (_chapter["code"], *texts)]
    imports, mentions = reach(sources)
    for path in (*own, *(_chapter["folder"] / f"{name.partition('.')[0]}.py" for name in imports)):
        _note_path("file", path)
    if {"environ", "getenv"} & set(mentions):
        for name in filter(str.isupper, mentions):
            note(("variable", name), partial(state_of, ("variable", name)))
    _stack.close()
    record = {
        "reads": list(_chapter["reads"].items()),
        "reach": [imports, mentions],
        "library": fingerprint(imports, mentions),
    }
    Path(destination).write_text(json.dumps(record), encoding="utf-8")


def _note_path(kind: str, path: Any, writing: bool = False) -> None:
    with unrecorded(), suppress(TypeError, ValueError):  # a descriptor, or no path at all
        name = os.path.abspath(os.fsdecode("." if path is None else path))  # noqa: PTH100
        if not name.startswith(_LIBRARY) and f"{name}{os.sep}".startswith(_ignored()):
            return
        if any(name == made or name.startswith(made + os.sep) for made in _chapter["made"]):
            return
        reads: dict[Read, str] = _chapter["reads"]
        if not writing:
            if (kind, name) not in reads:
                reads[kind, name] = state_of((kind, name))
            return
        _chapter["made"].append(name)
        if not reads.get(("file", name)):  # it only asked whether the file was there yet
            reads.pop(("file", name), None)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _EVENTS or not is_recording():
        return
    if "importlib._bootstrap" in sys._getframe(1).f_code.co_filename:
        return  # modules count by what they do
    if event == "open":
        _note_path("file", arguments[0], writing=bool(arguments[2] & _WRITING))
    elif event in _STARTS_A_PROGRAM:  # which may read anything
        for name in ("book", "params"):
            _note_path("tree", Path(os.environ[project.PROJECT], name))
    else:
        _note_path(_EVENTS[event], arguments[0], writing=event.startswith("tempfile"))


_EVENTS = {
    **dict.fromkeys(("os.listdir", "os.scandir"), "listing"),
    **dict.fromkeys(("open", "sqlite3.connect", "tempfile.mkdtemp", "tempfile.mkstemp"), "file"),
    **dict.fromkeys(_STARTS_A_PROGRAM, "tree"),
}


def _noting(function: Callable[..., Any], kind: str) -> Callable[..., Any]:
    @wraps(function)
    def noted(*arguments: Any, **options: Any) -> Any:
        if arguments and is_recording() and not _NO_PATH.search(str(arguments[0])):
            _note_path(kind, arguments[0])
        return function(*arguments, **options)

    return noted


@cache
def _install() -> None:
    sys.addaudithook(_audit)
    os.stat = _noting(os.stat, "file")
    for name in ("exists", "isfile", "isdir"):  # on Windows these do not call `os.stat`
        setattr(os.path, name, _noting(getattr(os.path, name), "file"))
    os.path.expanduser = _noting(os.path.expanduser, "tree")  # Arrow reads whole folders


@cache
def _ignored() -> tuple[str, ...]:
    """Installed packages count by their versions, and caches not at all."""
    with unrecorded():
        installed = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib")]
        installed += [*site.getsitepackages(), site.getusersitepackages()]
        folders = [*installed, cache_folder(), "/proc", "/sys", "/dev"]
        return tuple(f"{folder}{os.sep}" for folder in folders)

"""A process that forks a new Jupyter kernel for each line of its input.

Importing and loading compiled code take longer than most conditions' work. This process does both
once and runs no notebook itself, so each kernel starts at once and inherits nothing from another.
"""

import gc
import json
import os
import shutil
import signal
import site
import sys
import sysconfig
from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

from ipykernel.kernelapp import IPKernelApp

from latentscale.fingerprint import fingerprint

_NEEDS_A_KERNEL = ("__main__", "matplotlib_inline")  # the second attaches itself on import


def list_installed_modules(file: str) -> None:
    """In a kernel, list the modules worth importing for later ones, which the user's are not."""
    homes = (*site.getsitepackages(), sysconfig.get_path("stdlib"), str(Path(__file__).parents[1]))
    names = [
        name
        for name, module in list(sys.modules.items())
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(homes)
    ]
    Path(file).write_text(json.dumps(names))


def start_again(files: list[str]) -> None:
    """In a kernel, forget its variables, the modules among its input `files`, and other files."""
    kernel: Any = IPKernelApp.instance()
    kernel.shell.reset()
    os.chdir(Path(kernel.abs_connection_file).with_name("work"))
    for path in Path().iterdir():
        if path.name not in files:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        elif path.suffix == ".py":
            sys.modules.pop(path.stem, None)


def serve() -> None:
    """Answer each request with the new kernel's process id, until the input ends."""
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # what an import prints is no answer
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # ended kernels leave no zombies
    for line in sys.stdin:
        request = json.loads(line)
        _prepare(request.pop("modules"))
        if not (kernel := os.fork()):
            answers.close()
            _become_kernel(**request)
        print(kernel, file=answers)


def _prepare(modules: Iterable[str]) -> None:
    for name in modules:
        if not name.startswith(_NEEDS_A_KERNEL):
            with suppress(Exception):  # a kernel that needs it will import it, and report the error
                import_module(name)
    fingerprint(list(sys.modules))  # remembers the code as it was when imported
    if cache := sys.modules.get("latentscale.estimators.kernels.cache"):
        cache.DiskCache.load_all()
    gc.freeze()  # or a kernel's first collection would copy every page of this process


def _become_kernel(folder: str, arguments: list[str], variables: dict[str, Any]) -> NoReturn:
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.chdir(folder)
        sys.path.insert(0, "")  # a study's input modules are found first, whatever is loaded here
        for module in Path().glob("*.py"):
            sys.modules.pop(module.stem, None)
        os.environ.update(variables)
        # Two things that a library settles on import, and would have settled otherwise here.
        if random := sys.modules.get("numpy.random"):
            random.seed()
        if pandas := sys.modules.get("pandas"):
            pandas.set_option("display.max_columns", 20)
        IPKernelApp.launch_instance(arguments, parent_handle=os.getppid())
    finally:
        os._exit(1)


if __name__ == "__main__":
    serve()

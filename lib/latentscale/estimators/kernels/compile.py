"""The decorators that compile kernels."""

import subprocess
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from threading import Thread
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.types import unliteral

from latentscale.estimators.kernels.cache import DiskCache
from latentscale.estimators.kernels.pipelines import Pipeline
from latentscale.estimators.threads import thread_count

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, which lets them vectorise, but infinities and NaN keep their meaning.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"contract", "reassoc", "arcp", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "pipeline_class": Pipeline,
}


def kernel(function: Function) -> Function:
    """Compile on first call, keep the machine code on disk, and release the GIL while running."""
    return _cached(function, _nrt=True)


def lean_kernel(function: Function) -> Function:
    """A `kernel` that allocates and returns no array, and so need not count references."""
    return _cached(function, _nrt=False)


def _cached(function: Function, **options: Any) -> Function:
    compiled: Any = numba.njit(nogil=True, **_OPTIONS, **options)(function)
    compiled._cache = DiskCache(compiled)
    return cast(Function, compiled)


def subroutine(function: Function) -> Function:
    """Compile as part of the kernels that call it. It cannot be called from Python."""
    return _linked(function, _nrt=True)


def lean_subroutine(function: Function) -> Function:
    """A `subroutine` that allocates and returns no array."""
    return _linked(function, _nrt=False)


def inline(function: Function) -> Function:
    """A `lean_subroutine` whose code is copied to each place that calls it."""
    return _linked(function, _nrt=False, forceinline=True)


def _linked(function: Function, **options: Any) -> Function:
    options["no_cpython_wrapper"] = True
    compiled: Any = numba.njit(**_OPTIONS, **options)(function)
    template = compiled.get_call_template
    # Or numba would compile it again for each constant that it is called with.
    compiled.get_call_template = lambda args, kws: template(tuple(map(unliteral, args)), kws)
    return cast(Function, compiled)


@cache
def _announce() -> None:
    print(
        "latentscale: compiling numerical kernels. This happens once and takes a few seconds.",
        file=sys.stderr,
        flush=True,
    )


@cache
def _compile_ahead() -> None:
    """Have another core compile the linear model, which an ordinal one's summary will need."""
    if thread_count() > 1 and Path(sys.executable).name.lower().startswith("python"):
        command = [sys.executable, "-P", "-m", "latentscale.estimators.warm_up"]
        silent = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        Thread(target=subprocess.run, args=[command], kwargs=silent, daemon=True).start()


class _CompilationNotice(event.Listener):
    def on_start(self, started: event.Event) -> None:
        module = started.data["dispatcher"].py_func.__module__
        if module.startswith("latentscale."):
            _announce()
        if module == f"{__package__}.intervals":
            _compile_ahead()

    def on_end(self, ended: event.Event) -> None:
        """Nothing is said when a kernel is ready."""


event.register("numba:compile", _CompilationNotice())

"""The decorators that compile kernels."""

import sys
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from latentscale.estimators.kernels.cache import DiskCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, which lets them vectorise, but infinities and NaN keep their meaning.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"contract", "reassoc", "arcp", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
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


def inline(function: Function) -> Function:
    """Compile into the kernels that call it. It cannot allocate, or be called from Python."""
    options: dict[str, Any] = _OPTIONS | {
        "forceinline": True,
        "no_cpython_wrapper": True,
        "_nrt": False,
    }
    return cast(Function, numba.njit(**options)(function))


@cache
def _announce() -> None:
    print(
        "latentscale: compiling numerical kernels. This happens once and takes under a minute.",
        file=sys.stderr,
        flush=True,
    )


class _CompilationNotice(event.Listener):
    def on_start(self, started: event.Event) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("latentscale."):
            _announce()

    def on_end(self, ended: event.Event) -> None:
        """Nothing is said when a kernel is ready."""


event.register("numba:compile", _CompilationNotice())

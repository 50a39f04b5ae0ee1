"""Compiled kernels on disk.

numba's own cache misses an edit to a function that a kernel calls from another file, and a damaged
file ends every later run. This one is keyed by the kernel's `fingerprint`, and checks each file.
"""

import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import caching, compiler, serialize

from latentscale.estimators.kernels.pipelines import making
from latentscale.files import checksum, write_atomically
from latentscale.fingerprint import cache_folder, digest, fingerprint


class DiskCache(caching.NullCache):
    """The machine code of one kernel, with a file for each set of argument types."""

    def __init__(self, kernel: Any) -> None:
        self._kernel, self._name = kernel, kernel.py_func.__qualname__

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        for types, code in self._stored(digest(str(sig))):
            if types == sig:
                target_context.refresh()
                with making(target_context.codegen()):  # even while its caller is compiled
                    return compiler.CompileResult._rebuild(target_context, *code)
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        content = serialize.dumps((sig, cres._reduce()))
        name = f"{self._name}-{digest(str(sig))}-{checksum(content)}"
        with suppress(OSError):  # without a folder to write to, every process compiles
            write_atomically(self._folder / name, content)

    @cached_property
    def _folder(self) -> Path:
        module, processor = self._kernel.py_func.__module__, self._kernel.targetctx.codegen()
        tools = llvmlite.__version__, sys.implementation.cache_tag, processor.magic_tuple()
        key = digest(module, fingerprint([module], [self._name]), *tools)
        return cache_folder() / "kernels" / f"numba-{numba.__version__}" / key

    def _stored(self, types: str) -> Iterator[tuple[Any, Any]]:
        for path in self._folder.glob(f"{self._name}-{types}-*"):
            with suppress(OSError):
                if path.name.endswith(checksum(content := path.read_bytes())):
                    yield pickle.loads(content)
                else:
                    path.unlink()

"""A Jupyter kernel that executes one notebook after another, each in a clean namespace.

Starting a kernel and importing the library take longer than most conditions' work.
"""

import os
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_notebook

_THREADS = ("OMP", "OPENBLAS", "MKL", "NUMBA")
_LONGEST_SOCKET_PATH = 100

# A reset collects garbage. Freezing what survives spares the next one a walk over every module.
_RESET = "__import__('os').chdir({folder!r}); get_ipython().reset(); __import__('gc').freeze()"


class NotebookError(Exception):
    """A cell raised or the kernel died. `notebook` holds the outputs up to that point."""

    def __init__(self, cause: str, notebook: NotebookNode, died: bool = False) -> None:
        super().__init__(cause)
        self.notebook, self.died = notebook, died


class Kernel:
    """A single-threaded kernel of this interpreter. It ends when its parent process does."""

    def __init__(self, environment: Mapping[str, str] | None = None) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="latentscale-"))
        self._work = self.folder / "work"
        # With no folders to search, the kernel is this interpreter's and not one of the user's.
        self._manager = AsyncKernelManager(
            kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
            connection_file=str(self.folder / "connection.json"),
        )
        if os.name == "posix" and len(str(self.folder)) < _LONGEST_SOCKET_PATH - len("/socket-1"):
            self._manager.transport, self._manager.ip = "ipc", str(self.folder / "socket")
        variables = {**os.environ, **{f"{name}_NUM_THREADS": "1" for name in _THREADS}}
        variables.pop("MALLOC_TRIM_THRESHOLD_", None)  # Dask sets it, and it slows NumPy down
        variables.pop("MPLBACKEND", None)  # any other backend would lose the figures
        run_sync(self._manager.start_kernel)(
            env={**variables, **(environment or {})},
            extra_arguments=["--HistoryManager.enabled=False"],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        self._process = self._manager.provisioner.process  # type: ignore[union-attr]
        self._client = self._manager.client()
        self._client.allow_stdin = False
        self._client.start_channels(hb=False)
        run_sync(self._client.wait_for_ready)()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def reset(self, files: Mapping[str, bytes] | None = None) -> None:
        """Forget all variables, and move to a working directory that holds only `files`."""
        used, self._work = self._work, Path(tempfile.mkdtemp(dir=self.folder))
        for name, content in (files or {}).items():
            (self._work / name).write_bytes(content)
        self.call(_RESET.format(folder=str(self._work)))
        shutil.rmtree(used, ignore_errors=True)

    def execute(self, notebook: NotebookNode, history: bool = True) -> None:
        """Fill in a notebook's outputs, or raise `NotebookError`."""
        client = NotebookClient(notebook, km=self._manager, record_timing=False)
        client.kc = self._client
        client.reset_execution_trackers()
        try:
            for index, cell in enumerate(notebook.cells):
                client.execute_cell(cell, index, client.code_cells_executed + 1, history)
        except CellExecutionError as error:
            raise NotebookError(f"{error.ename}: {error.evalue}", notebook) from None
        except DeadKernelError:
            raise NotebookError("its kernel died", notebook, died=True) from None

    def call(self, code: str) -> None:
        """Execute code that is no part of the notebook."""
        self.execute(new_notebook(cells=[new_code_cell(code)]), history=False)

    def kill(self) -> None:
        """End the process, from any thread. A running `execute` then raises."""
        self._process.kill()

    def close(self) -> None:
        """End the process and free its sockets and files."""
        self.kill()
        self._process.wait()
        self._client.stop_channels()
        run_sync(self._manager.cleanup_resources)()
        shutil.rmtree(self.folder, ignore_errors=True)


class KernelPool:
    """Kernels for any number of threads. There are never more than were once in use together."""

    def __init__(self, environment: Mapping[str, str] | None = None) -> None:
        self._environment = environment
        self._idle: list[Kernel] = []
        self._all: set[Kernel] = set()
        self._lock = threading.Lock()
        self.closed = False

    @contextmanager
    def borrow(self) -> Iterator[Kernel]:
        """A live kernel that no other thread is using."""
        with self._lock:
            kernel = self._idle.pop() if self._idle else None
        if kernel is None or not kernel.alive:
            if kernel is not None:
                kernel.close()
            kernel = Kernel(self._environment)
        with self._lock:
            self._all.add(kernel)
            if self.closed:
                kernel.kill()
        try:
            yield kernel
        finally:
            with self._lock:
                if self.closed:
                    kernel.close()
                else:
                    self._idle.append(kernel)

    def close(self) -> None:
        """End every kernel, busy or not."""
        with self._lock:
            self.closed = True
            for kernel in self._all:
                kernel.kill()
            while self._idle:
                self._idle.pop().close()

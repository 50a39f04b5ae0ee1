"""Jupyter kernels. Each notebook gets a new process, so no state passes from one to the next."""

import json
import os
import re
import secrets
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Empty
from typing import Any

import psutil
import zmq
from jupyter_client import AsyncKernelClient, launch_kernel, write_connection_file
from jupyter_core.utils import run_sync
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_notebook

from latentscale.study import ipykernel_forks

_FORKS = hasattr(os, "fork")
_LONGEST_SOCKET_PATH = 100  # in bytes
_SETS_UP_IMPORTS = re.compile(r"\b(environ|putenv|sys\.path)\b")  # too late in a forked kernel
_POLL = 0.01
_VARIABLES = {
    **{f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")},
    "MPLBACKEND": "module://matplotlib_inline.backend_inline",  # any other would lose the figures
}


class NotebookError(Exception):
    """A cell raised, or the kernel `died`."""

    def __init__(self, cause: str, died: bool = False) -> None:
        super().__init__(cause)
        self.died = died


class JupyterKernel(AsyncKernelClient):
    """A single-threaded kernel of this interpreter. `folder` is private to it and its client."""

    folder: Path
    process: psutil.Process

    async def is_alive(self) -> bool:
        with suppress(psutil.NoSuchProcess):
            return self.process.is_running() and self.process.status() != psutil.STATUS_ZOMBIE
        return False

    def run(self, notebook: NotebookNode, cells: slice = slice(None), history: bool = True) -> None:
        """Fill in the outputs of a notebook's cells, or raise `NotebookError`."""
        client = NotebookClient(notebook, record_timing=False)
        client.kc = self
        client.reset_execution_trackers()
        try:
            for index, cell in list(enumerate(notebook.cells))[cells]:
                client.execute_cell(cell, index, store_history=history)
        except CellExecutionError as error:
            raise NotebookError(f"{error.ename}: {error.evalue}") from None
        except DeadKernelError:
            raise NotebookError("its kernel died", died=True) from None

    def call(self, code: str) -> None:
        """Execute code that is no part of the notebook."""
        self.run(new_notebook(cells=[new_code_cell(code)]), history=False)

    def call_function(self, function: Any, *arguments: str) -> None:
        """Call one of the library's functions there. The arguments are Python source."""
        name = function.__name__
        self.call(f"from {function.__module__} import {name}; {name}({', '.join(arguments)})")

    async def _connect(self) -> None:
        """Wait until the kernel answers and its output arrives, sooner than `wait_for_ready`."""
        self.context.reconnect_ivl = int(1000 * _POLL)
        self.allow_stdin = False
        self.start_channels(stdin=False, hb=False, control=False)
        while await self.is_alive():
            self.kernel_info()
            with suppress(Empty):
                await self.get_shell_msg(timeout=1)
                await self.get_iopub_msg(timeout=_POLL)
                return
        raise NotebookError("its kernel died on starting", died=True)


class Kernels:
    """Starts kernels, for any number of threads. They end with the process that started them."""

    def __init__(self) -> None:
        self.closed = False
        self._forks: subprocess.Popen[str] | None = None
        self._modules: dict[str, None] = {}  # those that kernels have needed, in order
        self._sent = 0
        self._running: set[psutil.Process] = set()
        self._lock = threading.Lock()

    @contextmanager
    def new(
        self,
        files: Mapping[str, bytes] | None = None,
        variables: Mapping[str, str] | None = None,
        modules: Iterable[str] = (),
        code: str = "",
    ) -> Iterator[JupyterKernel]:
        """A kernel for `code` that imports `modules`, in a folder that holds only `files`."""
        with tempfile.TemporaryDirectory(prefix="ls-", ignore_cleanup_errors=True) as name:
            folder = Path(name)
            (work := folder / "work").mkdir()
            for file, content in (files or {}).items():
                (work / file).write_bytes(content)
            kernel = JupyterKernel(connection_file=_connection_file(folder))
            kernel.load_connection_file()
            arguments = ["-f", kernel.connection_file, "--HistoryManager.enabled=False"]
            afresh = not _FORKS or bool(_SETS_UP_IMPORTS.search(code))
            with self._lock:
                self._modules |= dict.fromkeys(modules)
                process = self._start(work, arguments, dict(variables or {}), afresh)
                self._running.add(process)
            kernel.folder, kernel.process = folder, process
            try:
                run_sync(kernel._connect)()
                yield kernel
                listed = folder / "modules.json"
                kernel.call_function(ipykernel_forks.list_installed_modules, repr(str(listed)))
                with self._lock:
                    self._modules |= dict.fromkeys(json.loads(listed.read_bytes()))
            finally:
                self._end(process)
                kernel.stop_channels()

    def close(self) -> None:
        """End every kernel, busy or not, and start no more."""
        with self._lock:
            self.closed = True
            for process in list(self._running):
                self._end(process)
            if self._forks:
                self._forks.kill()
                self._forks.communicate()
                self._forks = None

    def _end(self, process: psutil.Process) -> None:
        self._running.discard(process)
        with suppress(psutil.NoSuchProcess):
            process.kill()

    def _start(
        self, work: Path, arguments: list[str], variables: dict[str, str], afresh: bool
    ) -> psutil.Process:
        if self.closed:
            raise NotebookError("the run was stopped")
        environment = os.environ | _VARIABLES
        environment.pop("MALLOC_TRIM_THRESHOLD_", None)  # Dask sets it, and it slows NumPy down
        if afresh:
            command = [sys.executable, "-m", "ipykernel_launcher", *arguments]
            quiet: dict[str, Any] = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
            started = launch_kernel(command, env=environment | variables, cwd=str(work), **quiet)
            return psutil.Process(started.pid)
        if self._forks is None or self._forks.poll() is not None:
            self._sent, self._forks = 0, subprocess.Popen(
                [sys.executable, "-P", "-m", ipykernel_forks.__name__],
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
                env=environment, text=True, start_new_session=True,
            )  # fmt: skip
        modules, self._sent = list(self._modules)[self._sent :], len(self._modules)
        request = {"folder": str(work), "arguments": arguments, "variables": variables}
        try:
            print(json.dumps(request | {"modules": modules}), file=self._forks.stdin, flush=True)
            return psutil.Process(int(self._forks.stdout.readline()))  # type: ignore[union-attr]
        except (OSError, ValueError, psutil.NoSuchProcess):
            raise NotebookError("its kernel died on starting", died=True) from None


def _connection_file(folder: Path) -> str:
    """Sockets in the private `folder` or, if it cannot hold them, encrypted ones on loopback."""
    sockets = folder / "s"
    channels: dict[str, Any] = {"transport": "ipc", "ip": str(sockets)}
    if os.name != "posix" or len(bytes(sockets)) + len("-1") > _LONGEST_SOCKET_PATH:
        public, secret = zmq.curve_keypair()
        channels = {"ip": "127.0.0.1", "curve_publickey": public, "curve_secretkey": secret}
    key = secrets.token_hex().encode()
    return write_connection_file(str(folder / "connection.json"), key=key, **channels)[0]

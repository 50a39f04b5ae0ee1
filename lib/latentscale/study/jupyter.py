"""Jupyter kernels, each of which runs one notebook after another from a clean slate."""

import json
import os
import re
import secrets
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Empty
from typing import Any

import psutil
import zmq
from jupyter_client import AsyncKernelClient, launch_kernel, write_connection_file
from jupyter_core.utils import ensure_event_loop, run_sync
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from nbformat import NotebookNode

_LONGEST_SOCKET_PATH = 100  # in bytes
_CLEAN_SLATE = "latentscale.study.clean_slate"
# Such code may be preparing an import, or setting up IPython, so it gets a kernel to itself.
_SETS_UP = re.compile(rb"\b(environ|putenv|sys\.path|get_ipython)\b|^\s*%\w", re.MULTILINE)
_LAUNCH = (
    "from latentscale.memory import collect_seldom; collect_seldom(); "
    "from ipykernel.kernelapp import launch_new_instance; launch_new_instance()"
)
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

    def run(self, notebook: NotebookNode, cells: slice = slice(None)) -> None:
        """Fill in the outputs of a notebook's cells, or raise `NotebookError`."""
        client = NotebookClient(notebook, record_timing=False)
        client.kc = self
        client.reset_execution_trackers()
        try:
            for index, cell in list(enumerate(notebook.cells))[cells]:
                client.execute_cell(cell, index)
        except CellExecutionError as error:
            raise NotebookError(f"{error.ename}: {error.evalue}") from None
        except DeadKernelError:
            raise NotebookError("its kernel died", died=True) from None

    def call(self, code: str) -> None:
        """Execute code that is no part of the notebook, or raise `NotebookError`."""
        run_sync(self._call)(code)

    def call_function(self, module: str, name: str, *arguments: Any) -> None:
        """Call one of the library's functions there, with plain values."""
        given = self.folder / "arguments.json"  # as code, IPython would be slow to read them
        given.write_text(json.dumps(arguments), encoding="ascii")
        read = f"__import__('json').loads(__import__('pathlib').Path({str(given)!a}).read_text())"
        self.call(f"__import__({module!r}, fromlist=['']).{name}(*{read})")

    async def _call(self, code: str) -> None:
        asked = self.execute(code, silent=True, stop_on_error=False)
        while await self.is_alive():
            with suppress(Empty):
                reply = await self.get_shell_msg(timeout=0.5)
                if reply["parent_header"].get("msg_id") != asked:
                    continue
                if (content := reply["content"])["status"] != "ok":
                    raise NotebookError(f"{content.get('ename')}: {content.get('evalue')}")
                return
        raise NotebookError("its kernel died", died=True)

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
    """Keeps a kernel for each thread that asks. They end with the process that started them."""

    def __init__(self) -> None:
        self.closed = False
        self._idle: dict[int, JupyterKernel] = {}  # by thread, as each has its own event loop
        self._folders: dict[JupyterKernel, tempfile.TemporaryDirectory[str]] = {}
        self._lock = threading.Lock()

    @contextmanager
    def new(
        self,
        files: Mapping[str, bytes] | None = None,
        variables: Mapping[str, str] | None = None,
        code: str = "",
        folder: Path | None = None,
    ) -> Iterator[JupyterKernel]:
        """A clean kernel for `code`, at work in `folder` or else in one that holds only `files`."""
        ensure_event_loop(prefer_selector_loop=True)  # zmq cannot use Windows' usual one
        own = {path.stem: path.read_bytes() for path in folder.glob("*.py")} if folder else {}
        modules = [text for name, text in own.items() if name in code]
        modules += [text for name, text in (files or {}).items() if name.endswith(".py")]
        shared = not any(map(_SETS_UP.search, [code.encode(), *modules]))
        idle = self._idle.pop(threading.get_ident(), None) if shared else None
        kernel = idle or self._start()
        try:
            with tempfile.TemporaryDirectory(dir=kernel.folder, ignore_cleanup_errors=True) as work:
                for name, content in (files or {}).items():
                    Path(work, name).write_bytes(content)
                order = str(folder or work), dict(variables or {}), code, shared
                kernel.call_function(_CLEAN_SLATE, "begin", *order)
                yield kernel
                with suppress(NotebookError):  # the notebook's own work is sound
                    kernel.call_function(_CLEAN_SLATE, "finish")
                    if shared:
                        self._idle[threading.get_ident()] = kernel
        finally:
            if kernel is not self._idle.get(threading.get_ident()):
                self._end(kernel)
                kernel.stop_channels()

    def close(self) -> None:
        """End every kernel, busy or not, and start no more."""
        with self._lock:
            self.closed = True
        for kernel in list(self._folders):
            self._end(kernel)
        while self._idle:
            self._idle.popitem()[1].stop_channels()

    def _end(self, kernel: JupyterKernel) -> None:
        with suppress(psutil.NoSuchProcess):
            kernel.process.kill()
        if folder := self._folders.pop(kernel, None):
            folder.cleanup()

    def _start(self) -> JupyterKernel:
        environment = os.environ | _VARIABLES
        environment.pop("MALLOC_TRIM_THRESHOLD_", None)  # Dask sets it, and it slows NumPy down
        quiet: dict[str, Any] = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
        with self._lock:
            if self.closed:
                raise NotebookError("the run was stopped")
            folder = tempfile.TemporaryDirectory(prefix="ls-", ignore_cleanup_errors=True)
            kernel = JupyterKernel(connection_file=_connection_file(Path(folder.name)))
            kernel.load_connection_file()
            command = [sys.executable, "-P", "-c", _LAUNCH, "-f", kernel.connection_file]
            command += ["--HistoryManager.enabled=False"]
            started = launch_kernel(command, env=environment, cwd=folder.name, **quiet)
            kernel.folder, kernel.process = Path(folder.name), psutil.Process(started.pid)
            self._folders[kernel] = folder
        run_sync(kernel._connect)()
        return kernel


def _connection_file(folder: Path) -> str:
    """Sockets in the private `folder` or, if it cannot hold them, encrypted ones on loopback."""
    sockets = folder / "s"
    channels: dict[str, Any] = {"transport": "ipc", "ip": str(sockets)}
    if os.name != "posix" or len(bytes(sockets)) + len("-1") > _LONGEST_SOCKET_PATH:
        public, secret = zmq.curve_keypair()
        channels = {"ip": "127.0.0.1", "curve_publickey": public, "curve_secretkey": secret}
    key = secrets.token_hex().encode()
    return write_connection_file(str(folder / "connection.json"), key=key, **channels)[0]

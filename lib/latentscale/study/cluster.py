"""The Dask cluster of a run: a local one on loopback, or the user's own."""

import logging
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import ModuleType

import dask
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster

from latentscale.errors import StudyError
from latentscale.fingerprint import library_fingerprint
from latentscale.memory import collect_seldom

_PATIENCE = 10
"""Seconds to wait for a scheduler to answer, and again for it to have a worker."""

_STARTING = 120
"""Seconds that a local worker may take to start. Dask itself would wait for ever."""

_LOCAL = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # What only a dashboard would show costs a tenth of a core for each process.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "60s",
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.scheduler.active-memory-manager.start": False,
}


@contextmanager
def local_cluster(workers: int | None, tasks: int) -> Iterator[Client]:
    """Single-threaded worker processes: by default one per core, and no more than `tasks`.

    Other users of the machine can reach loopback too. So every connection needs this run's own TLS
    certificate, and the web servers that Dask always starts have no pages.
    """
    with (
        dask.config.set(_LOCAL),
        tempfile.TemporaryDirectory(prefix="ls-", ignore_cleanup_errors=True) as folder,
        _script_hidden(),
        LocalCluster(
            n_workers=min(workers or CPU_COUNT, tasks),
            threads_per_worker=1,
            host="127.0.0.1",
            security=True,
            local_directory=folder,
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit=0,  # the memory is the kernels', which Dask does not see
            death_timeout=_STARTING,
            silence_logs=logging.CRITICAL,
            preload=[__name__],
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@contextmanager
def _script_hidden() -> Iterator[None]:
    """New workers would import the main script, and one with no `__main__` guard would deadlock."""
    script, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = script


def dask_setup(worker: object) -> None:
    """Dask calls this in each local worker. Ctrl-C is left to the client, which ends them."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    collect_seldom()


@contextmanager
def remote_cluster(address: str) -> Iterator[Client]:
    """An existing cluster, if all its workers have this library's code."""
    with ExitStack() as stack:
        try:
            client = stack.enter_context(Client(address, timeout=_PATIENCE, set_as_default=False))
        except (OSError, ValueError) as error:
            raise StudyError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
        try:
            client.wait_for_workers(1, timeout=_PATIENCE)
        except TimeoutError:
            raise StudyError(f"The Dask scheduler at {address} has no workers") from None
        ours = library_fingerprint()
        for worker, theirs in client.run(library_fingerprint, on_error="return").items():
            if theirs != ours:
                detail = f" ({theirs!r})" if isinstance(theirs, Exception) else ""
                raise StudyError(
                    f"The worker at {worker} has other latentscale code than this client{detail}. "
                    "Install the same version there, with the [book] extra, and restart it."
                )
        yield client

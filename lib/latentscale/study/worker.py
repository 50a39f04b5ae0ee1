"""What happens on a Dask worker: papermill executes one notebook, and bytes go back."""

import json
import logging
import time
from dataclasses import dataclass
from typing import Any

import nbformat
import papermill
from nbformat import NotebookNode
from papermill.engines import Engine, NotebookExecutionManager, papermill_engines

from latentscale.study.jupyter import Kernel, KernelPool, NotebookError

_pools: dict[str, KernelPool] = {}


@dataclass(frozen=True)
class Task:
    """One execution of a condition's notebook.

    Attributes
    ----------
    run : names the run, whose tasks share kernels.
    notebook : the source, as JSON.
    parameters : for papermill to inject.
    order : what `rows.hand_over` checks and records.
    """

    run: str
    notebook: str
    parameters: dict[str, Any]
    order: dict[str, Any]


@dataclass(frozen=True)
class Execution:
    """The executed notebook, with either its rows as Parquet or the cause of its failure."""

    notebook: bytes
    rows: bytes = b""
    failure: str = ""


class _ReusedKernel(Engine):
    @classmethod
    def execute_managed_notebook(
        cls, nb_man: NotebookExecutionManager, kernel_name: str, **options: Any
    ) -> None:
        options["kernel"].execute(nb_man.nb)


papermill_engines.register("latentscale", _ReusedKernel)
# papermill cannot see `first, last = 1, 2` in a parameters cell, and would warn of both.
logging.getLogger("papermill").setLevel(logging.ERROR)


def execute(task: Task, files: dict[str, bytes]) -> Execution:
    """Run a task, with its input `files`. If the kernel dies, try once more with a new one."""
    pool = _pools.setdefault(task.run, KernelPool())
    for retry in (True, False):
        try:
            with pool.borrow() as kernel:
                return _execute(kernel, task, files)
        except NotebookError as error:
            execution = Execution(_to_bytes(error.notebook), failure=str(error))
            if not (retry and error.died) or pool.closed:
                break
    return execution


def end_run(run: str) -> None:
    """End this worker's kernels of a run."""
    _pools.setdefault(run, KernelPool()).close()


def _execute(kernel: Kernel, task: Task, files: dict[str, bytes]) -> Execution:
    kernel.reset(files)
    order = json.dumps(task.order | {"started": time.time()})
    notebook = papermill.execute_notebook(
        nbformat.from_dict(json.loads(task.notebook)),
        None,
        parameters=task.parameters,
        engine_name="latentscale",
        kernel_name="python3",
        language="python",
        progress_bar=False,
        kernel=kernel,
    )
    rows = kernel.folder / "rows.parquet"
    try:
        kernel.call(
            "from latentscale.study.rows import hand_over\n"
            f"hand_over(globals().get('results'), {order!r}, {str(rows)!r})"
        )
    except NotebookError as error:
        raise NotebookError(str(error), notebook, error.died) from None
    return Execution(_to_bytes(notebook), rows.read_bytes())


def _to_bytes(notebook: NotebookNode) -> bytes:
    notebook.metadata.pop("papermill", None)  # a second copy of the notebook and its parameters
    return nbformat.writes(notebook).encode()

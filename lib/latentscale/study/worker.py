"""What happens on a Dask worker: papermill executes a condition's notebook, and bytes go back."""

import json
import logging
import time
from dataclasses import dataclass, field
from typing import Any

import nbformat
import papermill
from nbformat import NotebookNode
from papermill.engines import Engine, NotebookExecutionManager, papermill_engines

from latentscale.study.ipykernel_forks import start_again
from latentscale.study.jupyter import JupyterKernel, Kernels, NotebookError
from latentscale.study.parameters_cell import merge_parameters
from latentscale.study.rows import hand_over

_kernels: dict[str, Kernels] = {}


@dataclass(frozen=True)
class Task:
    """One condition's notebook, to be executed for each of some batches."""

    run: str
    """Names the run, so that its kernels can be ended."""
    notebook: str
    """The source, as JSON."""
    reports: int
    """How many cells at its end only report. The results are taken before them."""
    batches: list[dict[str, Any]]
    parameters: dict[str, Any]
    """For papermill to inject, with a batch."""
    order: dict[str, Any]
    """What `rows.hand_over` checks and records, with a batch."""


@dataclass
class Execution:
    """The last notebook executed, with each batch's rows as Parquet or the cause of a failure."""

    notebook: NotebookNode
    rows: list[bytes] = field(default_factory=list)
    failure: str = ""

    @property
    def notebook_file(self) -> bytes:
        self.notebook.metadata.pop("papermill", None)  # a second copy of it and its parameters
        merge_parameters(self.notebook)
        return nbformat.writes(self.notebook).encode()


class _OnKernel(Engine):
    @classmethod
    def execute_managed_notebook(
        cls, nb_man: NotebookExecutionManager, kernel_name: str, **options: Any
    ) -> None:
        options["execute"](nb_man.nb)


papermill_engines.register("latentscale", _OnKernel)
# papermill cannot see `first, last = 1, 2` in a parameters cell, and would warn of both.
logging.getLogger("papermill").setLevel(logging.ERROR)


def execute(task: Task, files: dict[str, bytes]) -> Execution:
    """Run a task, with its input `files`. If the kernel dies, try once more."""
    kernels = _kernels.setdefault(task.run, Kernels())
    code = task.notebook + "".join(str(files[name]) for name in files if name.endswith(".py"))
    for retry in (True, False):
        execution = Execution(nbformat.from_dict(json.loads(task.notebook)))
        try:
            with kernels.new(files, modules=task.order["modules"], code=code) as kernel:
                for batch in task.batches:
                    if execution.rows:
                        kernel.call_function(start_again, repr(list(files)))
                    _execute(kernel, task, batch, execution)
        except NotebookError as error:
            execution.failure = str(error)
            if retry and error.died:
                continue
        break
    return execution


def end_run(run: str) -> None:
    """End this worker's kernels of a run."""
    _kernels.setdefault(run, Kernels()).close()


def _execute(kernel: JupyterKernel, task: Task, batch: dict[str, Any], done: Execution) -> None:
    order = json.dumps(task.order | batch | {"started": time.time()})
    rows = kernel.folder / "rows.parquet"

    def on_kernel(notebook: NotebookNode) -> None:
        done.notebook, computing = notebook, len(notebook.cells) - task.reports
        kernel.run(notebook, slice(computing))
        kernel.call_function(hand_over, "globals().get('results')", repr(order), repr(str(rows)))
        kernel.run(notebook, slice(computing, None))

    papermill.execute_notebook(
        nbformat.from_dict(json.loads(task.notebook)),
        None,
        parameters=task.parameters | batch,
        engine_name="latentscale",
        kernel_name="python3",
        language="python",
        progress_bar=False,
        execute=on_kernel,
    )
    done.rows.append(rows.read_bytes())

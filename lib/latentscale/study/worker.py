"""What happens on a Dask worker: papermill executes a condition's notebook, and bytes go back."""

import json
import logging
from dataclasses import dataclass, field
from typing import Any

import nbformat
import papermill
from nbformat import NotebookNode
from papermill.engines import Engine, NotebookExecutionManager, papermill_engines

from latentscale.study.jupyter import JupyterKernel, Kernels, NotebookError

_CELLS = "latentscale.study.cells"  # which only the kernel need import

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
    """The parameters of each, for papermill to inject."""
    order: dict[str, Any]
    """What `rows.hand_over` checks and records, with a batch."""


@dataclass
class Execution:
    """The last notebook executed, with each batch's rows as Parquet or the cause of a failure."""

    notebook: str
    """As JSON."""
    rows: list[bytes] = field(default_factory=list)
    failure: str = ""


class _OnKernel(Engine):
    @classmethod
    def execute_managed_notebook(
        cls, nb_man: NotebookExecutionManager, kernel_name: str, **options: Any
    ) -> None:
        options["execute"](nb_man.nb)


papermill_engines.register("latentscale", _OnKernel)
# The parameters cell has lost the defaults that are injected, and papermill would warn of each.
logging.getLogger("papermill").setLevel(logging.ERROR)


def execute(task: Task, files: dict[str, bytes]) -> Execution:
    """Run a task, with its input `files`. If the kernel dies, try once more."""
    kernels, cells = _kernels.setdefault(task.run, Kernels()), json.loads(task.notebook)["cells"]
    code = "\n".join(cell["source"] for cell in cells if cell["cell_type"] == "code")
    for retry in (True, False):
        execution = Execution(task.notebook)
        try:
            for batch in task.batches:
                with kernels.new(files, code=code) as kernel:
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
    order = json.dumps(task.order | {name: batch[name] for name in ("estimators", "first", "last")})
    executed = kernel.folder / "executed.json"

    def on_kernel(notebook: NotebookNode) -> None:
        done.notebook = json.dumps(notebook)
        executed.unlink(missing_ok=True)
        try:
            kernel.call_function(
                _CELLS, "execute", done.notebook, task.reports, order, str(kernel.folder)
            )
        finally:
            if executed.exists():
                done.notebook = executed.read_text(encoding="utf-8")

    papermill.execute_notebook(
        nbformat.from_dict(json.loads(task.notebook)),
        None,
        parameters=batch,
        engine_name="latentscale",
        kernel_name="python3",
        language="python",
        progress_bar=False,
        execute=on_kernel,
    )
    done.rows.append((kernel.folder / "rows.parquet").read_bytes())

"""Run what a result store lacks. Workers compute, and only this process writes."""

import json
import os
import re
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass
from functools import cache
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

from latentscale.errors import StudyError
from latentscale.fingerprint import fingerprint
from latentscale.study.factors import Combination
from latentscale.study.params import Scope, Study
from latentscale.study.store import Batch, Store, missing

if TYPE_CHECKING:  # a run with nothing to do need not import Dask and papermill
    from distributed import Client

    from latentscale.study.worker import Execution, Task


@dataclass(frozen=True)
class _Job:
    key: str
    condition: Combination
    batch: Batch


def run_studies(
    scopes: Sequence[Scope],
    results: str | os.PathLike[str] | None = None,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
) -> int:
    """Compute the missing results of some studies, and return the number of notebooks executed.

    Every study is checked before any work. A notebook that raises does not stop the others,
    and `StudyError` is raised at the end.
    """
    if workers and scheduler:
        raise StudyError("Give --workers for a local cluster or --scheduler for yours, not both")
    console = plain_console()
    stores = [Store(scope.study, results) for scope in scopes]
    for scope in scopes:
        scope.study.check()
    pending = [len(_jobs(scope, store)) for scope, store in zip(scopes, stores, strict=True)]
    run, executed, failures = uuid.uuid4().hex, 0, []

    with ExitStack() as stack:
        connect = cache(lambda: _connect(stack, run, workers, scheduler, max(pending)))
        for scope, store, count in zip(scopes, stores, pending, strict=True):
            name = f"{scope.study.name} ({scope.profile})"
            if not count:
                console.print(f"{name}: up to date")
                continue
            with store.locked(lambda: console.print("Waiting for another run of this study")):
                jobs = _jobs(scope, store, console.print)  # that run may have done some
                fits = sum(job.batch.fits for job in jobs)
                console.print(f"{name}: {len(jobs):,} notebooks to execute, with {fits:,} fits")
                if jobs:
                    failures += _work(connect(), run, scope.study, store, jobs, console)
                executed += len(jobs)
    if failures:
        raise StudyError(f"{len(failures)} of {executed} notebooks failed. First: {failures[0]}")
    return executed


def plain_console() -> Console:
    """Standard error, on which text is shown as it is."""
    return Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def progress_bar(console: Console) -> Progress:
    """A bar with the count, the time spent and the time remaining."""
    note, bar, _, remaining = Progress.get_default_columns()
    columns = (bar, MofNCompleteColumn(), TimeElapsedColumn(), "spent,", remaining, "remaining")
    return Progress(*columns, note, console=console, speed_estimate_period=600)


def _jobs(scope: Scope, store: Store, report: Callable[[str], None] | None = None) -> list[_Job]:
    """What is missing. With `report`, damaged files are named and set aside."""
    jobs = []
    for condition in scope.conditions:
        key = scope.study.key_of(condition)
        chunks, damaged = store.read(key)
        if report:
            for path in damaged:
                report(f"{path} is damaged or has lost its notebook, and will be recomputed")
                store.set_aside(path)
        batches = missing(chunks, scope.study.estimators, scope.replications)
        jobs += [_Job(key, condition, batch) for batch in batches]
    # The keys' order mixes small conditions with large, which keeps the time remaining honest.
    return sorted(jobs, key=lambda job: job.key)


def _connect(
    stack: ExitStack, run: str, workers: int | None, scheduler: str | None, tasks: int
) -> "Client":
    from latentscale.study.cluster import local_cluster, remote_cluster
    from latentscale.study.worker import end_run

    cluster = remote_cluster(scheduler) if scheduler else local_cluster(workers, tasks)
    client = stack.enter_context(cluster)

    @stack.callback
    def end_kernels() -> None:
        if client.status == "running":
            with suppress(OSError):
                client.run(end_run, run, on_error="ignore")

    return client


def _work(
    client: "Client", run: str, study: Study, store: Store, jobs: list[_Job], console: Console
) -> list[str]:
    """Execute and store the jobs, and describe those that failed."""
    failures = []
    with progress_bar(console) as bar:
        counter = bar.add_task("the first may take a minute to compile kernels", total=len(jobs))
        for job, execution in _executions(client, run, study, jobs):
            if execution.failure:
                path = store.add_failure(job.key, job.batch, execution.notebook)
                cause = execution.failure.splitlines()[0]
                failures.append(f"{study.name} with {job.condition}: {cause}\nSee {path}")
                console.print(f"Failed: {failures[-1]}")
            else:
                store.add(job.key, job.batch, execution.rows, execution.notebook)
            bar.update(counter, advance=1, description="")
    return failures


def _executions(
    client: "Client", run: str, study: Study, jobs: list[_Job]
) -> Iterator[tuple[_Job, "Execution"]]:
    from distributed import KilledWorker, as_completed

    from latentscale.study.worker import Execution, execute

    names = _input_names(study)
    contents = [(names[name], data) for name, data in study.inputs.items()]
    files: object = client.submit(dict, contents)
    # The first job runs alone, so that one worker compiles the kernels and the rest load them.
    for wave in (jobs[:1], jobs[1:]):
        tasks = [_task(run, study, job) for job in wave]
        waiting = dict(zip(client.map(execute, tasks, files=files, pure=False), wave, strict=True))
        try:
            for future in as_completed(waiting, loop=client.loop):
                try:
                    execution = future.result()
                except KilledWorker:
                    source = json.dumps(study.notebook.node).encode()
                    execution = Execution(source, failure="every worker that tried it died")
                except CancelledError:
                    raise StudyError(
                        "The Dask scheduler was lost. Running again will continue from here."
                    ) from None
                yield waiting.pop(future), execution
                future.release()
        finally:
            for future in waiting:
                future.release()


def _task(run: str, study: Study, job: _Job) -> "Task":
    from latentscale.study.worker import Task

    notebook, condition = study.notebook, job.condition
    values = condition.values | study.settings
    batch = asdict(job.batch) | {"estimators": list(job.batch.estimators)}
    parameters = {
        "condition": condition.levels | values,
        **batch,
        "seed": study.seed_of(condition),
        "inputs": _input_names(study),
    }
    order = batch | {
        "levels": condition.levels,
        "values": values,
        "seed": study.seed,
        "code": notebook.code,
        "modules": notebook.modules,
        "library": fingerprint(notebook.modules),
    }
    return Task(run, json.dumps(notebook.node), parameters, order)


def _input_names(study: Study) -> dict[str, str]:
    """What each input file is called on a worker: its declared name, with its own suffix."""
    return {
        name: name + re.sub(r"[^\w.]", "", path.suffix) for name, path in study.input_paths.items()
    }

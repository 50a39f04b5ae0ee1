"""Send conditions to Dask workers, and take back what their notebooks leave."""

import json
import re
import uuid
from collections.abc import Generator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from latentscale.errors import StudyError
from latentscale.fingerprint import fingerprint
from latentscale.progress import progress_bar
from latentscale.study.chunks import Batch
from latentscale.study.factors import Combination
from latentscale.study.params import Study

if TYPE_CHECKING:  # a run with nothing to do need not import Dask and papermill
    from distributed import Client

    from latentscale.study.worker import Execution, Task


@dataclass(frozen=True)
class Job:
    """Some batches of the condition whose results are stored under `key`."""

    key: str
    condition: Combination
    batches: Sequence[Batch]


class Workers(ExitStack):
    """A local cluster for at most `jobs` at once, or the user's. It starts with the first job."""

    def __init__(self, workers: int | None, scheduler: str | None, jobs: int) -> None:
        super().__init__()
        if workers and scheduler:
            raise StudyError(
                "Give --workers for a local cluster or --scheduler for yours, not both"
            )
        self._workers, self._scheduler, self._jobs = workers, scheduler, jobs
        self._run = uuid.uuid4().hex

    def execute(
        self, study: Study, jobs: Sequence[Job], *, report: bool = True
    ) -> Generator[tuple[Job, "Execution"], None, None]:
        """Each job as it ends, under a progress bar. `report=False` skips those cells."""
        from distributed import KilledWorker, as_completed

        from latentscale.study.worker import Execution, execute

        client, names = self._client, _input_names(study)
        files: object = client.submit(dict, [(names[n], data) for n, data in study.inputs.items()])
        # The keys' order mixes small conditions with large, which keeps the time remaining honest.
        jobs = sorted(jobs, key=lambda job: job.key)
        with progress_bar() as bar, ExitStack() as pending:
            counter = bar.add_task(
                "the first may take a minute to compile kernels", total=len(jobs)
            )
            # The first job runs alone, so that only one worker has to compile the kernels.
            for wave in (jobs[:1], jobs[1:]):
                tasks = [self._task(study, job, report) for job in wave]
                futures = client.map(execute, tasks, files=files, pure=False)
                waiting = dict(zip(futures, wave, strict=True))
                for future in futures:
                    pending.callback(future.release)
                for future in as_completed(futures, loop=client.loop):
                    try:
                        execution = future.result()
                    except KilledWorker:
                        failure = "every worker that tried it died"
                        execution = Execution(study.notebook.node, failure=failure)
                    except CancelledError:
                        raise StudyError(
                            "The Dask scheduler was lost. Running again will continue from here."
                        ) from None
                    future.release()
                    yield waiting[future], execution
                    bar.update(counter, advance=1, description="")

    @cached_property
    def _client(self) -> "Client":
        from latentscale.study.cluster import local_cluster, remote_cluster
        from latentscale.study.worker import end_run

        client = self.enter_context(
            remote_cluster(self._scheduler)
            if self._scheduler
            else local_cluster(self._workers, self._jobs)
        )

        @self.callback
        def end_kernels() -> None:
            if client.status == "running":
                with suppress(OSError):
                    client.run(end_run, self._run, on_error="ignore")

        return client

    def _task(self, study: Study, job: Job, report: bool) -> "Task":
        from latentscale.study.worker import Task

        notebook, condition = study.notebook, job.condition
        node = notebook.node if report else {**notebook.node, "cells": notebook.computing}
        batches = [asdict(batch) | {"estimators": list(batch.estimators)} for batch in job.batches]
        parameters = {
            "condition": study.flat(condition),
            "seed": study.seed_of(condition),
            "inputs": _input_names(study),
        }
        order = {
            "levels": condition.levels,
            "values": condition.values | study.settings,
            "seed": study.seed,
            "code": notebook.code,
            "modules": notebook.modules,
            "library": fingerprint(notebook.modules),
        }
        reports = len(node["cells"]) - len(notebook.computing)
        return Task(self._run, json.dumps(node), reports, batches, parameters, order)


def _input_names(study: Study) -> dict[str, str]:
    """What each input file is called on a worker: its declared name, with its own suffix."""
    return {
        name: name + re.sub(r"[^\w.]", "", path.suffix) for name, path in study.input_paths.items()
    }

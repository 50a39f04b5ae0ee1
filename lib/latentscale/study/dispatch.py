"""Send conditions to Dask workers, and take back what their notebooks leave."""

import uuid
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, suppress
from functools import cached_property
from typing import TYPE_CHECKING

from latentscale.errors import StudyError
from latentscale.fingerprint import fingerprint, reach
from latentscale.progress import counting
from latentscale.study.jobs import Job
from latentscale.study.params import Study
from latentscale.study.programs import Program

if TYPE_CHECKING:  # a run with nothing to do need not import Dask and papermill
    from distributed import Client, Future

    from latentscale.study.worker import Execution, Task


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
        self, jobs: Sequence[Job], *, report: bool = True
    ) -> Generator[tuple[Job, "Execution"], None, None]:
        """Each job as it ends, under a progress bar. `report=False` skips those cells."""
        from distributed import KilledWorker, as_completed

        from latentscale.study.worker import Execution, execute

        client, waiting, total = self._client, {}, sum(job.seconds for job in jobs)
        with counting("notebooks", len(jobs), total) as advance, ExitStack() as pending:
            programs: dict[int, tuple[Callable[[Job], Task], Future]] = {}
            for rank, job in enumerate(jobs):
                if id(job.program) not in programs:
                    files: Future = client.submit(
                        dict, list(job.program.files.values()), priority=1
                    )
                    programs[id(job.program)] = self._tasks(job.study, job.program, report), files
                task_of, files = programs[id(job.program)]
                future = client.submit(
                    execute, task := task_of(job), files, pure=False, priority=-rank
                )
                waiting[future] = job, task
            for future in waiting:
                pending.callback(future.release)
            for future in as_completed(waiting, loop=client.loop):
                job, task = waiting[future]
                try:
                    execution = future.result()
                except KilledWorker:
                    execution = Execution(task.notebook, failure="every worker that tried it died")
                except CancelledError:
                    raise StudyError(
                        "The Dask scheduler was lost. Running again will continue from here."
                    ) from None
                future.release()
                yield job, execution
                advance(job.seconds)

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

    def _tasks(self, study: Study, program: Program, report: bool) -> Callable[[Job], "Task"]:
        """Makes the task for a job of this program."""
        from latentscale.study.worker import Task

        notebook, needed = study.notebook.to_run(report), reach(program.sources)
        shared = {"seed": study.seed, "code": program.code}
        shared |= {"reach": needed, "library": fingerprint(*needed)}
        return lambda job: Task(
            self._run,
            *notebook,
            list(map(job.parameters, job.batches)),
            shared
            | {"levels": job.condition.levels, "values": job.condition.values | study.settings},
        )

"""Run what a result store lacks. Workers compute, and only this process writes."""

import os
from collections.abc import Callable, Sequence

from latentscale.errors import StudyError
from latentscale.progress import plain_console
from latentscale.study.adoption import offers
from latentscale.study.chunks import missing
from latentscale.study.dispatch import Job, Workers
from latentscale.study.params import Scope
from latentscale.study.store import Store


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
    tell = plain_console().print
    stores = [Store(scope.study, results) for scope in scopes]
    for scope in scopes:
        scope.study.check()
    pending = [len(_jobs(scope, store)) for scope, store in zip(scopes, stores, strict=True)]
    executed, failures = 0, []
    with Workers(workers, scheduler, max(pending, default=1)) as cluster:
        for scope, store, count in zip(scopes, stores, pending, strict=True):
            study, name = scope.study, f"{scope.study.name} ({scope.profile})"
            if not count:
                tell(f"{name}: up to date")
                continue
            with store.locked():
                jobs = _jobs(scope, store, tell)  # a run that held the lock may have done some
                fits = sum(batch.fits for job in jobs for batch in job.batches)
                tell(f"{name}: {len(jobs):,} notebooks to execute, with {fits:,} fits")
                if any(offers(store)):
                    tell("Other code left results that `latentscale verify` might adopt instead.")
                for job, execution in cluster.execute(study, jobs) if jobs else ():
                    (batch,), notebook = job.batches, execution.notebook_file
                    if not execution.failure:
                        store.add(job.key, batch, execution.rows[0], notebook)
                        continue
                    path = store.add_failure(job.key, batch, notebook)
                    cause = execution.failure.splitlines()[0]
                    failures.append(f"{study.name} with {job.condition}: {cause}\nSee {path}")
                    tell(f"Failed: {failures[-1]}")
                executed += len(jobs)
    if failures:
        raise StudyError(f"{len(failures)} of {executed} notebooks failed. First: {failures[0]}")
    return executed


def _jobs(scope: Scope, store: Store, report: Callable[[str], None] | None = None) -> list[Job]:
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
        jobs += [Job(key, condition, [batch]) for batch in batches]
    return jobs

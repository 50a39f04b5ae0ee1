"""Run what a result store lacks. Workers compute, and only this process writes."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import groupby

from latentscale.errors import StudyError
from latentscale.progress import plain_console, roughly
from latentscale.study.adoption import offers, reseeded
from latentscale.study.dispatch import Workers
from latentscale.study.jobs import Job, lacking, timed
from latentscale.study.params import Scope
from latentscale.study.store import Store

_Path = str | os.PathLike[str]

START = 3.0  # seconds that a worker and its kernel take to start


def run_studies(
    scopes: Sequence[Scope],
    results: _Path | None = None,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
) -> int:
    """Compute the missing results of some studies, and return the number of notebooks executed.

    Every study with work to do is checked before any starts. A notebook that raises does not stop
    the others, and `StudyError` is raised at the end.
    """
    tell, failures = plain_console().print, []
    due = {job.study.name for job in plan(scopes, results)}
    pending = [scope for scope in scopes if scope.study.name in due]
    for scope in pending:
        scope.study.check()
    for scope in scopes:
        if scope.study.name not in due:
            tell(f"{scope.study.label} ({scope.profile}): up to date")
    stores = {scope.study.name: Store(scope.study, results) for scope in pending}
    with ExitStack() as stack:
        for name in sorted(stores):  # in one order, so that two runs cannot wait for each other
            stack.enter_context(stores[name].locked())
        jobs = plan(pending, results, tell)  # a run that held a lock may have done some
        busy = cores_for(jobs, workers)
        for line in (*describe(jobs, busy), *hints(stores.values())):
            tell(line)
        cluster = stack.enter_context(Workers(workers, scheduler, busy))
        for job, execution in cluster.execute(_in_turn(jobs)) if jobs else ():
            (batch,), store = job.batches, stores[job.study.name]
            notebook = job.to_keep(execution.notebook, batch)
            if not execution.failure:
                store.add(job.key, batch, execution.rows[0], notebook)
                continue
            path = store.add_failure(job.key, batch, notebook)
            cause = execution.failure.splitlines()[0]
            failures.append(f"{job.study.name} with {job.condition}: {cause}\nSee {path}")
            tell(f"Failed: {failures[-1]}")
    if failures:
        raise StudyError(f"{len(failures)} of {len(jobs)} notebooks failed. First: {failures[0]}")
    return len(jobs)


def plan(
    scopes: Sequence[Scope], results: _Path | None, report: Callable[[str], None] | None = None
) -> list[Job]:
    """What a run would do. A condition that a study shares with its original is there once."""
    jobs: list[Job] = []
    for scope in scopes:
        store = Store(scope.study, results)
        jobs += timed(lacking(scope, store, jobs, report), store)
    return jobs


def cores() -> int:
    """Those that this process may use."""
    from dask.system import CPU_COUNT

    return CPU_COUNT


def cores_for(jobs: Sequence[Job], workers: int | None) -> int:
    """How many local workers the jobs can keep busy."""
    known = all(job.seconds_a_fit for job in jobs) and not workers
    worth = round(sum(job.seconds for job in jobs) / START) if known else len(jobs)
    return max(1, min(workers or cores(), len(jobs), worth))


def seconds_for(jobs: Sequence[Job], cores: int) -> float:
    """About how long they will take."""
    return START * bool(jobs) + sum(job.seconds for job in jobs) / cores


def describe(jobs: Sequence[Job], cores: int) -> list[str]:
    """A line for each study."""
    lines = []
    for study, together in groupby(jobs, lambda job: job.study):
        own = list(together)
        time = roughly(sum(job.seconds for job in own) / cores)
        time = time if own[0].seconds_a_fit else "not yet timed"
        lines.append(
            f"{study.label}: {len(own):,} notebook{'s' * (len(own) > 1)} to execute, with "
            f"{sum(job.fits for job in own):,} fits, {time}"
        )
    return lines


def hints(stores: Iterable[Store]) -> Iterator[str]:
    """Ways to keep results that a run would compute again."""
    stores = list(stores)
    if any(any(offers(store)) for store in stores):
        yield "Other code left results that `latentscale verify` might adopt instead."
    for store in stores:
        if names := reseeded(store):
            yield (
                f"{store.study.name} has results from when {' and '.join(names)} was a setting. To "
                "keep them, leave it under settings as well as under factors."
            )


def _in_turn(jobs: Sequence[Job]) -> list[Job]:
    """In their keys' random order, but with the shortest last, so that no core waits at the end.

    Mixed so, they make the time left easy to judge, and two cores seldom compile the same kernel.
    """
    short = sorted(job.seconds for job in jobs)[len(jobs) // 4]
    return sorted(jobs, key=lambda job: (job.seconds <= short, job.key))

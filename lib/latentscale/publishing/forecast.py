"""`latentscale status`: what a build would do, and for about how long."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from textwrap import fill

from latentscale.progress import roughly
from latentscale.publishing.build import Build
from latentscale.publishing.chapters import kernels_for
from latentscale.publishing.pages import page_name
from latentscale.study.jobs import Job
from latentscale.study.runner import START, cores_for, describe, hints, seconds_for
from latentscale.study.store import Store

_PAGE = 0.25  # seconds to write one


def forecast(profile: str, results: Path | None, workers: int | None) -> Iterator[str]:
    """Check every study, and give the lines of the report."""
    build = Build(profile, (), results)
    for scope in build.scopes:
        scope.study.check()
    jobs = build.jobs()
    due, busy = build.due(jobs), cores_for(jobs, workers)
    count = len({scope.study.name for scope in build.scopes})
    yield f"The {count} studies pass their checks. A build at the {profile} profile would run:\n"
    groups = [list(own) for _, own in groupby(jobs, lambda job: job.study)]
    for line, own in zip(describe(jobs, busy), groups, strict=True):
        yield from (line, _indented(_which(own, profile)))
    yield from hints(Store(own[0].study, build.store) for own in groups)
    if not jobs:
        yield "No study."
    if not due:
        yield "No chapter."
        return
    chapters = START + sum(chapter.seconds for chapter in due) / kernels_for(due, workers)
    yield f"{len(due)} of {len(build.chapters)} chapters, {roughly(chapters)}"
    names = (page_name(build.root / "book", one.page) for one in due)
    yield _indented(", ".join(names))
    total = seconds_for(jobs, busy) + chapters + START + _PAGE * len(due)
    untimed = "" if all(job.seconds_a_fit for job in jobs) else ", if the untimed fits are quick"
    yield f"\nIn all, {roughly(total)}{untimed}."


def _which(jobs: Sequence[Job], profile: str) -> str:
    """Some jobs' conditions, by the levels that only they have or else by those that they span."""
    study = jobs[0].study
    due = {str(job.condition): job.condition for job in jobs}
    others = [one for one in study.select(profile).conditions if str(one) not in due]
    names = dict.fromkeys(name for job in jobs for name in job.batches[0].estimators)
    by = f", by {', '.join(names)}" if len(names) < len(study.estimators) else ""
    if not others:
        return f"all its conditions{by}"
    new = [
        (name, level)
        for name, levels in study.factors.items()
        for level in levels
        if all(one.levels[name] != level for one in others)
        and any(one.levels[name] == level for one in due.values())
    ]
    rest = [text for text, one in due.items() if not set(new) & set(one.levels.items())]
    parts = [f"{name}={level}" for name, level in new] + rest[:3]
    more = f"; and {len(rest) - 3:,} more" if len(rest) > 3 else ""
    return f"the conditions with {'; or '.join(parts)}{more}{by}"


def _indented(text: str) -> str:
    return fill(text, 96, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False)

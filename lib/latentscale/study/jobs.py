"""The notebooks that a store lacks, and about how long they will take."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from latentscale.study.chunks import Batch, batches, missing
from latentscale.study.factors import Combination
from latentscale.study.parameters_cell import with_parameters
from latentscale.study.params import Scope, Study
from latentscale.study.programs import Program
from latentscale.study.project import ORIGINAL, params_folder
from latentscale.study.store import Store

_OVERHEAD = 0.04  # seconds that a notebook takes beside its fits
_FEW = 5  # replications, whose time is mostly that of starting
_UNTIMED = 0.01  # seconds a fit, where nothing is known


@dataclass(frozen=True)
class Job:
    """Some batches of one condition, by one program."""

    study: Study
    condition: Combination
    program: Program
    batches: Sequence[Batch]
    seconds_a_fit: float | None = None

    @property
    def key(self) -> str:
        return self.study.key_of(self.condition, self.program.code)

    @property
    def fits(self) -> int:
        return sum(batch.fits for batch in self.batches)

    @property
    def seconds(self) -> float:
        return _OVERHEAD + self.fits * (self.seconds_a_fit or _UNTIMED)

    def parameters(self, batch: Batch) -> dict[str, Any]:
        """What the notebook is given."""
        return {
            "condition": self.study.flat(self.condition),
            "estimators": list(batch.estimators),
            "first": batch.first,
            "last": batch.last,
            "seed": self.study.seed_of(self.condition),
            "inputs": {name: file for name, (file, _) in self.program.files.items()},
        }

    def to_keep(self, executed: str | bytes, batch: Batch) -> bytes:
        """An executed notebook as it is stored, for a reader to edit and run again."""
        study, fields = self.study, self.study.notebook.declared.model.model_fields
        labels = {name for name, field in fields.items() if field.exclude}
        idle = labels.difference(*(table[0] for table in study.tables))  # they stand for nothing
        shown = {k: v for k, v in study.flat(self.condition).items() if k not in idle}
        return with_parameters(
            executed, self.parameters(batch) | {"condition": shown}, study.tables
        )


def lacking(
    scope: Scope,
    store: Store,
    planned: Sequence[Job] = (),
    report: Callable[[str], None] | None = None,
) -> list[Job]:
    """The jobs beside those `planned`. With `report`, damaged files are named and set aside."""
    study, jobs = scope.study, []
    coming: dict[str, list[Batch]] = {}
    for job in (job for job in planned if job.study.name == study.name):
        coming.setdefault(job.key, []).extend(job.batches)
    for program in study.programs:
        for condition in scope.conditions:
            chunks, damaged = store.read(key := study.key_of(condition, program.code))
            if report:
                for path in damaged:
                    report(f"{path} is damaged or has lost its notebook, and will be recomputed")
                    store.set_aside(path)
            held = batches(chunks) + coming.setdefault(key, [])
            due = missing(held, program.estimators, scope.replications)
            coming[key] += due
            jobs += [Job(study, condition, program, [batch]) for batch in due]
    return jobs


def timed(jobs: Sequence[Job], store: Store) -> list[Job]:
    """With the time of a fit: as stored for the study, or else as measured for its original."""
    if not jobs:
        return []
    # The keys' order is random, so the first are a fair sample.
    chunks = [chunk for key in store.keys()[:40] for chunk in store.read(key)[0]]
    rates = sorted(one.about["seconds"] / one.batch.fits for one in chunks)
    rate = _measured().get(store.study.name)
    if rates and (rate is None or max(one.batch.last for one in chunks) > _FEW):
        rate = fmean(rates[:-1] or rates)  # the slowest has loaded or compiled the kernels too
    return [replace(job, seconds_a_fit=rate) for job in jobs]


def _measured() -> dict[str, float]:
    from latentscale.study.yaml_files import read_yaml

    path = params_folder() / ORIGINAL / "timings.yaml"
    return (path.is_file() and read_yaml(path)) or {}

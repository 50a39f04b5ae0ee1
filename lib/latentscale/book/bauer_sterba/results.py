"""The study's results, boiled down once for all the tables and figures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import pandas as pd

from latentscale.book.bauer_sterba import design
from latentscale.book.findings import Summarised, summarise_yours
from latentscale.book.yours import Yours, stacked
from latentscale.errors import StudyError
from latentscale.simulation.bauer_sterba import FIXED_EFFECTS
from latentscale.study import load_results, load_study
from latentscale.study.anova import eta_squared
from latentscale.study.measures import summarise

SPREADS = ("sqrt_tau00", "sqrt_tau11")
ESTIMATES = ["truth", "estimate", "converged"]

_ORIGINAL = f"original/{design.STUDY}"
_CONTRASTS = {1: "linear_vs_logistic", 2: "pql_vs_ml"}
_ETA_SQUARED = ["eta_squared", "mcse", "n"]
_MEASURED = ["truth", "estimate", "se", "ci_low", "ci_high", "converged"]


@dataclass(frozen=True, eq=False)
class Results(Summarised):
    """One profile's results in the paper's design. Rows are read only as a property needs them."""

    conditions: pd.DataFrame
    """A row per condition: `FACTORS`, and its values and settings."""
    estimators: Sequence[str]
    replications: int
    read: Callable[..., pd.DataFrame]
    """Takes `load_results`' `columns`, `parameters`, `estimators` and `only`."""
    changed: str = design.STUDY
    """The study whose further conditions stand beside these."""

    @property
    def logistic(self) -> list[str]:
        """The estimators of the cumulative model."""
        return [name for name in self.estimators if not name.startswith("linear")]

    @cached_property
    def summary(self) -> pd.DataFrame:
        """Every measure by condition, estimator and parameter."""
        keys = [*design.FACTORS, "estimator", "parameter"]
        return stacked(
            summarise(self.read(columns=_MEASURED, only={"clusters": int(level)}), keys)
            for level in self.conditions["clusters"].unique()
        )

    @cached_property
    def yours(self) -> Yours:
        return Yours(self.changed, _ORIGINAL)

    @cached_property
    def your_summary(self) -> pd.DataFrame:
        return summarise_yours(self.yours.rows(columns=_MEASURED), design.FACTORS)

    @cached_property
    def fits(self) -> pd.DataFrame:
        """A row per fit: its `status` and `empty_category`."""
        columns = ["status", "empty_category"]
        return self.read(columns=columns, parameters=FIXED_EFFECTS[:1])

    @cached_property
    def effect_sizes(self) -> pd.DataFrame:
        """The ANOVAs of Tables 1 and 2."""
        return effect_sizes(self.estimates([*FIXED_EFFECTS, *SPREADS]))

    def estimates(self, parameters: Sequence[str], **selection: Any) -> pd.DataFrame:
        """Each replication's `estimate`, with `truth` and `converged`."""
        return self.read(columns=ESTIMATES, parameters=parameters, **selection)


def effect_sizes(rows: pd.DataFrame) -> pd.DataFrame:
    """Binary conditions are left out. The dispersions get an ANOVA per size of variances."""
    rows = rows[rows["categories"].astype(int) > 2]
    others = [name for name in design.FACTORS if name != "random_effect_size"]
    parts = []
    for parameter, group in rows.groupby("parameter", observed=True):
        if parameter in FIXED_EFFECTS:
            whole = eta_squared(group, design.FACTORS, design.ESTIMATORS)
            parts.append(whole.assign(parameter=parameter, random_effect_size="all"))
            continue
        for size, stratum in group.groupby("random_effect_size", observed=True):
            part = eta_squared(stratum, others, design.ESTIMATORS)
            parts.append(part.assign(parameter=parameter, random_effect_size=size))
    columns = ["contrast", "effect", "parameter", "random_effect_size", *_ETA_SQUARED]
    table = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=columns)
    table["contrast"] = table["contrast"].map(_CONTRASTS).astype(str)
    return table.astype(dict.fromkeys(_ETA_SQUARED, float))


def load() -> Results:
    """The results of `params/original/bauer_sterba.yml` at the profile being built."""
    study = load_study(_ORIGINAL)
    scope = study.select()
    conditions = [study.flat(condition) for condition in scope.conditions]
    if not all(map(design.is_in_paper, conditions)):
        raise StudyError(f"{study.path} must keep the paper's design. Change its copy instead.")
    read = partial(load_results, study.path)
    return Results(pd.DataFrame(conditions), study.estimators, scope.replications, read)

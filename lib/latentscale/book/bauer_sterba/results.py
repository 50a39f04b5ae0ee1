"""The study's results, boiled down once for all the tables and figures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import pandas as pd

from latentscale.book.bauer_sterba import design
from latentscale.book.findings import Summarised
from latentscale.simulation.bauer_sterba import FIXED_EFFECTS
from latentscale.study import load_results, load_study
from latentscale.study.anova import eta_squared
from latentscale.study.measures import summarise

SPREADS = ("sqrt_tau00", "sqrt_tau11")

_CONTRASTS = {1: "linear_vs_logistic", 2: "pql_vs_ml"}
_ETA_SQUARED = ["eta_squared", "mcse", "n"]
_MEASURED = ["truth", "estimate", "se", "ci_low", "ci_high", "converged"]


@dataclass(frozen=True, eq=False)
class Results(Summarised):
    """One profile's results. Millions of rows are read only as a property needs them."""

    conditions: pd.DataFrame
    """A row per condition: `FACTORS`, its values and settings, and `in_paper`."""
    estimators: Sequence[str]
    replications: int
    read: Callable[..., pd.DataFrame]
    """Takes `load_results`' `columns`, `parameters`, `estimators` and `only`."""

    @property
    def is_papers_design(self) -> bool:
        """Whether these are all of the paper's conditions and no others."""
        in_paper = self.conditions["in_paper"]
        return bool(in_paper.all()) and len(in_paper) == len(design.paper_conditions())

    @property
    def logistic(self) -> list[str]:
        """The estimators of the cumulative model."""
        return [name for name in self.estimators if not name.startswith("linear")]

    @cached_property
    def summary(self) -> pd.DataFrame:
        """Every measure by condition, estimator and parameter, with `in_paper`."""
        keys = [*design.FACTORS, "estimator", "parameter"]
        parts = [
            summarise(self.read(columns=_MEASURED, only={"clusters": int(level)}), keys)
            for level in self.conditions["clusters"].unique()
        ]
        return self._labelled(pd.concat(parts, ignore_index=True))

    @cached_property
    def fits(self) -> pd.DataFrame:
        """A row per fit: its `status`, `empty_category` and `cpu_seconds`."""
        columns = ["status", "empty_category", "cpu_seconds"]
        return self.read(columns=columns, parameters=FIXED_EFFECTS[:1])

    @cached_property
    def effect_sizes(self) -> pd.DataFrame:
        """The ANOVAs of Tables 1 and 2, on the paper's conditions alone."""
        return self._effect_sizes(paper_only=True)

    @cached_property
    def all_effect_sizes(self) -> pd.DataFrame:
        """The same on every condition."""
        return self._effect_sizes(paper_only=False)

    def estimates(self, parameters: Sequence[str], **selection: Any) -> pd.DataFrame:
        """Each replication's `estimate`, with `truth`, `converged` and `in_paper`."""
        columns = ["truth", "estimate", "converged"]
        return self._labelled(self.read(columns=columns, parameters=parameters, **selection))

    def _effect_sizes(self, *, paper_only: bool) -> pd.DataFrame:
        """Binary conditions are left out. The dispersions get an ANOVA per size of variances."""
        rows = self.estimates([*FIXED_EFFECTS, *SPREADS])
        rows = rows[(rows["categories"].astype(int) > 2) & (rows["in_paper"] | (not paper_only))]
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

    def _labelled(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Add `in_paper`, and keep named levels in the params file's order."""
        orders = {name: self.conditions[name].dtype for name in ("random_effect_size", "shape")}
        rows = rows.astype({**orders, "estimator": pd.CategoricalDtype(list(self.estimators))})
        if self.conditions["in_paper"].all():
            return rows.assign(in_paper=True)
        return rows.merge(self.conditions[[*design.FACTORS, "in_paper"]], on=design.FACTORS)


def tabulate_conditions(conditions: Sequence[dict[str, Any]]) -> pd.DataFrame:
    """Flat conditions, as a condition notebook gets them, in the form of `Results.conditions`."""
    table = pd.DataFrame(conditions).assign(in_paper=[design.is_in_paper(c) for c in conditions])
    for name in ("random_effect_size", "shape"):
        table[name] = pd.Categorical(table[name], table[name].unique())
    return table


def load() -> Results:
    """The results of `params/bauer_sterba.yml` at the profile being built."""
    study = load_study(design.STUDY)
    scope = study.select()
    conditions = tabulate_conditions([study.flat(condition) for condition in scope.conditions])
    read = partial(load_results, design.STUDY)
    return Results(conditions, study.estimators, scope.replications, read)

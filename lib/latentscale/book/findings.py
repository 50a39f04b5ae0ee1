"""A study's results as the chapters use them: measures by condition, and their averages."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from latentscale.book.claims import Evidence
from latentscale.book.wording import SHARES
from latentscale.simulation.bauer_sterba import FIXED_EFFECTS
from latentscale.study import load_results, load_study
from latentscale.study.evidence import side_of
from latentscale.study.measures import average, summarise

LINEAR, PQL, ML, PENALISED = "linear_reml", "logistic_pql", "logistic_ml", "logistic_penalised"

TOLERABLE_BIAS = 0.10
"""The relative bias that Bauer and Sterba accept."""


TARGETS = {
    "Fixed effects": FIXED_EFFECTS,
    "Intercept SD": ("sqrt_tau00",),
    "Slope SD": ("sqrt_tau11",),
}


class Summarised:
    """Results that have a `summary`: every measure by condition, estimator and parameter."""

    summary: pd.DataFrame

    def measures(
        self, by: Sequence[str] = (), parameters: Sequence[str] = FIXED_EFFECTS, **levels: Any
    ) -> pd.DataFrame:
        """Measures by `by` and estimator, averaged over `parameters` and the other factors.

        `levels` keeps only the conditions or estimators named, as `clusters=25`.
        """
        chosen = select(self.summary, parameter=list(parameters), **levels)
        keys = list(dict.fromkeys([*by, "estimator"]))
        return average(chosen, keys, paired=[] if "parameter" in by else ["parameter"])

    def evidence(
        self, measure: str, parameters: str | Sequence[str], estimator: str, **levels: Any
    ) -> Evidence:
        """A measure averaged over the conditions with these `levels`. A share is in percent."""
        names = [parameters] if isinstance(parameters, str) else parameters
        found = self.measures([], names, estimator=estimator, **levels)
        return Evidence.of(
            found.iloc[0] if len(found) else None, measure, 100 if measure in SHARES else 1
        )

    def overall(self, estimator: str, where: str, parameters: Sequence[str] = FIXED_EFFECTS) -> Any:
        """The one row of `measures` for the conditions that a query picks; None if none was run."""
        chosen = select(self.summary.query(where), estimator=estimator, parameter=list(parameters))
        return average(chosen, ["estimator"], paired=["parameter"]).iloc[0] if len(chosen) else None


@dataclass(frozen=True, eq=False)
class Summary(Summarised):
    summary: pd.DataFrame


@dataclass(frozen=True, eq=False)
class Findings(Summarised):
    """A study's raw `rows`, and the `factors` that define its conditions."""

    rows: pd.DataFrame
    factors: Sequence[str]

    @classmethod
    def load(cls, study: str) -> Self:
        """The results of one of the book's studies, at the profile being built."""
        return cls(load_results(study), list(load_study(study).factors))

    @cached_property
    def summary(self) -> pd.DataFrame:
        return summarise(self.rows, [*self.factors, "estimator", "parameter"])


def select(table: pd.DataFrame, **levels: Any) -> pd.DataFrame:
    """The rows that have the given level, or one of a list of levels, in each named column."""
    for name, level in levels.items():
        table = table[table[name].isin(level if isinstance(level, list) else [level])]
    return table


def clearly(
    measures: pd.DataFrame, measure: str, *, above: float = np.inf, below: float = -np.inf
) -> pd.DataFrame:
    """The rows whose measure is clearly past a limit."""
    return measures[side_of(measures, measure, below, above) != 0]


def clearly_biased(measures: pd.DataFrame) -> pd.DataFrame:
    """The rows whose relative bias is clearly beyond the tolerable."""
    return clearly(measures, "relative_bias", above=TOLERABLE_BIAS, below=-TOLERABLE_BIAS)

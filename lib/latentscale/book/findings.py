"""A study's results as the chapters use them: measures by condition, and their averages."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from latentscale.book.changes import show_changes
from latentscale.book.claims import Evidence
from latentscale.book.looks import YOURS
from latentscale.book.wording import SHARES
from latentscale.book.yours import CHANGE, Yours, beside, changewise, marked
from latentscale.simulation.bauer_sterba import FIXED_EFFECTS
from latentscale.study import load_results, load_study
from latentscale.study.evidence import TRIALS, side_of
from latentscale.study.measures import average, summarise

LINEAR, PQL, ML, PENALISED = "linear_reml", "logistic_pql", "logistic_ml", "logistic_penalised"

TOLERABLE_BIAS = 0.10
"""The relative bias that Bauer and Sterba accept."""


TARGETS = {
    "Coefficients": FIXED_EFFECTS,
    "Intercept SD": ("sqrt_tau00",),
    "Slope SD": ("sqrt_tau11",),
}


class Summarised:
    """Results that have a `summary`: every measure by condition, estimator and parameter.

    That is of a study's original. Only `beside` and `show_yours` look at what a reader has added.
    """

    summary: pd.DataFrame

    @property
    def your_summary(self) -> pd.DataFrame:
        """The same for the reader's conditions and estimators, with their `CHANGE`."""
        return pd.DataFrame()

    def measures(
        self, by: Sequence[str] = (), parameters: Sequence[str] = FIXED_EFFECTS, **levels: Any
    ) -> pd.DataFrame:
        """Measures by `by` and estimator, averaged over `parameters` and the other factors.

        `levels` keeps only the conditions or estimators named, as `clusters=25`.
        """
        return _averaged(select(self.summary, parameter=list(parameters), **levels), by)

    def beside(
        self,
        by: Sequence[str] = (),
        parameters: Sequence[str] = FIXED_EFFECTS,
        *,
        singly: bool = True,
        **levels: Any,
    ) -> pd.DataFrame:
        """`measures`, and then the same for each change of the reader's, marked in `YOURS`.

        `levels` does not rule out an estimator of the reader's, nor a change to that very factor.
        """
        theirs, ours = self.measures(by, parameters, **levels), self.your_summary
        if ours.empty:
            return theirs
        ours = select(ours, parameter=list(parameters))
        for name, level in levels.items():
            new = (
                ours[CHANGE].map(lambda change, name=name: name in json.loads(change)).astype(bool)
            )
            if name == "estimator":
                new = ~ours[name].isin(self.summary[name].unique())
            ours = ours[new | ours.index.isin(select(ours, **{name: level}).index)]
        ours = _averaged(marked(ours, by, singly=singly), [YOURS, *by])
        return beside(theirs, ours[ours["attempts"] > 0])

    def show_yours(
        self,
        subject: str,
        measure: str = "relative_bias",
        parameters: Sequence[str] = FIXED_EFFECTS,
    ) -> None:
        """If the reader has changed the study, show a measure for each change and the original."""
        if not self.your_summary.empty:
            show_changes(self.beside((), parameters, singly=False), subject, measure)

    def evidence(
        self,
        measure: str,
        parameters: str | Sequence[str],
        estimator: str,
        where: str = "",
        **levels: Any,
    ) -> Evidence:
        """A measure, averaged over the conditions that a query and `levels` pick.

        A share is in percent.
        """
        names = [parameters] if isinstance(parameters, str) else list(parameters)
        chosen = select(self.summary, parameter=names, estimator=estimator, **levels)
        chosen = chosen.query(where) if where else chosen
        if chosen.empty:
            return Evidence.of(None, measure)
        needed = [
            "estimator",
            "parameter",
            "truth",
            "bias",
            "bias_mcse",
            "n",
            TRIALS.get(measure, "n"),
        ]
        needed += [measure, f"{measure}_mcse"]
        row = average(
            chosen[list(dict.fromkeys(needed))], ["estimator"], paired=["parameter"]
        ).iloc[0]
        return Evidence.of(row, measure, 100 if measure in SHARES else 1)

    def mse_over(
        self, pair: tuple[str, str], parameters: str | Sequence[str], where: str = "", **levels: Any
    ) -> Evidence:
        """The first estimator's MSE over the second's, with an error that is on the large side."""
        first, second = (self.evidence("mse", parameters, name, where, **levels) for name in pair)
        return first.over(second)

    def bias(self, estimator: str, where: str = "", **levels: Any) -> Evidence:
        """Of the fixed effects, in percent."""
        return self.evidence("relative_bias", FIXED_EFFECTS, estimator, where, **levels)


@dataclass(frozen=True, eq=False)
class Measured(Summarised):
    """A `summary` that was made elsewhere."""

    summary: pd.DataFrame


@dataclass(frozen=True, eq=False)
class Findings(Summarised):
    """A study's raw `rows`, and the `factors` that define its conditions."""

    rows: pd.DataFrame
    factors: Sequence[str]
    yours: Callable[[], pd.DataFrame] = pd.DataFrame
    """Loads the reader's rows. A page that never calls it is not run again when they change."""

    @classmethod
    def load(cls, study: str, derive: Callable[[pd.DataFrame], pd.DataFrame] | None = None) -> Self:
        """One of the book's studies at the profile being built, or what `derive` makes of it."""
        rows, factors = load_results(f"original/{study}"), load_study(f"original/{study}").factors
        if derive is None:
            return cls(rows, list(factors), lambda: Yours(study).rows())
        return cls(derive(rows), list(factors), lambda: changewise(Yours(study).rows(), derive))

    @cached_property
    def summary(self) -> pd.DataFrame:
        return summarise(self.rows, [*self.factors, "estimator", "parameter"])

    @cached_property
    def your_summary(self) -> pd.DataFrame:
        return summarise_yours(self.yours(), self.factors)


def summarise_yours(rows: pd.DataFrame, factors: Sequence[str]) -> pd.DataFrame:
    """A `your_summary` of the reader's rows."""
    return summarise(rows, [CHANGE, *factors, "estimator", "parameter"]) if len(rows) else rows


def _averaged(summary: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    keys = list(dict.fromkeys([*by, "estimator"]))
    return average(summary, keys, paired=[] if "parameter" in by else ["parameter"])


def select(table: pd.DataFrame, **levels: Any) -> pd.DataFrame:
    """The rows that have the given level, or one of a list of levels, in each named column."""
    chosen = np.ones(len(table), dtype=bool)
    for name, level in levels.items():
        chosen &= table[name].isin(level if isinstance(level, list) else [level]).to_numpy()
    return table[chosen]


def clearly(
    measures: pd.DataFrame, measure: str, *, above: float = np.inf, below: float = -np.inf
) -> pd.DataFrame:
    """The rows whose measure is clearly past a limit."""
    return measures[side_of(measures, measure, below, above) != 0]

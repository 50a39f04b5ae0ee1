"""The tables, figures and phrases that the chapters of this part share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from latentscale.book.display import in_words, literal, number, percent, with_error
from latentscale.plotting import label, legend_above, looks, panels, reference_line
from latentscale.simulation.bauer_sterba import FIXED_EFFECTS
from latentscale.study import load_results, load_study
from latentscale.study.measures import average, summarise

PQL, ML, PENALISED = "logistic_pql", "logistic_ml", "logistic_penalised"

TOLERABLE_BIAS = 0.10
"""The relative bias that Bauer and Sterba accept."""

TARGETS = {
    "Fixed effects": FIXED_EFFECTS,
    "Intercept SD": ("sqrt_tau00",),
    "Slope SD": ("sqrt_tau11",),
}

_HEADINGS = {
    "relative_bias": "Bias",
    "bias": "Bias",
    "mse": "MSE",
    "coverage": "Coverage",
    "rejection": "Rejected",
    "mean": "Mean",
    "random_effect_size": "Variances",
    "effect_size": "Effects",
    "x_between": "X between clusters",
}
_PHRASES = {
    "clusters": "{} clusters",
    "cluster_size": "clusters of {}",
    "categories": "{} categories",
    "random_effect_size": "{} variances",
    "effect_size": "{} effects",
    "departure": "a departure of {}",
    "x_between": "a between-cluster share of {}",
}
_SHARES = ("relative_bias", "coverage", "rejection", "convergence")
_IDEALS = {
    "relative_bias": (0.0, TOLERABLE_BIAS),
    "coverage": (0.95, 0.0),
    "rejection": (0.05, 0.0),
}


@dataclass(frozen=True, eq=False)
class Findings:
    """A study's raw `rows`, and the `factors` that define its conditions."""

    rows: pd.DataFrame
    factors: Sequence[str]

    @classmethod
    def load(cls, study: str) -> Self:
        """The results of one of the book's studies, at the profile being built."""
        return cls(load_results(study), list(load_study(study).factors))

    @cached_property
    def summary(self) -> pd.DataFrame:
        """Every measure by condition, estimator and parameter."""
        return summarise(self.rows, [*self.factors, "estimator", "parameter"])

    def measures(
        self, by: Sequence[str] = (), parameters: Sequence[str] = FIXED_EFFECTS, **levels: Any
    ) -> pd.DataFrame:
        """Measures by `by` and estimator, averaged over `parameters` and the other factors.

        `levels` keeps only the conditions or estimators named, as `clusters=25`.
        """
        chosen = select(self.summary, parameter=list(parameters), **levels)
        return average(chosen, [*by, "estimator"], paired=["parameter"])


def select(table: pd.DataFrame, **levels: Any) -> pd.DataFrame:
    """The rows that have the given level, or one of a list of levels, in each named column."""
    for name, level in levels.items():
        table = table[table[name].isin(level if isinstance(level, list) else [level])]
    return table


def heading(name: str) -> str:
    """What readers call a factor or a measure."""
    return _HEADINGS.get(name, name.replace("_", " ").capitalize())


def situation(row: Any, factors: Sequence[str]) -> str:
    """A row's levels in words, as "25 clusters, large variances"."""
    return ", ".join(_PHRASES.get(name, "{}").format(row[name]) for name in factors)


def figure_of(row: Any, measure: str) -> str:
    """One measure of a row, with its Monte Carlo error."""
    value, error = row[measure], row[f"{measure}_mcse"]
    if measure not in _SHARES or pd.isna(value):
        return with_error(value, error, 2 if measure == "ratio" else 3)
    text = percent(value, 1, sign=measure == "relative_bias")
    return text if pd.isna(error) else f"{text} ± {number(100 * error, 1)}"


def measure_table(
    measures: pd.DataFrame,
    by: Sequence[str] = (),
    columns: Sequence[str] = ("relative_bias", "mse", "coverage"),
) -> pd.DataFrame:
    """Rows of `Findings.measures` as text, with the fits that converged out of those tried."""
    records = measures.to_dict("records")
    table = {heading(name): measures[name].astype(str).tolist() for name in by}
    table["Estimator"] = [label(row["estimator"]) for row in records]
    index = list(table)
    table["Fits"] = [f"{row['n']:,} of {row['attempts']:,}" for row in records]
    table |= {heading(name): [figure_of(row, name) for row in records] for name in columns}
    return pd.DataFrame(table).set_index(index)


def ratio_cells(ratios: pd.DataFrame) -> pd.Series:
    """Rows of `contrasts.mse_ratio` as text."""
    return pd.Series([figure_of(row, "ratio") for row in ratios.to_dict("records")], ratios.index)


def clearly(
    measures: pd.DataFrame, measure: str, *, above: float = np.inf, below: float = -np.inf
) -> pd.DataFrame:
    """The rows whose measure is past a limit by more than two Monte Carlo errors."""
    value, margin = measures[measure], 2 * measures[f"{measure}_mcse"]
    return measures[(value - margin > above) | (value + margin < below)]


def clearly_biased(measures: pd.DataFrame) -> pd.DataFrame:
    """The rows whose relative bias is clearly beyond the tolerable."""
    return clearly(measures, "relative_bias", above=TOLERABLE_BIAS, below=-TOLERABLE_BIAS)


def standing(row: Any, measure: str, reference: float) -> str:
    """How a measure stands to `reference`, given two Monte Carlo errors either way."""
    gap, error = row[measure] - reference, row[f"{measure}_mcse"]
    if measure == "coverage" and error == 0:  # a rate of 100% shows no error of its own
        error = (reference * (1 - reference) / row["n_coverage"]) ** 0.5
    if not abs(gap) > 2 * error:
        return "not clearly different from"
    return "above" if gap > 0 else "below"


def cases(rows: pd.DataFrame, factors: Sequence[str], measure: str) -> str:
    """The rows as a Markdown list by estimator, each with its situation and figure."""
    items = []
    for name, own in rows.groupby("estimator", observed=True):
        found = (
            f"{figure_of(row, measure)}"
            + (f" ({literal(situation(row, factors))})" if factors else "")
            for row in own.to_dict("records")
        )
        items.append(f"\n- {label(str(name))}: {in_words(found)}.")
    return "\n" + "".join(items) if items else " none at this number of samples."


def line_panels(
    layers: Mapping[str, tuple[pd.DataFrame, str]], x: str, columns: Sequence[str] = ()
) -> Figure | None:
    """A line per estimator against `x`, with bars of two Monte Carlo errors.

    `layers` gives each row of panels its axis label, its measures and the one to draw. Each
    combination of the factors in `columns` gets a column of panels.
    """
    first = next(iter(layers.values()))[0]
    if first.empty:
        return None
    facets = first[list(columns)].drop_duplicates().to_dict("records") if columns else [{}]
    levels = first[x].drop_duplicates().sort_values().tolist()
    styles = looks(first["estimator"])
    figure, grid = panels(len(layers), len(facets), sharex=True, sharey="row")
    for axes_row, (title, (measures, measure)) in zip(grid, layers.items(), strict=True):
        axes_row[0].set_ylabel(title)
        for axes, facet in zip(axes_row, facets, strict=True):
            for place, (name, look) in enumerate(styles.items()):
                line = select(measures, estimator=name, **facet)
                shift = 0.05 * (place - (len(styles) - 1) / 2)
                axes.errorbar(
                    [levels.index(level) + shift for level in line[x]],
                    line[measure].to_numpy(),
                    2 * line[f"{measure}_mcse"].fillna(0).to_numpy(),
                    color=look.colour, marker=look.marker, label=name,
                )  # fmt: skip
            axes.set_xticks(range(len(levels)), map(str, levels))
            axes.set_xlim(-0.4, len(levels) - 0.6)
            if measure in _IDEALS:
                reference_line(axes, *_IDEALS[measure])
                axes.yaxis.set_major_formatter(PercentFormatter(1))
        if measure == "mse":
            axes_row[0].set_ylim(bottom=0)
    for axes, facet in zip(grid[0], facets, strict=True):
        title = situation(facet, columns).replace(", ", ",\n")
        axes.set_title(title[:1].upper() + title[1:])
    figure.supxlabel(heading(x))
    legend_above(figure)
    return figure


def ranking_panels(layers: Mapping[str, tuple[pd.DataFrame, str]]) -> Figure:
    """A panel per layer, as in `line_panels`, with a row for each estimator."""
    styles = looks(next(iter(layers.values()))[0]["estimator"])
    figure, grid = panels(1, len(layers), height=1 + 0.3 * len(styles), sharey=True)
    for axes, (title, (measures, measure)) in zip(grid[0], layers.items(), strict=True):
        for row in measures.to_dict("records"):
            look, place = styles[row["estimator"]], list(styles).index(row["estimator"])
            error = np.nan_to_num(2 * row[f"{measure}_mcse"])
            axes.errorbar(row[measure], place, xerr=error, color=look.colour, marker=look.marker)
        axes.set_xlabel(title)
        if measure == "relative_bias":
            axes.axvspan(-TOLERABLE_BIAS, TOLERABLE_BIAS, color="grey", alpha=0.12, linewidth=0)
            axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        else:
            axes.set_xlim(left=0)
    grid[0, 0].set_yticks(range(len(styles)), [look.label for look in styles.values()])
    grid[0, 0].invert_yaxis()
    return figure


def cpu_times(findings: Findings, **levels: Any) -> pd.DataFrame:
    """The `mean` milliseconds of CPU per fit by estimator, failed fits included."""
    rows = select(findings.rows, parameter=FIXED_EFFECTS[0], **levels)
    # A worker's first fit also loads the compiled kernels, so each condition's is left out.
    rows = rows[rows["replication"] > 1]
    return summarise(rows[["estimator"]].assign(estimate=1e3 * rows["cpu_seconds"]), ["estimator"])

"""The tables and figures of the head-to-head chapter."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from latentscale.book.findings import select
from latentscale.book.looks import YOURS, capital, finished, label, looks
from latentscale.book.wording import figures_of, in_layout, situation
from latentscale.book.yours import CHANGE, Yours, marked, stacked
from latentscale.plotting import GREY, INK, panels, plain_text
from latentscale.study import load_results, load_study
from latentscale.study.evidence import side_of
from latentscale.study.measures import average, summarise

BASE, DEFAULT = "Base design", "posterior"

TOLERANCE = 0.05
"""A relative bias within this counts as recovering the answer."""

COVERAGE = (0.93, 0.97)

_COVERAGE_COLUMNS = ["coverage", "coverage_mcse", "n_coverage"]


def load() -> pd.DataFrame:
    """Measures by `cell`, estimator and parameter, with the cell's factors."""
    study = load_study("original/head_to_head")
    summary = _summarised(load_results(study.path), list(study.factors))

    def changes(levels: Mapping[str, Any]) -> list[str]:
        return [f for f in study.factors if levels[f] not in study.baseline.get(f, ())]

    def name(levels: Mapping[str, Any]) -> str:
        return capital(situation(levels, changes(levels))) or BASE

    def place(levels: Mapping[str, Any]) -> int:
        return max(map(list(study.factors).index, changes(levels)), default=-1)

    order = sorted((one.levels for one in study.select().conditions), key=place)
    cells = pd.Categorical(map(name, summary.to_dict("records")), list(map(name, order)))
    return summary.assign(cell=cells).sort_values(["cell", "estimator"])


def with_yours(summary: pd.DataFrame) -> pd.DataFrame:
    """What `load` gives, with a further `cell` for each change of the reader's."""
    yours = Yours("head_to_head")
    if not yours:
        return summary
    rows = _summarised(yours.rows(), [CHANGE, *yours.original.factors])
    cells = average(marked(rows), [YOURS, "estimator", "parameter"])
    return stacked([summary, cells.assign(cell=cells[YOURS].map(capital))])


def _summarised(rows: pd.DataFrame, factors: list[str]) -> pd.DataFrame:
    """Bias and RMSE are against each sample's own answer, and coverage is of the population's."""
    keys = [*factors, "estimator", "parameter"]
    summary = summarise(rows, keys)
    of_population = summarise(rows.assign(truth=rows["population"]), keys)
    summary[_COVERAGE_COLUMNS] = of_population[_COVERAGE_COLUMNS]
    return summary


def dots(rows: pd.DataFrame, measure: str, title: str, band: tuple[float, float]) -> Figure | None:
    """A line of dots for each cell, one per method, with two Monte Carlo errors."""
    if rows.empty:
        return None
    figure, ((axes,),) = panels(height=max(2.9, 1.2 + 0.33 * rows["cell"].nunique()))
    cells, styles = list(rows["cell"].unique()), looks(rows["estimator"].astype(str))
    axes.axvspan(*band, color=GREY, alpha=0.15, linewidth=0)
    axes.axvline(float(np.mean(band)), color=INK, linewidth=0.8)
    for place, (name, look) in enumerate(styles.items()):
        own = rows[rows["estimator"] == name]
        heights = [
            cells.index(cell) + 0.12 * (place - (len(styles) - 1) / 2) for cell in own["cell"]
        ]
        errors = 2 * own[f"{measure}_mcse"].fillna(0)
        style: dict = {
            "color": look.colour,
            "marker": look.marker,
            "markersize": 4,
            "linestyle": "",
        }
        axes.errorbar(own[measure], heights, xerr=errors, elinewidth=1, label=name, **style)
    axes.set_yticks(range(len(cells)), map(plain_text, cells))
    axes.hlines(
        np.arange(0.5, len(cells) - 1), 0, 1, "#DDDDDD", transform=axes.get_yaxis_transform()
    )
    axes.grid(axis="y", visible=False)
    axes.set(ylim=(len(cells) - 0.5, -0.5), xlabel=title)
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return finished(figure)


def pooled_coverage(summary: pd.DataFrame) -> pd.DataFrame:
    """The indirect effect's coverage, with the designs that drop a random slope set apart."""
    rows = select(summary, parameter="indirect").query("estimator != 'naive'")
    cells = np.where(rows["slopes"] == "dropped", "Random slope dropped", "All other designs")
    return average(rows.assign(cell=cells), ["cell", "estimator"])


def by_method(rows: pd.DataFrame, side: str, measure: str) -> pd.DataFrame:
    """One measure with its error, with a row per level of `side` and a column per method."""
    table = in_layout(rows.assign(text=figures_of(rows, measure)), [side], ["estimator"])
    return table.rename(columns=label)


def record(summary: pd.DataFrame) -> pd.DataFrame:
    """For each method and task, the number of cells in which it meets the target, within error."""
    within = (-TOLERANCE, TOLERANCE)
    tasks = {
        "Total effect within 5%": ("total", "relative_bias", within),
        "Intervals cover 93-97%": ("indirect", "coverage", COVERAGE),
        "Intercept variance within 5%": ("intercept_variance", "relative_bias", within),
    }
    columns = {}
    for title, (parameter, measure, limits) in tasks.items():
        rows = select(summary, parameter=parameter).dropna(subset=measure)
        met = side_of(rows, measure, *limits) == 0
        columns[title] = met.groupby(rows["estimator"], observed=True).sum()
    return pd.DataFrame(columns).rename(index=label).rename_axis(None)

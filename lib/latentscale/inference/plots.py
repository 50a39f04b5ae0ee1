"""Figures of a fit."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtri

from latentscale.errors import LimitError, ModelError
from latentscale.inference import charts, tables
from latentscale.inference.about import About, latent_unit
from latentscale.inference.contrasts import Estimates
from latentscale.inference.counterfactual import levels_of
from latentscale.inference.drawing import Seed, quantile_residuals
from latentscale.inference.labels import Labels
from latentscale.inference.marginal_means import means
from latentscale.inference.parameters import Parameters
from latentscale.inference.probabilities import Kind, centre_and_spread
from latentscale.limits import MAX_PANELS
from latentscale.plotting import (
    BLUE,
    GREY,
    INK,
    VERMILION,
    canvas,
    panels,
    styled,
    worded,
)

_GRID = 25  # values along a numeric predictor
_NAMED_CLUSTERS = 40  # the most that get a label each
_BINS = 12


def predictions(fit: Parameters, variable: str, by: str | None, kind: Kind) -> Estimates:
    """Average predictions at a factor's levels, or along a number's range."""
    if by == variable:
        raise ModelError(f"by= must name another predictor than {variable!r}.")
    levels = levels_of(fit.design, variable)
    values = levels or list(np.linspace((own := _column(fit, variable)[0]).min(), own.max(), _GRID))
    others = {} if by is None else {by: _line_values(fit, by)}
    at = {variable: values, **others}
    return means(fit, variable, [*others], at=at, scale="probability", over="sample", kind=kind)


@styled()
def clusters(
    table: pd.DataFrame, labels: Mapping[str, str] | None, ax: Axes | None
) -> Figure | Axes:
    """A panel for each random term or contrast, with the clusters ranked by the first."""
    about, count = About.read(table, labels), len(table.index.unique(1))
    (_, terms), (name, members) = about.words(table.index)
    ranks = np.argsort(table["estimate"].to_numpy()[::count])
    named = len(ranks) <= _NAMED_CLUSTERS
    height = 1.4 + 0.17 * len(ranks) if named else 4.2
    result, grid = canvas(ax, count, count, height=height, sharey=True)
    kind = "Random effect" if table.index.names[1] == "term" else "Effect of"
    for at, axes in enumerate(grid):
        charts.intervals(axes, table.iloc[at::count].iloc[ranks], 0, dense=not named)
        axes.set_xlabel(worded(f"{kind}{':' * (kind != 'Effect of')} {terms[at]}", 80 // count))
    grid[0].set_ylabel(worded(name if named else f"{name}, by rank"))
    if named:
        grid[0].set_yticks(range(len(ranks)), [worded(members[count * at]) for at in ranks])
    return result


def coefficients(
    fit: Parameters,
    alpha: float,
    odds_ratios: bool,
    labels: Mapping[str, str] | None,
    ax: Axes | None,
) -> Figure | Axes:
    """The coefficients and threshold-specific effects, without the intercept."""
    design, words = fit.design, Labels.of(fit.design, labels)
    table = tables.tidy(fit, pd.DataFrame(), alpha)
    table = table[table["component"].isin(["fixed", "nominal"])]
    names = [words.column(column, against=True) for column in design.columns]
    names += [
        f"{words.column(column, against=True)}, at {cut}"
        for column in design.nominal_columns
        for cut in words.thresholds
    ]
    table = table.set_axis(names)[(table["term"] != "Intercept").to_numpy()]
    if table.empty:
        raise ModelError("The model has no coefficients to plot.")
    table, about = table[["estimate", "ci_low", "ci_high"]], About.of(fit, "", latent_unit(fit))
    if odds_ratios:
        tables.odds_ratios(fit, alpha)  # refuses other links
        table, about = np.exp(table), replace(about, unit="odds ratio")
    return charts.rows(
        table, [("", name) for name in table.index], replace(about, labels=words, alpha=alpha), ax
    )


@styled()
def residuals(
    fit: Parameters, against: str | None, kind: Kind, seed: Seed, labels: Mapping[str, str] | None
) -> Figure:
    """A normal quantile plot, and the residuals with their means in bins."""
    values, rows = quantile_residuals(fit.design.problem, fit.estimate, seed, kind)
    words = Labels.of(fit.design, labels)
    figure, ((quantiles, trend),) = panels(1, 2, height=3.5, sharey=True)
    dots: dict[str, Any] = {"s": 8, "linewidths": 0, "rasterized": True}
    expected = ndtri((np.arange(len(values)) + 0.5) / len(values))
    quantiles.axline((0, 0), slope=1, color=INK, linewidth=0.8)
    quantiles.scatter(expected, np.sort(values), color=BLUE, **dots)
    quantiles.set(xlabel="Normal quantile", ylabel="Quantile residual")

    if against is None:
        x = centre_and_spread(fit.design.problem, fit.estimate, kind)[0][rows]
    elif (levels := levels_of(fit.design, against)) is None:
        x = fit.design.frame[against].to_numpy()[rows]
    else:
        x = pd.Index(levels).get_indexer(fit.design.frame[against])[rows]
        trend.set_xticks(
            range(len(levels)), [worded(words.value(against, one), 14) for one in levels]
        )
    points = pd.DataFrame({"x": x, "residual": values})
    bins = x if len(np.unique(x)) <= _BINS else pd.qcut(x, _BINS, labels=False, duplicates="drop")
    centres = points.groupby(bins).mean()
    trend.axhline(0, color=INK, linewidth=0.8)
    trend.scatter(x, values, color=GREY, alpha=np.clip(300 / len(x), 0.05, 0.7), **dots)
    trend.plot(centres["x"], centres["residual"], "o-", color=VERMILION, label="Mean in bin")
    trend.set_xlabel("Linear predictor" if against is None else worded(words.variable(against), 40))
    trend.legend(loc="upper right")
    return figure


def _column(fit: Parameters, name: str) -> Any:
    """A predictor's values in all the data sets, and their weights."""
    return np.hstack(
        [[one.design.frame[name], one.design.problem.average_shares] for one in fit._sets]
    )


def _line_values(fit: Parameters, name: str) -> list[Any]:
    """A factor's levels, or a number's quartiles."""
    levels = levels_of(fit.design, name)
    if levels is None:
        values, weights = _column(fit, name)
        quartiles = np.quantile(values, [0.25, 0.5, 0.75], weights=weights, method="inverted_cdf")
        return [float(f"{value:.6g}") for value in np.unique(quartiles)]
    if len(levels) > MAX_PANELS:
        raise LimitError(
            f"{name!r} has {len(levels)} levels, and a figure takes {MAX_PANELS}. "
            "average_predictions(at=...) gives the numbers."
        )
    return levels

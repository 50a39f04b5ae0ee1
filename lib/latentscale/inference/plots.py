"""Figures of a fit."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import AutoLocator, LogLocator, NullFormatter
from scipy.special import ndtri

from latentscale.errors import LimitError, ModelError
from latentscale.inference import tables
from latentscale.inference.counterfactual import levels_of
from latentscale.inference.drawing import Seed, quantile_residuals
from latentscale.inference.margins import average_predictions
from latentscale.inference.parameters import Parameters
from latentscale.inference.prediction import outcome_labels
from latentscale.inference.probabilities import Kind, centre_and_spread
from latentscale.limits import MAX_PANELS
from latentscale.plotting import BLUE, GREY, INK, MARKERS, VERMILION, panels, plain_text, styled

_GRID = 25  # values along a numeric predictor
_NAMED_CLUSTERS = 40  # the most that get a label each
_BINS = 12


@styled()
def predictions(fit: Parameters, variable: str, by: str | None, kind: Kind, alpha: float) -> Figure:
    """Average predictions along a predictor: lines for a number, points for a factor."""
    if by == variable:
        raise ModelError(f"by= must name another predictor than {variable!r}.")
    levels = levels_of(fit.design, variable)
    values = levels or list(np.linspace((own := _column(fit, variable)[0]).min(), own.max(), _GRID))
    settings = [{}] if by is None else [{by: value} for value in _panel_values(fit, by)]
    width = 2 if len(settings) == 4 else min(len(settings), 3)
    figure, layout = panels(
        down := -(-len(settings) // width), width, height=0.9 + 2.6 * down, sharey=True
    )
    grid = layout.ravel()
    shown = _series(fit)
    for axes, setting in zip(grid, settings, strict=False):
        table = average_predictions(fit, {variable: values, **setting}, kind=kind, alpha=alpha)
        handles = []
        for at, (category, (_, colour)) in enumerate(shown.items()):
            own = table[table.index.get_level_values(-1) == category]
            if levels is None:
                axes.fill_between(
                    values, own["ci_low"], own["ci_high"], color=colour, alpha=0.2, linewidth=0
                )
                handles += axes.plot(values, own["estimate"], color=colour)
            else:
                places = np.arange(len(levels)) + 0.6 * ((at + 0.5) / len(shown) - 0.5)
                axes.vlines(places, own["ci_low"], own["ci_high"], color=colour)
                marker = MARKERS[at % len(MARKERS)]
                handles += axes.plot(places, own["estimate"], marker, color=colour)
        if levels is not None:
            crowded = sum(len(str(level)) + 2 for level in levels) * width > 70
            axes.set_xticks(range(len(levels)), map(plain_text, levels), rotation=90 * crowded)
            axes.grid(visible=False, axis="x")
        axes.set_xlabel(plain_text(variable))
        axes.set_title(
            "".join(plain_text(f"{name} = {_rounded(value)}") for name, value in setting.items())
        )
    for axes in grid[len(settings) :]:
        axes.remove()
    names = [name for name, _ in shown.values()]
    if fit.design.problem.has_thresholds:
        figure.legend(handles, names, title=plain_text(fit.outcome), loc="outside right center")
    quantity = {
        "linear": f"Mean of {plain_text(fit.outcome)}",
        "binary": f"P({plain_text(fit.outcome)} = {names[0]})",
        "ordinal": "Probability",
    }
    for axes in grid[::width]:
        axes.set_ylabel(quantity[fit.family])
    if not fit.design.problem.is_linear:
        grid[0].set_ylim(bottom=0)
    return figure


@styled()
def clusters(fit: Parameters, group: str | None, alpha: float) -> Figure:
    """A panel per random term, with the clusters ranked by the first."""
    table = tables.cluster_effects(fit, group, alpha)
    terms = table.index.unique(1)
    ranks = np.argsort(table["estimate"].to_numpy()[:: len(terms)])
    named = len(ranks) <= _NAMED_CLUSTERS
    figure, layout = panels(
        1, len(terms), height=1.4 + 0.17 * len(ranks) if named else 4.2, sharey=True
    )
    grid = layout.ravel()
    for at, (axes, term) in enumerate(zip(grid, terms, strict=True)):
        _forest(axes, table.iloc[at :: len(terms)].iloc[ranks], 0, dense=not named)
        axes.set_xlabel(f"Random effect: {plain_text(term)}")
    name = plain_text(table.index.names[0])
    grid[0].set_ylabel(name if named else f"{name}, by rank")
    if named:
        labels = table.index.get_level_values(0)[:: len(terms)][ranks]
        grid[0].set_yticks(range(len(ranks)), map(plain_text, labels))
    return figure


@styled()
def coefficients(fit: Parameters, alpha: float, odds_ratios: bool) -> Figure:
    """The coefficients and threshold-specific effects, without the intercept."""
    table = tables.tidy(fit, pd.DataFrame(), alpha).set_index("term")
    table = table.drop("Intercept", errors="ignore")
    table = table[table["component"].isin(["fixed", "nominal"])].iloc[::-1]
    if table.empty:
        raise ModelError("The model has no coefficients to plot.")
    table = table[["estimate", "ci_low", "ci_high"]]
    figure, ((axes,),) = panels(height=1.2 + 0.28 * len(table))
    if odds_ratios:
        tables.odds_ratios(fit, alpha)  # refuses other links
        table = np.exp(table)
        axes.set_xscale("log")
        span = max(table["ci_high"].max(), 1) / min(table["ci_low"].min(), 1)
        if span < 1000:
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)) if span > 8 else AutoLocator())
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(NullFormatter())
    _forest(axes, table, int(odds_ratios))
    axes.set_yticks(range(len(table)), map(plain_text, table.index))
    quantity = "Odds ratio" if odds_ratios else "Coefficient"
    axes.set_xlabel(f"{quantity}, with {100 * (1 - alpha):g}% interval")
    return figure


@styled()
def residuals(fit: Parameters, against: str | None, kind: Kind, seed: Seed) -> Figure:
    """A normal quantile plot, and the residuals with their means in bins."""
    values, rows = quantile_residuals(fit.design.problem, fit.estimate, seed, kind)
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
        trend.set_xticks(range(len(levels)), map(plain_text, levels))
    points = pd.DataFrame({"x": x, "residual": values})
    bins = x if len(np.unique(x)) <= _BINS else pd.qcut(x, _BINS, labels=False, duplicates="drop")
    means = points.groupby(bins).mean()
    trend.axhline(0, color=INK, linewidth=0.8)
    trend.scatter(x, values, color=GREY, alpha=np.clip(300 / len(x), 0.05, 0.7), **dots)
    trend.plot(means["x"], means["residual"], "o-", color=VERMILION, label="Mean in bin")
    trend.set_xlabel("Linear predictor" if against is None else plain_text(against))
    trend.legend(loc="upper right")
    return figure


def _column(fit: Parameters, name: str) -> Any:
    """A predictor's values in all the data sets, and their weights."""
    return np.hstack(
        [[one.design.frame[name], one.design.problem.average_shares] for one in fit._sets]
    )


def _panel_values(fit: Parameters, name: str) -> list[Any]:
    """A factor's levels, or a number's quartiles."""
    levels = levels_of(fit.design, name)
    if levels is None:
        values, weights = _column(fit, name)
        quartiles = np.quantile(values, [0.25, 0.5, 0.75], weights=weights, method="inverted_cdf")
        return [float(f"{value:.6g}") for value in np.unique(quartiles)]
    if len(levels) > MAX_PANELS:
        raise LimitError(
            f"{name!r} has {len(levels)} levels, and a figure takes {MAX_PANELS} panels. "
            "average_predictions(at=...) gives the numbers."
        )
    return levels


def _series(fit: Parameters) -> dict[Any, tuple[str, Any]]:
    """The label and colour of each category that is drawn. Ordered categories share a ramp."""
    categories = list(outcome_labels(fit.design))
    colours: Any = colormaps["viridis"](np.linspace(0, 0.88, len(categories)))
    if not fit.design.problem.has_thresholds:
        categories, colours = categories[-1:], [BLUE]
    labels = fit.design.category_labels
    return {
        category: (plain_text(labels.get(category, category)), colour)
        for category, colour in zip(categories, colours, strict=True)
    }


def _forest(axes: Axes, table: pd.DataFrame, null: float, dense: bool = False) -> None:
    places = np.arange(len(table))
    axes.axvline(null, color=INK, linewidth=0.8)
    axes.hlines(places, table["ci_low"], table["ci_high"], color=BLUE, alpha=0.25 if dense else 1)
    axes.plot(table["estimate"], places, "o", color=BLUE, markersize=1.5 if dense else 5)
    axes.set_ylim(-0.7, len(table) - 0.3)
    axes.grid(visible=False, axis="y")


def _rounded(value: object) -> object:
    """A number to three significant digits, but never in powers of ten."""
    return (
        np.format_float_positional(value, 3, fractional=False, trim="-")
        if isinstance(value, float)
        else value
    )

"""Figures 1-7, drawn from the paper's captions, and those of its appendix.

Panels, lines and ticks follow the levels that the results have. A function returns None when
the results hold nothing for it to draw.
"""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, PercentFormatter

from latentscale.book.bauer_sterba.design import FACTORS
from latentscale.book.bauer_sterba.results import Results
from latentscale.book.bauer_sterba.tables import fits_behind, variance_heading
from latentscale.book.findings import ML, PQL, TOLERABLE_BIAS, select
from latentscale.book.looks import Look, draw, finished, label, looks, reference_line
from latentscale.book.wording import heading, situation
from latentscale.plotting import COLOURS, GREY, INK, MARKERS, panels, plain_text

_AXES = {  # a measure's axis label, ideal value and shaded band
    "relative_bias": ("Bias of the fixed effects", 0.0, TOLERABLE_BIAS),
    "relative_se_bias": ("Bias of the standard errors", 0.0, TOLERABLE_BIAS),
    "coverage": ("Coverage of 95% intervals", 0.95, 0.025),
}
_OUTLYING = 2.0  # an MSE this many times the next largest in its panel runs off the scale


def category_distributions(results: Results) -> Figure:
    """Figure 1: a row per number of categories, a panel per shape."""
    outcomes = results.conditions.drop_duplicates(["categories", "shape"]).groupby("categories")
    figure, axes = panels(
        len(outcomes), outcomes.size().max(), height=0.6 + 1.4 * len(outcomes), sharey="row"
    )
    for row, (count, group) in zip(axes, outcomes, strict=True):
        for panel, outcome in zip(row, group.itertuples(), strict=False):
            sns.barplot(x=np.arange(1, count + 1), y=outcome.probabilities, color=GREY, ax=panel)
            panel.bar_label(
                panel.containers[0], fmt=lambda p: f"{p:.2f}".lstrip("0"), fontsize="small"
            )
            panel.set_title(f"{count} categories, {plain_text(outcome.shape)}")
            panel.margins(y=0.18)
        for unused in row[len(group) :]:
            unused.remove()
    return finished(figure, "Category", "Marginal probability")


def bias_by_shape(results: Results) -> tuple[Figure, pd.DataFrame]:
    """Figure 2 and its points: a panel per estimator. Binary shapes stand alone."""
    points = results.measures(["estimator", "categories", "shape"])
    figure, axes = panels(1, len(results.estimators), height=3.8, sharey=True, sharex=True)
    shapes = dict(zip(points["shape"].unique(), np.resize(MARKERS, len(points)), strict=False))
    for panel, (name, look) in zip(axes[0], looks(results.estimators).items(), strict=True):
        for shape, line in points[points["estimator"] == name].groupby("shape", observed=True):
            marked = look._replace(marker=shapes[shape])
            draw(panel, line["categories"], line, "relative_bias", marked)
        panel.set_title(look.label)
    _label_axes(figure, points, "relative_bias")
    keys = [Line2D([], [], color=INK, marker=marker, linestyle="") for marker in shapes.values()]
    figure.legend(
        keys, map(plain_text, shapes), loc="outside upper center", ncols=min(len(keys), 5)
    )
    return figure, points


def by_categories(
    results: Results, measure: str, down: str = "cluster_size"
) -> tuple[Figure | None, pd.DataFrame]:
    """Figures 3 and 5 and their points: a measure of the fixed effects, linear model left out.

    Panels run across the sizes of the variances, and `down` a factor or "parameter".
    """
    by = [down, "random_effect_size", "estimator", "categories"]
    points = results.measures(by, estimator=results.logistic)
    if points.empty:
        return None, points
    figure, cells = _grid(points, down, 1.6, sharex=True, sharey=True)
    for panel, cell in cells:
        for place, (name, look) in enumerate(looks(results.logistic).items()):
            line = cell[cell["estimator"] == name]
            nudge = 0.12 * (place - (len(results.logistic) - 1) / 2)  # keeps the bars apart
            draw(panel, line["categories"] + nudge, line, measure, look)
    _label_axes(figure, points, measure)
    return finished(figure), points


def mse_lines(results: Results, parameters: Sequence[str]) -> tuple[Figure | None, pd.DataFrame]:
    """Figures 4, 6 and 7 and their lines: MSE, split by a marker into squared bias and variance."""
    by = [*(name for name in FACTORS if name != "shape"), "estimator"]
    points = results.measures(by, parameters, estimator=results.logistic).dropna(subset="mse")
    if points.empty:
        return None, points
    sizes, counts = (sorted(points[name].unique()) for name in ("cluster_size", "categories"))
    starts = (len(counts) + 0.7) * np.arange(len(sizes))
    points["x"] = starts[np.searchsorted(sizes, points["cluster_size"])]
    points["x"] += np.searchsorted(counts, points["categories"])
    styles = looks(results.logistic)
    figure, cells = _grid(points, "clusters", 2.0)
    for panel, cell in cells:
        top = _top_of_scale(cell)
        for place, (name, look) in enumerate(styles.items()):
            lines = cell[cell["estimator"] == name]
            x = lines["x"] + 0.76 * ((place + 0.5) / len(styles) - 0.5)
            _draw_split(panel, lines.assign(x=x), look, top)
        panel.set(
            xlim=(-0.8, starts[-1] + len(counts) - 0.2),
            ylim=(-0.03 * top, top),
        )
        panel.set_xticks(np.add.outer(starts, range(len(counts))).ravel(), counts * len(sizes))
        panel.set_xticks(
            starts + (len(counts) - 1) / 2 + 1e-3, [f"size {n}" for n in sizes], minor=True
        )
        panel.tick_params(labelsize="small", pad=0)
        panel.tick_params(axis="x", which="minor", pad=13, labelsize="small")
        panel.grid(visible=False, axis="x")
    return finished(
        figure,
        "Number of categories, within cluster size",
        "MSE: squared bias below the marker, variance above",
    ), points


def threshold_bias(results: Results) -> tuple[Figure | None, pd.DataFrame]:
    """Each threshold's bias against its true value, and the points."""
    names = [name for name in results.summary["parameter"].unique() if name.startswith("threshold")]
    by = ["random_effect_size", "estimator", "categories", "shape", "parameter"]
    points = results.measures(by, names, estimator=results.logistic)
    if points.empty:
        return None, points
    sizes = points.groupby("random_effect_size", observed=True)
    figure, axes = panels(1, len(sizes), height=3.4, sharey=True)
    for panel, (size, cell) in zip(axes[0], sizes, strict=True):
        reference_line(panel)
        for name, look in looks(results.logistic).items():
            dots = cell[cell["estimator"] == name]
            draw(panel, dots["truth"], dots, "bias", look, linestyle="", markersize=3)
        panel.set(title=plain_text(variance_heading(size)))
    return finished(figure, "True threshold", "Bias"), points


def mse_captions(lines: pd.DataFrame, figure: str, subject: str) -> tuple[str, str]:
    """The caption and the alt text of one of the figures of `mse_lines`."""
    caption = (
        f"{figure}. Mean squared error of {subject}, by number of clusters (rows) and variances "
        "(columns), averaged over shapes. The pale band at a line's top is ±1 Monte Carlo error. "
        f"An arrow gives the height of a line that runs off its scale. {fits_behind(lines)}"
    )
    alt = "A grid of panels of vertical lines, one per estimator, cluster size and category count."
    return caption, f"{alt} {describe(lines, 'mse', '.3f')}"


def describe(points: pd.DataFrame, measure: str, spec: str = "+.0%") -> str:
    """For alt text: the range of each estimator's points."""
    ranges = points.dropna(subset=measure).groupby("estimator", observed=True)[measure]
    return " ".join(
        f"{label(name)} runs from {values.min():{spec}} to {values.max():{spec}}."
        for name, values in ranges
    )


def _grid(
    points: pd.DataFrame, down: str, row_height: float, **sharing: bool
) -> tuple[Figure, list[tuple[Axes, pd.DataFrame]]]:
    """Titled panels with their points: `down` by the sizes of the variances."""
    rows, columns = (
        list(points[name].drop_duplicates().sort_values()) for name in (down, "random_effect_size")
    )
    figure, axes = panels(len(rows), len(columns), height=1.2 + row_height * len(rows), **sharing)
    cells = []
    for (level, size), cell in points.groupby([down, "random_effect_size"], observed=True):
        panel = axes[rows.index(level), columns.index(size)]
        first = heading(level) if down == "parameter" else situation({down: level}, [down])
        title = f"{first[0].upper()}{first[1:]}, {size} variances"
        panel.set_title(plain_text(title), fontsize=9)
        cells.append((panel, cell))
    return figure, cells


def _label_axes(figure: Figure, points: pd.DataFrame, measure: str) -> None:
    title, ideal, band = _AXES[measure]
    for panel in figure.axes:
        reference_line(panel, ideal, band)
        panel.set(xticks=points["categories"].unique())
        panel.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    figure.supxlabel("Number of categories")
    figure.supylabel(title)


def _top_of_scale(cell: pd.DataFrame) -> float:
    *_, second, first = [0.0, *np.sort(cell["mse"])]
    return 1.3 * second if 0 < _OUTLYING * second < first else 1.12 * first


def _draw_split(panel: Axes, lines: pd.DataFrame, look: Look, top: float) -> None:
    error = lines["mse_mcse"]
    panel.vlines(
        lines["x"], lines["mse"] - error, lines["mse"] + error, color=look.colour, lw=4, alpha=0.2
    )
    panel.vlines(lines["x"], 0, lines["mse"], color=look.colour, lw=1.7)
    style: dict = {"color": look.colour, "label": look.label, "markersize": 2.5}
    panel.plot(lines["x"], lines["squared_bias"], look.marker, **style)
    for line in lines[lines["mse"] > top].itertuples():
        text = f" ↑ {line.mse:.2f}"
        panel.text(line.x, top, text, color=look.colour, va="top", fontsize="small")


def mse_against_ml(results: Results, parameters: Sequence[str]) -> Figure | None:
    """PQL's MSE over ML's by the number of clusters: Figures 4, 6 and 7 in brief."""
    points = results.measures(["random_effect_size", "clusters"], parameters, estimator=[PQL, ML])
    if points["estimator"].nunique() < 2:
        return None
    figure, ((axes,),) = panels(height=3.4)
    for (size, rows), colour, marker in zip(
        points.groupby("random_effect_size", observed=True), cycle(COLOURS), cycle(MARKERS)
    ):
        pql, ml = (select(rows, estimator=name).set_index("clusters") for name in (PQL, ML))
        ratio = pql["mse"] / ml["mse"]
        error = ratio * np.hypot(*(one["mse_mcse"] / one["mse"] for one in (pql, ml)))
        line = pd.DataFrame({"ratio": ratio, "ratio_mcse": error})
        draw(
            axes,
            line.index,
            line,
            "ratio",
            Look(plain_text(variance_heading(size)), colour, marker),
        )
    reference_line(axes, 1)
    axes.set(xscale="log", yscale="log", xlabel="Clusters", ylabel="PQL's MSE ÷ ML's")
    axes.set_xticks(counts := points["clusters"].unique(), map(str, counts))
    axes.yaxis.set_major_locator(LogLocator(2))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    return finished(figure)

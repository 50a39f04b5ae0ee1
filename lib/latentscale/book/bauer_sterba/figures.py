"""Figures 1-7, drawn from the paper's captions, and those of its appendix.

Panels, lines and ticks follow the levels that the results have. A function returns None when
the results hold nothing for it to draw.
"""

from collections.abc import Sequence
from itertools import cycle
from textwrap import fill

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, PercentFormatter

from latentscale.book.bauer_sterba.design import FACTORS
from latentscale.book.bauer_sterba.results import Results
from latentscale.book.bauer_sterba.tables import fits_behind, variance_heading, with_yours
from latentscale.book.findings import ML, PQL, TOLERABLE_BIAS, select
from latentscale.book.looks import (
    YOURS,
    Look,
    capital,
    draw,
    finished,
    label,
    looks,
    original,
    reference_line,
    series,
)
from latentscale.book.wording import heading, situation
from latentscale.plotting import COLOURS, GREY, INK, MARKERS, panels, plain_text

BY_SHAPE = ["estimator", "categories", "shape"]

_AXES = {  # a measure's axis label, ideal value and shaded band
    "relative_bias": ("Bias of the coefficients", 0.0, TOLERABLE_BIAS),
    "relative_se_bias": ("Bias of the standard errors", 0.0, TOLERABLE_BIAS),
    "coverage": ("Coverage of 95% intervals", 0.95, 0.025),
}


def category_distributions(results: Results) -> Figure:
    """Figure 1: a row per number of categories, a panel per shape."""
    outcomes = with_yours(results, ["probabilities"]).groupby("categories")
    figure, axes = panels(
        len(outcomes), outcomes.size().max(), height=0.6 + 1.4 * len(outcomes), sharey="row"
    )
    for row, (count, group) in zip(axes, outcomes, strict=True):
        for panel, outcome in zip(row, group.itertuples(), strict=False):
            mark, colour = (f"\n({YOURS})", "white") if outcome.yours else ("", GREY)
            x = np.arange(1, len(outcome.probabilities) + 1)
            sns.barplot(x=x, y=outcome.probabilities, color=colour, edgecolor=GREY, ax=panel)
            panel.bar_label(
                panel.containers[0], fmt=lambda p: f"{p:.2f}".lstrip("0"), fontsize="small"
            )
            panel.set_title(f"{count:.0f} categories, {plain_text(outcome.shape)}{mark}")
            panel.margins(y=0.18)
        for unused in row[len(group) :]:
            unused.remove()
    return finished(figure, "Category", "Marginal probability")


def bias_by_shape(points: pd.DataFrame) -> Figure:
    """Figure 2 from measures by `BY_SHAPE`: a panel per estimator. Binary shapes stand alone.

    A change of the reader's to anything but the outcome gets a row of panels.
    """
    marks = points.get(YOURS, pd.Series("", points.index)).astype(str)
    rows = {mark: points[marks.replace(YOURS, "") == mark] for mark in marks.replace(YOURS, "")}
    styles, theirs = looks(points["estimator"]), set(original(points)["estimator"])
    height = 1.4 + 2.4 * len(rows) ** 0.85
    figure, axes = panels(len(rows), len(styles), height=height, sharey=True, sharex=True)
    shapes = dict(zip(points["shape"].unique(), cycle(MARKERS)))
    for panels_of_row, (mark, row) in zip(axes, rows.items(), strict=True):
        row = row.assign(**{YOURS: pd.Categorical([YOURS] * len(row))}) if mark else row
        for panel, (name, look) in zip(panels_of_row, styles.items(), strict=True):
            for shape, line in row[row["estimator"] == name].groupby("shape", observed=True):
                marked = look._replace(marker=shapes[shape])
                draw(panel, line["categories"], line, "relative_bias", marked)
            whose = f"\n{fill(capital(mark), 24)}" if mark else f" ({YOURS})" * (name not in theirs)
            panel.set_title(plain_text(look.label + whose))
    _label_axes(figure, points, "relative_bias")
    keys = [Line2D([], [], color=INK, marker=marker, linestyle="") for marker in shapes.values()]
    figure.legend(
        keys, map(plain_text, shapes), loc="outside upper center", ncols=min(len(keys), 6)
    )
    return figure


def by_categories(
    results: Results, measure: str, down: str = "cluster_size"
) -> tuple[Figure, pd.DataFrame]:
    """Figure 3 and its points: a measure of the fixed effects, with the linear model left out.

    Panels run across the sizes of the variances, and `down` a factor or "parameter".
    """
    by = [down, "random_effect_size", "estimator", "categories"]
    points = results.beside(by, estimator=results.logistic)
    figure, cells = _grid(points, down, 1.6, sharex=True, sharey=True)
    styles = looks(points["estimator"])
    for panel, cell in cells:
        _draw_lines(panel, cell, measure, styles)
    _label_axes(figure, points, measure)
    return finished(figure), points


def standard_errors(results: Results) -> tuple[Figure, pd.DataFrame]:
    """Figure 5 and its points, pooled over the variances, with the paper's exception marked."""
    points = results.beside(["cluster_size", "categories"], estimator=results.logistic)
    sizes, styles = points.groupby("cluster_size", observed=True), looks(points["estimator"])
    figure, (axes,) = panels(1, len(sizes), height=3.2, sharey=True)
    for panel, (size, cell) in zip(axes, sizes, strict=True):
        _draw_lines(panel, cell, "relative_se_bias", styles)
        panel.set_title(f"Clusters of {size}")
        for point in select(
            original(cell), estimator=ML, cluster_size=5, categories=2
        ).itertuples():
            panel.annotate(
                "The paper finds\nML biased here",
                (2.06, point.relative_se_bias),
                (0.3, 0.07),
                textcoords="axes fraction",
                arrowprops={"arrowstyle": "->", "color": INK},
            )
    _label_axes(figure, points, "relative_se_bias")
    return finished(figure), points


def mse_bars(results: Results, parameters: Sequence[str]) -> tuple[Figure | None, pd.DataFrame]:
    """Figures 4, 6 and 7 and their bars: the MSE, stacked from squared bias and variance."""
    by = [*(name for name in FACTORS if name != "shape"), "estimator"]
    points = results.beside(by, parameters, estimator=results.logistic).dropna(subset="mse")
    if points.empty:
        return None, points
    sizes, counts = (sorted(points[name].unique()) for name in ("cluster_size", "categories"))
    starts = (len(counts) + 0.7) * np.arange(len(sizes))
    points["x"] = starts[np.searchsorted(sizes, points["cluster_size"])]
    points["x"] += np.searchsorted(counts, points["categories"])
    styles, marks = looks(points["estimator"]), points.get(YOURS, pd.Series("", points.index))
    # Each estimator, and each change that the axes do not show, has a place beside the others.
    changes = pd.factorize(marks.astype(str).replace(YOURS, ""))[0]
    places = changes * len(styles) + points["estimator"].astype(str).map(list(styles).index)
    width = 0.84 / (len(styles) * (changes.max() + 1))
    points["x"] += (places + 0.5) * width - 0.42
    figure, cells = _grid(points, "clusters", 1.85)
    figure.set_layout_engine("constrained", h_pad=0.08)
    for panel, cell in cells:
        for name, look in styles.items():
            lines = cell[cell["estimator"] == name]
            for chosen, style in series(panel, lines, look):
                _draw_stack(panel, lines[chosen], style, width)
        panel.set(
            xlim=(-0.8, starts[-1] + len(counts) - 0.2),
            ylim=(0, 1.12 * cell["mse"].max()),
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
        "MSE: squared bias (dark) and variance (pale)",
    ), points


def threshold_bias(results: Results) -> tuple[Figure | None, pd.DataFrame]:
    """Each threshold's bias against its true value, and the points."""
    names = [name for name in results.summary["parameter"].unique() if name.startswith("threshold")]
    by = ["random_effect_size", "estimator", "categories", "shape", "parameter"]
    points = results.beside(by, names, estimator=results.logistic).dropna(subset="bias")
    if points.empty:
        return None, points
    sizes = points.groupby("random_effect_size", observed=True)
    figure, axes = panels(1, len(sizes), height=3.4, sharey=True)
    for panel, (size, cell) in zip(axes[0], sizes, strict=True):
        reference_line(panel)
        for name, look in looks(points["estimator"]).items():
            dots = cell[cell["estimator"] == name]
            draw(panel, dots["truth"], dots, "bias", look, linestyle="", markersize=3)
        panel.set(title=plain_text(variance_heading(size)))
    return finished(figure, "True threshold", "Bias"), points


def mse_captions(lines: pd.DataFrame, figure: str, subject: str) -> tuple[str, str]:
    """The caption and the alt text of one of the figures of `mse_bars`."""
    caption = (
        f"{figure}. Mean squared error of {subject}, by number of clusters (rows) and variances "
        "(columns), averaged over shapes. A shorter bar is better, and each panel has its own "
        f"scale. Whiskers span one Monte Carlo error each way. {fits_behind(lines, 'bar')}"
    )
    alt = "A grid of panels of stacked bars, one per estimator, cluster size and category count."
    return caption, f"{alt} {describe(lines, 'mse', '.3f')}"


def describe(points: pd.DataFrame, measure: str, spec: str = "+.0%") -> str:
    """For alt text: the range of each estimator's points."""
    ranges = original(points).dropna(subset=measure).groupby("estimator", observed=True)[measure]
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
        title = f"{capital(first)}, {size} variances"
        panel.set_title(
            plain_text(title if len(columns) < 4 else title.replace(", ", ",\n")), fontsize=9
        )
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


def _draw_lines(panel: Axes, cell: pd.DataFrame, measure: str, styles: dict[str, Look]) -> None:
    for place, (name, look) in enumerate(styles.items()):
        line = cell[cell["estimator"] == name]
        nudge = 0.12 * (place - (len(styles) - 1) / 2)  # keeps the bars apart
        draw(panel, line["categories"] + nudge, line, measure, look)


def _draw_stack(panel: Axes, bars: pd.DataFrame, style: dict, width: float) -> None:
    """A reader's bars are hollow. Collections are far quicker to draw than `bar`'s patches."""
    x, top, colour = bars["x"], bars["mse"], style["color"]
    pale = {"facecolor": "white", "linewidth": 0.6} if "gid" in style else {"alpha": 0.35}
    for heights, look in ((top, pale), (bars["squared_bias"], {"label": style.get("label")})):
        corners = [
            [(left, 0), (left, height), (left + width, height), (left + width, 0)]
            for left, height in zip(x - width / 2, heights, strict=True)
        ]
        plain = {"facecolor": colour, "edgecolor": colour, "linewidth": 0}
        panel.add_collection(PolyCollection(corners, **plain | look))
    panel.vlines(x, top - bars["mse_mcse"], top + bars["mse_mcse"], colour, linewidth=0.7)


def mse_against_ml(results: Results, parameters: Sequence[str]) -> Figure:
    """PQL's MSE over ML's by the number of clusters: Figures 4, 6 and 7 in brief."""
    points = results.beside(["random_effect_size", "clusters"], parameters, estimator=[PQL, ML])
    keys = [name for name in (YOURS, "random_effect_size", "clusters") if name in points]
    pql, ml = (select(points, estimator=name) for name in (PQL, ML))
    pairs = pql.merge(ml, on=keys, suffixes=("", "_ml"))
    ratio = pairs["mse"] / pairs["mse_ml"]
    error = np.hypot(pairs["mse_mcse"] / pairs["mse"], pairs["mse_mcse_ml"] / pairs["mse_ml"])
    pairs = pairs.assign(ratio=ratio, ratio_mcse=ratio * error)
    figure, ((axes,),) = panels(height=3.4)
    for (size, line), colour, marker in zip(
        pairs.groupby("random_effect_size", observed=True), cycle(COLOURS), cycle(MARKERS)
    ):
        look = Look(plain_text(variance_heading(size)), colour, marker)
        draw(axes, line["clusters"], line, "ratio", look)
    reference_line(axes, 1)
    axes.set(xscale="log", yscale="log", xlabel="Clusters", ylabel="PQL's MSE ÷ ML's")
    axes.set_xticks(counts := points["clusters"].unique(), map(str, counts))
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 1.5, 2, 3, 5, 6, 8)))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    return finished(figure)

"""The two ways to draw a result's table: as curves along a predictor, and as rows of intervals."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import (
    AutoLocator,
    LogLocator,
    MaxNLocator,
    NullFormatter,
)

from latentscale.errors import LimitError, ModelError
from latentscale.inference.about import About
from latentscale.limits import MAX_PANELS
from latentscale.plotting import BLUE, COLOURS, INK, MARKERS, canvas, styled, worded

_NUMBERS = ["estimate", "ci_low", "ci_high"]
_DASHES = ("-", "--", "-.", ":")
_MOST_ROWS = 200


@styled()
def curves(table: pd.DataFrame, labels: Mapping[str, str] | None, ax: Axes | None) -> Figure | Axes:
    """Means along the first level of the index, in a line for each value of the others.

    If there are categories, they are the lines, and the others' values are panels.
    """
    about = About.read(table, labels)
    others = about.words(table.index)
    by_category, (along, ticks) = [others.pop()] if about.categories else [], others.pop()
    title, lines = _combined(by_category or others, len(table))
    heading, groups = _combined(others if by_category else [], len(table))
    names, shown = list(dict.fromkeys(lines)), list(dict.fromkeys(groups))
    if max(len(shown), 0 if by_category else len(names)) > MAX_PANELS:
        raise LimitError(f"A figure takes {MAX_PANELS} lines or panels. Choose some with at=.")
    if ax is not None and shown[1:]:
        raise ModelError("For one panel, name a category, or a list of them, in category=.")
    width = 2 if len(shown) == 4 else min(len(shown), 3)
    height = 0.9 + 2.6 * -(-len(shown) // width) + 0.5 * (len(shown) == 1)
    result, grid = canvas(ax, len(shown), width, height=height, sharey=True)
    variable, x = str(table.index.names[0]), table.index.get_level_values(0)
    continuous = variable in about.labels.numbers and x.nunique() > 1
    places = x.to_numpy(float) if continuous else pd.factorize(x)[0]
    ramp = colormaps["viridis"](np.linspace(0, 0.88, len(names)))  # as categories are in order
    for axes, group in zip(grid, shown, strict=True):
        handles = []
        looks = zip(names, ramp if by_category else cycle(COLOURS), cycle(MARKERS), cycle(_DASHES))
        for at, (name, colour, marker, dashes) in enumerate(looks):
            own = (lines == name) & (groups == group)
            value, low, high = table[own][_NUMBERS].to_numpy().T
            style: dict[str, Any] = {"color": colour, "label": worded(name, 24)}
            if continuous:
                axes.fill_between(places[own], low, high, color=colour, alpha=0.2, linewidth=0)
                handles += axes.plot(places[own], value, "-" if by_category else dashes, **style)
            else:
                beside = places[own] + min(0.6, 0.12 * len(names)) * ((at + 0.5) / len(names) - 0.5)
                axes.vlines(beside, low, high, color=colour)
                handles += axes.plot(beside, value, marker, **style)
        if continuous:
            _number_ticks(axes, about, variable, places, 70 // width)
        else:
            _level_ticks(axes, list(dict(zip(places, ticks, strict=True)).values()), 70 // width)
        axes.set_xlabel(worded(along, 75 // width))
        axes.set_title(worded(f"{heading}: {group}", 70 // width) if group else "")
    for axes in grid[::width]:
        axes.set_ylabel(worded(about.quantity, 42))
    if about.unit == "percent":
        grid[0].set_ylim(bottom=0)
        grid[0].yaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10]))
        grid[0].yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    if names[1:]:
        add_legend(grid[0], handles, title, outside=ax is None)
    return result


def forest(table: pd.DataFrame, labels: Mapping[str, str] | None, ax: Axes | None) -> Figure | Axes:
    """A row for each estimate, which is named by the levels of the index that vary."""
    about = About.read(table, labels)
    *others, (kind, names) = about.words(table.index)
    varying = [(name, texts) for name, texts in others if len(set(texts)) > 1]
    heading, groups = _combined(varying, len(table))
    headings = [f"{heading}: {group}".removeprefix(": ") if group else "" for group in groups]
    return rows(table, list(zip(headings, names, strict=True)), about, ax, kind)


@styled()
def rows(
    table: pd.DataFrame,
    places: Sequence[tuple[str, str]],
    about: About,
    ax: Axes | None,
    kind: str = "",
) -> Figure | Axes:
    """The estimates from top to bottom, each by its heading and its name, which is of a `kind`."""
    if len(table) > _MOST_ROWS:
        raise LimitError(f"That is {len(table):,} rows, and a figure takes {_MOST_ROWS}.")
    lines: list[tuple[str, int]] = []  # a heading has no row
    for heading in dict.fromkeys(heading for heading, _ in places):
        lines += [(worded(heading, 38), -1)] * bool(heading)
        lines += [(worded(name), at) for at, (own, name) in enumerate(places) if own == heading]
    texts, positions = zip(*reversed(lines), strict=True)
    tallest, ratios = max(text.count("\n") for text in texts), about.unit == "odds ratio"
    result, (axes,) = canvas(ax, height=1.3 + (0.3 + 0.12 * tallest) * len(lines))
    table = about.factor * table[_NUMBERS].reset_index(drop=True).reindex(positions)
    if ratios:
        axes.set_xscale("log")
        span = max(table["ci_high"].max(), 1) / min(table["ci_low"].min(), 1)
        if span < 1000:
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)) if span > 8 else AutoLocator())
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(NullFormatter())
    intervals(axes, table, int(ratios))
    axes.set_yticks(range(len(table)), texts)
    for label, position in zip(axes.get_yticklabels(), positions, strict=True):
        label.set_fontweight("bold" if position < 0 else "normal")
    axes.set_ylabel(worded(kind, 12 + 3 * len(lines)))
    axes.set_xlabel(worded(f"{about.quantity} ({about.level} interval)", 52))
    return result


def intervals(axes: Axes, table: pd.DataFrame, null: float, dense: bool = False) -> None:
    """A point and a line for each row, from the bottom up, and a rule at no effect."""
    places = np.arange(len(table))
    axes.axvline(null, color=INK, linewidth=0.8)
    axes.hlines(places, table["ci_low"], table["ci_high"], color=BLUE, alpha=0.25 if dense else 1)
    axes.plot(table["estimate"], places, "o", color=BLUE, markersize=1.5 if dense else 5)
    axes.set_ylim(-0.7, len(table) - 0.3)
    axes.grid(visible=False, axis="y")


def add_legend(axes: Axes, handles: Sequence[Artist], title: str, *, outside: bool) -> None:
    """Beside our own figure, or inside a user's axis."""
    texts, heading = [str(one.get_label()) for one in handles], worded(title, 24) or None
    if outside:
        axes.figure.legend(handles, texts, loc="outside right center", title=heading)
    else:
        axes.legend(handles, texts, title=heading)


def _combined(levels: Sequence[tuple[str, list[str]]], count: int) -> tuple[str, Any]:
    """Several levels of an index as one."""
    texts = [", ".join(own[at] for _, own in levels) for at in range(count)]
    return ", ".join(heading for heading, _ in levels if heading), np.array(texts, dtype=object)


def _level_ticks(axes: Axes, texts: list[str], room: int) -> None:
    each = room // len(texts)
    crowded = max(len(word) for text in texts for word in text.split() or [""]) > each + 2
    shown = [worded(text, 24 if crowded else each) for text in texts]
    axes.set_xticks(range(len(texts)), shown, rotation=90 * crowded)
    axes.set_xlim(-0.5, len(texts) - 0.5)
    axes.grid(visible=False, axis="x")


def _number_ticks(axes: Axes, about: About, variable: str, places: Any, room: int) -> None:
    """A rating that is fitted as a number shows the labels of its ends."""
    low, high = places.min(), places.max()
    if variable in about.labels.values and high - low <= 12 and not (low % 1 or high % 1):
        codes = np.arange(low, high + 1) if room > 3 * (high - low) else np.array([low, high])
        texts = [f"{code:g}" for code in codes]
        for end in (0, -1):
            if (label := about.labels.value(variable, texts[end])) != texts[end]:
                texts[end] += f"\n{worded(label, room // 4)}"
        axes.set_xticks(codes, texts)
    elif not (low % 1 or high % 1) and high - low > 1:
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))

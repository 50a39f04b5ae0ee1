"""The figures that the chapters of this part share."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from latentscale.book.findings import TOLERABLE_BIAS, select
from latentscale.book.looks import capital, draw, finished, looks, reference_line, series
from latentscale.book.wording import heading, situation
from latentscale.plotting import panels, plain_text

_IDEALS = {
    "relative_bias": (0.0, TOLERABLE_BIAS),
    "coverage": (0.95, 0.0),
    "rejection": (0.05, 0.0),
}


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
                draw(axes, [levels.index(level) + shift for level in line[x]], line, measure, look)
            axes.set_xticks(range(len(levels)), map(plain_text, levels))
            axes.set_xlim(-0.4, len(levels) - 0.6)
            if measure in _IDEALS:
                reference_line(axes, *_IDEALS[measure])
                axes.yaxis.set_major_formatter(PercentFormatter(1))
        if measure == "mse":
            axes_row[0].set_ylim(0, 1.25 * np.nanmax([*measures["mse"], 1e-9]))  # bars may run off
    for axes, facet in zip(grid[0], facets, strict=True):
        title = situation(facet, columns).replace(", ", ",\n")
        axes.set_title(plain_text(capital(title)))
    return finished(figure, heading(x))


def ranking_panels(layers: Mapping[str, pd.DataFrame]) -> Figure:
    """The bias in a panel per titled layer, on one axis, with a row for each estimator."""
    styles, measure = looks(next(iter(layers.values()))["estimator"]), "relative_bias"
    figure, grid = panels(1, len(layers), height=1.2 + 0.3 * len(styles), sharex=True, sharey=True)
    for axes, (title, measures) in zip(grid[0], layers.items(), strict=True):
        for place, (name, look) in enumerate(styles.items()):
            rows = select(measures, estimator=name)
            for below, (chosen, style) in enumerate(series(axes, rows, look._replace(label=""))):
                values, errors = rows.loc[chosen, [measure, f"{measure}_mcse"]].T.to_numpy()
                heights = np.full(len(values), place + 0.18 * below)
                axes.errorbar(values, heights, xerr=2 * np.nan_to_num(errors), **style)
        axes.set_title(plain_text(title))
        axes.axvspan(-TOLERABLE_BIAS, TOLERABLE_BIAS, color="grey", alpha=0.12, linewidth=0)
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    grid[0, 0].set_yticks(range(len(styles)), [look.label for look in styles.values()])
    grid[0, 0].invert_yaxis()
    return finished(figure, "Bias of the coefficients")

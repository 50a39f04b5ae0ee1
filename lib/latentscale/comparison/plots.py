"""The coefficient plot of a comparison."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from latentscale.comparison.tables import ComparedModels
from latentscale.data.columns import as_list
from latentscale.errors import ModelError
from latentscale.inference.charts import add_legend
from latentscale.inference.labels import Labels, model_names
from latentscale.messages import listing
from latentscale.plotting import COLOURS, INK, MARKERS, canvas, styled, worded


@styled()
def coefficients(
    comparison: ComparedModels,
    terms: Sequence[str] | str | None,
    alpha: float,
    models: Sequence[str] | None,
    labels: Mapping[str, str] | None,
    ax: Axes | None,
) -> Figure | Axes:
    """A row for each column of the designs, with a mark and an interval for each model."""
    names, tidy = _chosen(comparison, terms), comparison.tidy(alpha)
    count, words = len(comparison.labels), Labels.of(comparison.full.design, labels)
    result, (axes,) = canvas(ax, height=1.4 + len(names) * (0.18 + 0.12 * count))
    offsets = np.linspace(-0.5, 0.5, count + 4)[2:-2]
    shown = model_names(models, comparison.labels)
    looks = zip(comparison.labels, shown, offsets, cycle(COLOURS), cycle(MARKERS))
    marks = []
    for label, name, offset, colour, marker in looks:
        rows = tidy[(tidy["model"] == label) & tidy["term"].isin(names)]
        heights = [names.index(term) + offset for term in rows["term"]]
        axes.hlines(heights, rows["ci_low"], rows["ci_high"], color=colour)
        if heights:
            marks += axes.plot(
                rows["estimate"], heights, marker, color=colour, label=worded(name, 24)
            )
    add_legend(axes, marks, "", outside=ax is None)
    axes.axvline(0, color=INK, linewidth=0.8)
    axes.set_yticks(range(len(names)), [worded(words.column(one, against=True)) for one in names])
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.grid(visible=False, axis="y")
    scale = "its model's own" if comparison.method == "naive" else "the common"
    axes.set_xlabel(f"Coefficient on {scale} scale, with {100 * (1 - alpha):g}% interval")
    return result


def _chosen(comparison: ComparedModels, terms: Sequence[str] | str | None) -> list[str]:
    """The names of the columns to show."""
    columns = list(comparison.params.index)
    if terms is None:
        names = [name for name in columns if name != "Intercept"]
    else:
        design, names = comparison.full.design, []
        for term in as_list(terms):
            if term not in [*design.terms, *columns]:
                raise ModelError(f"No model has {term!r}. The terms are {listing(design.terms)}.")
            names += [design.columns[at] for at in design.terms.get(term, ())] or [term]
    if not names:
        raise ModelError("There are no coefficients to plot.")
    return names

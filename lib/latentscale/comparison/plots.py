"""The coefficient plot of a comparison."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
from matplotlib.figure import Figure

from latentscale.comparison.tables import ComparedModels
from latentscale.data.columns import as_list
from latentscale.errors import ModelError
from latentscale.messages import listing
from latentscale.plotting import COLOURS, INK, MARKERS, panels, plain_text, styled


@styled()
def coefficients(
    comparison: ComparedModels, terms: Sequence[str] | str | None, alpha: float
) -> Figure:
    """A row for each column of the designs, with a mark and an interval for each model."""
    names, tidy = _chosen(comparison, terms), comparison.tidy(alpha)
    count = len(comparison.labels)
    figure, ((axes,),) = panels(height=1.4 + len(names) * (0.14 + 0.12 * count))
    offsets = np.linspace(-0.5, 0.5, count + 4)[2:-2]
    looks = zip(comparison.labels, offsets, cycle(COLOURS), cycle(MARKERS))
    for label, offset, colour, marker in looks:
        rows = tidy[(tidy["model"] == label) & tidy["term"].isin(names)]
        heights = [names.index(term) + offset for term in rows["term"]]
        axes.hlines(heights, rows["ci_low"], rows["ci_high"], color=colour)
        axes.plot(rows["estimate"], heights, marker, color=colour, label=label)
    axes.axvline(0, color=INK, linewidth=0.8)
    axes.set_yticks(range(len(names)), map(plain_text, names))
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.grid(visible=False, axis="y")
    scale = "its model's own" if comparison.method == "naive" else "the common"
    axes.set_xlabel(f"Coefficient on {scale} scale, with {100 * (1 - alpha):g}% interval")
    figure.legend(loc="outside upper center", ncols=min(count, 4))
    return figure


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

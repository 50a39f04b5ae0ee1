"""The one figure style, on an opaque white ground.

The ground is opaque so that a figure reads the same on a light and on a dark page. Colours are
Okabe and Ito's and Paul Tol's, which stay apart under the common kinds of colour blindness.
"""

import io
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from latentscale.errors import ModelError

BLUE, VERMILION, GREEN, PINK = "#0072B2", "#D55E00", "#009E73", "#CC79A7"
ORANGE, SKY, INDIGO, WINE = "#E69F00", "#56B4E9", "#332288", "#882255"
OLIVE, GREY, INK = "#999933", "#777777", "#222222"

COLOURS = (BLUE, VERMILION, GREEN, PINK, ORANGE, SKY, INDIGO, WINE, OLIVE, GREY)
MARKERS = ("o", "D", "s", "^", "v", "P", "X", "<", ">", "*")

PAGE_WIDTH = 7.6
"""Inches that fill the book's text column."""


_STYLE: Any = {
    **sns.axes_style("whitegrid"),
    **sns.plotting_context("notebook", font_scale=0.85),
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "figure.constrained_layout.use": True,
    "figure.facecolor": "white",
    "figure.figsize": (PAGE_WIDTH, 3.6),
    "figure.labelsize": "medium",
    "font.sans-serif": ["DejaVu Sans"],
    "grid.color": "#E6E6E6",
    "legend.frameon": False,
    "lines.markersize": 5,
    "savefig.facecolor": "white",
}
del _STYLE["image.cmap"]


def use_style() -> None:
    """Make this the style of every figure drawn from now on."""
    mpl.rcParams.update(_STYLE)


@contextmanager
def styled() -> Iterator[None]:
    """The style for one `with` block or decorated function, leaving a user's own settings."""
    with mpl.rc_context(_STYLE):
        yield


class Plot(Figure):
    """A figure that a notebook shows once, whether or not pyplot has been set up."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi="figure")
        return image.getvalue()

    def savefig(self, *arguments: Any, **options: Any) -> None:
        """As matplotlib's, at the resolution that journals ask for."""
        options.setdefault("dpi", 300)
        super().savefig(*arguments, **options)


def panels(
    rows: int = 1, columns: int = 1, *, height: float | None = None, **options: Any
) -> tuple[Figure, np.ndarray]:
    """A page-wide figure and its (rows, columns) axes. `options` go to `Figure.subplots`.

    pyplot does not know the figure, so a notebook shows it only when asked to.
    """
    figure = Plot(figsize=(PAGE_WIDTH, height or 1.2 + 2.1 * rows))
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


def canvas(
    ax: Axes | None, count: int = 1, columns: int = 1, **options: Any
) -> tuple[Figure | Axes, list[Axes]]:
    """What a plot returns, and its `count` axes: a user's own, or those of new `panels`."""
    if ax is None:
        figure, grid = panels(-(-count // columns), columns, **options)
        for spare in grid.flat[count:]:
            spare.remove()
        return figure, list(grid.flat[:count])
    if not isinstance(ax, Axes):
        raise ModelError(f"ax must be a matplotlib axis, not a {type(ax).__name__}.")
    if count > 1:
        raise ModelError(f"This figure has {count} panels, and ax= takes one. Leave it out.")
    return ax, [ax]


def worded(label: str, width: int = 44) -> str:
    """`plain_text` in lines of about this many characters."""
    return plain_text(textwrap.fill(label, width, break_long_words=False))


def plain_text(label: Any) -> str:
    """A label that matplotlib will not read as mathematics."""
    return str(label).replace("$", r"\$")

"""A label, colour and marker for each estimator, the same in every figure and table."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from latentscale.plotting import (
    BLUE,
    COLOURS,
    GREEN,
    GREY,
    INDIGO,
    INK,
    MARKERS,
    OLIVE,
    ORANGE,
    PINK,
    SKY,
    VERMILION,
    WINE,
)


class Look(NamedTuple):
    """How one estimator or method appears in every figure and table."""

    label: str
    colour: str
    marker: str


LOOKS = {
    "linear_reml": Look("Linear REML", GREEN, "s"),
    "logistic_pql": Look("PQL", VERMILION, "o"),
    "logistic_ml": Look("ML", BLUE, "D"),
    "logistic_penalised": Look("Penalised ML", PINK, "^"),
    "logistic_laplace": Look("Laplace", SKY, "v"),
    "logistic_mql": Look("MQL", WINE, "X"),
    "logistic_pql2": Look("PQL2", ORANGE, "P"),
    "logistic_pql_ml": Look("PQL (MSPL)", OLIVE, "<"),
    "logistic_ml_mean": Look("ML, adapted at the mean", INDIGO, ">"),
    "logistic_ml_fixed": Look("ML, fixed quadrature", GREY, "*"),
    "probit_pql": Look("Probit PQL", ORANGE, "o"),
    "probit_ml": Look("Probit ML", INDIGO, "D"),
    "probit_mql": Look("Probit MQL", WINE, "X"),
    "probit_marginal": Look("Marginal probit", OLIVE, "*"),
    "probit_slope": Look("Probit ML, random slope", GREEN, "s"),
    "linear_reml_psd": Look("Linear REML, valid covariance", OLIVE, "s"),
    "logistic_pql_psd": Look("PQL, valid covariance", ORANGE, "o"),
    "logistic_ml_7": Look("ML, 7 points", GREEN, "d"),
    "logistic_ml_mean_7": Look("ML, 7 points at the mean", OLIVE, "<"),
    "logistic_ml_100": Look("ML, 100 points", INK, "d"),
    "logistic_ml_merged": Look("ML, categories merged", SKY, "v"),
    "logistic_ml_partial": Look("ML, partial odds", INDIGO, ">"),
    "gee": Look("GEE, exchangeable", OLIVE, "*"),
    "gee_independence": Look("GEE, independence", WINE, "X"),
    # Ways to put nested models on one scale.
    "posterior": Look("Posterior", BLUE, "D"),
    "khb": Look("KHB", VERMILION, "o"),
    "y-standardised": Look("y-standardised", GREEN, "s"),
    "latent-fixed": Look("Latent-fixed", PINK, "^"),
    "latent-mixed": Look("Latent-mixed", ORANGE, "v"),
    "naive": Look("Naive", GREY, "X"),
    # Benchmarks that are not estimates.
    "published": Look("Published", INK, "x"),
    "truth": Look("Truth", INK, "_"),
}


def label(name: str) -> str:
    """What readers call an estimator."""
    return LOOKS[name].label if name in LOOKS else name.replace("_", " ")


def looks(names: Iterable[str]) -> dict[str, Look]:
    """The look of each name. One that `LOOKS` lacks gets a colour that the others leave free."""
    names = list(dict.fromkeys(names))
    taken = {LOOKS[name].colour for name in names if name in LOOKS}
    spare = [pair for pair in zip(COLOURS, MARKERS, strict=True) if pair[0] not in taken]
    spare = spare or [(INK, "o")]
    unknown = [name for name in names if name not in LOOKS]
    given = {name: Look(label(name), *spare[i % len(spare)]) for i, name in enumerate(unknown)}
    return {name: LOOKS.get(name) or given[name] for name in names}


def legend_above(figure: Figure) -> None:
    """Replace the panels' legends by one above them all, with estimators under their labels."""
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, names = axes.get_legend_handles_labels()
        entries.update(zip(map(label, names), handles, strict=True))
        if legend := axes.get_legend():
            legend.remove()
    if entries:
        columns = min(len(entries), 4)
        figure.legend([*entries.values()], [*entries], loc="outside upper center", ncols=columns)


def reference_line(axes: Axes, value: float = 0.0, band: float = 0.0) -> None:
    """Mark the ideal value, and shade `band` on either side of it."""
    axes.axhline(value, color=INK, linewidth=0.8, zorder=1)
    if band:
        axes.axhspan(value - band, value + band, color=GREY, alpha=0.12, linewidth=0, zorder=0)


def draw(axes: Axes, x: Any, rows: pd.DataFrame, measure: str, look: Look, **style: Any) -> None:
    """A measure of `rows` against `x`, with bars of two Monte Carlo errors."""
    errors = 2 * rows[f"{measure}_mcse"].fillna(0).to_numpy()
    style = {"color": look.colour, "marker": look.marker, "label": look.label, **style}
    axes.errorbar(x, rows[measure].to_numpy(), errors, elinewidth=1, **style)

"""A label, colour and marker for each estimator, the same in every figure and table."""

from collections.abc import Iterable, Iterator
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from latentscale import plotting

YOURS = "yours"
"""The column that marks a reader's rows, such as "yours: 10 clusters". The original's have ""."""

_LEGEND_WIDTH = 100  # in characters
_CHANGES = list(zip("^vsPX<>*", cycle([":", "-.", (0, (5, 1, 1, 1, 1, 1)), (0, (1, 3))])))


class Look(NamedTuple):
    """How one estimator or method appears in every figure and table."""

    label: str
    colour: str
    marker: str


LOOKS = {
    "linear_reml": Look("Linear REML", plotting.GREEN, "s"),
    "logistic_pql": Look("PQL", plotting.VERMILION, "o"),
    "logistic_ml": Look("ML", plotting.BLUE, "D"),
    "logistic_penalised": Look("Penalised ML", plotting.PINK, "^"),
    "logistic_laplace": Look("Laplace", plotting.SKY, "v"),
    "logistic_mql": Look("MQL", plotting.WINE, "X"),
    "logistic_pql2": Look("PQL2", plotting.ORANGE, "P"),
    "logistic_pql_ml": Look("PQL (MSPL)", plotting.OLIVE, "<"),
    "logistic_ml_mean": Look("ML, adapted at the mean", plotting.INDIGO, ">"),
    "logistic_ml_fixed": Look("ML, fixed quadrature", plotting.GREY, "*"),
    "probit_pql": Look("Probit PQL", plotting.ORANGE, "o"),
    "probit_ml": Look("Probit ML", plotting.PINK, "D"),
    "probit_mql": Look("Probit MQL", plotting.WINE, "X"),
    "probit_marginal": Look("Marginal probit", plotting.OLIVE, "*"),
    "probit_slope": Look("Probit ML, random slope", plotting.GREEN, "s"),
    "linear_reml_psd": Look("Linear model", plotting.OLIVE, "s"),
    "logistic_pql_psd": Look("PQL, valid covariance", plotting.ORANGE, "o"),
    "logistic_ml_7": Look("ML, 7 points", plotting.GREEN, "d"),
    "logistic_ml_mean_7": Look("ML, 7 points at the mean", plotting.OLIVE, "<"),
    "logistic_ml_100": Look("ML, 100 points", plotting.INK, "d"),
    "logistic_ml_merged": Look("ML, categories merged", plotting.SKY, "v"),
    "logistic_ml_partial": Look("ML, partial odds", plotting.INDIGO, ">"),
    "linear_on_ystar": Look("Linear fit to y*", plotting.GREEN, "s"),
    "gee": Look("GEE, exchangeable", plotting.OLIVE, "*"),
    "gee_independence": Look("GEE, independence", plotting.WINE, "X"),
    # Errors for few clusters.
    "default": Look("Default", plotting.BLUE, "D"),
    "ml_z": Look("ML with z", plotting.GREY, "X"),
    "robust": Look("Robust", plotting.PINK, "^"),
    "robust_z": Look("Robust with z", plotting.WINE, "v"),
    "reml": Look("REML", plotting.SKY, "P"),
    "pql": Look("PQL", plotting.VERMILION, "o"),
    "linear": Look("Linear model", plotting.GREEN, "s"),
    # Ways to put nested models on one scale.
    "posterior": Look("Posterior", plotting.BLUE, "D"),
    "khb": Look("KHB", plotting.VERMILION, "o"),
    "y-standardised": Look("y-standardised", plotting.GREEN, "s"),
    "latent-fixed": Look("Latent-fixed", plotting.PINK, "^"),
    "latent-mixed": Look("Latent-mixed", plotting.ORANGE, "v"),
    "naive": Look("Naive", plotting.GREY, "X"),
    # Ways to compare groups.
    "scale_model": Look("Scale model", plotting.BLUE, "D"),
    "marginal_effects": Look("Marginal effects", plotting.VERMILION, "o"),
    # Benchmarks that are not estimates.
    "published": Look("Published", plotting.INK, "x"),
    "truth": Look("Truth", plotting.INK, "_"),
}


def label(name: str) -> str:
    """What readers call an estimator."""
    return LOOKS[name].label if name in LOOKS else name.replace("_", " ")


def looks(names: Iterable[str]) -> dict[str, Look]:
    """The look of each name. One that `LOOKS` lacks gets a colour that the others leave free."""
    names = list(dict.fromkeys(names))
    taken = {LOOKS[name].colour for name in names if name in LOOKS}
    pairs = zip(plotting.COLOURS, plotting.MARKERS, strict=True)
    spare = [pair for pair in pairs if pair[0] not in taken] or [(plotting.INK, "o")]
    unknown = [name for name in names if name not in LOOKS]
    given = {name: Look(label(name), *spare[i % len(spare)]) for i, name in enumerate(unknown)}
    return {name: LOOKS.get(name) or given[name] for name in names}


def finished(figure: Figure, x: str = "", y: str = "") -> Figure:
    """The figure with one legend above all its panels, and with any axis labels that they share."""
    for write, text in ((figure.supxlabel, x), (figure.supylabel, y)):
        if text:
            write(text)
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, names = axes.get_legend_handles_labels()
        entries.update(
            zip((LOOKS[n].label if n in LOOKS else n for n in names), handles, strict=True)
        )
        if legend := axes.get_legend():
            legend.remove()
    if entries:
        entries = dict(sorted(entries.items(), key=lambda entry: entry[0].startswith("Yours")))
        room = _LEGEND_WIDTH // (6 + max(map(len, entries))) if your_counts(figure) else 4
        columns = max(1, min(len(entries), room, 4))
        figure.legend([*entries.values()], [*entries], loc="outside upper center", ncols=columns)
    return figure


def reference_line(axes: Axes, value: float = 0.0, band: float = 0.0) -> None:
    """Mark the ideal value, and shade `band` on either side of it."""
    axes.axhline(value, color=plotting.INK, linewidth=0.8, zorder=1)
    if band:
        axes.axhspan(
            value - band, value + band, color=plotting.GREY, alpha=0.12, linewidth=0, zorder=0
        )


def draw(axes: Axes, x: Any, rows: pd.DataFrame, measure: str, look: Look, **style: Any) -> None:
    """A measure of `rows` against `x`, with bars of two Monte Carlo errors."""
    x = np.asarray(x)
    for chosen, own in series(axes, rows, look):
        errors = 2 * rows[f"{measure}_mcse"].fillna(0).to_numpy()[chosen]
        axes.errorbar(
            x[chosen], rows[measure].to_numpy()[chosen], errors, elinewidth=1, **own | style
        )


def series(
    axes: Axes, rows: pd.DataFrame, look: Look
) -> Iterator[tuple[np.ndarray, dict[str, Any]]]:
    """Which of the rows form each line, and its style: the original's, and then each of yours.

    Yours have hollow markers and broken lines. They enter the legend, and the figure's caption.
    """
    plain = {"color": look.colour, "marker": look.marker, "label": look.label}
    if YOURS not in rows:
        yield np.ones(len(rows), dtype=bool), plain
        return
    yield (rows[YOURS] == "").to_numpy(), plain
    changes = [mark for mark in rows[YOURS].cat.categories if mark not in ("", YOURS)]
    kinds = dict(zip(changes, cycle(_CHANGES))) | {YOURS: (look.marker, "--")}
    for mark, (marker, line) in kinds.items():
        if (chosen := (rows[YOURS] == mark).to_numpy()).any():
            hollow = {"marker": marker, "linestyle": line, "markerfacecolor": "white", "gid": YOURS}
            key: dict[str, Any] = hollow | {"marker": "o"} if mark == YOURS else hollow
            axes.plot([], [], color=plotting.INK, label=plotting.plain_text(capital(mark)), **key)
            your_counts(axes.figure).extend(rows.loc[chosen, "n"] if "n" in rows else ())
            yield chosen, {"color": look.colour, "linewidth": 1.1} | hollow


def your_counts(figure: Any) -> list[int]:
    """The samples behind each of the reader's points in a figure."""
    return vars(figure).setdefault("your_counts", [])


def original(rows: pd.DataFrame) -> pd.DataFrame:
    """Without the reader's rows."""
    return rows[rows[YOURS] == ""] if YOURS in rows else rows


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]

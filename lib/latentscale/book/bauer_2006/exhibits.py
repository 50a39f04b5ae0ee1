"""The tables and figures of the chapter on Bauer's example."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from latentscale.book.bauer_2006.scores import FITS, SYMBOLS
from latentscale.book.bauer_2006.study import Example
from latentscale.book.display import number, with_error
from latentscale.book.looks import (
    capital,
    draw,
    finished,
    looks,
    original,
    reference_line,
)
from latentscale.book.scoring import marks
from latentscale.book.wording import in_layout
from latentscale.plotting import BLUE, GREEN, GREY, ORANGE, panels

SCALES = {"fitted": "As fitted", "standardised": "Rescaled"}


def scale_figure(design: Example) -> Figure:
    """The population's latent variance by source, as each model divides it."""
    figure, axes = panels(1, 2, height=3.9, sharey=True)
    per_predictor = design.between_variance + design.within_variance
    colours = {"Residual": GREY, "Random intercept": ORANGE, "x₁": BLUE, "x₂": GREEN}
    titles = (
        "Linear models of y*:\nthe total is fixed",
        "Probit models of y:\nthe residual is fixed",
    )
    for panel, title, is_probit in zip(axes[0], titles, (False, True), strict=True):
        for model in (1, 2):
            truth = design.truth(model)
            unit = truth["sigma2_r"] if is_probit else 1.0
            explained = [truth.get(beta, 0.0) ** 2 * per_predictor for beta in ("beta1", "beta2")]
            parts = np.array([truth["sigma2_r"], truth["sigma2_u"], *explained]) / unit
            bottoms, name = parts.cumsum() - parts, f"Model {model}"
            panel.bar(name, parts, 0.6, bottoms, color=[*colours.values()], label=[*colours])
            slope = f"β₁ = {number(truth['beta1'] / unit**0.5)}"
            panel.annotate(
                slope, (name, parts.sum()), (0, 4), textcoords="offset points", ha="center"
            )
        panel.set_title(title)
        panel.margins(y=0.12)
        panel.grid(axis="x", visible=False)
    axes[0, 0].set_ylabel("Variance of the latent response")
    return finished(figure)


def example_table(entries: pd.DataFrame, yours: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """The slide's layout, with three lines for each parameter, and one for each change of yours."""
    lines = {
        "Population": entries["truth"].map(lambda value: number(value, 3)),
        "Ours": list(map(with_error, entries["mean"], entries["mcse"])),
        "Published": entries["value"].map(number) + marks(entries),
    } | {capital(k): list(map(with_error, own["mean"], own["mcse"])) for k, own in yours.items()}
    cells = entries.assign(name=_names(entries), fit=entries["fit"].map(FITS))
    stacked = pd.concat(cells.assign(line=line, text=text) for line, text in lines.items())
    return in_layout(stacked.sort_index(kind="stable"), ["name", "line"], ["fit"])


def _names(entries: pd.DataFrame) -> pd.Series:
    return "Model " + entries["model"].astype(str) + ", " + entries["parameter"].map(SYMBOLS)


def bias_figure(summary: pd.DataFrame, factor: str, xlabel: str, parameters: list[str]) -> Figure:
    """Relative bias with two Monte Carlo errors: a row per parameter, a column per scale."""
    figure, axes = panels(
        len(parameters), 2, height=1.5 + 2 * len(parameters), sharex=True, sharey=True
    )
    styles = looks(summary["estimator"].astype(str))
    for row, parameter in zip(axes, parameters, strict=True):
        for panel, scale in zip(row, SCALES, strict=True):
            shown = summary[(summary["parameter"] == parameter) & (summary["scale"] == scale)]
            for name, line in shown.groupby("estimator", observed=True):
                draw(panel, line[factor], line, "relative_bias", styles[name])
            reference_line(panel)
            panel.set_title(f"{SYMBOLS[parameter]}, {SCALES[scale].lower()}")
        row[0].set_ylabel("Bias")
        row[0].yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return finished(figure, xlabel)


def basis(summary: pd.DataFrame) -> str:
    """What a `bias_figure` rests on, for its caption."""
    summary = original(summary)
    fits = summary[(summary["parameter"] == "beta1") & (summary["scale"] == "fitted")]
    failed = (fits["attempts"] - fits["n"]).sum()
    return (
        f"Each point has {fits['attempts'].max()} samples, and bars span ±2 Monte Carlo errors. "
        + (f"{failed} of {fits['attempts'].sum():,} fits failed." if failed else "No fit failed.")
    )

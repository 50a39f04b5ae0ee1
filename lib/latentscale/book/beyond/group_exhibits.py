"""The exhibits of the study that compares groups."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from latentscale.book.findings import select
from latentscale.book.looks import YOURS, capital, finished, label, looks
from latentscale.book.wording import figures_of, in_layout
from latentscale.plotting import INK, panels, plain_text


def bias_by_difference(summary: pd.DataFrame) -> Figure | None:
    """A panel per number of categories, with each method's error in the ratio of the effects."""
    summary = summary[summary["estimator"] != "linear_on_ystar"]
    if summary.empty:
        return None
    summary = summary.assign(difference=_cases(summary, summary["difference"].astype(str)))
    differences, counts = (list(summary[name].unique()) for name in ("difference", "categories"))
    styles = looks(summary["estimator"])
    figure, grid = panels(
        1, len(counts), height=1.4 + 0.55 * len(differences), sharex=True, sharey=True
    )
    for axes, count in zip(grid[0], counts, strict=True):
        for place, (name, look) in enumerate(styles.items()):
            rows = select(summary, estimator=name, categories=count)
            shift = 0.18 * (place - (len(styles) - 1) / 2)
            axes.errorbar(
                rows["relative_bias"],
                [differences.index(one) + shift for one in rows["difference"]],
                xerr=2 * np.nan_to_num(rows["relative_bias_mcse"]),
                color=look.colour,
                marker=look.marker,
                linestyle="",
                label=look.label,
            )
        for place in range(0, len(differences), 2):
            axes.axhspan(place - 0.5, place + 0.5, color="grey", alpha=0.1, linewidth=0)
        axes.axvline(0, color=INK, linewidth=0.8)
        axes.grid(visible=False, axis="y")
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.set_title(f"{count} categories")
    grid[0, 0].set_yticks(range(len(differences)), map(plain_text, differences))
    grid[0, 0].set_ylim(len(differences) - 0.5, -0.5)
    return finished(figure, "Bias in the ratio of the two groups' effects")


def rejections(summary: pd.DataFrame) -> pd.DataFrame:
    """How often each method says that the effects differ, at one number of categories."""
    cells = summary.assign(
        text=figures_of(summary, "rejection"),
        case=_cases(summary, [f"{row.difference} ({row.truth:g})" for row in summary.itertuples()]),
    )
    return in_layout(cells, ["case"], ["estimator"]).rename(columns=label)


def _cases(rows: pd.DataFrame, names: Iterable[str]) -> list[str]:
    marks = rows.get(YOURS, [""] * len(rows))
    return [
        capital(name) + f", {mark}" * bool(mark) for name, mark in zip(names, marks, strict=True)
    ]

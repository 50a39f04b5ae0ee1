"""The exhibit that sets each of a reader's changes to a study beside the original."""

from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from latentscale.book.display import say, show_figure, show_table, span
from latentscale.book.looks import YOURS, capital, finished, label, looks
from latentscale.book.wording import ORIGINAL, SHARES, figures_of, heading, in_layout
from latentscale.plotting import panels, plain_text

NOTICE = (
    "**You have changed this study.** The text still describes its original design. Your "
    "conditions and estimators stand beside that, marked as yours."
)

_MOST_DRAWN = 12  # changes; the table has them all


def show_changes(measures: pd.DataFrame, subject: str, measure: str) -> None:
    """Show a figure and a table of `Summarised.beside`, with a row for each change."""
    added = set(measures["estimator"]) - set(measures.loc[measures[YOURS] == "", "estimator"])
    marks = measures[YOURS].astype(str).replace({"": ORIGINAL, YOURS: ORIGINAL})
    rows = measures.assign(
        mark=marks.map(capital),
        text=figures_of(measures, measure),
        name=[label(one) + f" ({YOURS})" * (one in added) for one in measures["estimator"]],
    )
    caption = f"{subject}, with each of your changes, averaged over the other factors."
    say(NOTICE)
    show_figure(
        _dots(rows, measure),
        f"{caption} Bars span two Monte Carlo errors.",
        "A row of dots for the original and for each change of yours. The table has the numbers.",
    )
    table = in_layout(rows, ["mark"], ["name"])
    table["Samples"] = rows.groupby("mark")["n"].agg(span)
    show_table(table, f"{caption} After ± is its Monte Carlo error.")


def _dots(rows: pd.DataFrame, measure: str) -> Figure:
    marks, styles = list(rows["mark"].unique()[:_MOST_DRAWN]), looks(rows["estimator"])
    figure, ((axes,),) = panels(height=1.3 + max(0.4, 0.09 * len(styles)) * len(marks))
    for place, (name, look) in enumerate(styles.items()):
        own = rows[(rows["estimator"] == name) & rows["mark"].isin(marks)]
        heights = own["mark"].map(marks.index) + 0.7 * ((place + 0.5) / len(styles) - 0.5)
        errors = 2 * np.nan_to_num(own[f"{measure}_mcse"])
        axes.errorbar(
            own[measure], heights, xerr=errors, color=look.colour, marker=look.marker,
            linestyle="", elinewidth=1, label=plain_text(own["name"].max()),
        )  # fmt: skip
    axes.axhspan(-0.5, 0.5, color="grey", alpha=0.1, linewidth=0)
    axes.set_yticks(range(len(marks)), [plain_text(fill(mark, 36)) for mark in marks])
    axes.set(ylim=(len(marks) - 0.5, -0.5), xlabel=heading(measure))
    axes.grid(visible=False, axis="y")
    if measure in SHARES:
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    return finished(figure)

"""Every published number of every paper, scored, and the parts of the scorecard's page."""

from html import escape

import numpy as np
import pandas as pd
from IPython.display import HTML, display
from matplotlib.figure import Figure

from latentscale import plotting
from latentscale.book.bauer_2006 import scores as bauer_2006
from latentscale.book.bauer_sterba import scores as bauer_sterba
from latentscale.book.display import in_words, number, say, show_table, table_html, with_error
from latentscale.book.looks import finished
from latentscale.book.scoring import VERDICTS, distance
from latentscale.book.veilahti import scores as veilahti

PAPERS = (bauer_sterba, bauer_2006, veilahti)
"""A module per paper. Its `scorecard_rows()` loads the results of the book's current profile and
returns the rows that `latentscale.book.scoring.score` makes of them. Its `STUDIES` names
the params files behind them."""

_DOTS = {
    "reproduced": (plotting.GREY, "o"),
    "differs": (plotting.WINE, "D"),
    "misprint": (plotting.ORANGE, "s"),
}


def scorecard() -> pd.DataFrame:
    """The rows of all `PAPERS`."""
    rows = pd.concat([paper.scorecard_rows() for paper in PAPERS], ignore_index=True)
    return rows.astype({"n": "Int64"})


def studies() -> list[str]:
    """The studies that the scorecard rests on."""
    return [study for paper in PAPERS for study in paper.STUDIES]


def headline(rows: pd.DataFrame) -> str:
    """The count of each verdict, as a sentence in Markdown."""
    counts = rows["verdict"].value_counts().reindex(VERDICTS, fill_value=0)
    phrases = ("are reproduced", "differ", "are misprints", "cannot be compared")
    parts = [f"**{count:,}** {phrase}" for count, phrase in zip(counts, phrases, strict=True)]
    return f"Of {len(rows):,} published numbers, {in_words(parts)}."


def gap_figure(rows: pd.DataFrame) -> Figure | None:
    """Each comparable number's signed gap from print, over its tolerance, a strip per table."""
    rows = rows[rows["verdict"] != "not comparable"]
    if rows.empty:
        return None
    gap = distance(rows["ours"], rows["published"], rows["relation"])
    gap *= np.sign(rows["difference"]) / rows["tolerance"]
    strip, names = pd.factorize(rows["paper"] + ", " + rows["table"])
    height = strip + np.random.default_rng(0).uniform(-0.3, 0.3, len(rows))
    figure, ((axes,),) = plotting.panels(height=1.4 + 0.32 * len(names))
    axes.axvspan(-1, 1, color=plotting.GREY, alpha=0.12, linewidth=0)
    axes.set_xscale("symlog", linthresh=1)
    for verdict, (colour, marker) in _DOTS.items():
        if (chosen := (rows["verdict"] == verdict).to_numpy()).any():
            style = {"color": colour, "marker": marker, "s": 12, "alpha": 0.7, "linewidth": 0}
            axes.scatter(gap[chosen], height[chosen], label=verdict, **style)
    axes.set_yticks(range(len(names)), names)
    axes.set(ylim=(len(names) - 0.5, -0.5), xlabel="(ours − printed) ÷ tolerance")
    axes.xaxis.set_major_formatter(lambda value, _: number(value, 0))
    return finished(figure)


def show_by_reason(rows: pd.DataFrame) -> None:
    """Show rows in a folded table for each paper, verdict and reason."""
    if rows.empty:
        say("Every comparable number is reproduced.")
    for (paper, verdict, reason), group in rows.groupby(["paper", "verdict", "reason"], sort=False):
        _show_folded(f"{paper}, {verdict} ({len(group)}). {reason}", group)


def show_not_comparable(rows: pd.DataFrame) -> None:
    """Show how many numbers of each table cannot be compared, and why."""
    rows = rows[rows["verdict"] == "not comparable"]
    if rows.empty:
        say("Every number can be compared.")
        return
    counts = rows.groupby(["paper", "table", "reason"], sort=False).size().rename("numbers")
    table = counts.reset_index().rename(columns=str.capitalize)
    show_table(table, "Published numbers that have no counterpart in these results.", index=False)


def show_all(rows: pd.DataFrame) -> None:
    """Show every row, in a folded table for each published table."""
    for (paper, table), group in rows.groupby(["paper", "table"], sort=False):
        _show_folded(f"{paper}, {table} ({len(group)})", group)


def _show_folded(summary: str, rows: pd.DataFrame) -> None:
    lines = []
    for row in rows.itertuples():
        digits = int(row.decimals) + 1
        lines.append(
            {
                "Entry": f"{row.table}: {row.entry}",
                "Printed": row.relation.strip("=") + number(row.published, digits - 1),
                "Ours": with_error(row.ours, row.mcse or np.nan, digits),
                "Gap": number(row.difference, digits, sign=True),
                "Tolerance": number(row.tolerance, digits),
                "Count": row.n,
                "Verdict": row.verdict,
            }
        )
    caption = "Ours is given ± its Monte Carlo error, and rests on the count of fits shown."
    table = table_html(pd.DataFrame(lines), caption, index=False)
    display(HTML(f"<details><summary>{escape(summary)}</summary>{table}</details>"))

"""Every published number of every paper, scored, and the parts of the scorecard's page."""

from html import escape

import numpy as np
import pandas as pd
from IPython.display import HTML, display
from matplotlib.figure import Figure

from latentscale import plotting
from latentscale.book.bauer_2006 import scores as bauer_2006
from latentscale.book.bauer_sterba import scores as bauer_sterba
from latentscale.book.display import (
    number,
    say,
    show_figure,
    show_table,
    table_html,
    with_error,
)
from latentscale.book.looks import finished
from latentscale.book.scoring import BANDS, UNEXPLAINED, counted, tally
from latentscale.book.veilahti import scores as veilahti

PAPERS = (bauer_sterba, bauer_2006, veilahti)
"""A module per paper. Its `scorecard_rows()` loads the results of the book's current profile and
returns the rows that `latentscale.book.scoring.score` makes of them. Its `studies()` names
the params files behind them."""

_LOOKS = {
    "reproduced": (plotting.BLUE, "o"),
    "inconclusive": (plotting.SKY, "^"),
    "differs": (plotting.VERMILION, "D"),
    "misprint": (plotting.ORANGE, "s"),
    "impossible": (plotting.INK, "X"),
    "not comparable": ("#CCCCCC", ""),
}


def scorecard() -> pd.DataFrame:
    """The rows of all `PAPERS`."""
    rows = pd.concat([paper.scorecard_rows() for paper in PAPERS], ignore_index=True)
    return rows.astype({"n": "Int64"})


def studies() -> list[str]:
    """The studies that the scorecard rests on."""
    return [study for paper in PAPERS for study in paper.studies()]


def headline(rows: pd.DataFrame) -> str:
    """A sentence of verdicts for each paper, as a Markdown list."""
    papers = rows.groupby("paper", sort=False)
    return "\n".join(
        f"- **{paper}:** of {len(own):,} published numbers, {counted(own)}."
        for paper, own in papers
    )


def show_totals(rows: pd.DataFrame) -> None:
    """Show the verdicts paper by paper, in words and as bars."""
    counts = tally(rows, ("paper",))
    shares = 100 * counts.div(counts.sum(axis=1), axis=0)
    figure, ((axes,),) = plotting.panels(height=2.9)
    for verdict, left in (shares.cumsum(axis=1) - shares).items():
        colour = _LOOKS[str(verdict)][0]
        bars = axes.barh(counts.index, shares[verdict], 0.6, left, color=colour, label=verdict)
        texts = counts[verdict].astype(str).where(shares[verdict] >= 4, "")
        ink = "white" if verdict in ("reproduced", "differs", "impossible") else plotting.INK
        axes.bar_label(bars, texts, label_type="center", color=ink)
    axes.set(xlim=(0, 100), xlabel="Percent of the paper's numbers")
    axes.invert_yaxis()
    axes.grid(visible=False)
    say(headline(rows))
    caption = "The verdicts on each paper's numbers, with their counts."
    show_figure(finished(figure), caption, "A stacked bar for each paper, of the counts above.")


def bands_table() -> pd.DataFrame:
    """The band of each kind of number, in words."""
    widths = {}
    for band in BANDS.values():
        parts = [f"{band.absolute:g}"] * bool(band.absolute)
        parts += [f"{band.relative:.0%} of print"] * bool(band.relative)
        widths[band.numbers] = (
            ", or ".join(parts) + " if that is more" * (len(parts) > 1) or "exact"
        )
    return pd.DataFrame(widths.items(), columns=["Kind of number", "Close means within"])


def gap_figure(rows: pd.DataFrame) -> Figure | None:
    """Each comparable number's signed gap from print, over its band, a strip per table."""
    rows = rows[(rows["verdict"] != "not comparable") & rows["difference"].notna()]
    if rows.empty:
        return None
    gap = rows["difference"] / rows["band"]
    strip, names = pd.factorize(rows["paper"] + ", " + rows["table"])
    height = strip + np.random.default_rng(0).uniform(-0.3, 0.3, len(rows))
    figure, ((axes,),) = plotting.panels(height=1.4 + 0.32 * len(names))
    axes.axvspan(-1, 1, color=plotting.GREY, alpha=0.12, linewidth=0)
    axes.set_xscale("symlog", linthresh=1)
    for verdict, (colour, marker) in _LOOKS.items():
        if (chosen := (rows["verdict"] == verdict).to_numpy()).any():
            style = {"color": colour, "marker": marker, "s": 12, "alpha": 0.7, "linewidth": 0}
            axes.scatter(gap[chosen], height[chosen], label=verdict, **style)
    axes.set_yticks(range(len(names)), names)
    axes.set(ylim=(len(names) - 0.5, -0.5), xlabel="(ours − published) ÷ band")
    axes.xaxis.set_major_formatter(lambda value, _: number(value, 0))
    return finished(figure)


def show_with_reasons(rows: pd.DataFrame) -> None:
    """Show rows with their reasons, in a folded table for each paper and verdict."""
    if rows.empty:
        say("No number differs.")
    for (paper, _), group in rows.groupby(["paper", "verdict"], sort=False):
        unexplained = (group["reason"] == UNEXPLAINED).sum()
        rest = f" ({unexplained} unexplained)" if unexplained else ""
        _show_folded(f"{paper}: {counted(group)}{rest}", group, reasons=True)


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


def _show_folded(summary: str, rows: pd.DataFrame, reasons: bool = False) -> None:
    lines = []
    for row in rows.itertuples():
        digits = int(row.decimals) + 1
        lines.append(
            {
                "Entry": f"{row.table}: {row.entry}",
                "Published": row.relation.strip("=") + number(row.published, digits - 1),
                "Ours": with_error(row.ours, row.mcse or np.nan, digits),
                "Gap": number(row.difference, digits, sign=True),
                "Band": number(row.band, digits),
                "Chance": number(row.chance, digits),
                "Count": row.n,
                "Verdict": row.verdict,
            }
            | ({"Reason": row.reason} if reasons else {})
        )
    caption = "Ours is given ± its Monte Carlo error, and rests on the count of fits shown."
    table = table_html(pd.DataFrame(lines), caption, index=False)
    display(HTML(f"<details><summary>{escape(summary)}</summary>{table}</details>"))

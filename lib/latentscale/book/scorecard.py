"""Every published number of every paper, scored, and the parts of the scorecard's page."""

import numpy as np
import pandas as pd

from latentscale.book.agreement import totals_figure
from latentscale.book.bauer_2006 import scores as bauer_2006
from latentscale.book.bauer_sterba import scores as bauer_sterba
from latentscale.book.display import (
    number,
    say,
    show_figure,
    show_table,
    with_error,
)
from latentscale.book.scoring import BANDS, UNEXPLAINED, counted
from latentscale.book.veilahti import scores as veilahti

PAPERS = (bauer_sterba, bauer_2006, veilahti)
"""A module per paper. Its `scorecard_rows()` loads the results of the book's current profile and
returns the rows that `latentscale.book.scoring.score` makes of them. Its `studies()` names
the params files behind them."""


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
    say(headline(rows))
    caption = "The verdicts on each paper's numbers, with their counts."
    show_figure(totals_figure(rows), caption, "A stacked bar for each paper, of the counts above.")


def bands_table() -> pd.DataFrame:
    """The tolerance for each kind of number, in words."""
    widths = {}
    for band in BANDS.values():
        parts = [f"within {band.absolute:g}"] * bool(band.absolute)
        parts += [f"within {band.relative:.0%}"] * bool(band.relative)
        widths[band.numbers] = (
            ", or ".join(parts) + " if that is more" * (len(parts) > 1) or "exact"
        )
    return pd.DataFrame(widths.items(), columns=["Kind of number", "Tolerance"])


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
                "Tolerance": number(row.band, digits),
                "Count": row.n,
            }
            | ({"Reason": row.reason} if reasons else {"Verdict": row.verdict})
        )
    caption = "Ours is given ± its Monte Carlo error, and rests on the count of fits shown."
    table = pd.DataFrame(lines).set_index("Entry")
    show_table(table.rename_axis(None), caption, folded=summary)

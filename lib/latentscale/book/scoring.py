"""The one rule by which a published number counts as reproduced, and the scorecard's rows."""

import numpy as np
import pandas as pd

STANDARD_ERRORS = 3.0
"""Half-width of the allowance for chance. Of 1,000 true matches, about 3 fall outside it."""

VERDICTS = ("reproduced", "differs", "misprint", "not comparable")

COLUMNS = (
    *("paper", "table", "entry", "relation", "published", "decimals", "ours", "mcse", "n"),
    *("difference", "tolerance", "verdict", "reason"),
)

UNEXPLAINED = "No cause is known."
NOT_RUN = "These results do not include the paper's conditions for this entry."


def score(entries: pd.DataFrame, *, paper: str, table: str) -> pd.DataFrame:
    """`entries` with the scorecard's `COLUMNS` added.

    An entry is reproduced when it lies within half a unit of its last printed digit plus
    `STANDARD_ERRORS` standard errors of the difference between the two studies. A printed bound
    is reproduced when ours is on its right side or within that tolerance of it.

    Parameters
    ----------
    entries : DataFrame
        A table from `load_published` with these columns added.

        - `entry`: which number this is, in words.
        - `ours`: NaN makes the entry "not comparable".
        - `mcse`, `n`: our Monte Carlo standard error (0 if nothing is simulated) and count.
        - `published_mcse`: the paper's error. For the same design it is
          `mcse * sqrt(our replications / theirs)`.
        - `reason` (optional): the likely cause, shown only if the entry is not reproduced.
        - `misprint` (optional): True where the paper itself shows the number to be wrong. The
          verdict is "misprint" only if we differ from it too.
    """
    ours, published, relation = entries["ours"], entries["value"], entries["relation"]
    difference = ours - published
    chance = STANDARD_ERRORS * np.hypot(entries["mcse"], entries["published_mcse"])
    tolerance = 0.5 * 10.0 ** -entries["decimals"] + chance
    misprint = entries.get("misprint", False)
    verdict = np.select(
        [
            difference.isna() | tolerance.isna(),
            distance(ours, published, relation) <= tolerance + 1e-12,
            np.broadcast_to(misprint, len(entries)).astype(bool),
        ],
        ["not comparable", "reproduced", "misprint"],
        "differs",
    )
    given = entries.get("reason", pd.Series("", entries.index)).fillna("")
    fallback = np.select(
        [ours.isna(), verdict == "not comparable", verdict == "misprint"],
        [NOT_RUN, "Too few replications for a Monte Carlo error.", entries["note"]],
        UNEXPLAINED,
    )
    reason = given.where(given != "", fallback).where(verdict != "reproduced", "")
    rows = entries.assign(paper=paper, table=table, published=published, difference=difference)
    return rows.assign(tolerance=tolerance, verdict=verdict, reason=reason)


def distance(ours: pd.Series, published: pd.Series, relation: pd.Series) -> pd.Series:
    """How far ours is from print; zero on the right side of a printed bound."""
    difference = ours - published
    inside = (relation.str.startswith("<") & (difference < 0)) | (
        relation.str.startswith(">") & (difference > 0)
    )
    return difference.abs().mask(inside, 0.0)


def count_within(rows: pd.DataFrame, margin: float) -> int:
    """How many scorecard rows lie within `margin` of print, before any rounding of ours."""
    return int((distance(rows["ours"], rows["published"], rows["relation"]) <= margin).sum())


def tally(rows: pd.DataFrame) -> pd.DataFrame:
    """The number of each verdict, by paper and table."""
    counts = rows.groupby(["paper", "table"], sort=False)["verdict"].value_counts()
    order = pd.MultiIndex.from_frame(rows[["paper", "table"]].drop_duplicates())
    return counts.unstack(fill_value=0).reindex(index=order, columns=VERDICTS, fill_value=0)

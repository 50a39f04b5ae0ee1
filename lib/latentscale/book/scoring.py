"""The one rule that gives a published number its verdict, and the scorecard's rows."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from latentscale.book.display import in_words


class Band(NamedTuple):
    """A tolerance: how far from a published number is still close. The larger distance counts."""

    numbers: str
    absolute: float = 0.0
    relative: float = 0.0


BANDS = {
    "count": Band("A count"),
    "share": Band("A share of variance: an ICC or an effect size", 0.02),
    "estimate": Band("An estimate, or the mean of many", 0.02, 0.05),
    "spread": Band("An SD, a sum of squares, or another size of error", relative=0.2),
    "percent": Band("One coefficient in percent of another", 1.0),
    "variance percent": Band("One variance in percent of another", 5.0),
    "agreement": Band("The percentage of signs that agree", 0.1),
}
"""By the `kind` of number. None depends on our results."""

WIDEST = Band("Any number", 0.05, 0.25)
"""A band is never wider than this, nor narrower than the rounding of print."""

STANDARD_ERRORS = 3.0
"""By which a gap must pass the tolerance. Counted from zero, they would let hundreds of numbers
raise a false alarm in most runs; `benchmarks/false_alarms.py` measures how rare one now is."""

VERDICTS = ("reproduced", "inconclusive", "differs", "misprint", "impossible", "not comparable")

MARKS = {"inconclusive": "?", "differs": "≠", "misprint": "†", "impossible": "‡"}
"""What stands beside a published number in a chapter's table."""

_MEANINGS = {
    "inconclusive": "if the luck of either study leaves it open",
    "differs": "if ours differs",
    "misprint": "if it is a misprint",
    "impossible": "if it is impossible",
}

COLUMNS = (
    *("paper", "table", "entry", "kind", "relation", "published", "decimals", "ours", "mcse", "n"),
    *("difference", "band", "chance", "verdict", "reason"),
)

UNEXPLAINED = "Unexplained."
NOT_RUN = "These results do not include the paper's conditions for this entry."
NO_ERROR = "Too few replications for a Monte Carlo error."
IMPRECISE = "Ours is close, but too imprecise to count."
MAYBE_CHANCE = "Ours is not close, but chance could explain the gap."


def score(entries: pd.DataFrame, *, paper: str, table: str) -> pd.DataFrame:
    """`entries` with the scorecard's `COLUMNS` added.

    An entry is *reproduced* when it lies within its `band`, and our error is at most half of that.
    It *differs* when it lies outside `chance`: the band plus `STANDARD_ERRORS` errors of the
    difference. Otherwise it is *inconclusive*. On the right side of a printed bound, the
    `difference` is zero.

    Parameters
    ----------
    entries : DataFrame
        A table from `load_published` with these columns added.

        - `entry`: which number this is, in words. `kind`: a key of `BANDS`.
        - `ours`: NaN makes the entry "not comparable".
        - `mcse`, `n`: our Monte Carlo standard error (0 if nothing is simulated) and count.
        - `published_mcse`: the paper's error. For the same design it is
          `mcse * sqrt(our replications / theirs)`.

        These may be added too, as text that is empty or missing where it does not apply.

        - `cause`: a tested or proved reason for the gap, shown if the entry differs.
        - `withheld`: why the entry gets no verdict from our results.
        - `misprint`, `impossible`: what shows the number to be wrong, whatever our results.
    """
    ours, published, mcse = entries["ours"], entries["value"], entries["mcse"]
    difference = gap(ours, published, entries["relation"])
    band = band_of(entries)
    chance = band + STANDARD_ERRORS * np.hypot(mcse, entries["published_mcse"])
    close = difference.abs() <= band + 1e-12
    inside_bound = (ours - published - difference).abs()
    cause, withheld, misprint, impossible = (
        entries.get(name, pd.Series("", entries.index)).fillna("")
        for name in ("cause", "withheld", "misprint", "impossible")
    )
    rules = [
        (impossible != "", "impossible", impossible),
        (misprint != "", "misprint", misprint),
        (withheld != "", "not comparable", withheld),
        (ours.isna(), "not comparable", NOT_RUN),
        (chance.isna(), "not comparable", NO_ERROR),
        (close & (2 * mcse <= band + inside_bound), "reproduced", ""),
        (close, "inconclusive", IMPRECISE),
        (difference.abs() <= chance, "inconclusive", MAYBE_CHANCE),
        (cause != "", "differs", cause),
    ]
    applies, verdicts, reasons = zip(*rules, strict=True)
    return entries.assign(
        paper=paper,
        table=table,
        published=published,
        difference=difference,
        band=band,
        chance=chance,
        verdict=np.select(applies, verdicts, "differs"),
        reason=np.select(applies, reasons, UNEXPLAINED),
    )


def band_of(entries: pd.DataFrame) -> pd.Series:
    """How far each printed number may lie from ours and still be close."""
    size, bands = entries["value"].abs(), pd.DataFrame([BANDS[kind] for kind in entries["kind"]])
    own = np.maximum(bands["absolute"].to_numpy(), bands["relative"].to_numpy() * size)
    widest = np.maximum(WIDEST.absolute, WIDEST.relative * size)
    return np.minimum(np.maximum(own, 0.5 * 10.0 ** -entries["decimals"]), widest)


def gap(ours: pd.Series, published: pd.Series, relation: pd.Series) -> pd.Series:
    """Ours minus print; zero on the right side of a printed bound."""
    difference = ours - published
    inside = (relation.str.startswith("<") & (difference < 0)) | (
        relation.str.startswith(">") & (difference > 0)
    )
    return difference.mask(inside, 0.0)


def count_within(rows: pd.DataFrame, margin: float) -> int:
    """How many scorecard rows lie within `margin` of print, before any rounding of ours."""
    return int((rows["difference"].abs() <= margin).sum())


def marks(rows: pd.DataFrame) -> pd.Series:
    """Each scored row's mark, to follow its published number."""
    return rows["verdict"].map(MARKS).radd(" ").fillna("")


def marks_key(rows: pd.DataFrame) -> str:
    """A sentence for a caption, on the marks that these scored rows have."""
    present = set(rows["verdict"])
    parts = [f"{MARKS[name]} {words}" for name, words in _MEANINGS.items() if name in present]
    if "reproduced" in present:
        parts.insert(0, "no mark if ours reproduces it")
    return f" A published number has {'; '.join(parts)}." if parts else ""


def counted(rows: pd.DataFrame) -> str:
    """The verdicts of scored rows in words, as "3 are reproduced and 1 differs"."""
    phrases = {
        "reproduced": ("is reproduced", "are reproduced"),
        "inconclusive": ("is inconclusive", "are inconclusive"),
        "differs": ("differs", "differ"),
        "misprint": ("is a misprint", "are misprints"),
        "impossible": ("is impossible", "are impossible"),
        "not comparable": ("cannot be compared", "cannot be compared"),
    }
    counts = rows["verdict"].value_counts().reindex(VERDICTS).dropna().astype(int).to_dict()
    return in_words(f"{count:,} {phrases[name][count > 1]}" for name, count in counts.items())


def tally(rows: pd.DataFrame, by: tuple[str, ...] = ("paper", "table")) -> pd.DataFrame:
    """The number of each verdict."""
    counts = rows.groupby(list(by), sort=False)["verdict"].value_counts()
    order = rows.set_index(list(by)).index.unique()
    return counts.unstack(fill_value=0).reindex(index=order, columns=VERDICTS, fill_value=0)

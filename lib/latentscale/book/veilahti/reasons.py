"""What has been proved or tested about single numbers of Veilahti's. No other reason is given."""

import numpy as np
import pandas as pd

from latentscale.book.display import with_error
from latentscale.book.scoring import band_of
from latentscale.study.evidence import side

OTHER_DESIGN = "These results depart from the sizes, link or distributions that the paper states."
DEPENDENT = "His predictors depended on each other in a way that he does not state. Ours do not."
FEWER_COMBINATIONS = "These results hold a different number of combinations from the paper's."

_ABOVE_100 = (
    "Under the fixed adjustment the linear variance lies below the probit's, so Table 5's mean for "
    "{} cannot pass 100."
)
IMPOSSIBLE = {
    (2, "y standardisation (taken as error sd): max"): (
        "As labelled, Table 2's maximum for factor (6) cannot exceed both of those for (8) and (9)."
    ),
    (5, "residual u, fixed adjustment, contexts of 600: mean"): _ABOVE_100.format("u"),
    (5, "random effect gamma, fixed adjustment, contexts of 600: mean"): _ABOVE_100.format("γ"),
}
"""By table and entry. `book/appendices/impossible.md` has the proofs."""

MISPRINTS = {
    (9, "r_b + x + r_b:x, percent: max"): "Table 9's maximum of 13.6 is below that row's minimum."
}


def other_data(source: str) -> str:
    """Why the survey tables get no verdict."""
    return f"Ours is from {source}, with our own choice of variables and cut-points."


def proved(table: int, entries: pd.DataFrame) -> pd.DataFrame:
    """A table's entries with what shows any of them to be a `misprint` or `impossible`."""
    return entries.assign(
        misprint=[MISPRINTS.get((table, name), "") for name in entries["entry"]],
        impossible=[IMPOSSIBLE.get((table, name), "") for name in entries["entry"]],
    )


def by_another_reading(entries: pd.DataFrame, other: pd.DataFrame, reading: str) -> pd.Series:
    """A cause for each entry that a `reading` clearly moves as far as the published one, or on."""
    towards = np.sign(entries["value"] - entries["ours"])
    errors = np.hypot(entries["mcse"], other["mcse"])
    moved = side(other["ours"] - entries["ours"], errors, 0) == towards
    reached = towards * (other["ours"] - entries["value"]) >= -band_of(entries)
    found = map(with_error, other["ours"], other["mcse"], entries["decimals"] + 1)
    causes = [f"An unstated choice can explain it: {reading}, ours is {one}." for one in found]
    return pd.Series(causes, entries.index).where(moved & reached)

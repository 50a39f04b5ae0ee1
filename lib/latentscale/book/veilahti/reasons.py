"""What has been proved or tested about single numbers of Veilahti's. No other reason is given."""

import numpy as np
import pandas as pd

from latentscale.book.display import with_error
from latentscale.book.scoring import band_of
from latentscale.study.evidence import side

OTHER_DESIGN = "These results depart from the sizes, link or distributions that the paper states."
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
"""By table and entry. `book/impossible.md` has the proofs."""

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


def by_second_reading(table: int, entries: pd.DataFrame, second: pd.DataFrame) -> list[str]:
    """A cause for each entry that the second reading clearly moves as far as print, or past it."""
    towards = np.sign(entries["value"] - entries["ours"])
    errors = np.hypot(entries["mcse"], second["mcse"])
    moved = side(second["ours"] - entries["ours"], errors, 0) == towards
    reached = towards * (second["ours"] - entries["value"]) >= -band_of(entries)
    return [
        f"The unstated design can account for this entry of Table {table}: with assorted "
        f"predictors, and SDs for variances, ours is {with_error(ours, mcse, decimals + 1)}."
        * tested
        for tested, ours, mcse, decimals in zip(
            moved & reached, second["ours"], second["mcse"], entries["decimals"], strict=True
        )
    ]

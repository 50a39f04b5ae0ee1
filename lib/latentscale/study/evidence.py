"""The one rule by which a simulated figure is *clearly* on one side of a limit."""

from typing import Any

import numpy as np

ERRORS = 2.0
"""The Monte Carlo errors by which it must pass the limit."""

TRIALS = {"coverage": "n_coverage", "rejection": "n_rejection", "convergence": "attempts"}
"""The measures that are rates, each with the column that counts its trials."""


def rate_error(rate: Any, count: Any) -> Any:
    """The binomial error of a rate of `count` trials, which is never zero.

    That all or none succeeded is no certainty, so such a rate gets the error of Laplace's estimate,
    which adds a success and a failure.
    """
    inside = np.clip(rate, 1 / (count + 2), (count + 1) / (count + 2))
    return np.sqrt(inside * (1 - inside) / count)


def side(value: Any, mcse: Any, low: float, high: float | None = None, count: Any = None) -> Any:
    """1 where `value` is clearly above `high`, -1 where clearly below `low`, and otherwise 0.

    `high` is `low` by default. A rate near 0 or 1 shows almost no error of its own, so a rate of
    `count` trials is given at least the error that it would have at the limit.
    """
    limit = np.clip(value, low, low if high is None else high)
    if count is not None:
        mcse = np.maximum(mcse, np.sqrt(limit * (1 - limit) / np.maximum(count, 1)))
    return 1 * (value - limit > ERRORS * mcse) - 1 * (limit - value > ERRORS * mcse)


def side_of(rows: Any, measure: str, low: float, high: float | None = None) -> Any:
    """`side` for a measure of `summarise`, in a table or in one of its rows."""
    count = rows[TRIALS[measure]] if measure in TRIALS else None
    return side(rows[measure], rows[f"{measure}_mcse"], low, high, count)

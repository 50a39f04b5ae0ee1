"""P-values and intervals that allow for a whole family of contrasts."""

import math

import numpy as np

from latentscale.arrays import Floats
from latentscale.uncertainty.intervals import critical_value

ADJUSTMENTS = ("tukey", "holm", "bonferroni", "none")


def adjusted(adjust: str, z: Floats, p: Floats, df: Floats, alpha: float) -> tuple[Floats, Floats]:
    """One family's p-values, and the multiples of the errors that give its joint intervals.

    For "tukey" the family is all the pairs of some means. Holm's method has Bonferroni's intervals.
    """
    count = len(z)
    if adjust == "none" or count == 1:
        return p, critical_value(alpha, df)
    if adjust == "tukey":
        from scipy.stats import studentized_range  # which is slow to import

        means = round((1 + np.sqrt(1 + 8 * count)) / 2)
        # A quantile is slow to find, and is all but linear in 1 / df.
        grid = np.linspace(
            (1 / df).min(), (1 / df).max(), 1 + min(math.ceil(30 * np.ptp(1 / df)), 5)
        )
        quantiles = [_range_quantile(alpha, means, count, 1 / max(one, 1e-9)) for one in grid]
        tails = studentized_range.sf(2**0.5 * np.abs(z), means, df)
        return np.minimum(np.maximum(tails, p), count * p), np.interp(1 / df, grid, quantiles)
    factors, order = np.arange(count, 0, -1) if adjust == "holm" else count, np.argsort(p)
    raised = np.empty(count)
    raised[order] = np.maximum.accumulate(factors * p[order])
    return np.minimum(raised, 1.0), critical_value(alpha / count, df)


def _range_quantile(alpha: float, means: int, pairs: int, df: float) -> float:
    """Tukey's multiple of an error, which lies between one pair's and Bonferroni's."""
    from scipy.optimize import brentq
    from scipy.stats import studentized_range

    def excess(multiple: float) -> float:
        return math.log(studentized_range.sf(2**0.5 * multiple, means, df) / alpha)

    low, high = critical_value(alpha, df), 1.01 * critical_value(alpha / pairs, df)
    return float(brentq(excess, low, high, xtol=1e-4))

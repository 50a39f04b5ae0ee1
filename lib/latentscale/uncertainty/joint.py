"""The Wald test that several estimates are all zero."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc

from latentscale.uncertainty.delta import Quantity


class Joint(NamedTuple):
    """The Wald statistic on `df` degrees of freedom, and the F test that is made of it."""

    statistic: float
    df: int
    f_value: float
    df_denominator: float
    p_value: float


def joint_test(vector: Quantity, *, sandwich: bool = False) -> Joint | None:
    """The test, or None if there are too few degrees of freedom for so many estimates.

    A model's covariance hangs on a few variances, and F is the statistic over q. All of a
    `sandwich` is estimated, so it gets Hotelling's F, as in Tipton and Pustejovsky (2015).
    """
    vector, count = vector / vector.se, vector.value.size
    if np.linalg.matrix_rank(vector.covariance, rtol=1e-13) < count:
        return None
    statistic = float(vector.value @ np.linalg.solve(vector.covariance, vector.value))
    f_value, denominator = statistic / count, _denominator(vector)
    if sandwich and np.isfinite(denominator):
        if denominator <= count - 1:
            return None
        f_value *= 1 - (count - 1) / denominator
        denominator -= count - 1
    return Joint(statistic, count, f_value, denominator, f_tail(f_value, count, denominator))


def f_tail(value: float, numerator: float, denominator: float) -> float:
    """The p-value of an F statistic, whose denominator may have infinite degrees of freedom."""
    if np.isinf(denominator):
        return float(chdtrc(numerator, value * numerator))
    return float(fdtrc(numerator, denominator, value))


def _denominator(vector: Quantity) -> float:
    """Fai and Cornelius's (1996) mean of the degrees of freedom of q uncorrelated combinations.

    They are chosen by how steady their variances are, so that no coding of a factor matters.
    """
    for source, loadings in vector.loadings.items():
        if not isinstance(source.df, int | float):
            left, sizes, right = np.linalg.svd(loadings, full_matrices=False)
            turn = np.linalg.eigh(source.df.unsteadiness(right))[1]
            vector = vector.dot(turn.T @ (left / sizes).T)
            break
    if (fewest := float(vector.df.min())) <= 2 or np.isinf(fewest):
        return fewest
    return float(2 + 1 / np.mean(1 / (vector.df - 2)))

"""The Wald test that several estimates are all zero."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc

from latentscale.uncertainty.delta import Quantity
from latentscale.uncertainty.pooling import pooled_source
from latentscale.uncertainty.scale_unit import tested
from latentscale.uncertainty.small_sample import Satterthwaite


class Joint(NamedTuple):
    """The Wald statistic on `df` degrees of freedom, and the F test that is made of it."""

    statistic: float
    df: int
    f_value: float
    df_denominator: float
    p_value: float


def joint_test(vector: Quantity, *, sandwich: bool = False) -> Joint | None:
    """The test, or None if there are too few degrees of freedom for so many estimates.

    Where the covariance hangs on a few variances, F is the statistic over q. Where all of it is
    estimated, as a `sandwich` or that of q random slopes is, F is Hotelling's, as in Tipton and
    Pustejovsky (2015). Pooled estimates get the D1 test (Li, Raghunathan and Rubin, 1991).
    """
    vector = tested(vector)
    vector, count = vector / vector.se, vector.value.size
    if (pooled := pooled_source(vector)) is None or count == 1:
        covariance, (df, lost) = vector.covariance, _reference(vector, sandwich)
    else:
        rule, loadings = pooled
        within = vector.covariance - (between := rule.unsteadiness(loadings))
        increase = np.trace(np.linalg.pinv(within, hermitian=True) @ between) / count
        own = np.array([_reference(part / part.se, sandwich) for part in rule.parts(loadings)])
        covariance, lost = (1 + increase) * within, own[:, 1].mean()
        df = 1 / np.mean(1 / np.minimum(own[:, 0], rule.most))
    if df <= lost or np.linalg.matrix_rank(covariance, rtol=1e-13) < count:
        return None
    statistic = float(vector.value @ np.linalg.solve(covariance, vector.value))
    f_value, df = statistic / count * (1 - lost / df), df - lost
    if pooled and count > 1:
        df = _pooled_denominator(df, increase, count, len(rule.sources))
    return Joint(statistic, count, float(f_value), float(df), f_tail(f_value, count, df))


def f_tail(value: float, numerator: float, denominator: float) -> float:
    """The p-value of an F statistic, whose denominator may have infinite degrees of freedom."""
    if np.isinf(denominator):
        return float(chdtrc(numerator, value * numerator))
    return float(fdtrc(numerator, denominator, value))


def _reference(vector: Quantity, sandwich: bool) -> tuple[float, float]:
    """The covariance's degrees of freedom, and how many of them its estimated correlations cost.

    The first is Fai and Cornelius's (1996) mean of those of q uncorrelated combinations. They are
    chosen by how steady their variances are, so that no coding of a factor matters.
    """
    count, noise = vector.value.size, 0.0
    for source, loadings in vector.loadings.items():
        if not isinstance(source.df, int | float):
            left, sizes, right = np.linalg.svd(loadings, full_matrices=False)
            if len(sizes) == count and sizes[-1] > 1e-9 * sizes[0]:
                turn = np.linalg.eigh(source.df.unsteadiness(right))[1]
                vector = vector.dot(turn.T @ (left / sizes).T)
                if isinstance(source.df, Satterthwaite):
                    noise = source.df.of_correlations(turn.T @ right)
            break
    df = float(vector.df.min())
    if np.isinf(df):
        return df, 0.0
    if df > 2:
        df = float(2 + 1 / np.mean(1 / (vector.df - 2)))
    return df, count - 1 if sandwich else min(df * noise / count, count - 1, df - 1)


def _pooled_denominator(complete: float, increase: float, count: int, sets: int) -> float:
    """Reiter's (2007) degrees of freedom, as in mice, from those of `complete` data.

    His series fails where those are few. There, Li's combine with them as in Barnard and Rubin.
    """
    t, observed = count * (sets - 1), (complete + 1) / (complete + 3) * complete
    a = increase * t / max(t - 2, 1)
    if t > 4 and (c2 := observed - 4 * (1 + a)) > 0:
        c1 = observed - 2 * (1 + a)
        terms = c1 / ((1 + a) ** 2 * c2) + 8 * c1 / ((1 + a) * c2**2) + 4 / ((1 + a) * c2)
        terms += 4 / (c2 * c1) + 16 * c1 / c2**3 + 8 / c2**2
        return 4 + 1 / (1 / c2 + a**2 * terms / (t - 4))
    growth = 1 / max(increase, 1e-12)
    large = t * (1 + 1 / count) * (1 + growth) ** 2 / 2
    if t > 4:
        large = 4 + (t - 4) * (1 + (1 - 2 / t) * growth) ** 2
    return max(1 / (1 / large + (1 + increase) / observed), 1.0)

"""The linear mixed model that each round of PQL fits, for a random intercept."""

import numpy as np
from scipy.optimize import minimize_scalar

from latentscale.arrays import Floats, Ints

_LARGEST_VARIANCE = 100.0


def weighted_reml(z: Floats, w: Floats, x: Floats, codes: Ints) -> tuple[Floats, Floats, float]:
    """Fit z = x beta + u + e, where e has the known variance 1 / w: beta, u and Var(u)."""
    both = np.column_stack([x, z])
    total = np.bincount(codes, w)
    sums = np.column_stack([np.bincount(codes, w * column) for column in both.T])

    def solve(variance: float) -> tuple[float, Floats, Floats]:
        shrink = variance / (1 + variance * total)
        products = (both.T * w) @ both - (sums.T * shrink) @ sums  # [x z]' V^-1 [x z]
        beta = np.linalg.solve(products[:-1, :-1], products[:-1, -1])
        deviance = products[-1, -1] - beta @ products[:-1, -1]
        deviance += np.log1p(variance * total).sum() + np.linalg.slogdet(products[:-1, :-1])[1]
        return deviance, beta, shrink * (sums[:, -1] - sums[:, :-1] @ beta)

    best = minimize_scalar(lambda v: solve(v)[0], bounds=(0, _LARGEST_VARIANCE)).x
    return *solve(best)[1:], best

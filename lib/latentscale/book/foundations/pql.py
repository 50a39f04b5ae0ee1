"""PQL for a binary logit model with a random intercept, one round at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit

from latentscale.arrays import Floats, Ints

_LARGEST_VARIANCE = 100.0


class PlainRound(NamedTuple):
    """The linearisation at `eta`, and the estimates from its working model."""

    eta: Floats
    working: Floats
    beta: Floats
    variance: float


def rounds(y: Floats, x: Floats, codes: Ints) -> Iterator[PlainRound]:
    """Endless rounds of RSPL, from a predictor of zero."""
    eta = np.zeros(len(y))
    while True:
        p = expit(eta)
        weight = p * (1 - p)
        working = eta + (y - p) / weight
        beta, effects, variance = _weighted_reml(working, weight, x, codes)
        yield PlainRound(eta, working, beta, variance)
        eta = x @ beta + effects[codes]


def _weighted_reml(z: Floats, w: Floats, x: Floats, codes: Ints) -> tuple[Floats, Floats, float]:
    """Fit z = x beta + u + e, where e has the known variance 1 / w."""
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

"""A simulated outcome's categories: their probabilities, and the thresholds that give them."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import brentq

from latentscale.arrays import Floats
from latentscale.errors import LimitError, ModelError
from latentscale.limits import MAX_CATEGORIES

_ERROR_REACH = 50.0  # no link's error goes further than this


def check_probabilities(probabilities: Sequence[float]) -> None:
    """Raise unless these can be the probabilities of an outcome's categories."""
    if len(probabilities) > MAX_CATEGORIES:
        raise LimitError(f"An outcome can have at most {MAX_CATEGORIES} categories.")
    if len(probabilities) < 2 or not all(p > 0 for p in probabilities):
        raise ModelError("There must be two or more probabilities, all above zero.")
    if abs(sum(probabilities) - 1) > 1e-5 or sum(probabilities[:-1]) >= 1:
        raise ModelError(f"The probabilities sum to {sum(probabilities):.6g}, not to 1.")


def thresholds_for(
    probabilities: Sequence[float], cdf: Callable[[float], float], reach: float
) -> Floats:
    """The quantiles of y*, with this `cdf`, at the cumulative probabilities. |eta| < `reach`."""
    shares, end = np.cumsum(probabilities)[:-1].clip(1e-12, 1 - 1e-9), reach + _ERROR_REACH
    return np.array([brentq(lambda t, p: cdf(t) - p, -end, end, (share,)) for share in shares])


def normal_grid(reach: float, points: int) -> tuple[Floats, Floats]:
    """The trapezoid rule's nodes and weights for a standard normal variable."""
    grid = np.linspace(-reach, reach, points)
    density = np.exp(-(grid**2) / 2)
    return grid, density / density.sum()

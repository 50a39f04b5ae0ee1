"""What an observed category says of its latent error.

The latent response is y* = eta + sign * e, where e has the link's distribution. The sign is -1
for a binary model under an asymmetric link: see `Problem.sign`.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.special import expit

from latentscale.arrays import Floats
from latentscale.estimators import LINKS, Estimate, Link, Problem

_FAR = 500.0  # stands in for an infinite bound: every link's density is nil there
_TINY = 1e-300


def error_sign(problem: Problem) -> int:
    return 1 if LINKS[problem.link].symmetric else problem.sign


def error_mean(problem: Problem) -> float:
    """Mean of sign * e."""
    return error_sign(problem) * LINKS[problem.link].mean


def cut_points(problem: Problem, estimate: Estimate) -> Floats:
    """(C + 1,) the values of y* between which each category lies."""
    inner = estimate.thresholds if problem.has_thresholds else [0.0]
    return np.concatenate([[-np.inf], inner, [np.inf]])


def error_bounds(problem: Problem, estimate: Estimate, eta: Floats) -> tuple[Floats, Floats]:
    """Lower and upper bounds on e, for linear predictors of shape (..., n)."""
    cuts, y = cut_points(problem, estimate), problem.y.astype(np.int64)
    lower, upper = cuts[y] - eta, cuts[y + 1] - eta
    return (lower, upper) if error_sign(problem) > 0 else (-upper, -lower)


def truncated_quantiles(
    link: Link, lower: Floats, upper: Floats
) -> Callable[[Floats | float], Floats]:
    """From a share to the point below which it lies, of the link's distribution between bounds."""
    high = np.flatnonzero(lower > 0)  # where 1 - F keeps the digits that F would lose
    low = np.flatnonzero(~(lower > 0))
    sides = [
        (rows, tail(lower[rows]), tail(upper[rows]), inverse)
        for rows, tail, inverse in ((low, link.cdf, link.ppf), (high, link.sf, link.isf))
    ]

    def quantile(share: Floats | float) -> Floats:
        point, shares = np.empty(len(lower)), np.broadcast_to(share, lower.shape)
        for rows, start, end, inverse in sides:
            own = shares[rows]
            point[rows] = inverse(np.clip((1 - own) * start + own * end, _TINY, 1 - 1e-16))
        return np.clip(point, lower, upper)

    return quantile


def error_draws(
    problem: Problem, fitted: Estimate, predictor: Floats, rng: np.random.Generator
) -> Iterator[Floats]:
    """Draws of e* without end, such that `predictor` + e* lies in each row's category.

    The error of a cloglog model is moved to a mean of zero, and the cut-points with it.
    """
    quantile = truncated_quantiles(LINKS[problem.link], *error_bounds(problem, fitted, predictor))
    while True:
        yield error_sign(problem) * quantile(rng.random(len(predictor))) - error_mean(problem)


def truncated_mean(link: Link, lower: Floats, upper: Floats) -> Floats:
    """The mean of the link's distribution between the bounds."""
    if link.name not in _PARTIAL_MEANS:
        return _mean_by_quadrature(link, lower, upper)
    # Both distributions are symmetric, so work in the lower tail, where nothing cancels.
    sign = np.where(lower > -upper, -1.0, 1.0)
    low, high = np.minimum(sign * lower, sign * upper), np.maximum(sign * lower, sign * upper)
    ends = np.clip([low, high], -_FAR, _FAR)
    mass, first = (np.diff(one(ends), axis=0)[0] for one in (link.cdf, _PARTIAL_MEANS[link.name]))
    return sign * np.clip(first / np.maximum(mass, _TINY), low, high)


_PARTIAL_MEANS: dict[str, Callable[[Floats], Floats]] = {  # the integral of e f(e) up to t
    "probit": lambda t: -LINKS["probit"].pdf(t),
    "logit": lambda t: t * expit(t) - np.log1p(np.exp(t)),
}


def _mean_by_quadrature(link: Link, lower: Floats, upper: Floats) -> Floats:
    """Gauss-Legendre in the quantiles, with the nodes pressed towards the two ends."""
    nodes, weights = np.polynomial.legendre.leggauss(16)
    angles, quantile = np.pi * (nodes + 1) / 2, truncated_quantiles(link, lower, upper)
    pairs = zip(angles, weights * np.sin(angles) * np.pi / 4, strict=True)
    return sum(
        (weight * quantile((1 - np.cos(a)) / 2) for a, weight in pairs), np.zeros(len(lower))
    )

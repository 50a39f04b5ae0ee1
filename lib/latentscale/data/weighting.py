"""Overall sampling weights as those of a pseudo-likelihood (Rabe-Hesketh and Skrondal, 2006).

A cluster's weight multiplies the log of its integral. A row's weight within the cluster multiplies
its log-probability inside that integral, where the scale of the weights matters. So they are scaled
in each cluster, and whatever part of them the cluster's rows share must be the cluster's own.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from latentscale.arrays import Floats, Ints
from latentscale.errors import ModelError
from latentscale.estimators import Problem
from latentscale.estimators.clusters import Clusters
from latentscale.estimators.problem import nesting

SCALINGS = ("auto", "size", "effective", "none")
_SMALL = 0.25  # of `_exposure`. There, weights that follow the outcome bias a fit by about its SE
_INFORMATIVE = 2.5  # the z past which weights go with the outcome
_STRONG = 0.1  # of the outcome's SD, by which weights may shift it where there are no pairs
_MOST_PAIRS = 25  # per row
_EQUAL = 1e-9


class Weighted(NamedTuple):
    """A problem with its weights, and how those within its clusters were used."""

    problem: Problem
    scaling: str
    """One of the `SCALINGS` but "auto", or "pairs"."""


def weighted(
    problem: Problem, rows: Floats, clusters: Sequence[Floats | None], scaling: str, *, split: bool
) -> Weighted:
    """Give a problem the (n,) overall weights of its rows, and of each factor's clusters.

    A factor that has None counts its clusters equally or, with `split`, by their `shared_part`.
    """
    factors, above, parents = list(problem.factors), np.ones(len(rows)), None
    for at in reversed(nesting(factors) or ()):
        factor, overall = factors[at], clusters[at]
        if overall is None and split:
            shared = shared_part(rows / above, Clusters(factor.codes), _outcome_columns(problem))
            overall = None if np.ptp(shared) < _EQUAL else above * np.exp(shared)[factor.codes]
        if overall is not None:
            first = np.unique(factor.codes, return_index=True)[1]
            own = _scaled(
                (overall / above)[first], None if parents is None else parents[first], scaling
            )
            factors[at], above = replace(factor, weights=own), overall
        parents = factor.codes
    within = rows / above
    if scaling == "auto":
        scaling = "size" if parents is None else _choice(problem, within, parents)
    problem = replace(
        problem,
        factors=tuple(factors),
        sampling_weights=_scaled(within, parents, scaling),
        population_weights=rows / rows.mean(),
        pair_weights=within if scaling == "pairs" else None,
    )
    return Weighted(problem, scaling)


def shared_part(weights: Floats, clusters: Clusters, outcome: Floats) -> Floats:
    """(J,) the part of the log weights that each cluster's rows share.

    It is the predicted effect in a one-way analysis of variance, so weights that are constant in a
    cluster are all its own. Where rows were drawn by their outcome, a cluster's mix of outcomes
    moves its mean weight although its chance was no different. So the outcome's effect within
    clusters is taken out, if that leaves the clusters more alike.
    """
    logs, sizes = np.log(weights), np.bincount(clusters.codes)
    slopes = np.linalg.lstsq(_within(outcome, clusters), _within(logs, clusters), rcond=1e-9)[0]
    splits = []
    for values in (logs, logs - outcome @ slopes):
        means = clusters.sum(values) / sizes
        noise = np.square(_within(values, clusters)).sum() / max(len(logs) - len(sizes), 1) / sizes
        between = max(means.var(ddof=1) - noise.mean(), 0.0)
        splits.append((between, (means - means.mean()) * between / (between + noise + _EQUAL**2)))
    return min(splits, key=lambda split: split[0])[1]


def _choice(problem: Problem, weights: Floats, codes: Ints) -> str:
    """The usual scaling to the clusters' sizes, unless they are too small for it.

    Unequal weights then make clusters look more different than they are. Scaling to the effective
    size undoes that if they are unrelated to the outcome, and only pairs do if they are not.
    """
    clusters, excess = Clusters(codes), _scaled(weights, codes, "size") - 1
    if _exposure(excess, clusters) < _SMALL:
        return "size"
    x, y = (_within(one, clusters) for one in (problem.x, problem.y))
    residuals = y - x @ np.linalg.lstsq(x, y, rcond=1e-9)[0]
    pulls, sizes = clusters.sum(excess * residuals), np.bincount(codes)
    if not abs(pulls.sum()) > _INFORMATIVE * np.linalg.norm(pulls):
        return "effective"
    if len(problem.factors) == 1 and sizes @ (sizes - 1) / 2 <= _MOST_PAIRS * len(codes):
        return "pairs"
    clear = abs(pulls.sum()) > 2 * _INFORMATIVE * np.linalg.norm(pulls)
    if clear and abs(pulls.sum()) > _STRONG * len(codes) * residuals.std():
        raise ModelError(
            "Within small clusters the weights go with the outcome, which would bias every "
            "estimate. Pairs of rows avoid that with one grouping factor, if no clusters are very "
            "large: keep the inner factor and name the outer in psu=, or fit no random effects. "
            'To accept the bias, give scaling="effective".'
        )
    return "effective"


def _exposure(excess: Floats, clusters: Clusters) -> float:
    """The order of the bias over that of the SE: the mean of CV / n, times the root of J."""
    sizes = np.bincount(clusters.codes)
    return float(np.mean(np.sqrt(clusters.sum(excess**2) / sizes) / sizes) * len(sizes) ** 0.5)


def _scaled(weights: Floats, clusters: Ints | None, scaling: str) -> Floats:
    """Weights within their `clusters`. The scale of the outermost is of no account."""
    if clusters is None:
        return weights / weights.mean()
    if scaling == "none":
        return weights
    count, total, squares = (np.bincount(clusters, weights**power) for power in range(3))
    return weights * (total / squares if scaling == "effective" else count / total)[clusters]


def _outcome_columns(problem: Problem) -> Floats:
    y = problem.y[:, None]
    return y * 1.0 if problem.is_linear else (y == np.arange(1, y.max() + 1)) * 1.0


def _within(values: Floats | Ints, clusters: Clusters) -> Floats:
    means = clusters.sum(values * 1.0).T / np.bincount(clusters.codes)
    return values - means.T[clusters.codes]

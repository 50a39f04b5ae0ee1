"""Errors that are estimated from the spread between independent clusters, or observations."""

import numpy as np

from latentscale.arrays import Floats, Ints
from latentscale.estimators import Estimate, Problem, cluster_scores
from latentscale.estimators.clusters import Clusters
from latentscale.estimators.problem import nesting
from latentscale.uncertainty.delta import Quantity, Source

_LEAST_ROOM = 0.1  # caps the correction for a cluster that all but determines its own fit


def cluster_error(*influences: Floats, leverage: Floats | None = None) -> Quantity:
    """Zero, with the sampling error of a sum over J clusters, from each one's (J, ...) influence.

    Its variance is J / (J - 1) times the sum of squares, on J - 1 degrees of freedom. Given each
    cluster's `leverage` h, the factor is 1 / (1 - h), as in the HC2 sandwich. The influences of
    crossed factors are counted side by side, which overstates the part from single rows.
    """
    parts = []
    for one in influences:
        if leverage is not None:
            one = one / np.sqrt(np.maximum(1 - leverage, _LEAST_ROOM) / (1 - 1 / len(one)))[:, None]
        parts.append((one - one.mean(axis=0)) * np.sqrt(len(one) / (len(one) - 1)))
    return _error(np.concatenate(parts), min(map(len, influences)))


def observation_error(influence: Floats, frequencies: Floats) -> Quantity:
    """The same for a sum over rows. One of frequency w is w observations, each with a w-th."""
    return _error((influence.T / np.sqrt(frequencies)).T, frequencies.sum())


def sandwich(problem: Problem, fitted: Estimate, codes: Ints | None) -> Quantity:
    """`fitted.vector` with its robust error, by the clusters `codes` or else by observation."""
    if codes is not None:
        return cluster_error(cluster_scores(problem, fitted, codes)).at(fitted.vector)
    scores = cluster_scores(problem, fitted, np.arange(len(problem.y)))
    return observation_error(scores, problem.frequencies).at(fitted.vector)


class Units:
    """The independent units of a sample: its outermost clusters, or else its observations."""

    def __init__(self, problem: Problem) -> None:
        order = nesting(problem.factors)
        outermost = problem.factors if order is None else [problem.factors[f] for f in order[-1:]]
        self.clusterings = [Clusters(factor.codes) for factor in outermost]
        self.frequencies, self.weights = problem.frequencies, problem.likelihood_weights

    def error_of_mean(self, values: Floats) -> Quantity:
        """Zero, with the sampling error of the mean of (n, ...) values that are centred."""
        influence = (values.T * self.weights / self.weights.sum()).T
        if not self.clusterings:
            return observation_error(influence, self.frequencies)
        return cluster_error(*(clusters.sum(influence) for clusters in self.clusterings))


def _error(loads: Floats, count: float) -> Quantity:
    source = Source("units", count - 1)
    return Quantity(np.zeros(loads.shape[1:]), {source: np.moveaxis(loads, 0, -1)})

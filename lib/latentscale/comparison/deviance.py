"""The parts of a linear mixed model's deviance, for any grouping factors.

V = s I + the sum over factors of Z G Z'. A set of variances is one flat vector: each factor's G,
and then s. A cluster or a row of weight w counts as w copies of itself.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from latentscale.arrays import Floats
from latentscale.estimators import Factor
from latentscale.estimators.clusters import Clusters
from latentscale.estimators.problem import cluster_weights
from latentscale.estimators.several_factors.weighted import system_for

_RIDGE = 1e-7  # times s, on every G, whose inverse is needed


class Determinant(NamedTuple):
    """log|V|, and its derivatives by each G cluster by cluster (J, q * q), and by s."""

    value: float
    by_cluster: list[Floats]
    by_residual: float

    @property
    def gradient(self) -> Floats:
        return np.concatenate([*(one.sum(axis=0) for one in self.by_cluster), [self.by_residual]])


class Deviance:
    """Set the variances with `determinant`; `solve` then answers for that V."""

    def __init__(self, factors: Sequence[Factor], weights: Floats, solves: int) -> None:
        self.factors, self.weights = factors, weights
        self.clusters = [Clusters(factor.codes) for factor in factors]
        self._system, self._copies = system_for(factors)(factors, solves), cluster_weights(factors)

    def unpack(self, variances: Floats) -> list[Floats]:
        """Each factor's G."""
        sizes = np.array([factor.z.shape[1] for factor in self.factors])
        parts = np.split(variances, np.cumsum(sizes**2))
        return [part.reshape(q, q) for part, q in zip(parts, sizes, strict=False)]

    def determinant(self, variances: Floats) -> Determinant:
        system, s, count = self._system, variances[-1], self.weights.sum()
        # Roots along each G's own axes, so that a direction without variance keeps its digits.
        axes = map(np.linalg.eigh, self.unpack(variances))
        roots = [vectors * np.sqrt(np.maximum(sizes, 0) + _RIDGE * s) for sizes, vectors in axes]
        system.set_roots(roots)
        system.factorise(self.weights / s)
        self._residual, by_cluster, explained = s, [], 0.0
        for root, spread, copies in zip(
            roots, system.cluster_covariances(), self._copies, strict=True
        ):
            learnt, inverse = (
                copies[:, None, None] * (np.eye(len(root)) - spread),
                np.linalg.inv(root),
            )
            explained += learnt.sum(axis=0).trace()
            by_cluster.append(
                (inverse.T @ learnt @ inverse).reshape(len(learnt), -1)
            )  # Z' inverse(V) Z
        value = count * np.log(s) + system.log_determinant()
        return Determinant(value, by_cluster, (count - explained) / s)

    def solve(self, columns: Floats) -> Floats:
        """inverse(V) times (n, k) columns."""
        system, s = self._system, self._residual
        effects = system.solve(system.collect(self.weights[:, None] * columns / s))
        return (columns - system.design @ effects) / s

    def squares(self, solved: Floats) -> list[Floats]:
        """Minus the derivatives of e' inverse(V) e, from inverse(V) e: by each G, and then by s.

        They are (J, q * q) by cluster, and (n, 1) by row.
        """
        weighted, parts = (self.weights * solved)[:, None], []
        for factor, clusters, copies in zip(self.factors, self.clusters, self._copies, strict=True):
            sums = clusters.sum(weighted * factor.z) / np.sqrt(copies)[:, None]
            parts.append((sums[:, :, None] * sums[:, None]).reshape(len(sums), -1))
        return [*parts, weighted * solved[:, None]]

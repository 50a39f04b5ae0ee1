"""A submodel's variance parameters, and the V that they make in the full model's terms.

All covariances here are those of whitened random terms, so that they are of order 1 whatever the
units of the predictors. `Deviance` describes the flat vectors of variances.
"""

from collections.abc import Sequence

import numpy as np

from latentscale.arrays import Floats
from latentscale.comparison.embedding import Embedding
from latentscale.estimators import Problem
from latentscale.estimators.whitening import whitening
from latentscale.uncertainty.delta import Quantity


class Variances:
    """The random part of `problem`, within that of `full`."""

    def __init__(self, problem: Problem, full: Problem, embedding: Embedding) -> None:
        shares, hosts = full.average_shares, [full.factors[host] for host in embedding.hosts]
        self._sizes = [factor.z.shape[1] for factor in full.factors]
        self._levels = embedding.hosts
        self._free = [factor.free for factor in problem.factors]
        self._cluster_sizes = [
            full.frequencies.sum() / factor.n_clusters for factor in problem.factors
        ]
        self._whiteners = [whitening(factor.z, shares, factor.blocks) for factor in problem.factors]
        self._maps = [
            np.linalg.solve(whitening(host.z, shares, host.blocks), mapping @ own)
            for host, mapping, own in zip(hosts, embedding.random, self._whiteners, strict=True)
        ]

    def whitened(self, covariances: Sequence[Quantity]) -> list[Quantity]:
        pairs = zip(covariances, self._whiteners, strict=True)
        return [one.between(np.linalg.inv(w)) for one, w in pairs]

    def pack(self, covariances: Sequence[Floats], residual: float) -> Floats:
        """The flat vector of variances, with zeros for what the submodel lacks."""
        parts = [np.zeros(q * q) for q in self._sizes]
        for level, mapping, covariance in zip(self._levels, self._maps, covariances, strict=True):
            parts[level] = (mapping @ covariance @ mapping.T).ravel()
        return np.concatenate([*parts, [residual]])

    def covariances(self, roots: Floats) -> list[Floats]:
        """From the free entries of all their Cholesky factors."""
        result, start = [], 0
        for free in self._free:
            root, end = np.zeros(free.shape), start + int(free.sum())
            root[free], start = roots[start:end], end
            result.append(root @ root.T)
        return result

    def start(self, full: Sequence[Floats]) -> Floats:
        """Entries for `covariances`, a little inside the boundary from the full model's."""
        entries: list[Floats] = [np.empty(0)]
        for level, mapping, free in zip(self._levels, self._maps, self._free, strict=True):
            back = np.linalg.pinv(mapping)
            covariance = back @ full[level] @ back.T * (free | free.T)
            entries.append(np.linalg.cholesky(covariance + 0.02 * np.eye(len(free)))[free])
        return np.concatenate(entries)

    def directions(self, covariances: Sequence[Floats], residual: float) -> Floats:
        """(k, size) a change of the variances for each parameter, the residual's last."""
        zeros = [np.zeros(free.shape) for free in self._free]
        rows = [
            self.pack([*zeros[:position], change, *zeros[position + 1 :]], 0.0)
            for position, changes in enumerate(self._changes(covariances, residual))
            for change in changes
        ]
        return np.array([*rows, self.pack(zeros, residual)])

    def inwards(self, covariances: Sequence[Floats], residual: float) -> Floats:
        """A change of the variances after which those `directions` can also be taken backwards."""
        pairs = zip(self._changes(covariances, residual), self._free, strict=True)
        return self.pack(
            [changes[np.eye(len(free), dtype=bool)[free]].sum(axis=0) for changes, free in pairs],
            0.0,
        )

    def reported(
        self, covariances: Sequence[Floats], residual: float, error: Quantity
    ) -> list[Quantity]:
        """The covariances in the problem's units, given their `error` along `directions`."""
        result, start = [], 0
        for covariance, changes, whitener in zip(
            covariances, self._changes(covariances, residual), self._whiteners, strict=True
        ):
            own = error[start : start + len(changes)].dot(np.moveaxis(changes, 0, -1))
            result.append(own.at(covariance).between(whitener))
            start += len(changes)
        return result

    def _changes(self, covariances: Sequence[Floats], residual: float) -> list[Floats]:
        """Per factor, (free, q, q) changes on the scale of a cluster mean's covariance."""
        result = []
        for covariance, free, size in zip(
            covariances, self._free, self._cluster_sizes, strict=True
        ):
            root = np.linalg.cholesky(covariance + residual / size * np.eye(len(free)))
            halves = np.array([np.outer(root[:, a], root[:, b]) for a, b in np.argwhere(free)])
            result.append((halves + halves.mT) / 2)
        return result

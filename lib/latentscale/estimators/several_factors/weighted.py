"""The sparse system of one factor or two nested ones, whose clusters have sampling weights.

A cluster of overall weight W counts as W copies of itself. With its effects scaled by sqrt(W), and
each row at its overall weight, the usual system gives the copies' solutions and sums of squares.
Only the determinant differs, as each cluster's own block of it counts W times.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from latentscale.arrays import Floats
from latentscale.estimators.problem import Factor, cluster_weights, nesting
from latentscale.estimators.several_factors.sparse import SparseSystem


class WeightedSystem(SparseSystem):
    """Give `factorise` and `collect` the rows' overall weights."""

    def __init__(self, factors: Sequence[Factor], solves: int | None = None) -> None:
        self._weights = cluster_weights(factors)
        *self._inner, self._outer = nesting(factors) or ()
        self._of_rows = self._weights[self._outer][factors[self._outer].codes]
        pairs = zip(factors, self._weights, strict=True)
        super().__init__([replace(f, z=f.z / np.sqrt(w)[f.codes, None]) for f, w in pairs])
        self._own = [blocks for blocks in self._blocks if blocks.left == blocks.right]

    def log_determinant(self) -> float:
        # The outer clusters' blocks of the inverse are those of their Schur complements.
        outer = self._own[self._outer].within(self._inverse)
        weights = self._weights[self._outer]
        total = -weights @ np.linalg.slogdet(outer / weights[:, None, None])[1]
        for at in self._inner:
            total += self._weights[at] @ np.linalg.slogdet(self._own[at].within(self._entries))[1]
        return float(total)

    @cached_property
    def _inverse(self) -> Floats:
        """The derivatives of `log_determinant` by the entries of H."""
        inverse = self._factor.inverse()
        for blocks in self._blocks:
            weights = np.bincount(blocks.of_row, self._of_rows) / np.bincount(blocks.of_row)
            own = blocks.within(inverse)
            own *= weights[:, None, None]
            for at in (at for at in self._inner if blocks is self._own[at]):
                more = (self._weights[at] - weights)[:, None, None]
                own += more * np.linalg.inv(blocks.within(self._entries))
        return inverse

    def effects(self, v: Floats) -> list[Floats]:
        pairs = zip(super().effects(v), self._weights, strict=True)
        return [own / np.sqrt(weights)[:, None] for own, weights in pairs]

    def cluster_covariances(self) -> list[Floats]:
        pairs = zip(super().cluster_covariances(), self._weights, strict=True)
        return [own / weights[:, None, None] for own, weights in pairs]


def system_for(factors: Sequence[Factor]) -> type[SparseSystem]:
    """The kind of system that counts these factors' weights, if they have any."""
    return WeightedSystem if any(f.weights is not None for f in factors) else SparseSystem

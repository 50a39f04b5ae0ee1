"""Sums within clusters, the order of nested factors, and the units that are independent."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from latentscale.arrays import Floats, Ints
from latentscale.errors import ModelError
from latentscale.estimators.problem import Factor, Problem
from latentscale.estimators.several_factors.structure import nesting
from latentscale.uncertainty.delta import UNITS, Quantity


class Clusters:
    """Sums over the rows of each cluster. `codes` (n,) run from 0, in any order."""

    def __init__(self, codes: Ints) -> None:
        n = len(codes)
        self.codes, self.count = codes, int(codes.max()) + 1
        self._members = sparse.csc_array((np.ones(n), codes, np.arange(n + 1)), (self.count, n))

    def sum(self, values: Floats) -> Floats:
        """(J, ...) from (n, ...)."""
        sums = self._members @ values.reshape(len(values), -1)
        return sums.reshape(self.count, *values.shape[1:])

    def products(self, left: Floats, right: Floats) -> Floats:
        """(J, a, b) left'right within each cluster, from (n, a) and (n, b)."""
        return np.stack([self.sum(column[:, None] * right) for column in left.T], axis=1)


def innermost_first(factors: Sequence[Factor], purpose: str) -> tuple[int, ...]:
    """Positions of nested factors. Crossed ones are refused, in the name of `purpose`."""
    order = nesting(factors)
    if order is None:
        raise ModelError(
            f"{purpose} needs nested grouping factors, and these are crossed. With crossed "
            'factors, method="khb" compares and decomposes the fixed effects.'
        )
    return order


class Units:
    """The independent units of a sample: its outermost clusters, or else its rows.

    Crossed factors have none. Their clusterings are then counted side by side, which overstates
    the part of a variance that comes from single rows.
    """

    def __init__(self, problem: Problem) -> None:
        order = nesting(problem.factors)
        outermost = problem.factors if order is None else [problem.factors[f] for f in order[-1:]]
        self.clusterings = [Clusters(factor.codes) for factor in outermost]
        self.weights = problem.frequencies
        self.count = min((c.count for c in self.clusterings), default=float(self.weights.sum()))

    def error(self, influence: Floats) -> Quantity:
        """Zero, with the sampling error of a sum over rows of (n, ...) `influence`."""
        if not self.clusterings:
            loads = np.moveaxis(influence, 0, -1) * np.sqrt(self.weights)
            return Quantity(np.zeros(loads.shape[:-1]), {UNITS: loads})
        weighted = (influence.T * self.weights).T
        return sampling_error(*(clusters.sum(weighted) for clusters in self.clusterings))


def sampling_error(*influences: Floats) -> Quantity:
    """Zero, with the sampling error of a sum over clusters, from each one's (J, ...) influence."""
    centred = [(one - one.mean(axis=0)) * np.sqrt(len(one) / (len(one) - 1)) for one in influences]
    loads = np.moveaxis(np.concatenate(centred), 0, -1)
    return Quantity(np.zeros(loads.shape[:-1]), {UNITS: loads})

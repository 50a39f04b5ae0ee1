"""The deviance of a nested linear mixed model, averaged over the distribution of its response.

With V = s I + the sum over factors of Z G Z', a residual e with mean m and covariance C has

    E deviance = log|V| + m' V^-1 m + trace(V^-1 C),

which is a sum over the outermost clusters. The rows are reduced once to cross-products per
innermost cluster. An evaluation then eliminates one factor after another by Woodbury's identity,
at the cost of a q-by-q solve per cluster.

A set of variances is one flat vector: each factor's G, innermost first, and then s.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from latentscale.arrays import Floats
from latentscale.comparison.posterior import Residuals
from latentscale.estimators import Factor
from latentscale.estimators.clusters import Clusters


@dataclass(frozen=True)
class DevianceTerms:
    """The deviance's terms at one set of variances. A is the columns [x, mean of r]."""

    log_determinant: Floats
    """(J,) per outermost cluster, as is `trace`."""
    trace: Floats
    loads: list[Floats]
    gains: list[Floats]
    """Per factor, (clusters, q, p + 1), like `loads`. The sum of loads' gains over all factors and
    clusters is A'A - s A' V^-1 A."""
    residual: float


class Deviance:
    """The cross-products of nested `factors`, innermost first, with `x` and the residuals."""

    def __init__(
        self, factors: Sequence[Factor], x: Floats, weights: Floats, residuals: Residuals
    ) -> None:
        self.sizes = [factor.z.shape[1] for factor in factors]
        self.outermost = Clusters(factors[-1].codes)
        self.columns, self.weights = np.column_stack([x, residuals.mean]), weights
        self.counts = self.outermost.sum(weights)
        self._parents_of = [Clusters(np.asarray(a.within(b.codes))) for a, b in pairwise(factors)]
        z = np.hstack([factor.z for factor in factors])
        self._cross = Clusters(factors[0].codes).products(
            weights[:, None] * z, np.hstack([z, self.columns, residuals.outer])
        )
        self._gram = (self.columns.T * weights) @ self.columns
        self._squares = self.outermost.sum(weights * residuals.variance)
        self._inner = 0.0 if residuals.inner is None else residuals.inner

    def unpack(self, variances: Floats) -> list[Floats]:
        """Each factor's G, as a view."""
        ends = np.cumsum([q * q for q in self.sizes])
        return [
            variances[end - q * q : end].reshape(q, q)
            for q, end in zip(self.sizes, ends, strict=True)
        ]

    def terms(self, variances: Floats, added: Floats, *, alone: bool = False) -> DevianceTerms:
        """Evaluate, with the V of the variances `added` added to C, or `alone` in its place."""
        s, width, cross = variances[-1], self.columns.shape[1], self._cross
        # Cov(Z' W^-1 r) per cluster, where W is the part of V / s that is already eliminated.
        spread = added[-1] * cross[:, :, : cross.shape[1]] + (0.0 if alone else self._inner)
        log_determinant = trace = np.zeros(len(cross))
        loads, gains = [], []
        for covariance, extra, outer in zip(
            self.unpack(variances), self.unpack(added), [*self._parents_of, None], strict=True
        ):
            q, terms = len(covariance), cross.shape[1]
            own, load = cross[:, :, :q], cross[:, :q]
            shrinkage, determinant = _shrinkage(covariance / s, own[:, :q])
            gain = _product(shrinkage, load)
            spread = spread + _product(_product(own, extra), own.mT)
            log_determinant = log_determinant + np.log(determinant)
            trace = trace + _inner(own[:, :q], extra) - _inner(shrinkage, spread[:, :q, :q])
            if not alone:
                trace -= _inner(load[:, :, terms + width :], gain[:, :, terms + width :])
            loads.append(load[:, :, terms : terms + width])
            gains.append(gain[:, :, terms : terms + width])
            if outer is not None:
                pull = gain[:, :, q:terms]
                half = spread[:, q:] - _product(pull.mT, spread[:, :q])
                spread = outer.sum(half[:, :, q:] - _product(half[:, :, :q], pull))
                cross = outer.sum(cross[:, q:, q:] - _product(own[:, q:], gain[:, :, q:]))
                log_determinant, trace = outer.sum(log_determinant), outer.sum(trace)
        trace = trace + added[-1] * self.counts + (0.0 if alone else self._squares)
        return DevianceTerms(log_determinant + self.counts * np.log(s), trace / s, loads, gains, s)

    def gram(self, terms: DevianceTerms) -> Floats:
        """(p + 1, p + 1) A' V^-1 A."""
        width = len(self._gram)
        pairs = zip(terms.loads, terms.gains, strict=True)
        absorbed = sum(load.reshape(-1, width).T @ gain.reshape(-1, width) for load, gain in pairs)
        return (self._gram - absorbed) / terms.residual

    def by_cluster(self, terms: DevianceTerms, combination: Floats) -> Floats:
        """(J,) the deviance of each outermost cluster, for m = A @ combination."""
        squares = self._products(terms, combination, combination[:, None])[:, 0]
        return terms.log_determinant + terms.trace + squares

    def scores(self, terms: DevianceTerms, combination: Floats) -> Floats:
        """(J, p) x' V^-1 m in each outermost cluster, for m = A @ combination."""
        return self._products(terms, combination, np.eye(len(combination))[:, :-1])

    def _products(self, terms: DevianceTerms, left: Floats, right: Floats) -> Floats:
        """(J, k) (A left)' V^-1 (A right) in each outermost cluster."""
        absorbed = np.zeros(1)
        for load, gain, outer in zip(
            terms.loads, terms.gains, [*self._parents_of, None], strict=True
        ):
            absorbed = absorbed + np.einsum("jq,jqk->jk", load @ left, gain) @ right
            absorbed = absorbed if outer is None else outer.sum(absorbed)
        rows = (self.weights * (self.columns @ left))[:, None] * (self.columns @ right)
        return (self.outermost.sum(rows) - absorbed) / terms.residual


def _shrinkage(covariance: Floats, squares: Floats) -> tuple[Floats, Floats]:
    """(I + G A)^-1 G and |I + G A| for each cluster's A = Z'Z. G may be slightly indefinite."""
    q = len(covariance)
    system = np.eye(q) + _product(covariance[None], squares)
    if q == 1:
        return covariance / system, system[:, 0, 0]
    if q == 2:  # the adjugate is several times as fast as a batch of solves
        determinant = system[:, 0, 0] * system[:, 1, 1] - system[:, 0, 1] * system[:, 1, 0]
        adjugate = system[:, ::-1, ::-1].mT * np.array([[1, -1], [-1, 1]])
        return adjugate @ covariance / determinant[:, None, None], determinant
    return np.linalg.solve(system, covariance[None]), np.linalg.det(system)


def _product(left: Floats, right: Floats) -> Floats:
    """left @ right; over a single term, broadcasting is much faster than a batch of products."""
    return left * right if left.shape[-1] == 1 else left @ right


def _inner(left: Floats, right: Floats) -> Floats:
    return np.einsum("...ab,...ab->...", left, right)

"""What an estimator is given: a model as validated arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, reduce
from itertools import pairwise
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from latentscale.arrays import Bools, Floats, Ints
from latentscale.estimators.layout import Layout, estimate_layout

Family = Literal["binary", "ordinal", "linear"]


@cache
def _same_block(blocks: tuple[int, ...]) -> Bools:
    return np.tril(np.equal.outer(blocks, blocks))


@dataclass(frozen=True)
class Factor:
    """One grouping factor and its random terms.

    Attributes
    ----------
    codes : (n,) array of int
        Cluster of each row, 0 to J - 1, in any order. Every cluster has a row.
    z : (n, q) array
        Random design.
    blocks : tuple of int or None
        (q,) a label per term. Terms may correlate only when their labels are equal, so `||` gives
        each term its own. None lets all correlate.
    weights : (J,) array or None
        Sampling weights: multipliers of the log of each cluster's integral.
    """

    codes: Ints
    z: Floats
    blocks: tuple[int, ...] | None = None
    weights: Floats | None = None

    @property
    def n_clusters(self) -> int:
        return int(self.codes.max()) + 1

    @property
    def free(self) -> Bools:
        """(q, q) mask of the estimated entries in the lower triangle of the covariance."""
        return _same_block(self.blocks or (0,) * self.z.shape[1]).copy()

    def within(self, outer: NDArray[Any]) -> NDArray[Any] | None:
        """(J,) each cluster's `outer` value, from each row's; None if some cluster has several."""
        parents = np.empty(self.n_clusters, dtype=float if outer.dtype.kind == "f" else np.int64)
        parents[self.codes] = outer
        return parents if np.array_equal(parents[self.codes], outer) else None

    def apart(self, copies: Ints) -> Self:
        """The factor with each of the (n,) `copies` of a cluster as a cluster of its own."""
        codes = np.unique(copies * self.n_clusters + self.codes, return_inverse=True)[1]
        return replace(self, codes=codes)

    def same_clusters(self, other: "Factor") -> bool:
        """Whether the two group the rows in the same way."""
        return self.n_clusters == other.n_clusters and self.within(other.codes) is not None


@dataclass(frozen=True)
class Problem:
    """A model on n complete rows, with eta = x'beta + the sum over factors of z'u.

    - ordinal: P(Y <= c) = F(threshold_c - w'nominal_c - eta), with w a row of `nominal`;
    - binary: P(Y = 1) = F(eta);
    - linear: Y = eta + a normal error.

    With `scale`, the argument of F is divided by exp(s'zeta), where s is its row.

    Attributes
    ----------
    y : (n,) array
        Codes 0 to C - 1, each of them present; real numbers for the linear family.
    x : (n, p) array
        Fixed design of full rank. It holds the intercept's column of ones, if any, for the binary
        and linear families. For the ordinal family it never spans a constant.
    weights : (n,) array or None
        Positive frequencies: a row counts as that many rows of its cluster.
    nominal : (n, m) array or None
        Columns with threshold-specific effects; ordinal family only.
    sampling_weights : (n,) array or None
        Positive multipliers of each row's log-likelihood that, unlike frequencies, add no
        observations. `Estimate.vcov` is then not the estimates' covariance: take that from
        `cluster_scores`.
    population_weights : (n,) array or None
        What each row counts for in an average, where that is not its weight in the likelihood.
    pair_weights : (n,) array or None
        Each row's unscaled weight within its cluster. Given these, a model with one factor is
        fitted by the likelihood of its pairs of rows.
    scale : (n, k) array or None
        Columns on which the log of the latent error's SD depends. They never span a constant.
    """

    family: Family
    y: Ints | Floats
    x: Floats
    factors: tuple[Factor, ...] = ()
    link: str = "logit"
    weights: Floats | None = None
    nominal: Floats | None = None
    sampling_weights: Floats | None = None
    population_weights: Floats | None = None
    scale: Floats | None = None
    pair_weights: Floats | None = None

    @property
    def is_linear(self) -> bool:
        """Whether the response is observed, and so has a scale of its own and no categories."""
        return self.family == "linear"

    @property
    def is_binary(self) -> bool:
        """Whether there is an event, whose probability the model describes."""
        return self.family == "binary"

    @property
    def has_thresholds(self) -> bool:
        """Whether thresholds stand in for the intercept, as they do in an ordinal model."""
        return self.family == "ordinal"

    @property
    def n_thresholds(self) -> int:
        return int(self.y.max()) if self.has_thresholds else 0

    @property
    def frequencies(self) -> Floats:
        """(n,) how many observations each row is, which is 1 without `weights`."""
        return np.ones(len(self.y)) if self.weights is None else self.weights

    @property
    def likelihood_weights(self) -> Floats:
        """(n,) what each row counts for in the likelihood of its cluster."""
        return self.frequencies * (1.0 if self.sampling_weights is None else self.sampling_weights)

    @property
    def overall_weights(self) -> Floats:
        """(n,) those, times the weights of the row's clusters."""
        clusters = (f.weights[f.codes] for f in self.factors if f.weights is not None)
        return reduce(np.multiply, clusters, self.likelihood_weights)

    @property
    def average_weights(self) -> Floats:
        """(n,) what each row counts for in any average over rows."""
        return self.overall_weights if self.population_weights is None else self.population_weights

    @property
    def average_shares(self) -> Floats:
        """(n,) the `average_weights`, scaled to sum to 1."""
        weights = self.average_weights
        return weights / weights.sum()

    @property
    def is_sampled(self) -> bool:
        """Whether there are sampling weights, which make the likelihood a pseudo-likelihood."""
        return self.sampling_weights is not None or any(f.weights is not None for f in self.factors)

    @property
    def layout(self) -> Layout:
        """That of the `Estimate.vector` of its fit."""
        nominal = 0 if self.nominal is None else self.nominal.shape[1]
        terms = tuple(factor.z.shape[1] for factor in self.factors)
        scales = 0 if self.scale is None else self.scale.shape[1]
        return estimate_layout(self.n_thresholds, nominal, self.x.shape[1], scales, terms)

    @property
    def sign(self) -> int:
        """The sign of eta in P(Y <= c) = F(threshold_c - sign eta): -1 if binary, and else 1.

        P(Y = 1) = F(eta) is the ordinal model of 1 - Y with one threshold at 0 and eta negated,
        also under an asymmetric link.
        """
        return -1 if self.is_binary else 1

    def mirrored(self, codes: Ints | Floats) -> Ints:
        """Categories as that ordinal model numbers them, or back again."""
        return (1 - codes if self.is_binary else codes).astype(np.int64)

    @property
    def linear_design(self) -> Floats:
        """`x`, after a column of ones where thresholds stand in for the intercept."""
        return np.column_stack([np.ones(len(self.x)), self.x]) if self.has_thresholds else self.x

    def as_linear(self, response: Floats) -> Self:
        """The linear model of `response` on the same terms."""
        return replace(self, family="linear", y=response, x=self.linear_design)

    def take(self, rows: slice | Ints) -> Self:
        """Some rows, with the clusters numbered as before."""
        factors = tuple(replace(f, codes=f.codes[rows], z=f.z[rows]) for f in self.factors)
        arrays: dict[str, Any] = {
            name: value[rows] for name, value in vars(self).items() if isinstance(value, np.ndarray)
        }
        return replace(self, factors=factors, **arrays)


def nesting(factors: Sequence[Factor]) -> tuple[int, ...] | None:
    """Positions of the factors from innermost to outermost, or None if any two are crossed."""
    order = tuple(sorted(range(len(factors)), key=lambda f: -factors[f].n_clusters))
    nested = all(factors[a].within(factors[b].codes) is not None for a, b in pairwise(order))
    return order if nested else None


def cluster_weights(factors: Sequence[Factor]) -> list[Floats]:
    """Per factor, (J,) each cluster's weight times those of the clusters around it."""
    own = [np.ones(f.n_clusters) if f.weights is None else f.weights for f in factors]
    if any(f.weights is not None for f in factors):
        for outer, inner in pairwise(reversed(nesting(factors) or ())):
            own[inner] = own[inner] * own[outer][factors[inner].within(factors[outer].codes)]
    return own


def is_estimable(problem: Problem, categories: int = 2) -> bool:
    """Whether drawn rows have so many categories, and no column that repeats the others."""
    return len(np.unique(problem.y)) >= categories and all(
        np.linalg.matrix_rank(one / np.maximum(np.abs(one).max(axis=0), 1e-300)) == one.shape[1]
        for one in (problem.linear_design, *(factor.z for factor in problem.factors))
    )

"""The random effects of all factors as one sparse system.

With u = Lv and v standard normal, row i adds a_i'v to its predictor. The row a_i of the design A
has one entry per random term, its *loadings* z_i'L. Every estimator for several factors needs
the precision H = I + A'WA, whose pattern never changes, and only those entries of its inverse
that lie on that pattern.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import qdldl
from scipy import sparse

from latentscale import limits
from latentscale.arrays import Floats, Ints
from latentscale.errors import LimitError
from latentscale.estimators.kernels.compile import kernel
from latentscale.estimators.problem import Factor
from latentscale.estimators.standard_form import RandomEffects, StandardForm


class SparseSystem:
    """The design A and the LDL' factors of H, for n rows, s random terms and Q random effects.

    Set the roots, then `factorise`; the other methods answer for that A and H.
    """

    def __init__(self, factors: Sequence[Factor]) -> None:
        _check_size(factors)
        self._factors = factors
        widths = [factor.z.shape[1] for factor in factors]
        term_ends = np.cumsum([0, *widths])
        effect_ends = np.cumsum([0, *(f.n_clusters * f.z.shape[1] for f in factors)])
        self._terms = list(map(slice, term_ends[:-1], term_ends[1:]))
        self._effects = list(map(slice, effect_ends[:-1], effect_ends[1:]))
        self.size = int(effect_ends[-1])
        self.columns = np.hstack(
            [
                effects.start + factor.codes[:, None] * width + np.arange(width)
                for factor, effects, width in zip(factors, self._effects, widths, strict=True)
            ]
        )
        n_rows, n_terms = self.columns.shape
        self.design = sparse.csr_array(
            (np.zeros(self.columns.size), self.columns.ravel(), np.arange(n_rows + 1) * n_terms),
            shape=(n_rows, self.size),
        )
        self._loadings = self.design.data.reshape(n_rows, n_terms)
        self._transposed = self.design.T  # shares the loadings' memory
        self._analyse()

    @classmethod
    def of(cls, form: StandardForm) -> Self:
        """The system of a form's standardised random terms."""
        return cls([replace(f, z=z.T) for f, z in zip(form.problem.factors, form.z, strict=True)])

    def _analyse(self) -> None:
        """Find where each pair of a row's terms lies in H, and each entry of H in its factors."""
        later, earlier = np.tril_indices(self.columns.shape[1])
        keys = self.columns[:, later] * self.size + self.columns[:, earlier]
        entries, slots = np.unique(keys, return_inverse=True)
        self._slots = slots.reshape(keys.shape)
        column, row = np.divmod(entries, self.size)
        self._identity = (row == column).astype(np.float64)
        starts = np.searchsorted(column, np.arange(self.size + 1))
        self._upper = sparse.csc_array((self._identity.copy(), row, starts))
        self._solver = qdldl.Solver(self._upper, upper=True)

        lower, _, order = self._solver.factors()
        self._starts = lower.indptr.astype(np.int64)
        self._rows = lower.indices.astype(np.int64)
        rank = np.argsort(order)
        first, second = np.minimum(rank[row], rank[column]), np.maximum(rank[row], rank[column])
        stored = np.repeat(np.arange(self.size), np.diff(self._starts)) * self.size + self._rows
        below = self.size + np.searchsorted(stored, first * self.size + second)
        self._in_inverse = np.where(row == column, first, below)

    def set_roots(self, roots: Sequence[Floats]) -> None:
        """Make A the design for these roots of the covariances."""
        self._roots = roots
        for factor, terms, root in zip(self._factors, self._terms, roots, strict=True):
            self._loadings[:, terms] = factor.z @ root

    def collect(self, rows: Floats) -> Floats:
        """A' times a vector or a matrix of n rows."""
        return self._transposed @ rows

    def factorise(self, weights: Floats) -> None:
        """Factorise H = I + A' diag(weights) A."""
        self._upper.data[:] = self._identity
        _add_products(self._loadings, weights, self._slots, self._upper.data)
        self._solver.update(self._upper, upper=True)

    def solve(self, right: Floats) -> Floats:
        """The inverse of H times a vector or a matrix of Q rows."""
        if right.ndim == 1:
            return self._solver.solve(right)
        solved = np.empty_like(right)
        for k, column in enumerate(np.ascontiguousarray(right.T)):
            solved[:, k] = self._solver.solve(column)
        return solved

    def log_determinant(self) -> float:
        """log |H|."""
        return float(np.log(self._solver.factors()[1]).sum())

    def _inverse(self) -> Floats:
        """The inverse of H at the stored entries of H."""
        lower, diagonal, _ = self._solver.factors()
        return _selected_inverse(self._starts, self._rows, lower.data, diagonal)[self._in_inverse]

    def leverages(self) -> tuple[Floats, Floats]:
        """(n,) a_i' H^-1 a_i, and (n, s) H^-1 a_i at the row's own effects."""
        spread = _times_inverse(self._loadings, self._slots, self._inverse())
        return np.einsum("is,is->i", spread, self._loadings), spread

    def root_gradients(self, by_loading: Floats) -> list[Floats]:
        """Turn (n, s) derivatives by the loadings into (q, q) derivatives by each root."""
        pairs = zip(self._factors, self._terms, strict=True)
        return [factor.z.T @ by_loading[:, terms] for factor, terms in pairs]

    def random_effects(self, v: Floats) -> RandomEffects:
        """u = Lv by factor, and each cluster's covariance of u when v has precision H."""
        inverse = self._inverse()
        pair = np.zeros((self.columns.shape[1],) * 2, dtype=np.int64)
        pair[np.tril_indices_from(pair)] = np.arange(self._slots.shape[1])
        pair = np.maximum(pair, pair.T)
        modes, blocks = [], []
        for factor, own, terms, root in zip(
            self._factors, self._effects, self._terms, self._roots, strict=True
        ):
            member = np.empty(factor.n_clusters, dtype=np.int64)
            member[factor.codes] = np.arange(len(factor.codes))
            modes.append(v[own].reshape(factor.n_clusters, -1) @ root.T)
            blocks.append(root @ inverse[self._slots[member][:, pair[terms, terms]]] @ root.T)
        return RandomEffects(modes, blocks)


@kernel
def _add_products(loadings: Floats, weights: Floats, slots: Ints, entries: Floats) -> None:
    """Add A'WA to the entries of H."""
    for i in range(loadings.shape[0]):
        pair = 0
        for a in range(loadings.shape[1]):
            weighted = weights[i] * loadings[i, a]
            for b in range(a + 1):
                entries[slots[i, pair]] += weighted * loadings[i, b]
                pair += 1


@kernel
def _times_inverse(loadings: Floats, slots: Ints, inverse: Floats) -> Floats:
    spread = np.zeros(loadings.shape)
    for i in range(loadings.shape[0]):
        pair = 0
        for a in range(loadings.shape[1]):
            for b in range(a + 1):
                entry = inverse[slots[i, pair]]
                spread[i, a] += entry * loadings[i, b]
                if b < a:
                    spread[i, b] += entry * loadings[i, a]
                pair += 1
    return spread


@kernel
def _selected_inverse(starts: Ints, rows: Ints, lower: Floats, diagonal: Floats) -> Floats:
    """The inverse Z of (I + L) D (I + L)' on the diagonal, then on the pattern of L.

    Takahashi's recurrence, from the last column back: Z_ij = [i = j] / D_j - sum_k Z_ik L_kj.
    Every Z_ik that it needs lies on the pattern.
    """
    size = len(diagonal)
    inverse = np.zeros(size + len(lower))
    column = np.zeros(size)
    sums = np.zeros(size)
    for j in range(size - 1, -1, -1):
        for p in range(starts[j], starts[j + 1]):
            column[rows[p]] = lower[p]
            sums[rows[p]] = inverse[rows[p]] * lower[p]
        for p in range(starts[j], starts[j + 1]):
            k = rows[p]
            own = 0.0
            for r in range(starts[k], starts[k + 1]):
                own += inverse[size + r] * column[rows[r]]
                sums[rows[r]] += inverse[size + r] * lower[p]
            sums[k] += own
        inverse[j] = 1.0 / diagonal[j]
        for p in range(starts[j], starts[j + 1]):
            inverse[size + p] = -sums[rows[p]]
            inverse[j] += sums[rows[p]] * lower[p]
            column[rows[p]] = 0.0
    return inverse


def _check_size(factors: Sequence[Factor]) -> None:
    """Refuse crossed factors whose factorisation could fill too large a dense block.

    The factor with the most clusters, and a chain of factors that it is nested in, cause no fill.
    """
    chain, *others = sorted(factors, key=lambda factor: -factor.n_clusters)
    crossed = 0
    for factor in others:
        if chain.within(factor.codes) is None:
            crossed += factor.n_clusters * factor.z.shape[1]
        else:
            chain = factor
    if crossed > limits.MAX_CROSSED_EFFECTS:
        raise LimitError(
            f"{crossed:,} random effects are crossed with the largest grouping factor, and the "
            f"limit is {limits.MAX_CROSSED_EFFECTS:,}. If the factors are meant to be nested, "
            "write (1 | outer/inner)."
        )

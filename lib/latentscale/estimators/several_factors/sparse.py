"""The random effects of all factors as one sparse system.

With u = Lv and v standard normal, row i adds a_i'v to its predictor. The row a_i of the design A
has one entry per random term, its *loadings* z_i'L. Every estimator for several factors needs
the precision H = I + A'WA, whose pattern never changes, and only those entries of its inverse
that lie on that pattern.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations_with_replacement
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from latentscale.arrays import Floats, Ints
from latentscale.estimators.kernels.compile import kernel
from latentscale.estimators.problem import Factor
from latentscale.estimators.several_factors.cholesky import SparseCholesky
from latentscale.estimators.several_factors.elimination import Elimination
from latentscale.estimators.several_factors.incomplete import IncompleteFactor
from latentscale.estimators.standard_form import RandomEffects, StandardForm

_SOLVE_COST = 1500  # of conjugate gradients, per entry of H, in the flops of a dense factorisation
_LEAST_INCOMPLETE = 400  # dense effects


class _Blocks(NamedTuple):
    """The blocks of H that link two factors' clusters, or a factor's clusters to themselves."""

    left: slice
    right: slice
    """The two factors' terms."""
    of_row: Ints
    entries: slice

    def within(self, values: Floats) -> Floats:
        """(blocks, q, q') their part of a vector that is laid out as H's entries."""
        shape = (terms.stop - terms.start for terms in (self.left, self.right))
        return values[self.entries].reshape(-1, *shape)


class SparseSystem:
    """The design A and the factor of H, for n rows, s random terms and Q random effects.

    Set the roots, then `factorise`; the other methods answer for that A and H.

    A caller that says how many `solves` it needs per factorisation may get an `IncompleteFactor`,
    if that is cheaper. It must then `calibrate` wherever it needs exact answers.
    """

    def __init__(self, factors: Sequence[Factor], solves: int | None = None) -> None:
        plan = Elimination(factors)
        self._factors = factors
        widths = [factor.z.shape[1] for factor in factors]
        term_ends = np.cumsum([0, *widths]).tolist()
        effect_ends = np.cumsum([0, *(f.n_clusters * f.z.shape[1] for f in factors)])
        self.terms = list(map(slice, term_ends[:-1], term_ends[1:]))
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

        rows, columns = self._find_blocks()
        self._identity = (rows == columns).astype(np.float64)
        self._factor: SparseCholesky | IncompleteFactor
        self._factor = whole = SparseCholesky(plan.complete(), plan.rank, rows, columns)
        dense = whole.tail_size
        if solves and dense >= _LEAST_INCOMPLETE and dense**3 > _SOLVE_COST * solves * len(rows):
            rough = SparseCholesky(plan.incomplete(), plan.rank, rows, columns)
            crossed = (rows == columns) & (plan.rank[rows] >= self.size - plan.n_crossed)
            self._factor = IncompleteFactor(rough, whole, rows, columns, np.flatnonzero(crossed))

    @classmethod
    def of(cls, form: StandardForm, solves: int | None = None) -> Self:
        """The system of a form's standardised random terms."""
        pairs = zip(form.problem.factors, form.z, strict=True)
        return cls([replace(factor, z=z.T) for factor, z in pairs], solves)

    def _find_blocks(self) -> tuple[Ints, Ints]:
        """Lay out H's entries, and return their rows and columns.

        First come the blocks, then the mirror images of those that are off the diagonal.
        """
        self._blocks, places, size = list[_Blocks](), [], 0
        factors = zip(self._factors, self.terms, strict=True)
        for (one, left), (other, right) in combinations_with_replacement(factors, 2):
            keys = one.codes if one is other else one.codes * other.n_clusters + other.codes
            _, member, of_row = np.unique(keys, return_index=True, return_inverse=True)
            own = self.columns[member]
            places.append(
                np.reshape(np.broadcast_arrays(own[:, left, None], own[:, None, right]), (2, -1))
            )
            self._blocks.append(
                _Blocks(left, right, of_row, slice(size, size + places[-1].shape[1]))
            )
            size += places[-1].shape[1]
        apart = [blocks.left != blocks.right for blocks in self._blocks]
        self._mirrored = np.flatnonzero(np.repeat(apart, [part.shape[1] for part in places]))
        direct = np.hstack(places)
        rows, columns = np.hstack([direct, direct[::-1, self._mirrored]])
        return rows, columns

    def set_roots(self, roots: Sequence[Floats], precisions: Floats | float = 1.0) -> None:
        """Make A the design for these roots of the covariances, times each row's precision."""
        self.roots = roots
        for factor, terms, root in zip(self._factors, self.terms, roots, strict=True):
            self._loadings[:, terms] = np.dot(factor.z, root)
        if np.ndim(precisions):
            self._loadings *= np.reshape(precisions, (-1, 1))

    def collect(self, rows: Floats) -> Floats:
        """A' times a vector or a matrix of n rows."""
        return self._transposed @ rows

    def factorise(self, weights: Floats) -> None:
        """Factorise H = I + A' diag(weights) A."""
        self._entries = entries = self._identity.copy()
        for blocks in self._blocks:
            firsts = blocks.left.start, blocks.right.start
            _add_products(self._loadings, weights, blocks.of_row, *firsts, blocks.within(entries))
        entries[len(entries) - len(self._mirrored) :] = entries[self._mirrored]
        self._factor.factorise(entries)
        vars(self).pop("_inverse", None)

    def calibrate(self) -> bool:
        """Make the answers exact at the present H. False if they were as good as that already."""
        if not isinstance(incomplete := self._factor, IncompleteFactor) or incomplete.is_calibrated:
            return False
        if not incomplete.calibrate():
            self._factor = incomplete.whole
        vars(self).pop("_inverse", None)
        return True

    def solve(self, right: Floats, tolerance: float = 1e-11) -> Floats:
        """The inverse of H times a vector or a matrix of Q rows, within a relative `tolerance`."""
        if isinstance(self._factor, IncompleteFactor):
            return self._factor.solve(right, tolerance)
        return self._factor.solve(right)

    def log_determinant(self) -> float:
        """log |H|."""
        return self._factor.log_determinant

    @cached_property
    def _inverse(self) -> Floats:
        return self._factor.inverse()

    def leverages(self) -> tuple[Floats, Floats]:
        """(n,) a_i' H^-1 a_i, and (n, s) H^-1 a_i at the row's own effects."""
        spread, leverages = np.zeros(self._loadings.shape), np.zeros(len(self._loadings))
        for blocks in self._blocks:
            firsts, inverse = (blocks.left.start, blocks.right.start), blocks.within(self._inverse)
            _times_inverse(self._loadings, blocks.of_row, *firsts, inverse, spread, leverages)
        return leverages, spread

    def covariances(self, rows: Ints) -> Floats:
        """(m, s, s) the inverse of H at the effects of each of some rows."""
        own = np.empty((len(rows), *[self.columns.shape[1]] * 2))
        for blocks in self._blocks:
            inverse = blocks.within(self._inverse)[blocks.of_row[rows]]
            own[:, blocks.left, blocks.right] = inverse
            own[:, blocks.right, blocks.left] = inverse.transpose(0, 2, 1)
        return own

    def root_gradients(self, by_loading: Floats) -> list[Floats]:
        """Turn (n, s) derivatives by the loadings into (q, q) derivatives by each root."""
        pairs = zip(self._factors, self.terms, strict=True)
        return [factor.z.T @ by_loading[:, terms] for factor, terms in pairs]

    def effects(self, v: Floats) -> list[Floats]:
        """Per factor, (J, q) u = Lv."""
        pairs = zip(self._effects, self.roots, strict=True)
        return [v[own].reshape(-1, len(root)) @ root.T for own, root in pairs]

    def cluster_covariances(self) -> list[Floats]:
        """Per factor, (J, q, q) each cluster's covariance of v, whose precision is H."""
        return [one.within(self._inverse) for one in self._blocks if one.left == one.right]

    def random_effects(self, v: Floats) -> RandomEffects:
        """The `effects`, and each cluster's covariance of u."""
        pairs = zip(self.cluster_covariances(), self.roots, strict=True)
        return RandomEffects(self.effects(v), [root @ own @ root.T for own, root in pairs])


@kernel
def _add_products(
    loadings: Floats, weights: Floats, of_row: Ints, left: int, right: int, blocks: Floats
) -> None:
    """Add A'WA to the blocks of H that link the terms from `left` to those from `right`."""
    for i, block in enumerate(of_row):
        for a in range(blocks.shape[1]):
            weighted = weights[i] * loadings[i, np.uint64(left + a)]
            for b in range(blocks.shape[2]):
                blocks[np.uint64(block), a, b] += weighted * loadings[i, np.uint64(right + b)]


@kernel
def _times_inverse(
    loadings: Floats,
    of_row: Ints,
    left: int,
    right: int,
    blocks: Floats,
    spread: Floats,
    leverages: Floats,
) -> None:
    """Add the part of such blocks, and of their mirror images, to `SparseSystem.leverages`."""
    for i, block in enumerate(of_row):
        for a in range(blocks.shape[1]):
            one, total = np.uint64(left + a), 0.0
            for b in range(blocks.shape[2]):
                total += blocks[np.uint64(block), a, b] * loadings[i, np.uint64(right + b)]
            spread[i, one] += total
            leverages[i] += (1.0 if left == right else 2.0) * total * loadings[i, one]
            for b in range(0 if left == right else blocks.shape[2]):
                spread[i, np.uint64(right + b)] += blocks[np.uint64(block), a, b] * loadings[i, one]

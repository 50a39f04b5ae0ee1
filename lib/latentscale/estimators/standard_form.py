"""A problem in standard form, and the way back to its own units.

Estimators work on orthonormal designs, so that their parameters are of order 1 and nothing
depends on the units or origins of the predictors. Their parameter vector is phi.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag

from latentscale.arrays import Floats, Ints
from latentscale.estimators.kernels.matrices import inverse_root
from latentscale.estimators.kernels.rows import Rows, fixed_bounds
from latentscale.estimators.layout import Layout, kernel_layout
from latentscale.estimators.links import LINKS
from latentscale.estimators.problem import Problem
from latentscale.estimators.results import Estimate, Record
from latentscale.estimators.whitening import whitening

ZERO_SD = 1e-4
"""A standardised random effect with a smaller SD than this is on the boundary."""

_RIDGE = 0.25  # of an SD to those of later terms


class RandomEffects(NamedTuple):
    """Per factor, the (J, q) modes of u = L v in standard form, and their (J, q, q) covariances."""

    modes: Sequence[Floats]
    mode_covariances: Sequence[Floats]
    covariances: Sequence[Floats] | None = None
    """Each factor's (q, q) covariance, where that may not be L L'."""


def inverse_sds(zeta: Floats, scale: Floats) -> Floats:
    """(n,) exp(-s'zeta) for a (k, n) design, kept finite however far a climb strays."""
    return np.exp(np.clip(-zeta @ scale, -50, 50))


class StandardForm:
    """The standard form of a `Problem`. A binary one becomes its ordinal mirror image.

    `rotate=False` only rescales the random terms, for a rule that bounds their own variances.
    `lower=True` rotates them so that a lower triangular L is one in the problem's units too.
    """

    rows: Rows
    """The outcome and the fixed designs, in the problem's order of rows."""
    z: list[Floats]
    """Per factor, its (q, n) standardised random design."""
    free: list[Ints]
    """Per factor, the rows and columns (2, T) of the estimated entries of a lower triangular L."""
    scale: Floats | None = None
    """(k, n) the standardised design of the latent error's log SD."""
    layout: Layout
    """That of phi."""

    def __init__(self, problem: Problem, rotate: bool = True, lower: bool = False) -> None:
        self.problem, self.link = problem, LINKS[problem.link]
        weights = np.array(problem.likelihood_weights, dtype=float)
        overall = problem.overall_weights if problem.is_sampled else weights
        self.total = overall.sum()
        self.shares = shares = overall / self.total
        n, ordinal = len(weights), problem.has_thresholds

        # The thresholds are an ordinal model's intercept, so the other columns are centred.
        x = np.vstack([np.ones(n), problem.x.T]) if ordinal else problem.x.T
        self._x_map = whitening(x.T, shares)
        x = problem.sign * self._x_map.T[int(ordinal) :] @ x
        w = np.ones((int(ordinal), n))
        self._w_map = np.eye(len(w))
        if problem.nominal is not None:
            w = np.vstack([w, -problem.nominal.T])
            self._w_map = whitening(w.T, shares)
            w = self._w_map.T @ w
        y = np.zeros(n, np.int64) if problem.is_linear else problem.mirrored(problem.y)
        self.rows = Rows(y, w, x, weights, cuts=int(y.max()))

        self._scale_map = np.empty((0, 0))
        if problem.scale is not None:
            self._scale_map = whitening(problem.scale, shares)
            self.scale = self._scale_map.T @ problem.scale.T

        turn = slice(None, None, -1 if lower else 1)
        self.z_maps = [
            whitening(f.z[:, turn], shares, f.blocks and f.blocks[turn])[turn, turn]
            if rotate
            else np.diag((shares @ f.z**2) ** -0.5)
            for f in problem.factors
        ]
        self.z = [
            problem.sign * to_units.T @ factor.z.T
            for to_units, factor in zip(self.z_maps, problem.factors, strict=True)
        ]
        self.free = [np.array(np.nonzero(factor.free)) for factor in problem.factors]
        self._reported = problem.layout
        cuts, nominal = len(self._reported.thresholds), len(self._reported.nominal)
        self.layout = kernel_layout(
            cuts, nominal, len(x), len(self._scale_map), tuple(f.shape[1] for f in self.free)
        )
        self.n_fixed, self.size = self.layout.fixed.stop, self.layout.size

    def single_factor(self) -> tuple[Ints, Floats, Ints]:
        """The one factor's codes, `z` and `free`; without a factor, one cluster with no terms."""
        if self.z:
            return self.problem.factors[0].codes, self.z[0], self.free[0]
        n = len(self.shares)
        return np.zeros(n, np.int64), np.empty((0, n)), np.empty((2, 0), np.int64)

    @cached_property
    def fixed_map(self) -> Floats:
        """The matrix that takes phi's fixed parameters to those of `Estimate.vector`."""
        if not self.problem.has_thresholds:
            return self._x_map if self.scale is None else block_diag(self._x_map, self._scale_map)
        new, old = self._reported, self.layout
        rows, columns = (np.concatenate([one.thresholds[None], one.nominal]) for one in (new, old))
        mapping = np.zeros((self.n_fixed, self.n_fixed))
        mapping[rows[:, None], columns] = self._w_map[:, :, None]
        mapping[new.thresholds, old.coefficients] = -self._x_map[0, 1:]
        mapping[new.coefficients, old.coefficients] = self._x_map[1:, 1:]
        mapping[new.scale, old.scale] = self._scale_map
        return mapping

    @cached_property
    def vector_map(self) -> Floats:
        """The matrix that takes phi to `Estimate.vector`."""
        new, old = self._reported, self.layout
        mapping = np.zeros((new.size, old.size))
        mapping[new.fixed, old.fixed] = self.fixed_map
        for to_units, (d, e), rows, columns in zip(
            self.z_maps, self.free, new.roots, old.roots, strict=True
        ):
            mapping[rows[:, e], columns] = to_units[:, d]
        return mapping

    def precisions(self, phi: Floats) -> Floats | float:
        """(n,) one over the SD of each row's latent error. It multiplies cuts and loadings."""
        return 1.0 if self.scale is None else inverse_sds(phi[self.layout.scale], self.scale)

    def bounds(self, phi: Floats) -> tuple[Floats, Floats, bool]:
        """`fixed_bounds`, in units of each row's own error."""
        upper, lower, ordered = fixed_bounds(self.rows, phi)
        if self.scale is not None:
            upper, lower = np.array([upper, lower]) * self.precisions(phi)
        return upper, lower, ordered

    def roots(self, phi: Floats) -> list[Floats]:
        """Each factor's L, from phi or from its random part alone."""
        roots = [np.zeros((len(z), len(z))) for z in self.z]
        for root, free, entries in zip(roots, self.free, self.layout.roots, strict=True):
            root[free[0], free[1]] = phi[entries - self.size]
        return roots

    def pack(self, fixed: Floats, roots: Sequence[Floats]) -> Floats:
        """phi, from the fixed parameters and each factor's L."""
        entries = (root[free[0], free[1]] for root, free in zip(roots, self.free, strict=True))
        return np.concatenate([fixed, *entries])

    def covariances(self, phi: Floats) -> tuple[Floats, ...]:
        """Each factor's covariance in the problem's units."""
        roots = (m @ root for m, root in zip(self.z_maps, self.roots(phi), strict=True))
        return tuple(root @ root.T for root in roots)

    def locate(self, estimate: Estimate, ridge: float = 0.0) -> Floats:
        """phi at an estimate. A `ridge` on the variances moves it off the boundary."""
        roots: list[NDArray] = []
        for to_units, root in zip(self.z_maps, estimate.roots, strict=True):
            standard = np.linalg.solve(to_units, root)
            identity = np.eye(len(root))
            roots.append(np.linalg.cholesky(standard @ standard.T + (ridge + 1e-12) * identity))
        fixed: NDArray = np.linalg.solve(self.fixed_map, estimate.vector[self.layout.fixed])
        return self.pack(fixed, roots)

    def on_boundary(self, phi: Floats) -> bool:
        """Whether some factor's covariance is singular."""
        return any(is_singular(root @ root.T) for root in self.roots(phi))

    def off_ridge(self, phi: Floats) -> Floats | None:
        """The end of the ridge that phi, or its random part alone, is on; None if on none.

        Where a term's variance is small beside that of later ones, L can turn about it almost
        freely, and a climb crawls round that bend. It usually ends at a singular covariance.
        """
        roots, found = self.roots(phi), False
        for at, (root, factor) in enumerate(zip(roots, self.problem.factors, strict=True)):
            later = (np.linalg.norm(root[a + 1 :, a:]) for a in range(len(root) - 1))
            small = any(abs(root[a, a]) < _RIDGE * size for a, size in enumerate(later))
            if small and np.tril(factor.free, -1).any():
                directions, sizes, _ = np.linalg.svd(root)
                kept = directions[:, :-1] * sizes[:-1]
                roots[at], found = (
                    np.linalg.cholesky(kept @ kept.T + 1e-12 * np.eye(len(root))),
                    True,
                )
        return self.pack(phi[: len(phi) - self.size + self.n_fixed], roots) if found else None

    def estimate(
        self,
        phi: Floats,
        vcov: Floats,
        effects: RandomEffects,
        *,
        loglik: float | None,
        record: Record,
        residual_variance: float | None = None,
    ) -> Estimate:
        """Return to the problem's units. `vcov` is of phi, or of its fixed part alone."""
        modes, mode_covariances, covariances = effects
        maps, mapping = self.z_maps, self.vector_map[:, : len(vcov)]
        fixed = self.fixed_map @ phi[self.layout.fixed]
        standard = [np.where(abs(root) < 1e-3 * ZERO_SD, 0.0, root) for root in self.roots(phi)]
        if covariances is None:
            covariances = [root @ root.T for root in standard]
        return Estimate(
            thresholds=fixed[self._reported.thresholds],
            nominal=fixed[self._reported.nominal],
            coefficients=fixed[self._reported.coefficients],
            scale=fixed[self._reported.scale],
            covariances=tuple(t @ g @ t.T for t, g in zip(maps, covariances, strict=True)),
            roots=tuple(t @ root for t, root in zip(maps, standard, strict=True)),
            vcov=mapping @ vcov @ mapping.T,
            modes=tuple(u @ t.T for t, u in zip(maps, modes, strict=True)),
            mode_covariances=tuple(
                _congruent(t, c) for t, c in zip(maps, mode_covariances, strict=True)
            ),
            residual_variance=residual_variance or self.link.variance,
            loglik=loglik,
            record=record,
        )

    def failure(self, record: Record) -> Estimate:
        """An estimate of the right shapes whose numbers are all NaN."""
        modes = [np.full((f.n_clusters, f.z.shape[1]), np.nan) for f in self.problem.factors]
        return self.estimate(
            np.full(self.size, np.nan),
            np.full((self.size, self.size), np.nan),
            RandomEffects(modes, [u[:, :, None] * u[:, None] for u in modes]),
            loglik=None,
            record=record,
            residual_variance=np.nan,
        )


def is_singular(covariance: Floats) -> bool:
    """Whether a covariance in standard form has less than `ZERO_SD` in some direction."""
    excess = covariance - ZERO_SD**2 * np.eye(len(covariance))
    return not inverse_root(excess, np.empty_like(excess))


def _congruent(matrix: Floats, stack: Floats) -> Floats:
    """matrix @ S @ matrix.T for each S of a (J, q, q) stack, as one matrix product."""
    size = matrix.size
    both = (matrix[:, None, :, None] * matrix[None, :, None, :]).reshape(size, size)
    return (stack.reshape(len(stack), size) @ both.T).reshape(stack.shape)

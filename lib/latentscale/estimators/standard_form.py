"""A problem in standard form, and the way back to its own units.

Estimators work on orthonormal designs, so that their parameters are of order 1 and nothing
depends on the units or origins of the predictors. Their parameter vector, phi, holds the fixed
parameters in the order of `Rows`, then each factor's estimated entries of a lower triangular L.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from latentscale.arrays import Floats, Ints
from latentscale.errors import ModelError
from latentscale.estimators.kernels.matrices import inverse_root, invert_triangle
from latentscale.estimators.kernels.rows import Rows
from latentscale.estimators.links import LINKS
from latentscale.estimators.problem import Factor, Problem
from latentscale.estimators.results import Estimate, Record

ZERO_SD = 1e-4
"""A standardised random effect with a smaller SD than this is on the boundary."""

_MOST_EXPLAINED = 0.88  # of the latent variance, at the start


class StandardForm:
    """The standard form of a `Problem`.

    A binary model P(Y = 1) = F(eta) becomes a cumulative one for 1 - Y with the designs negated,
    which is right for an asymmetric link too.

    Parameters
    ----------
    rotate : False only rescales the random terms, for a rule that bounds their own variances.

    Attributes
    ----------
    rows : the outcome and the fixed designs, in the problem's order of rows.
    z : per factor, its (q, n) standardised random design.
    free : per factor, the rows and columns (2, T) of the estimated entries of L.
    """

    def __init__(self, problem: Problem, rotate: bool = True) -> None:
        self.problem = problem
        self.link = LINKS[problem.link]
        weights = np.array(problem.frequencies, dtype=float)
        self._shares = np.sqrt(weights / weights.sum())
        self._sign = -1.0 if problem.family == "binary" else 1.0
        n, ordinal = len(weights), problem.family == "ordinal"

        # The thresholds are an ordinal model's intercept, so the other columns are centred.
        x = np.vstack([np.ones(n), problem.x.T]) if ordinal else problem.x.T
        self._x_map = self._whitening(x)
        w = np.ones((int(ordinal), n))
        self._w_map = np.eye(len(w))
        if problem.nominal is not None:
            w = np.vstack([w, -problem.nominal.T])
            self._w_map = self._whitening(w)
            w = self._w_map.T @ w
        y = np.zeros(n, np.int64) if problem.family == "linear" else problem.y.astype(np.int64)
        self.rows = Rows(
            y=1 - y if problem.family == "binary" else y,
            w=w,
            x=self._sign * self._x_map.T[int(ordinal) :] @ x,
            weights=weights,
            cuts=int(y.max()),
        )
        self.n_fixed = self.rows.cuts * len(w) + len(self.rows.x)

        self._z_maps = [self._random_map(factor, rotate) for factor in problem.factors]
        self.z = [
            self._sign * to_units.T @ factor.z.T
            for to_units, factor in zip(self._z_maps, problem.factors, strict=True)
        ]
        self.free: list[Ints] = [np.array(np.nonzero(factor.free)) for factor in problem.factors]
        self.size = self.n_fixed + sum(free.shape[1] for free in self.free)

    def _whitening(self, columns: Floats) -> Floats:
        """The upper triangular T for which T'columns has orthogonal rows of mean square 1."""
        if len(columns) == 0:
            return np.empty((0, 0))
        # LAPACK is called directly: on a small design, NumPy's wrappers take longer than it does.
        factored = lapack.dgeqrf((columns * self._shares).T, overwrite_a=True)[0]
        triangle = factored[: len(columns)].copy()
        whitening = np.zeros_like(triangle)
        if len(triangle) < len(columns) or not invert_triangle(triangle, whitening):
            raise ModelError("The design has a column that is constant or collinear with others.")
        return whitening

    def _random_map(self, factor: Factor, rotate: bool) -> Floats:
        q = factor.z.shape[1]
        if not rotate:
            return np.diag((self._shares**2 @ factor.z**2) ** -0.5)
        if factor.blocks is None:
            return self._whitening(factor.z.T)
        to_units = np.zeros((q, q))
        for block in set(factor.blocks):
            terms = np.flatnonzero(np.array(factor.blocks) == block)
            to_units[np.ix_(terms, terms)] = self._whitening(factor.z.T[terms])
        return to_units

    @cached_property
    def fixed_map(self) -> Floats:
        """The matrix that takes phi's fixed parameters to those of `Estimate.vector`."""
        cuts, m = self.rows.cuts, len(self.rows.w)
        if m == 0:
            return self._x_map
        base = cuts * m
        mapping = np.zeros((self.n_fixed, self.n_fixed))
        by_cut = self._w_map[:, None, None, :] * np.eye(cuts)[None, :, :, None]
        mapping[:base, :base] = by_cut.reshape(base, base)
        mapping[:cuts, base:] = -self._x_map[0, 1:]
        mapping[base:, base:] = self._x_map[1:, 1:]
        return mapping

    @cached_property
    def vector_map(self) -> Floats:
        """The matrix that takes phi to `Estimate.vector`."""
        at = column = self.n_fixed
        mapping = np.zeros((at + sum(len(z) ** 2 for z in self.z), self.size))
        mapping[:at, :at] = self.fixed_map
        for to_units, free in zip(self._z_maps, self.free, strict=True):
            q = len(to_units)
            for d, e in free.T:
                mapping[at + e : at + q * q : q, column] = to_units[:, d]
                column += 1
            at += q * q
        return mapping

    def roots(self, phi: Floats) -> list[Floats]:
        """Each factor's L, from the end of phi."""
        roots, at = [], len(phi) - (self.size - self.n_fixed)
        for z, free in zip(self.z, self.free, strict=True):
            root = np.zeros((len(z), len(z)))
            root[free[0], free[1]] = phi[at : at + free.shape[1]]
            roots.append(root)
            at += free.shape[1]
        return roots

    def pack(self, fixed: Floats, roots: Sequence[Floats]) -> Floats:
        """phi, from the fixed parameters and each factor's L."""
        entries = (root[free[0], free[1]] for root, free in zip(roots, self.free, strict=True))
        return np.concatenate([fixed, *entries])

    def covariances(self, phi: Floats) -> tuple[Floats, ...]:
        """Each factor's covariance in the problem's units."""
        roots = (m @ root for m, root in zip(self._z_maps, self.roots(phi), strict=True))
        return tuple(root @ root.T for root in roots)

    def locate(self, estimate: Estimate, ridge: float = 0.0) -> Floats:
        """phi at an estimate. A `ridge` on the variances moves it off the boundary."""
        roots: list[NDArray] = []
        for to_units, root in zip(self._z_maps, estimate.roots, strict=True):
            standard = np.linalg.solve(to_units, root)
            identity = np.eye(len(root))
            roots.append(np.linalg.cholesky(standard @ standard.T + (ridge + 1e-12) * identity))
        fixed: NDArray = np.linalg.solve(self.fixed_map, estimate.vector[: self.n_fixed])
        return self.pack(fixed, roots)

    def start(self) -> Floats:
        """A first phi for a binary or ordinal model, by least squares on normal scores."""
        y, w, x, weights, cuts = self.rows
        shares = np.bincount(y, weights) / weights.sum()
        below = np.cumsum(shares)[:-1]
        normal = LINKS["probit"]
        heights = np.concatenate([[0.0], normal.pdf(normal.ppf(below)), [0.0]])
        scores = (heights[:-1] - heights[1:]) / shares
        # On a latent variable of variance 1, a slope is the scores' slope over their variance.
        reliability = shares @ scores**2
        latent = scores[y] / reliability
        slopes = x @ (latent * self._shares**2)
        residual = latent - slopes @ x
        between = [_between_variance(residual, f.codes, weights) for f in self.problem.factors]
        explained = slopes @ slopes + sum(between)
        shrink = min(1.0, _MOST_EXPLAINED / max(explained, 1e-12))
        slopes *= shrink**0.5

        sd, stretch = self.link.variance**0.5, (1.0 - shrink * explained) ** -0.5
        roots = []
        for z, variance in zip(self.z, between, strict=True):
            first = max(stretch * (shrink * variance) ** 0.5, 0.25)
            roots.append(sd * first * np.diag([1.0] + [0.45] * (len(z) - 1)))
        cut_points = stretch * self.link.ppf(below)
        coefficients = stretch * sd * slopes
        if len(w) == 0:
            coefficients -= cut_points[0] * (x @ self._shares**2)
        taus = np.zeros((cuts, len(w)))
        taus[:, :1] = cut_points[:, None]
        return self.pack(np.concatenate([taus.ravel(), coefficients]), roots)

    def on_boundary(self, phi: Floats) -> bool:
        """Whether some factor's covariance is singular."""
        return any(is_singular(root @ root.T) for root in self.roots(phi))

    def estimate(
        self,
        phi: Floats,
        vcov: Floats,
        modes: Sequence[Floats],
        mode_covariances: Sequence[Floats],
        *,
        loglik: float | None,
        record: Record,
        residual_variance: float | None = None,
        covariances: Sequence[Floats] | None = None,
    ) -> Estimate:
        """Return to the problem's units.

        Parameters
        ----------
        vcov : of phi, or of its fixed parameters alone.
        modes, mode_covariances : per factor, (J, q) and (J, q, q), of u = L v in standard form.
        covariances : in standard form, where they are not L L'.
        """
        maps, mapping = self._z_maps, self.vector_map[:, : len(vcov)]
        fixed = self.fixed_map @ phi[: self.n_fixed]
        cuts, m = self.problem.n_thresholds, len(self.rows.w)
        standard = [np.where(abs(root) < 1e-3 * ZERO_SD, 0.0, root) for root in self.roots(phi)]
        if covariances is None:
            covariances = [root @ root.T for root in standard]
        return Estimate(
            thresholds=fixed[:cuts],
            nominal=fixed[cuts : cuts * m].reshape(max(m - 1, 0), cuts),
            coefficients=fixed[cuts * m :],
            covariances=tuple(t @ g @ t.T for t, g in zip(maps, covariances, strict=True)),
            roots=tuple(t @ root for t, root in zip(maps, standard, strict=True)),
            vcov=mapping @ vcov @ mapping.T,
            modes=tuple(u @ t.T for t, u in zip(maps, modes, strict=True)),
            mode_covariances=tuple(
                _congruent(t, c) for t, c in zip(maps, mode_covariances, strict=True)
            ),
            residual_variance=self.link.variance
            if residual_variance is None
            else residual_variance,
            loglik=loglik,
            record=record,
        )

    def failure(self, record: Record) -> Estimate:
        """An estimate of the right shapes whose numbers are all NaN."""
        shapes = [(f.n_clusters, f.z.shape[1]) for f in self.problem.factors]
        return self.estimate(
            np.full(self.size, np.nan),
            np.full((self.size, self.size), np.nan),
            [np.full(shape, np.nan) for shape in shapes],
            [np.full((*shape, shape[1]), np.nan) for shape in shapes],
            loglik=None,
            record=record,
            residual_variance=np.nan,
        )


def is_singular(covariance: Floats) -> bool:
    """Whether a covariance in standard form has less than `ZERO_SD` in some direction."""
    excess = covariance - ZERO_SD**2 * np.eye(len(covariance))
    return not inverse_root(excess, np.empty_like(excess))


def _between_variance(values: Floats, codes: Ints, weights: Floats) -> float:
    """The mean product of two different rows of one cluster, or zero if that is negative."""
    sizes, sums = np.bincount(codes, weights), np.bincount(codes, weights * values)
    pairs = sizes @ (sizes - 1)
    return max(0.0, (sums @ sums - weights @ values**2) / pairs) if pairs > 0 else 0.0


def _congruent(matrix: Floats, stack: Floats) -> Floats:
    """matrix @ S @ matrix.T for each S of a (J, q, q) stack, as one matrix product."""
    size = matrix.size
    both = (matrix[:, None, :, None] * matrix[None, :, None, :]).reshape(size, size)
    return (stack.reshape(len(stack), size) @ both.T).reshape(stack.shape)

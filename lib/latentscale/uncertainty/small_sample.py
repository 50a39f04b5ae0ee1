"""Model-based errors that allow for the variances being estimated from few clusters.

ML's variances are too small, as they ignore the degrees of freedom that the fixed terms use. So
the fit's `NormalApproximation` is fitted by its full and by its restricted likelihood, and the
fit's covariance grows as that model's does from the one to the other. Satterthwaite's degrees of
freedom come from the restricted likelihood's curvature, as in R's lmerTest.

An estimated correlation lets an intercept's predictors borrow from the slope's residuals, and its
error passes on to them. It counts twice, as it also shrinks their estimated covariance (Kenward
and Roger, 1997). ML's covariance has it once; linear and PQL fits take their variances as known.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from latentscale.arrays import Floats
from latentscale.estimators import Estimate, Problem
from latentscale.estimators.api import RESTRICTED_METHODS
from latentscale.estimators.newton import invert_information
from latentscale.estimators.normal_approximation import NormalApproximation
from latentscale.estimators.scaled_linear import with_even_errors
from latentscale.estimators.standard_form import StandardForm
from latentscale.uncertainty.delta import Quantity, Source, from_covariance, square_root, stack

_STEP = 1e-6


class Bound(NamedTuple):
    """The most degrees of freedom of a combination that has over half its variance on `axes`."""

    axes: Floats
    df: float


class Peak(NamedTuple):
    """The peak of the approximation's restricted likelihood."""

    theta: Floats
    root: Floats
    """(p, p) the loadings of the coefficients. `drift` and `changes` are in its errors."""
    drift: Floats
    """(p, t) how the coefficients move with each of the variances' errors."""
    changes: Floats
    spread: Floats
    """(t, t) the loadings of theta."""

    def borrowing(self, root: Floats, times: int) -> Floats:
        """(p, p) the factor by which the `drift` enlarges the errors of another such `root`."""
        turn = _polar(np.linalg.solve(root, self.root))[1]
        return _polar(np.hstack([turn, times**0.5 * turn @ self.drift]))[0]


def unseen_borrowing(problem: Problem, fitted: Estimate) -> int:
    """How many times the error from estimated correlations must be added to a fit's covariance."""
    if not any(np.tril(factor.free, -1).any() for factor in problem.factors):
        return 0
    return 1 if fitted.vcov[fitted.layout.random].any() else 2


@dataclass(frozen=True, eq=False)
class Satterthwaite:
    """A `Freedom`: twice the square of a variance, over that variance's own sampling variance."""

    axes: Floats
    """(m, p) the source's errors whose size is estimated."""
    changes: Floats
    """(t, p, p) how their covariance moves with each of t uncorrelated errors of variance 1."""
    bounds: tuple[Bound, ...]

    def of(self, loadings: Floats) -> Floats:
        own, total = loadings @ self.axes, np.maximum(np.vecdot(loadings, loadings), 1e-300)
        moves = sum((np.vecdot(own @ change, own) / total) ** 2 for change in self.changes)
        df = np.maximum(2 / np.maximum(moves, 1e-300), 1.0)
        for axes, most in self.bounds:
            df = np.where(np.square(own @ axes).sum(axis=1) > total / 2, np.minimum(df, most), df)
        return np.where(df > 1e9, np.inf, df)

    def unsteadiness(self, loadings: Floats) -> Floats:
        own = loadings @ self.axes
        moves = own @ self.changes @ own.T
        bounded = (own @ axes @ axes.T @ own.T / most for axes, most in self.bounds)
        return sum(bounded, (moves @ moves).sum(axis=0) / 2)

    def of_correlations(self, loadings: Floats) -> float:
        """The sampling variances of the correlations of some orthonormal combinations, summed."""
        own = loadings @ self.axes
        moves = np.square(own @ self.changes @ own.T).sum(axis=0)
        return float(moves.sum() - moves.trace())


def small_sample(problem: Problem, fitted: Estimate, name: str = "fit") -> Quantity:
    """`fitted.vector` with its small-sample error."""
    if (not problem.is_linear and not problem.factors) or not fitted.layout.fixed.stop:
        return from_covariance(fitted.vector, fitted.vcov, name)
    if problem.is_linear and problem.scale is not None:
        even, own = small_sample(*with_even_errors(problem, fitted), name), fitted.layout.scale
        scale = from_covariance(fitted.scale, fitted.vcov[own, own], f"{name}, scale")
        return stack([even[: own.start], scale, even[own.start :]])
    model = NormalApproximation(StandardForm(problem), fitted)
    restricted, theta = fitted.record.method in RESTRICTED_METHODS, model.theta
    if not restricted and len(theta):
        theta = model.peak(False, theta).point
    peak = restricted_peak(model, theta)
    before = peak.root if restricted else model.solve(False, theta)[1]

    # Symmetric factors, so that the errors keep their correlations with those of the variances.
    growth, turn = _polar(np.linalg.solve(before, peak.root))
    if times := unseen_borrowing(problem, fitted):
        growth = growth @ peak.borrowing(before, times)
    loadings = square_root(fitted.vcov)
    axes = location_axes(model, loadings, before)
    loadings = loadings + loadings @ axes @ (growth - np.eye(len(growth))) @ axes.T

    # Off the boundary, a linear model's own degrees of freedom are sound even above the bounds.
    on_boundary = fitted.record.status == "boundary" or model.form.on_boundary(peak.theta)
    bounds = _bounds(model, peak.root) if on_boundary or not model.linear else ()
    freedom = Satterthwaite(axes @ turn, peak.changes, bounds)
    return Quantity(fitted.vector, {Source(name, freedom): loadings})


def location_axes(model: NormalApproximation, loadings: Floats, root: Floats) -> Floats:
    """(m, p) the errors of a fit's `loadings` that answer to those of the model's `root`."""
    fixed = np.linalg.solve(model.form.fixed_map, loadings[model.form.layout.fixed])
    return _polar(np.linalg.lstsq(fixed, model.embedding @ root)[0].T)[1].T


def _polar(matrix: Floats) -> tuple[Floats, Floats]:
    """The symmetric matrix and the one of orthonormal rows whose product is a wide `matrix`."""
    left, sizes, right = np.linalg.svd(matrix, full_matrices=False)
    return (left * sizes) @ left.T, left @ right


def restricted_peak(model: NormalApproximation, theta: Floats) -> Peak:
    """Climb from theta, and differentiate the coefficients and their covariance at the peak."""
    spread = np.empty((0, 0))
    if len(theta):
        ascent = model.peak(True, theta)
        assert ascent.evaluation.hessian is not None
        theta, spread = ascent.point, square_root(invert_information(ascent.evaluation.hessian))
    centre, root = model.solve(True, theta)
    identity, whitener = np.eye(len(root)), np.linalg.inv(root)
    step = _STEP * np.abs(theta).max(initial=1.0)
    drift, slopes = np.empty((len(root), len(theta))), np.empty((len(theta), *root.shape))
    for entry, move in enumerate(step * np.eye(len(theta))):
        coefficients, moved = model.solve(True, theta + move)
        drift[:, entry] = whitener @ (coefficients - centre)
        slopes[entry] = (whitener @ moved) @ (whitener @ moved).T - identity
    changes = np.tensordot(spread / step, slopes, (0, 0))
    if (freedom := model.freedom(True)) is not None:
        changes = np.concatenate([changes, [identity * (2 / freedom) ** 0.5]])
    return Peak(theta, root, drift @ spread / step, changes, spread)


def _bounds(model: NormalApproximation, root: Floats) -> tuple[Bound, ...]:
    """The clusters less the cluster-level terms, which a variance at zero must not exceed.

    A combination can spread its variance over a factor's q random terms, so each counts q-fold.
    """
    return tuple(
        Bound(
            terms**0.5 * np.linalg.qr(np.linalg.solve(root, directions))[0],
            max(clusters - directions.shape[1], 1),
        )
        for directions, clusters, terms in model.strata()
    )

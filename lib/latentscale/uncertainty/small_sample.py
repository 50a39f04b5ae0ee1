"""Model-based errors that allow for the variances being estimated from few clusters.

ML's variances are too small, as they ignore the degrees of freedom that the fixed terms use. So
the fit's `NormalApproximation` is fitted by its full and by its restricted likelihood, and the
fit's covariance grows as that model's does from the one to the other. Satterthwaite's degrees of
freedom come from the restricted likelihood's curvature. For a linear model by REML, all this is
what R's lmerTest gives.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from latentscale.arrays import Floats
from latentscale.estimators import Estimate, Problem
from latentscale.estimators.api import RESTRICTED_METHODS
from latentscale.estimators.newton import invert_information
from latentscale.estimators.normal_approximation import NormalApproximation
from latentscale.estimators.standard_form import StandardForm
from latentscale.uncertainty.delta import Quantity, Source, from_covariance, square_root

_STEP = 1e-6


class Bound(NamedTuple):
    """The most degrees of freedom of a combination that has over half its variance on `axes`."""

    axes: Floats
    df: float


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


def small_sample(problem: Problem, fitted: Estimate, name: str = "fit") -> Quantity:
    """`fitted.vector` with its small-sample error."""
    if (problem.family != "linear" and not problem.factors) or not fitted.layout.fixed.stop:
        return from_covariance(fitted.vector, fitted.vcov, name)
    model = NormalApproximation(StandardForm(problem), fitted)
    restricted, theta = fitted.record.method in RESTRICTED_METHODS, model.theta
    if not restricted and len(theta):
        theta = model.peak(False, theta).point
    before, spread = model.root(False, theta), np.empty((0, 0))
    if len(theta):
        peak = model.peak(True, theta)
        assert peak.evaluation.hessian is not None
        theta, spread = peak.point, square_root(invert_information(peak.evaluation.hessian))
    after = model.root(True, theta)

    # `growth` is symmetric, so that the errors keep their correlations with the variances'.
    before = after if restricted else before
    left, sizes, right = np.linalg.svd(np.linalg.solve(before, after))
    growth, turn = (left * sizes) @ left.T, left @ right
    loadings = square_root(fitted.vcov)
    axes = location_axes(model, loadings, before)
    loadings = loadings + loadings @ axes @ (growth - np.eye(len(growth))) @ axes.T

    # In the interior a linear model's own degrees of freedom are sound, even above the bounds.
    bounded = (
        not model.linear or model.form.on_boundary(theta) or fitted.record.status == "boundary"
    )
    freedom = Satterthwaite(
        axes @ turn, _changes(model, theta, after, spread), _bounds(model, after) if bounded else ()
    )
    return Quantity(fitted.vector, {Source(name, freedom): loadings})


def location_axes(model: NormalApproximation, loadings: Floats, root: Floats) -> Floats:
    """(m, p) the errors of a fit's `loadings` that answer to those of the model's `root`."""
    fixed = np.linalg.solve(model.form.fixed_map, loadings[model.form.layout.fixed])
    errors = np.linalg.lstsq(fixed, model.embedding @ root)[0]
    left, _, right = np.linalg.svd(errors, full_matrices=False)
    return left @ right


def _changes(model: NormalApproximation, theta: Floats, root: Floats, spread: Floats) -> Floats:
    """`Satterthwaite.changes`, given the loadings of theta, with the covariance whitened."""
    identity, whitener = np.eye(len(root)), np.linalg.inv(root)
    step = _STEP * np.abs(theta).max(initial=1.0)
    slopes = np.empty((len(theta), *root.shape))
    for slope, move in zip(slopes, step * np.eye(len(theta)), strict=True):
        moved = whitener @ model.root(True, theta + move)
        slope[:] = (moved @ moved.T - identity) / step
    changes = np.tensordot(spread, slopes, (0, 0))
    if (freedom := model.freedom(True)) is None:
        return changes
    return np.concatenate([changes, [identity * (2 / freedom) ** 0.5]])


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

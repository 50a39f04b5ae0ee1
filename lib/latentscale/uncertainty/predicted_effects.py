"""How far a cluster's predicted effect may be from its true one, when clusters are few.

Given the parameters, an effect has its posterior variance. With few, large clusters that is the
least of its error: the coefficients are estimated from the same clusters, and their error passes to
the effects (Henderson, 1975). The variances are uncertain too, and ML's are too small. So the
squared error is averaged over values around the restricted likelihood's, as in Kackar and Harville
(1984).
"""

import numpy as np

from latentscale.arrays import Floats
from latentscale.estimators import Estimate, Problem
from latentscale.estimators.api import RESTRICTED_METHODS
from latentscale.estimators.normal_approximation import NormalApproximation
from latentscale.estimators.scaled_linear import with_even_errors
from latentscale.estimators.several_factors.sparse import SparseSystem
from latentscale.estimators.standard_form import StandardForm
from latentscale.uncertainty.delta import Uncertain
from latentscale.uncertainty.small_sample import restricted_peak


def predicted_effects(problem: Problem, fitted: Estimate, at: int, small_sample: bool) -> Uncertain:
    """The (J, q) modes of one factor, with their errors."""
    modes = fitted.modes[at]
    if not (small_sample and fitted.layout.fixed.stop):
        variances = np.diagonal(fitted.mode_covariances[at], axis1=1, axis2=2)
        return Uncertain(modes, np.sqrt(np.maximum(variances, 0)), np.full(modes.shape, np.inf))
    if problem.is_linear and problem.scale is not None:
        problem, fitted = with_even_errors(problem, fitted)
    model = NormalApproximation(form := StandardForm(problem), fitted)
    system, units = SparseSystem.of(form), form.z_maps[at]

    def errors(theta: Floats) -> Floats:
        """(2, J, q) the prediction's variance at theta, and its squared distance from the modes."""
        shift, root = model.solve(True, theta)
        system.set_roots(form.roots(theta))
        system.factorise(model.weights)
        columns = np.column_stack([model.response - shift @ model.design, model.design.T @ root])
        solved = system.solve(system.collect(model.weights[:, None] * columns))
        own, *drawn = (system.effects(v)[at] @ units.T for v in solved.T)
        given = units @ system.random_effects(solved[:, 0]).mode_covariances[at] @ units.T
        variance = model.residual_sd(True, theta) ** 2 * given.diagonal(axis1=1, axis2=2)
        return np.array([variance + np.square(drawn).sum(axis=0), (own - modes) ** 2])

    start = model.theta
    if fitted.record.method not in RESTRICTED_METHODS:
        start = model.peak(False, start).point
    peak = restricted_peak(model, start)
    centre = model.theta + (peak.theta - start) * (fitted.record.method not in RESTRICTED_METHODS)
    reach = len(centre) ** 0.5  # at which the 2 t points have theta's own covariance
    ends = np.array([[errors(centre + s * reach * one) for s in (1, -1)] for one in peak.spread.T])
    total = ends.sum(axis=2).mean(axis=(0, 1))
    noise = np.square((ends[:, 0, 0] - ends[:, 1, 0]) / (2 * reach)).sum(axis=0)
    return Uncertain(modes, np.sqrt(total), np.clip(2 * total**2 / (noise + 1e-300), 1, 1e10))

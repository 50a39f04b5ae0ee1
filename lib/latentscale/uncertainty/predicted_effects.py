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


class _Predictor:
    """A fit's `NormalApproximation`, and values of its theta with the restricted likelihood's
    centre and covariance."""

    thetas: Floats
    """(t, 2, t) a step up and a step down along each of theta's errors."""

    def __init__(self, problem: Problem, fitted: Estimate) -> None:
        if problem.is_linear and problem.scale is not None:
            problem, fitted = with_even_errors(problem, fitted)
        self.model = model = NormalApproximation(StandardForm(problem), fitted)
        self._system, centre = SparseSystem.of(model.form), model.theta
        if fitted.record.method in RESTRICTED_METHODS:
            peak = restricted_peak(model, centre)
        else:
            peak = restricted_peak(model, start := model.peak(False, centre).point)
            centre = centre + peak.theta - start
        self.thetas = centre + len(centre) ** 0.5 * peak.spread.T[:, None] * [[1], [-1]]

    def at(self, theta: Floats, *, held: bool = False) -> list[tuple[Floats, Floats, Floats]]:
        """Per factor, the (J, q) effects, their (J, q, q) covariances given the coefficients, and
        their (p, J, q) loadings on the coefficients' errors. Those may be `held` at the fit's."""
        model, system = self.model, self._system
        (shift, root), sd = model.solve(True, theta), model.residual_sd(True, theta)
        if held:
            shift, root = 0 * shift, root[:, :1]
        system.set_roots(model.form.roots(theta))
        system.factorise(model.weights)
        columns = np.column_stack([model.response - shift @ model.design, model.design.T @ root])
        solved = system.solve(system.collect(model.weights[:, None] * columns))
        effects = zip(*map(system.effects, solved.T), strict=True)
        given = system.random_effects(solved[:, 0]).mode_covariances
        return [
            (own @ units.T, sd**2 * units @ spread @ units.T, np.array(drawn) @ units.T)
            for (own, *drawn), spread, units in zip(effects, given, model.form.z_maps, strict=True)
        ]


def predicted_effects(problem: Problem, fitted: Estimate, at: int, small_sample: bool) -> Uncertain:
    """The (J, q) modes of one factor, with their errors."""
    modes = fitted.modes[at]
    if not (small_sample and fitted.layout.fixed.stop):
        variances = np.diagonal(fitted.mode_covariances[at], axis1=1, axis2=2)
        return Uncertain(modes, np.sqrt(np.maximum(variances, 0)), np.full(modes.shape, np.inf))
    predictor = _Predictor(problem, fitted)

    def errors(theta: Floats) -> list[Floats]:
        own, given, drawn = predictor.at(theta)[at]
        return [given.diagonal(axis1=1, axis2=2) + np.square(drawn).sum(axis=0), (own - modes) ** 2]

    ends = np.array([list(map(errors, both)) for both in predictor.thetas])
    total = ends.sum(axis=2).mean(axis=(0, 1))
    noise = np.square(ends[:, 0, 0] - ends[:, 1, 0]).mean(axis=0) / 4
    return Uncertain(modes, np.sqrt(total), np.clip(2 * total**2 / (noise + 1e-300), 1, 1e10))


def excess_variance(problem: Problem, fitted: Estimate, rows: Problem) -> Floats:
    """(m,) what the variances' own error adds to that of z'u, for some rows of the clusters."""
    predictor = _Predictor(problem, fitted)

    def error(theta: Floats) -> Floats:
        shift, variance = np.zeros((2, len(rows.x)))
        for factor, modes, (own, given, _) in zip(
            rows.factors, fitted.modes, predictor.at(theta, held=True), strict=True
        ):
            shift += np.vecdot(factor.z, (own - modes)[factor.codes])
            variance += np.vecdot(factor.z, np.matvec(given[factor.codes], factor.z))
        return shift**2 + variance

    thetas = np.concatenate(predictor.thetas)
    return np.maximum(sum(map(error, thetas)) / len(thetas) - error(predictor.model.theta), 0)

"""A fitted model's likelihood, in a form that is cheap enough to profile."""

from functools import partial

import numpy as np
from scipy.linalg import block_diag

from latentscale.arrays import Floats
from latentscale.errors import ModelError
from latentscale.estimators.api import LINEAR_METHODS
from latentscale.estimators.diagnosis import RUNAWAY_SD
from latentscale.estimators.integrators import integrator_for
from latentscale.estimators.linear import LinearModel
from latentscale.estimators.ml import POINT_COUNTS, Integrator, Surface
from latentscale.estimators.newton import Objective, added, invert_information
from latentscale.estimators.normal_approximation import NormalApproximation
from latentscale.estimators.pairwise import in_pairs
from latentscale.estimators.problem import Problem
from latentscale.estimators.results import Estimate
from latentscale.estimators.scaled_linear import with_even_errors
from latentscale.estimators.several_factors.corrected import CorrectedPropagation
from latentscale.estimators.several_factors.linear_term import LinearTerm
from latentscale.estimators.standard_form import StandardForm

_MANY_NODES = 500
_SAME_LOGLIK = 0.05


def surface(problem: Problem, fitted: Estimate, *, restricted: bool = False) -> Surface:
    """The likelihood that an ML or REML fit maximised or, if asked, the restricted one.

    In that case the surface's `optimum` is still the fit's, and need not be its peak. Where the
    fit's own integral is costly, expectation propagation stands in, with a linear term that gives
    it the same peak.
    """
    if fitted.record.method not in LINEAR_METHODS:
        raise ModelError(f'A fit by method="{fitted.record.method}" has no likelihood to profile.')
    if problem.pair_weights is not None:  # for which clusters are small, and so are many
        return surface(in_pairs(problem)[0], fitted)
    reml = fitted.record.method == "reml"
    if problem.is_linear:
        if problem.scale is not None:  # which is held still
            problem, fitted = with_even_errors(problem, fitted)
        return LinearModel(problem, lower=True).surface(fitted, restricted or reml)
    form = StandardForm(problem, lower=True)
    phi, points = form.locate(fitted), fitted.record.points or 1
    term = NormalApproximation(form, fitted).restriction if restricted or reml else None
    dimensions = sum(map(len, form.z))
    evaluate: Objective | None = None
    if fitted.record.by_propagation or (
        not problem.is_sampled and (dimensions > 2 and points**dimensions > _MANY_NODES)
    ):
        evaluate = _by_propagation(form, phi, fitted, term if reml else None)
    if evaluate is None:
        integrator = integrator_for(form)
        evaluate = partial(integrator.evaluate, points=_enough(integrator, phi, fitted))
    roots = tuple(form.vector_map[entries] for entries in fitted.layout.roots)
    largest = RUNAWAY_SD * form.link.variance**0.5
    total = added(evaluate, term) if term else evaluate
    return Surface(phi, total, roots, largest, -invert_information(-_covariance(form, fitted)))


def _by_propagation(
    form: StandardForm, phi: Floats, fitted: Estimate, term: Objective | None
) -> Objective | None:
    """Expectation propagation with the fit's value at phi, and a peak there if `term` is added."""
    integrator = CorrectedPropagation(form)
    if not integrator.settle(phi):
        return None
    here = integrator.evaluate(phi)
    gradient = here.gradient + (term(phi).gradient if term else 0)
    integrator.linear_term = LinearTerm.with_gradient(form, phi, -gradient)._replace(
        value=(fitted.loglik or 0) - here.value
    )
    return integrator.evaluate


def _enough(integrator: Integrator, phi: Floats, fitted: Estimate) -> int:
    """The fit's points or, where nodes are many, the fewest that give its log-likelihood."""
    most = fitted.record.points or 1
    if most == 1:
        integrator.evaluate(phi, 1)
        integrator.calibrate()
    for points in POINT_COUNTS:
        if points >= most or most**integrator.dimensions <= _MANY_NODES:
            break
        if abs(integrator.evaluate(phi, points).value - (fitted.loglik or 0)) < _SAME_LOGLIK:
            return points
    return most


def _covariance(form: StandardForm, fitted: Estimate) -> Floats:
    """That of the fit's phi in this form, whose roots are the fit's turned to be triangular."""
    maps = [np.linalg.inv(form.fixed_map)]
    for to_units, root, (d, e) in zip(form.z_maps, fitted.roots, form.free, strict=True):
        q, back = len(root), np.linalg.inv(to_units)
        turn, upper = np.linalg.qr((back @ root).T)
        signs = np.copysign(1, upper.diagonal())
        lower, moves = upper.T * signs, back @ np.eye(q * q).reshape(-1, q, q) @ (turn * signs)
        # Each move takes a further small turn, which clears it above the diagonal.
        spin = np.zeros_like(moves)
        for j in range(1, q):
            spin[:, :j, j] = -moves[:, :j, j] @ np.linalg.pinv(lower[:j, :j], rtol=1e-3).T
        maps.append((moves + lower @ (spin - spin.mT))[:, d, e].T)
    jacobian = block_diag(*maps)
    return jacobian @ fitted.vcov @ jacobian.T

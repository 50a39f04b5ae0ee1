"""Which estimator serves a model with several grouping factors."""

import numpy as np

from latentscale import limits
from latentscale.errors import LimitError, ModelError
from latentscale.estimators.ml import LADDER, Integrator, fit_ml
from latentscale.estimators.pql import QUASI_METHODS, fit_pql
from latentscale.estimators.problem import Problem
from latentscale.estimators.results import Estimate
from latentscale.estimators.several_factors.laplace import SparseLaplace
from latentscale.estimators.several_factors.linear import SparseLinearModel
from latentscale.estimators.several_factors.nested import NestedQuadrature
from latentscale.estimators.several_factors.pql_working import SparseWorkingModels
from latentscale.estimators.several_factors.structure import nesting
from latentscale.estimators.standard_form import StandardForm


def estimate_several(
    problem: Problem, method: str, points: int | None, covariance: str, start: Estimate | None
) -> Estimate:
    """`estimate`, once its options are checked, for two or more factors."""
    if covariance != "psd":
        raise ModelError(
            f'covariance="{covariance}" takes one grouping factor. With several, use "psd".'
        )
    if problem.family == "linear":
        return SparseLinearModel(problem).fit(np.asarray(problem.y, float), method == "reml")
    form = StandardForm(problem)
    phi = form.locate(start, ridge=1e-3) if start is not None and start.record.converged else None
    if method in QUASI_METHODS:
        models = SparseWorkingModels(form, QUASI_METHODS[method].restricted)
        return fit_pql(form, models, method, phi)
    points = _points(problem, points)
    integrator = joint_integrator(form, thrifty=points is None)
    return fit_ml(form, integrator, points, penalised=method == "penalised", start=phi)


def joint_integrator(form: StandardForm, thrifty: bool = True) -> Integrator:
    """Nested quadrature for three levels, and the Laplace approximation for all else."""
    match nesting(form.problem.factors):
        case (inner, outer):
            return NestedQuadrature(form, (inner, outer), thrifty)
    return SparseLaplace(form)


def _points(problem: Problem, points: int | None) -> int | None:
    """The points to use, None for as many as needed, or a refusal where that cannot be had."""
    order = nesting(problem.factors)
    if order is None or len(order) > 2:
        if points not in (None, 1):
            why = "are crossed" if order is None else f"make {len(order) + 1} levels"
            raise ModelError(
                f"points={points} needs one grouping factor, or two that are nested. These {why}, "
                "which only the Laplace approximation can fit: leave points out, or give points=1."
            )
        return 1
    terms = sum(factor.z.shape[1] for factor in problem.factors)
    if points is None and LADDER[1] ** terms > limits.MAX_NODES:
        raise LimitError(
            f"Accurate quadrature over {terms} random terms is past the limit of "
            f"{limits.MAX_NODES:,} nodes. Drop a random slope, or accept an approximation by "
            "giving points=3, or points=1 for Laplace."
        )
    return None if points is None else int(points)

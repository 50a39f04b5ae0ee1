"""Which approximation integrates out a structure of random effects."""

from latentscale import limits
from latentscale.errors import LimitError, ModelError
from latentscale.estimators.ml import LADDER, Integrator
from latentscale.estimators.ordinal_likelihood import Quadrature
from latentscale.estimators.problem import Problem, nesting
from latentscale.estimators.several_factors.laplace import SparseLaplace
from latentscale.estimators.several_factors.nested import NestedQuadrature
from latentscale.estimators.standard_form import StandardForm


def integrator_for(form: StandardForm, thrifty: bool = True) -> Integrator:
    """Quadrature for up to three levels, and the Laplace approximation for all else."""
    if len(form.z) < 2:
        return Quadrature(form)
    match nesting(form.problem.factors):
        case (inner, outer):
            return NestedQuadrature(form, (inner, outer), thrifty)
    return SparseLaplace(form)


def points_for(problem: Problem, points: int | None) -> int | None:
    """The points to use, None for as many as needed, or a refusal where that cannot be had."""
    if len(problem.factors) < 2:
        return points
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
    return points

"""Each cluster's influence on the estimates, from which sandwich covariances are made."""

from functools import partial

import numpy as np

from latentscale.arrays import Floats, Ints
from latentscale.errors import ModelError
from latentscale.estimators.clusters import Clusters
from latentscale.estimators.integrators import integrator_for
from latentscale.estimators.newton import exact_hessian, invert_information
from latentscale.estimators.ordinal_likelihood import Quadrature
from latentscale.estimators.problem import Problem
from latentscale.estimators.results import Estimate, linear_predictor
from latentscale.estimators.several_factors.nested import NestedQuadrature
from latentscale.estimators.standard_form import StandardForm


def cluster_scores(problem: Problem, fitted: Estimate, codes: Ints) -> Floats:
    """Each cluster's influence on `fitted.vector`: the sandwich covariance is scores.T @ scores.

    For a linear fit, or an ML fit with at most one grouping factor or with two by nested
    quadrature. Each of their clusters must lie within one of those of `codes` (n,).
    """
    if problem.family == "linear":
        _owners(problem, codes)
        # The score is X' inverse(V) (y - X b), and inverse(V) takes the predicted effects off.
        residuals = problem.y - linear_predictor(problem, fitted, fitted.modes)
        pull = problem.likelihood_weights * residuals / fitted.residual_variance
        scores = Clusters(codes).sum(problem.x * pull[:, None])
        return scores @ fitted.vcov[fitted.layout.coefficients]
    if fitted.record.method != "ml":
        raise ModelError("Cluster scores of a binary or ordinal model need a fit by ML.")
    form, points = StandardForm(problem), fitted.record.points or 1
    rule = integrator_for(form) if form.z else Quadrature(form, codes)
    if not isinstance(rule, Quadrature | NestedQuadrature) or (len(form.z) > 1 and points == 1):
        raise ModelError(
            "With several grouping factors, robust standard errors need nested quadrature, and "
            "this fit is by the Laplace approximation."
        )
    # `locate` may turn the sign of a root, and with it that of its scores.
    phi, own, roots = form.locate(fitted), form.layout.random, fitted.layout.random
    phi[own] = np.linalg.lstsq(form.vector_map[roots, own], fitted.vector[roots], rcond=0.0)[0]
    scores = np.concatenate([part.scores for part in rule.parts(phi, points)])
    hessian = exact_hessian(partial(rule.evaluate, points=points), phi).hessian
    assert hessian is not None
    if owners := _owners(problem, codes):  # the scores are those of the outermost clusters
        scores = Clusters(min(owners, key=len)).sum(scores)
    return scores @ invert_information(hessian) @ form.vector_map.T


def _owners(problem: Problem, codes: Ints) -> list[Ints]:
    """Per factor, the cluster of `codes` that holds each of its own. Refuses any that is split."""
    owners = [own for factor in problem.factors if (own := factor.within(codes)) is not None]
    if len(owners) < len(problem.factors):
        raise ModelError("Each cluster of the random effects must lie within one robust cluster.")
    return owners

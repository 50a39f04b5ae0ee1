"""The way in: check the options, and hand a problem to the estimator for its structure."""

from functools import partial
from numbers import Integral

import numpy as np

from latentscale.arrays import Floats, Ints
from latentscale.errors import ModelError
from latentscale.estimators.fixed_nodes import fit_at_means, fit_fixed
from latentscale.estimators.gaussian import RULES
from latentscale.estimators.linear import LinearModel
from latentscale.estimators.links import LINKS
from latentscale.estimators.ml import Integrator, Surface, fit_ml
from latentscale.estimators.newton import exact_hessian, invert_information
from latentscale.estimators.ordinal_likelihood import Quadrature
from latentscale.estimators.pql import QUASI_METHODS, fit_pql
from latentscale.estimators.pql_working import ClusterWorkingModels
from latentscale.estimators.problem import Factor, Problem
from latentscale.estimators.results import Estimate
from latentscale.estimators.several_factors.choice import estimate_several, joint_integrator
from latentscale.estimators.several_factors.linear import SparseLinearModel
from latentscale.estimators.several_factors.nested import NestedQuadrature
from latentscale.estimators.standard_form import StandardForm

LINEAR_METHODS = ("reml", "ml")
LATENT_METHODS = ("ml", "penalised", *QUASI_METHODS)
ADAPTATIONS = ("mode", "mean", "none")


def estimate(
    problem: Problem,
    method: str | None = None,
    *,
    points: int | None = None,
    covariance: str = "psd",
    adaptation: str = "mode",
    start: Estimate | None = None,
) -> Estimate:
    """Fit a model given as arrays. A fit that fails is returned, with its status and NaN.

    Parameters
    ----------
    method : "ml" (default), "penalised", "pql", "pql-ml", "mql" or "pql2". For the linear
        family, "reml" (default) or "ml".
    points : quadrature points per dimension; 1 is Laplace. The default takes as many as put the
        estimates within 2% of a standard error of the exact integral's, and the variances within
        0.5% or 0.001.
    covariance : "psd" keeps the covariance valid. "sas" only keeps its variances non-negative;
        it applies to the linear model and to quasi-likelihood.
    adaptation : where each cluster's nodes lie: at its posterior "mode" or "mean", or "none".
    start : estimates of a model of the same shape, to begin from.
    """
    linear = problem.family == "linear"
    method = method or ("reml" if linear else "ml")
    _check_options(problem, method, points, covariance, adaptation)
    if len(problem.factors) > 1:
        return estimate_several(problem, method, points, covariance, start)
    if linear:
        return LinearModel(problem, covariance).fit(np.asarray(problem.y, float), method == "reml")

    form = StandardForm(problem, rotate=covariance == "psd")
    usable = start is not None and start.record.converged
    phi = form.locate(start, ridge=1e-3) if start is not None and usable else None
    if method in QUASI_METHODS and problem.factors:
        models = ClusterWorkingModels(form, QUASI_METHODS[method].restricted, covariance)
        return fit_pql(form, models, method, phi)
    if method in QUASI_METHODS:
        raise ModelError(f'method="{method}" needs a random effect. Without one, use "ml".')
    if adaptation != "mode" and points is not None and problem.factors:
        return (fit_fixed if adaptation == "none" else fit_at_means)(form, int(points), phi)
    return fit_ml(
        form,
        _integrator(form),
        None if points is None else int(points),
        penalised=method == "penalised",
        start=phi,
    )


def surface(problem: Problem, fitted: Estimate) -> Surface:
    """The likelihood that an ML or REML fit maximised."""
    if fitted.record.method not in LINEAR_METHODS:
        raise ModelError(f'A fit by method="{fitted.record.method}" has no likelihood to profile.')
    if problem.family == "linear":
        model = SparseLinearModel if len(problem.factors) > 1 else LinearModel
        return model(problem).surface(fitted)
    form = StandardForm(problem)
    evaluate = partial(_integrator(form).evaluate, points=fitted.record.points or 1)
    return Surface(form.locate(fitted), evaluate, form.covariances)


def cluster_scores(problem: Problem, fitted: Estimate, codes: Ints) -> Floats:
    """Each cluster's influence on `fitted.vector`: the sandwich covariance is scores.T @ scores.

    For a binary or ordinal ML fit with at most one grouping factor, or with two by nested
    quadrature. Each of their clusters must lie within one of those of `codes` (n,).
    """
    form, points = StandardForm(problem), fitted.record.points or 1
    if problem.family == "linear" or fitted.record.method != "ml":
        raise ModelError("Cluster scores need a binary or ordinal fit by ML.")
    rule = joint_integrator(form) if len(form.z) > 1 else Quadrature(form, codes)
    if not isinstance(rule, Quadrature | NestedQuadrature) or (len(form.z) > 1 and points == 1):
        raise ModelError(
            "With several grouping factors, robust standard errors need nested quadrature, and "
            "this fit is by the Laplace approximation."
        )
    # `locate` may turn the sign of a root, and with it that of its scores.
    phi, own = form.locate(fitted), slice(form.n_fixed, None)
    phi[own] = np.linalg.lstsq(form.vector_map[own, own], fitted.vector[own], rcond=0.0)[0]
    scores = np.concatenate([part.scores for part in rule.parts(phi, points)])
    hessian = exact_hessian(partial(rule.evaluate, points=points), phi).hessian
    assert hessian is not None
    if problem.factors:
        outermost = min(problem.factors, key=lambda factor: factor.n_clusters)
        scores = _summed_within(scores, outermost, codes)
    return scores @ invert_information(hessian) @ form.vector_map.T


def _summed_within(scores: Floats, factor: Factor, codes: Ints) -> Floats:
    owners = np.empty(len(scores), np.int64)
    owners[factor.codes] = codes
    if (owners[factor.codes] != codes).any():
        raise ModelError("Each cluster of the random effects must lie within one robust cluster.")
    sums = np.zeros((codes.max() + 1, scores.shape[1]))
    np.add.at(sums, owners, scores)
    return sums


def _integrator(form: StandardForm) -> Integrator:
    return joint_integrator(form) if len(form.z) > 1 else Quadrature(form)


def _check_options(
    problem: Problem, method: str, points: int | None, covariance: str, adaptation: str
) -> None:
    linear = problem.family == "linear"
    for name, value, allowed in (
        ("link", problem.link, tuple(LINKS)),
        ("method", method, LINEAR_METHODS if linear else LATENT_METHODS),
        ("covariance", covariance, tuple(RULES)),
        ("adaptation", adaptation, ADAPTATIONS),
    ):
        if value not in allowed:
            raise ModelError(
                f"{name}={value!r} is not available for the {problem.family} family. "
                f"Choose from {', '.join(allowed)}."
            )
    quadrature = not linear and method not in QUASI_METHODS
    if points is not None and not quadrature:
        raise ModelError(
            'points applies to quadrature only: a binary or ordinal "ml" or "penalised" fit.'
        )
    if points is not None and (not isinstance(points, Integral) or points < 1):
        raise ModelError(f"points must be a whole number of 1 or more, not {points!r}.")
    if covariance == "sas" and quadrature:
        raise ModelError(
            'covariance="sas" applies to the linear model and to PQL. Quadrature needs a valid '
            "covariance to integrate over."
        )
    if adaptation != "mode" and (method != "ml" or linear or (points or 0) < 3):
        raise ModelError(f'adaptation="{adaptation}" needs method="ml" and 3 or more points.')
    if adaptation != "mode" and len(problem.factors) > 1:
        raise ModelError(f'adaptation="{adaptation}" takes one grouping factor.')

"""The way in: check the options, and hand a problem to the estimator for its structure."""

from dataclasses import replace
from functools import partial
from numbers import Integral

import numpy as np

from latentscale.arrays import Floats
from latentscale.errors import ModelError
from latentscale.estimators.fixed_nodes import fit_at_means, fit_fixed
from latentscale.estimators.gaussian import RULES
from latentscale.estimators.integrators import integrator_for, propagates
from latentscale.estimators.linear import LinearModel
from latentscale.estimators.links import link_named
from latentscale.estimators.ml import check_nodes, fit_ml
from latentscale.estimators.newton import Objective
from latentscale.estimators.normal_approximation import NormalApproximation
from latentscale.estimators.pairwise import in_pairs, with_own_clusters
from latentscale.estimators.penalty import Penalty
from latentscale.estimators.pql import QUASI_METHODS, fit_pql
from latentscale.estimators.pql_working import ClusterWorkingModels, SparseWorkingModels
from latentscale.estimators.problem import Problem, nesting
from latentscale.estimators.results import Estimate
from latentscale.estimators.scaled_linear import fit_scaled_linear
from latentscale.estimators.several_factors.corrected import fit_corrected
from latentscale.estimators.standard_form import StandardForm

LINEAR_METHODS = ("reml", "ml")
LATENT_METHODS = ("ml", "reml", "penalised", *QUASI_METHODS)
RESTRICTED_METHODS = ("reml", *(name for name, one in QUASI_METHODS.items() if one.restricted))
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
    method : str, optional
        "ml" (default), "reml", "penalised", "pql", "pql-ml", "mql" or "pql2". For the linear
        family, "reml" (default) or "ml".
    points : int, optional
        Quadrature points per dimension; 1 is Laplace. The default takes as many as put the
        estimates within 2% of a standard error of the exact integral's, and the variances within
        0.5% or 0.001. If the limit on nodes comes first, see `Record.rough`. Crossed factors, over
        three levels and over four random terms are fitted by expectation propagation, within a
        fifth of a standard error or 3% of the variances.
    covariance : str
        "psd" keeps the covariance valid. "sas" only keeps its variances non-negative; it applies to
        the linear model and to quasi-likelihood.
    adaptation : str
        Where each cluster's nodes lie: at its posterior "mode" or "mean", or "none".
    start : Estimate, optional
        Estimates of a model of the same shape, to begin from.
    """
    linear = problem.is_linear
    method = method or ("reml" if linear and not problem.is_sampled else "ml")
    _check_options(problem, method, points, covariance, adaptation)
    _check_extras(problem, method, points, covariance, adaptation)
    if problem.pair_weights is not None:
        pairs = in_pairs(problem)[0]
        return with_own_clusters(problem, estimate(pairs, method, points=points, start=start))
    if linear and problem.scale is not None:
        return fit_scaled_linear(problem, covariance, method == "reml")
    if linear:
        return LinearModel(problem, covariance).fit(np.asarray(problem.y, float), method == "reml")

    form = StandardForm(problem, rotate=covariance == "psd")
    usable = start is not None and start.record.converged
    phi = form.locate(start, ridge=1e-3) if start is not None and usable else None
    if method in QUASI_METHODS:
        restricted = QUASI_METHODS[method].restricted
        if len(problem.factors) > 1:
            return fit_pql(form, SparseWorkingModels(form, restricted), method, phi)
        return fit_pql(form, ClusterWorkingModels(form, restricted, covariance), method, phi)
    points = None if points is None else int(points)
    if adaptation != "mode" and points is not None and problem.factors:
        return (fit_fixed if adaptation == "none" else fit_at_means)(form, points, phi)
    fit = partial(_fit_likelihood, form, points)
    if method == "penalised":
        return fit(method, Penalty(form).evaluate, start=phi)
    fitted = fit(start=phi)
    if method == "ml" or not fitted.record.converged:
        return replace(fitted, record=replace(fitted.record, method=method))
    return fit(
        method, NormalApproximation(form, fitted).restriction, start=form.locate(fitted, 1e-3)
    )


def _fit_likelihood(
    form: StandardForm,
    points: int | None,
    method: str = "ml",
    term: Objective | None = None,
    *,
    start: Floats | None,
) -> Estimate:
    """By quadrature where that reaches, and else by expectation propagation."""
    if propagates(form.problem, points):
        check_nodes(points or 1, 1)
        return fit_corrected(form, points, method, term, start=start)
    integrator = integrator_for(form, thrifty=points is None)
    fitted = fit_ml(form, integrator, points, method, term, start=start)
    costly = integrator.dimensions > 2 and not form.problem.is_sampled
    if points is None and costly and fitted.record.status == "failed":
        other = fit_corrected(form, None, method, term, start=start)  # the nodes ran out
        return other if other.record.converged else fitted
    return fitted


def _check_options(
    problem: Problem, method: str, points: int | None, covariance: str, adaptation: str
) -> None:
    linear = problem.is_linear
    link_named(problem.link)
    for name, value, allowed in (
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
            'points applies to quadrature only: binary or ordinal "ml", "reml" or "penalised" fits.'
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
    if covariance != "psd" and len(problem.factors) > 1:
        raise ModelError(
            f'covariance="{covariance}" takes one grouping factor. With several, use "psd".'
        )
    if not linear and (method in QUASI_METHODS or method == "reml") and not problem.factors:
        raise ModelError(f'method="{method}" needs a random effect. Without one, use "ml".')
    if adaptation != "mode" and len(problem.factors) > 1:
        raise ModelError(f'adaptation="{adaptation}" takes one grouping factor.')


def _check_extras(
    problem: Problem, method: str, points: int | None, covariance: str, adaptation: str
) -> None:
    """Refuse what cannot be had with sampling weights, or with a scale."""
    linear, several = problem.is_linear, len(problem.factors) > 1
    if problem.scale is not None and (method not in ("ml", "reml") or adaptation != "mode"):
        raise ModelError('scale= needs method="ml" or "reml".')
    if not problem.is_sampled:
        return
    if linear and problem.scale is not None:
        raise ModelError("A linear model takes sampling weights or scale=, but not both.")
    if method != "ml" or covariance != "psd" or adaptation != "mode":
        raise ModelError('Sampling weights need method="ml", with the default covariance.')
    nested = nesting(problem.factors) is not None and len(problem.factors) <= 2
    if not nested or (not linear and propagates(problem, points)):
        raise ModelError(
            "Sampling weights need one grouping factor or two that are nested (one, with scale=), "
            "and at most four random terms."
        )
    if several and points == 1 and any(f.weights is not None for f in problem.factors):
        raise ModelError(
            "The Laplace approximation takes weights that differ between clusters with one "
            "grouping factor only. Leave out points=1."
        )

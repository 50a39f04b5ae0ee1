"""The linear mixed model whose residual SD is proportional to exp(s'zeta).

At a given zeta, dividing each row by its SD leaves an ordinary linear model. Its likelihood, less
the logs of those SDs, is the profile likelihood of zeta.
"""

from dataclasses import replace

import numpy as np

from latentscale.arrays import Floats
from latentscale.estimators.differences import differentiate
from latentscale.estimators.linear import LinearModel
from latentscale.estimators.newton import INFEASIBLE, Evaluation, invert_information, maximise
from latentscale.estimators.problem import Problem
from latentscale.estimators.results import Estimate
from latentscale.estimators.whitening import whitening

_WIDTH = 0.01  # of differences, in the log SD per SD of a column
_LARGEST = 10.0


def fit_scaled_linear(problem: Problem, covariance: str, reml: bool) -> Estimate:
    """The error of zeta is taken as independent of the coefficients', as it is in large samples."""
    assert problem.scale is not None
    weights, size = problem.frequencies, problem.scale.shape[1]
    mean = np.average(problem.scale, axis=0, weights=weights)
    to_units = whitening(problem.scale - mean, weights / weights.sum())

    def fit_at(zeta: Floats) -> Estimate:
        even = _divided(problem, to_units @ zeta)
        fitted = LinearModel(even, covariance).fit(np.asarray(even.y, float), reml)
        loglik = (
            np.nan
            if fitted.loglik is None
            else fitted.loglik - weights.sum() * mean @ to_units @ zeta
        )
        return replace(fitted, scale=to_units @ zeta, loglik=float(loglik))

    def evaluate(zeta: Floats) -> Evaluation:
        here = differentiate(lambda move: fit_at(zeta + move).loglik or 0.0, size, _WIDTH)
        return Evaluation(*here) if np.isfinite(here[2]).all() else INFEASIBLE

    peak = maximise(evaluate, np.zeros(size), tolerance=0.01, max_size=_LARGEST)
    fitted, own = fit_at(peak.point), problem.layout.scale
    others, vcov = problem.layout.all_but_scale, np.zeros((problem.layout.size,) * 2)
    vcov[np.ix_(others, others)] = fitted.vcov
    if peak.converged and peak.evaluation.hessian is not None:
        vcov[own, own] = to_units @ invert_information(peak.evaluation.hessian) @ to_units.T
        return replace(fitted, vcov=vcov)
    message = f"the residual variances have no maximum ({peak.message})"
    return replace(
        fitted, vcov=vcov, record=replace(fitted.record, status="failed", message=message)
    )


def with_even_errors(problem: Problem, fitted: Estimate) -> tuple[Problem, Estimate]:
    """The ordinary linear model that such a fit is at its own zeta."""
    others = fitted.layout.all_but_scale
    plain = replace(fitted, scale=np.empty(0), vcov=fitted.vcov[np.ix_(others, others)])
    return _divided(problem, fitted.scale), plain


def _divided(problem: Problem, zeta: Floats) -> Problem:
    assert problem.scale is not None
    sds = np.exp(problem.scale @ zeta)
    factors = tuple(replace(factor, z=factor.z / sds[:, None]) for factor in problem.factors)
    return replace(
        problem, y=problem.y / sds, x=problem.x / sds[:, None], factors=factors, scale=None
    )

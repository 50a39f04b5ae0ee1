"""y-standardisation for mixed models (Bauer, 2006): one fit, moved to a chosen latent variance."""

from dataclasses import replace
from numbers import Real

import numpy as np

from latentscale.arrays import Floats
from latentscale.errors import ModelError
from latentscale.estimators.problem import Problem
from latentscale.estimators.results import Estimate
from latentscale.inference.variance import latent_variance, moments


def check_variance(variance: object) -> None:
    """Refuse a latent variance that is not a positive number."""
    if (
        isinstance(variance, bool)
        or not isinstance(variance, Real)
        or not 0 < float(variance) < np.inf
    ):
        raise ModelError(f"variance must be a positive number, not {variance!r}.")


def standardising_factor(problem: Problem, estimate: Estimate, variance: float = 1.0) -> float:
    """s = sqrt(variance / Var(y*))."""
    check_variance(variance)
    return float(np.sqrt(variance / latent_variance(problem, estimate).total))


def scale(estimate: Estimate, factor: float) -> Estimate:
    """The same model for `factor` times y*, with `factor` taken as known."""
    square = factor**2
    return replace(
        estimate.with_vector(factor * estimate.vector),
        covariances=tuple(square * covariance for covariance in estimate.covariances),
        vcov=square * estimate.vcov,
        modes=tuple(factor * modes for modes in estimate.modes),
        mode_covariances=tuple(square * spread for spread in estimate.mode_covariances),
        residual_variance=square * estimate.residual_variance,
    )


def rescale(problem: Problem, estimate: Estimate, variance: float = 1.0) -> Estimate:
    """The model on the scale where Var(y*) = `variance`.

    The scale factor is itself estimated, and `vcov` allows for that by the delta method.
    """
    factor = standardising_factor(problem, estimate, variance)
    by_log_factor = -0.5 * factor**2 / variance * _variance_gradient(problem, estimate)
    jacobian = factor * (np.eye(len(by_log_factor)) + np.outer(estimate.vector, by_log_factor))
    return replace(scale(estimate, factor), vcov=jacobian @ estimate.vcov @ jacobian.T)


def _variance_gradient(problem: Problem, estimate: Estimate) -> Floats:
    """Derivatives of Var(y*) in `estimate.vector`."""
    design = moments(problem)
    by_roots = [m @ root for m, root in zip(design.random, estimate.roots, strict=True)]
    parts = (0 * estimate.thresholds, design.fixed @ estimate.coefficients, *by_roots)
    return 2 * np.concatenate([part.ravel() for part in parts])

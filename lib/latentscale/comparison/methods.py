"""The six ways to compare nested models, on arrays."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from latentscale.arrays import Floats
from latentscale.comparison.common_scale import (
    CommonScale,
    ScaledModel,
    from_estimate,
    from_linear,
    linear_coefficients,
)
from latentscale.comparison.embedding import innermost_first
from latentscale.comparison.khb import solve_khb
from latentscale.comparison.posterior import posterior_residuals
from latentscale.comparison.propensity import Propensity, construct, fit_latent
from latentscale.comparison.submodels import LatentResponse
from latentscale.errors import ConvergenceError, ModelError
from latentscale.estimators import Estimate, Problem
from latentscale.estimators.pairwise import in_pairs, on_pairs, with_own_clusters
from latentscale.inference.drawing import expand
from latentscale.uncertainty.delta import Quantity, known
from latentscale.uncertainty.sampling import ASYMPTOTIC, Sampling
from latentscale.uncertainty.sandwich import Units


class _Given(NamedTuple):
    """The arguments of `solve`."""

    problems: Sequence[Problem]
    fits: Sequence[Estimate]
    rng: np.random.Generator
    sampling: Sampling
    variance: float | None


def check_structure(full: Problem, method: str) -> None:
    """Refuse grouping factors that the method cannot take, before anything is fitted."""
    if full.scale is not None and method not in ("khb", "naive"):
        raise ModelError('With scale=, the errors of y* are not alike. Use method="khb".')
    if full.is_sampled and method in CONSTRUCTED:
        raise ModelError(
            f'method="{method}" draws one y* per row, and cannot take sampling weights.'
        )
    if method in CONSTRUCTED:
        innermost_first(full.factors, f'method="{method}"')


def solve(
    problems: Sequence[Problem],
    method: str,
    rng: np.random.Generator,
    fits: Sequence[Estimate],
    variance: float | None = None,
    sampling: Sampling = ASYMPTOTIC,
) -> CommonScale:
    """Put nested models on the scale of the last, or on that where Var(y*) is `variance`.

    `fits` are converged fits: of every problem for the `SEPARATE` methods, and otherwise of the
    last at least. Only Veilahti's methods use `rng`.
    """
    check_structure(problems[-1], method)
    return _SOLVERS[method](_Given(problems, fits, rng, sampling, variance))


def propensity(
    problem: Problem, fitted: Estimate, method: str, rng: np.random.Generator
) -> Propensity:
    """Veilahti's y* for one of the `CONSTRUCTED` methods, with a row for each observation."""
    observations = problem if problem.weights is None else expand(problem)[0]
    return construct(observations, fitted, rng, "mixed" if method == "latent-mixed" else "fixed")


def _regular(fitted: Estimate) -> bool:
    """Whether the fit's covariance describes the error of its variance components."""
    return not fitted.roots or (fitted.record.status == "converged" and fitted.loglik is not None)


def _anchor(given: _Given) -> tuple[ScaledModel, Units, Quantity]:
    """The full model with its errors, the units of those that the submodels add, and its vector."""
    full, fitted = given.problems[-1], given.fits[-1]
    vector = given.sampling.error_of(full, fitted)
    units = given.sampling.units(full).beside(full, fitted, vector)
    return from_estimate(full, units, fitted, vector), units, vector


def _by_khb(given: _Given) -> CommonScale:
    anchor, units, vector = _anchor(given)
    solution = solve_khb(given.problems, anchor, units, given.sampling, _regular(given.fits[-1]))
    return replace(solution, vector=vector).at_variance(given.variance)


def _by_posterior(given: _Given) -> CommonScale:
    full, fitted = given.problems[-1], given.fits[-1]
    if not full.factors:  # at one level, every y* gives KHB's answer
        return _by_khb(given)
    anchor, units, vector = _anchor(given)
    own = units
    if full.pair_weights is not None:  # the submodels are fitted to the same pairs
        full, rows = in_pairs(full)
        problems = [
            on_pairs(one, rows, full.factors[0], full.population_weights) for one in given.problems
        ]
        fitted, own = with_own_clusters(full, fitted), units.take(rows, full.average_shares)
        given = given._replace(problems=problems)
    mean = posterior_residuals(full, fitted).sum(axis=0)
    return replace(
        _linear_models(given, anchor, own, mean, observed=False), units=units, vector=vector
    )


def _by_construction(method: str, given: _Given) -> CommonScale:
    """Linear fits to Veilahti's y*. The full one takes the errors of the fit that it mirrors.

    Its variances are shrunk twice, so those errors do not describe them.
    """
    if not (full := given.problems[-1]).factors:
        return _by_khb(given)
    values = propensity(full, given.fits[-1], method, given.rng).values
    if full.weights is not None:
        problems, rows = [expand(problem)[0] for problem in given.problems], expand(full)[1]
        given, full = (
            given._replace(problems=problems, sampling=given.sampling.take(rows)),
            problems[-1],
        )
    linear = fit_latent(full, values)
    if not linear.record.converged:
        raise ConvergenceError(f"The linear model of y* failed: {linear.record.message}.")
    source, units, _ = _anchor(given)
    beta = linear_coefficients(full, source.coefficients).at(linear.coefficients)
    covariances = list(map(Quantity.at, source.covariances, linear.covariances))
    residual = known(linear.residual_variance)
    anchor = from_linear(full, units, beta, source.thresholds, covariances, residual)
    return _linear_models(
        given, anchor, units, values - full.x @ anchor.coefficients.value, observed=True
    )


def _linear_models(
    given: _Given, anchor: ScaledModel, units: Units, mean: Floats, *, observed: bool
) -> CommonScale:
    *smaller, full = given.problems
    corrected = given.sampling.corrected
    response = LatentResponse(full, units, anchor, mean, observed=observed, corrected=corrected)
    models, regressions, interior = zip(*map(response.submodel, smaller), strict=True)
    regular = not observed and _regular(given.fits[-1]) and all(interior)
    solution = CommonScale((*models, anchor), (*models, anchor), regressions, regular, units)
    return solution.at_variance(given.variance)


def _separately(given: _Given, *, standardise: bool) -> CommonScale:
    """Each model's own fit. Across models, the errors come from stacking the clusters' scores."""
    problems, fits, _, sampling, variance = given
    units = sampling.units(problems[-1])

    def models(errors: Sequence[Quantity]) -> tuple[ScaledModel, ...]:
        return tuple(map(from_estimate, problems, [units] * len(fits), fits, errors))

    pairs = list(zip(problems, fits, strict=True))
    scored = len(problems[-1].factors) <= 1 and all(one.record.method == "ml" for one in fits)
    joint = None
    if scored or sampling.robust:
        corrected = sampling.corrected and (sampling.robust or bool(units.clusterings))
        joint = models([units.sandwich(*pair, corrected=corrected) for pair in pairs])
    if sampling.robust and joint:
        own = joint
    else:
        own = models([sampling.error_of(*pair, f"fit {k}") for k, pair in enumerate(pairs)])
    solution = CommonScale(own, joint, None, all(map(_regular, fits)), units)
    if variance is not None or not standardise:
        return solution.at_variance(variance, each=standardise)

    def on_last(group: tuple[ScaledModel, ...], total: Quantity) -> tuple[ScaledModel, ...]:
        return (
            *(model.standardised(model.variance.total, total) for model in group[:-1]),
            group[-1],
        )

    if joint is None:
        return replace(solution, models=on_last(own, known(own[-1].variance.total.value)))
    joint = on_last(joint, joint[-1].variance.total)
    return replace(solution, models=(*joint[:-1], own[-1]), joint=joint)


_SOLVERS: dict[str, Callable[[_Given], CommonScale]] = {
    "posterior": _by_posterior,
    "khb": _by_khb,
    "y-standardised": partial(_separately, standardise=True),
    "latent-fixed": partial(_by_construction, "latent-fixed"),
    "latent-mixed": partial(_by_construction, "latent-mixed"),
    "naive": partial(_separately, standardise=False),
}
METHODS = tuple(_SOLVERS)
DERIVED = ("posterior", "khb")
"""The methods that derive the smaller models from the full one's fit, and draw nothing."""
SEPARATE = ("y-standardised", "naive")
"""The methods that fit every model to the outcome. The others fit only the full one."""
CONSTRUCTED = ("latent-fixed", "latent-mixed")
"""Veilahti's methods."""

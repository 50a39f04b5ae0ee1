"""Other ways to a y* with two levels: those that Veilahti tried and set aside, and two answers."""

import math

import numpy as np
from scipy.optimize import minimize

from latentscale.arrays import Floats
from latentscale.book.veilahti.pairs import (
    FULL,
    BinaryData,
    Specification,
    failure,
    named,
    pair_rows,
)
from latentscale.comparison.methods import solve
from latentscale.comparison.propensity import adjuster, construct
from latentscale.errors import ConvergenceError
from latentscale.estimators import LINKS, Problem
from latentscale.estimators.clusters import Clusters

TRUE_LATENT = "true-latent"

VARIANTS = {
    TRUE_LATENT: "The simulation's own y*",
    "independent-error": "Error drawn without regard to y",
    "fixed-effects": "Contexts as fixed effects",
    "weighted-fixed": "Rows counted 100 times, fixed adjustment",
    "weighted-mixed": "Rows counted 100 times, mixed adjustment",
}
"""Each as readers see it. Those that name no adjustment make the mixed one."""

COPIES = 100

PRIOR_SD = 5.0
"""A context whose answers are all alike has no finite fixed effect. So wide a prior holds it."""


def variant_rows(
    sample: BinaryData, models: list[Specification], estimator: str, rng: np.random.Generator
) -> list[dict]:
    """The rows of `models`, the full one first, under one of `VARIANTS` or "posterior"."""
    fit = sample.fit(models[0])
    if not fit.record.converged:
        return failure(models[0], fit.record.status)
    if estimator == "posterior":
        return _posterior_rows(sample, models, rng)
    y_star = _response(sample, models[0], estimator, rng)
    copies = COPIES if estimator.startswith("weighted") else 1
    return [row for model in models for row in pair_rows(sample, model, y_star, copies)]


def _response(
    sample: BinaryData, full: Specification, estimator: str, rng: np.random.Generator
) -> Floats:
    problem, fit = sample.problem(full), sample.fit(full)
    if estimator == TRUE_LATENT:
        assert sample.latent is not None
        return sample.latent
    predictor = sample.predictor(full)
    if estimator == "independent-error":
        error = LINKS[sample.link].ppf(rng.random(len(predictor)))
        return predictor + adjuster(problem, "mixed")(error)
    if estimator == "fixed-effects":
        predictor = with_own_effects(problem, problem.x @ fit.coefficients)
    fixed = estimator == "weighted-fixed"
    return construct(problem, fit, rng, "fixed" if fixed else "mixed", predictor=predictor).values


def with_own_effects(problem: Problem, fixed_part: Floats) -> Floats:
    """(n,) `fixed_part` plus each context's intercept and slope, all but unshrunk."""
    (factor,), link = problem.factors, LINKS[problem.link]
    clusters, z, sign = Clusters(factor.codes), factor.z, 2 * problem.y - 1

    def predictor(effects: Floats) -> Floats:
        return fixed_part + np.vecdot(z, effects.reshape(-1, z.shape[1])[factor.codes])

    def loss(effects: Floats) -> tuple[float, Floats]:
        margin = sign * predictor(effects)
        chance = np.maximum(link.cdf(margin), 1e-300)
        scores = clusters.sum((sign * link.pdf(margin) / chance)[:, None] * z).ravel()
        prior = effects / PRIOR_SD**2
        return prior @ effects / 2 - np.log(chance).sum(), prior - scores

    start = np.zeros(clusters.count * z.shape[1])
    return predictor(minimize(loss, start, jac=True, method="L-BFGS-B").x)


def _posterior_rows(
    sample: BinaryData, models: list[Specification], rng: np.random.Generator
) -> list[dict]:
    """Linear models of y* as it is distributed given y. The full one is refitted like the rest."""
    fit = sample.fit(models[0])
    problems = [sample.problem(model) for model in models]
    try:
        solution = solve([*problems, problems[0]], "posterior", rng, [fit])
    except ConvergenceError:
        return failure(models[0], "failed")
    binary = named(models[0], fit.coefficients, fit.covariances)
    return [
        {
            "submodel": model.name,
            "parameter": parameter,
            "estimate": value,
            "binary": binary[parameter] if model.name == FULL else math.nan,
            "status": fit.record.status,
        }
        for model, linear in zip(models, solution.models, strict=False)
        for parameter, value in named(
            model, linear.coefficients.value, [part.value for part in linear.covariances]
        ).items()
    ]

"""One replication of the head-to-head study: each method's estimates beside the answer."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from latentscale.book.head_to_head.population import HeadToHead, NestedPair
from latentscale.comparison.common_scale import CommonScale
from latentscale.comparison.effects import effect
from latentscale.comparison.methods import SEPARATE, solve
from latentscale.comparison.propensity import fit_latent
from latentscale.errors import LatentScaleError
from latentscale.estimators import Estimate, estimate
from latentscale.uncertainty.delta import Quantity
from latentscale.uncertainty.intervals import interval_columns, variance_limits, wald_limits

ALPHA = 0.05
_EFFECTS = ("total", "direct", "indirect", "other")


def method_rows(
    condition: HeadToHead, sample: NestedPair, methods: Mapping[str, np.random.Generator]
) -> list[dict[str, Any]]:
    """A row per method and parameter. Each method has its own random numbers.

    `truth` is what the linear models of this sample's own y* give, and `population` what they
    would give in an endless sample.
    """
    answers, population = _answers(sample, condition.key), condition.population
    needed = sample.problems if set(methods) & set(SEPARATE) else sample.problems[-1:]
    fits = [estimate(problem) for problem in needed]
    rows = []
    for method, rng in methods.items():
        status, solution = _attempt(sample, method, rng, fits if method in SEPARATE else fits[-1:])
        numbers = _numbers(solution, sample, condition.key) if solution else {}
        for name, answer in answers.items():
            rows.append(
                {"estimator": method, "parameter": name}
                | {"truth": answer, "population": population.get(name, np.nan), "status": status}
                | numbers.get(name, {"estimate": np.nan})
            )
    return rows


def _attempt(
    sample: NestedPair, method: str, rng: np.random.Generator, fits: Sequence[Estimate]
) -> tuple[str, CommonScale | None]:
    if failures := [fit.record.status for fit in fits if not fit.record.converged]:
        return failures[0], None
    try:
        solution = solve(sample.problems, method, rng, fits)
    except LatentScaleError:
        return "failed", None
    return "boundary" if any(f.record.status == "boundary" for f in fits) else "converged", solution


def _answers(sample: NestedPair, key: int) -> dict[str, float]:
    sub, full = (fit_latent(problem, sample.response) for problem in sample.problems)
    total, direct = sub.coefficients[1 + key], full.coefficients[1 + key]
    covariance = sub.covariances[0]
    answers = {
        "total": total,
        "direct": direct,
        "indirect": total - direct,
        "other": sub.coefficients[2 - key],
        "intercept_variance": covariance[0, 0],
        "intercept_change": full.covariances[0][0, 0] - covariance[0, 0],
        "residual_variance": sub.residual_variance,
    }
    return answers | ({"slope_variance": covariance[1, 1]} if len(covariance) > 1 else {})


def _numbers(solution: CommonScale, sample: NestedPair, key: int) -> dict[str, dict]:
    """Estimates, with the delta method's intervals wherever `compare` would use them."""
    first = int(sample.problems[0].is_binary)
    sub, joint = solution.models[0], solution.joint or solution.models
    quantities: dict[str, Quantity] = {
        **effect(solution, (0, 1), (first + key,) * 2)._asdict(),
        "other": sub.coefficients[first + 1 - key],
        "intercept_variance": sub.covariances[0][0, 0],
        "intercept_change": joint[1].covariances[0][0, 0] - joint[0].covariances[0][0, 0],
        "residual_variance": sub.variance.residual,
        "slope_variance": sub.covariances[0][-1, -1],
    }
    rows = {}
    for name, quantity in quantities.items():
        rows[name] = {"estimate": float(quantity.value)}
        if name in _EFFECTS or solution.regular:
            limits = variance_limits if name.endswith("variance") else wald_limits
            columns = interval_columns(quantity, limits(quantity, ALPHA))
            rows[name] = {column: float(value) for column, value in columns.items()}
    return rows

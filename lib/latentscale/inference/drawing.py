"""Outcomes drawn from a fitted model, and the residuals that invert such a draw, on arrays."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from latentscale.arrays import Floats, Ints
from latentscale.errors import LimitError, ModelError
from latentscale.estimators import LINKS, Estimate, Problem
from latentscale.estimators.results import error_sds, linear_predictor
from latentscale.inference.probabilities import (
    Kind,
    category_probabilities,
    centre_and_spread,
    locations,
)
from latentscale.limits import MAX_DRAWN_VALUES

Seed = int | np.random.Generator | None


def generator(seed: Seed) -> np.random.Generator:
    """The random stream for a user's seed."""
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise ModelError(f"seed must be a whole number, 0 or more, not {seed!r}.") from None


def draw_effects(estimate: Estimate, rng: np.random.Generator) -> tuple[Floats, ...]:
    """(J, q) new random effects for each factor, from their fitted distribution."""
    return tuple(
        rng.standard_normal((len(modes), root.shape[1])) @ root.T
        for modes, root in zip(estimate.modes, estimate.roots, strict=True)
    )


def draw_outcome(
    problem: Problem,
    estimate: Estimate,
    rng: np.random.Generator,
    effects: Sequence[Floats] | None = None,
) -> Ints | Floats:
    """(n,) a new outcome, coded like `problem.y`. A rare category may be absent from it.

    The random effects are drawn anew unless `effects` gives them. Each row gets one draw whatever
    its weight, so `expand` a weighted problem first.
    """
    if effects is None:
        effects = draw_effects(estimate, rng)
    eta = linear_predictor(problem, estimate, effects)
    if problem.is_linear:
        return rng.normal(eta, np.sqrt(estimate.residual_variance) * error_sds(problem, estimate))
    error = error_sds(problem, estimate) * LINKS[problem.link].ppf(rng.random(len(eta)))
    passed = (error[:, None] > locations(problem, estimate, eta)).sum(axis=1)
    return problem.mirrored(passed)


def quantile_residuals(
    problem: Problem, estimate: Estimate, seed: Seed, kind: Kind = "population"
) -> tuple[Floats, Ints]:
    """Each observation's randomised quantile residual (Dunn and Smyth, 1996), and its row.

    Each is the normal quantile of a uniform draw between P(Y < y) and P(Y <= y). A linear model
    needs no draw: they are its standardised residuals. With sampling weights, the probabilities
    are those of a sampled row: the model's, over the weight (Pfeffermann and Sverchkov, 1999).
    """
    problem, rows = expand(problem)
    (rng,) = generator(seed).spawn(1)  # a stream of its own, in case the seed simulated y
    if problem.is_linear:
        eta, spread = centre_and_spread(problem, estimate, kind)
        own = estimate.residual_variance * error_sds(problem, estimate) ** 2
        z = (problem.y - eta) / np.sqrt(own + spread**2)
        by_z, by_square = _selection(problem, np.column_stack([z, z**2]))
        precision = max(1 + 2 * by_square, 0.1)
        return (z + by_z / precision) * precision**0.5, rows
    probabilities = category_probabilities(problem, estimate, kind)
    if problem.population_weights is not None:
        above = problem.y[:, None] == np.arange(1, probabilities.shape[1])
        probabilities *= np.exp(-np.append(0.0, _selection(problem, above)))
        probabilities /= probabilities.sum(axis=1, keepdims=True)
    observed = np.arange(len(problem.y)), problem.y.astype(np.int64)
    at_most = probabilities.cumsum(axis=1)[observed]
    uniform = at_most - rng.random(len(at_most)) * probabilities[observed]
    margin = np.finfo(float).eps
    return ndtri(np.clip(uniform, margin, 1 - margin)), rows


def _selection(problem: Problem, outcome: Floats) -> Floats:
    """How the log of a survey's weight grows with some columns of the outcome, given x."""
    if problem.population_weights is None:
        return np.zeros(outcome.shape[1])
    columns = np.column_stack(
        [outcome, np.ones(len(outcome)), problem.x / abs(problem.x).max(axis=0)]
    )
    return np.linalg.lstsq(columns, np.log(problem.population_weights))[0][: outcome.shape[1]]


def expand(problem: Problem, draws: int = 1) -> tuple[Problem, Ints]:
    """The problem with each row repeated as often as its weight says, and each new row's source.

    `draws` is the number of values that the caller will hold for each new row.
    """
    counts = problem.frequencies
    if counts.sum() * draws > MAX_DRAWN_VALUES:
        raise LimitError(
            f"That would draw {counts.sum() * draws:,.0f} values; the limit is "
            f"{MAX_DRAWN_VALUES:,}. Ask for fewer draws at a time, or fit a sample of the data."
        )
    if not np.allclose(counts, counts.round(), rtol=0, atol=1e-8):
        raise ModelError("Frequencies count observations, so they must be whole numbers.")
    rows = np.repeat(np.arange(len(counts)), counts.round().astype(np.int64))
    return replace(problem.take(rows), weights=None), rows

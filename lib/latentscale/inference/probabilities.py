"""Category probabilities and their derivatives, on arrays.

The rows to predict come as a `Problem`, whose outcome is not read. For other values of the
predictors, pass `dataclasses.replace(problem, x=...)`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, get_args

import numpy as np

from latentscale.arrays import Floats, Ints
from latentscale.errors import ModelError
from latentscale.estimators.problem import Problem
from latentscale.estimators.results import Estimate
from latentscale.inference.averaging import averaged_cdf

Kind = Literal["population", "typical", "cluster"]

_CHUNK_CELLS = 2_000_000  # entries of a Jacobian held at once


def category_probabilities(
    problem: Problem, estimate: Estimate, kind: Kind = "population"
) -> Floats:
    """(n, C) probability of each category; for the linear family, (n, 1) expected values.

    The random effects are integrated out ("population"), set to zero ("typical"), or set to the
    modes of each row's clusters ("cluster").
    """
    eta, spread = centre_and_spread(problem, estimate, kind)
    if problem.family == "linear":
        return eta[:, None]
    cumulative = averaged_cdf(problem.link, locations(problem, estimate, eta), spread).value
    return _probabilities(problem, cumulative)


def jacobian(problem: Problem, estimate: Estimate, kind: Kind) -> Floats:
    """(n, C, len(vector)) derivatives of `category_probabilities`, with the modes held fixed."""
    return with_jacobian(problem, estimate, kind)[1]


def with_jacobian(problem: Problem, estimate: Estimate, kind: Kind) -> tuple[Floats, Floats]:
    """`category_probabilities` and their `jacobian`, for the price of one."""
    eta, spread = centre_and_spread(problem, estimate, kind)
    n, size = len(eta), len(estimate.vcov)
    fixed = estimate.coefficient_slice
    if problem.family == "linear":
        result = np.zeros((n, 1, size))
        result[:, 0, fixed] = problem.x
        return eta[:, None], result
    cumulative, by_location, by_spread = averaged_cdf(
        problem.link, locations(problem, estimate, eta), spread
    )
    result = np.zeros((*by_location.shape, size))
    result[:, :, fixed] = direction(problem) * by_location[:, :, None] * problem.x[:, None]
    cuts = estimate.thresholds.size
    for cut in range(cuts):
        result[:, cut, cut] = by_location[:, cut]
        if problem.nominal is not None:
            result[:, cut, cuts + cut : fixed.start : cuts] = (
                -by_location[:, [cut]] * problem.nominal
            )
    if spread.any():
        # s^2 is the sum over factors of |z'L|^2, so ds/dL = z z'L / s.
        outer = [
            (factor.z[:, :, None] * (factor.z @ root)[:, None]).reshape(n, -1)
            for factor, root in zip(problem.factors, estimate.roots, strict=True)
        ]
        by_root = np.hstack(outer) / np.where(spread > 0, spread, 1)[:, None]
        result[:, :, fixed.stop :] = by_spread[:, :, None] * by_root[:, None]
    return _probabilities(problem, cumulative), _by_category(problem, result, last=0.0)


def predictor_slopes(problem: Problem, estimate: Estimate, kind: Kind) -> Floats:
    """(n, C) derivatives of `category_probabilities` in the linear predictor."""
    eta, spread = centre_and_spread(problem, estimate, kind)
    if problem.family == "linear":
        return np.ones((len(eta), 1))
    density = averaged_cdf(problem.link, locations(problem, estimate, eta), spread).by_location
    return direction(problem) * _by_category(problem, density, last=0.0)


def centre_and_spread(problem: Problem, estimate: Estimate, kind: Kind) -> tuple[Floats, Floats]:
    """(n,) mean and SD of each row's linear predictor, over the random effects left unknown."""
    if kind not in get_args(Kind):
        raise ModelError(f"kind must be 'population', 'typical' or 'cluster', not {kind!r}.")
    variance = np.zeros(len(problem.x))
    if kind == "population":
        for factor, root in zip(problem.factors, estimate.roots, strict=True):
            variance += np.square(factor.z @ root).sum(axis=1)
    effects = estimate.modes if kind == "cluster" else None
    return linear_predictor(problem, estimate, effects), np.sqrt(variance)


def linear_predictor(
    problem: Problem, estimate: Estimate, effects: Sequence[Floats] | None = None
) -> Floats:
    """(n,) x'beta, plus z'u where `effects` gives a (J, q) array for each factor."""
    eta = problem.x @ estimate.coefficients
    if effects is not None:
        for factor, effect in zip(problem.factors, effects, strict=True):
            eta += np.einsum("nq,nq->n", factor.z, effect[factor.codes])
    return eta


def direction(problem: Problem) -> int:
    """The sign with which the linear predictor enters F."""
    return 1 if problem.family == "binary" else -1


def locations(problem: Problem, estimate: Estimate, eta: Floats) -> Floats:
    """(n, C - 1) arguments of F: of P(Y <= c) if ordinal, and of P(Y = 1) if binary."""
    if problem.family == "binary":
        return eta[:, None]
    cuts = estimate.thresholds - eta[:, None]
    if problem.nominal is not None:
        cuts -= problem.nominal @ estimate.nominal
        if crossed := count_crossed(problem, estimate):
            raise ModelError(
                f"The nominal= effects put the thresholds out of order in {crossed:,} of the rows "
                "asked for, where a probability would be negative. Use less extreme values of "
                "those columns, or fit without nominal=."
            )
    return cuts


def count_crossed(problem: Problem, estimate: Estimate) -> int:
    """The rows whose nominal effects put the thresholds out of order."""
    if problem.nominal is None:
        return 0
    cuts = estimate.thresholds - problem.nominal @ estimate.nominal
    return int((np.diff(cuts) < 0).any(axis=1).sum())


def take_rows(problem: Problem, rows: slice | Ints) -> Problem:
    """Some rows of a problem, with the clusters numbered as before."""
    return replace(
        problem,
        y=problem.y[rows],
        x=problem.x[rows],
        factors=tuple(replace(f, codes=f.codes[rows], z=f.z[rows]) for f in problem.factors),
        weights=None if problem.weights is None else problem.weights[rows],
        nominal=None if problem.nominal is None else problem.nominal[rows],
    )


def chunks(problem: Problem, estimate: Estimate) -> Iterator[tuple[slice, Problem]]:
    """The rows in pieces whose Jacobians are small enough to hold."""
    length = max(1, _CHUNK_CELLS // (len(estimate.vcov) * (estimate.thresholds.size + 2)))
    for start in range(0, len(problem.x), length):
        rows = slice(start, start + length)
        yield rows, take_rows(problem, rows)


def _probabilities(problem: Problem, cumulative: Floats) -> Floats:
    return np.maximum(_by_category(problem, cumulative, last=1.0), 0)


def _by_category(problem: Problem, cumulative: Floats, last: float) -> Floats:
    """Differences along axis 1. A binary model cumulates from the top, so it is turned round."""
    steps = np.diff(cumulative, axis=1, prepend=0.0, append=last)
    return steps[:, ::-1] if problem.family == "binary" else steps

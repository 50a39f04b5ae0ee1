"""Category probabilities and their derivatives, on arrays.

The rows to predict come as a `Problem`, whose outcome is not read. For other values of the
predictors, pass `dataclasses.replace(problem, x=...)`.
"""

from collections.abc import Iterator
from typing import Literal, NoReturn, get_args

import numpy as np

from latentscale.arrays import Floats, Ints
from latentscale.errors import ModelError
from latentscale.estimators import Estimate, Problem
from latentscale.estimators.layout import Layout
from latentscale.estimators.results import error_sds, linear_predictor
from latentscale.inference.averaging import Averaged, averaged_cdf

Kind = Literal["population", "typical", "cluster"]

_CHUNK_CELLS = 500_000  # entries of a Jacobian held at once


def category_probabilities(
    problem: Problem, estimate: Estimate, kind: Kind = "population"
) -> Floats:
    """(n, C) probability of each category; for the linear family, (n, 1) expected values.

    The random effects are integrated out ("population"), set to zero ("typical"), or set to the
    modes of each row's clusters ("cluster").
    """
    eta, spread = centre_and_spread(problem, estimate, kind)
    if problem.is_linear:
        return eta[:, None]
    cumulative = _cumulative(problem, estimate, eta, spread)[0].value
    return _probabilities(problem, cumulative)


def with_jacobian(problem: Problem, estimate: Estimate, kind: Kind) -> tuple[Floats, Floats]:
    """`category_probabilities`, and their (n, C, len(vector)) derivatives with the modes held."""
    eta, spread = centre_and_spread(problem, estimate, kind)
    layout = estimate.layout
    if problem.is_linear:
        return eta[:, None], by_parameters(problem, layout, np.ones((len(eta), 1)))
    (cumulative, by_location, by_spread), by_log_sd = _cumulative(problem, estimate, eta, spread)
    by_cuts = by_location[:, :, None] * np.eye(by_location.shape[1])
    result = by_parameters(problem, layout, -problem.sign * by_location, by_cuts, by_log_sd)
    for entries, slopes in _spread_slopes(problem, estimate, spread):
        result[:, :, entries] = by_spread[:, :, None, None] * slopes[:, None]
    return _probabilities(problem, cumulative), _by_category(problem, result, last=0.0)


def summed_with_jacobian(
    problem: Problem, estimate: Estimate, kind: Kind, weights: Floats, shifts: Floats
) -> Iterator[tuple[Floats, Floats]]:
    """The (n, C) predictions, and the (C, len(vector)) derivatives of their weighted sum.

    There is a pair for each of the (k, p) `shifts`, which is added to every row of x.
    """
    eta, spread = centre_and_spread(problem, estimate, kind)
    layout = estimate.layout
    for shift in shifts:
        moved = eta + shift @ estimate.coefficients
        if problem.is_linear:
            value, by_eta, jacobian = moved[:, None], weights[None], np.zeros((1, layout.size))
        else:
            (value, by_location, by_spread), by_log_sd = _cumulative(
                problem, estimate, moved, spread
            )
            by_cut = by_location.T * weights
            by_eta, jacobian = -problem.sign * by_cut, np.zeros((len(by_cut), layout.size))
            if layout.thresholds.size:
                jacobian[range(len(by_cut)), layout.thresholds] = by_cut.sum(axis=1)
            if problem.nominal is not None:
                jacobian[range(len(by_cut)), layout.nominal] = -(by_cut @ problem.nominal).T
            if problem.scale is not None and by_log_sd is not None:
                jacobian[:, layout.scale] = by_log_sd.T * weights @ problem.scale
            for entries, slopes in _spread_slopes(problem, estimate, spread):
                jacobian[:, entries] = np.tensordot(by_spread.T * weights, slopes, 1)
        jacobian[:, layout.coefficients] = by_eta @ problem.x + np.outer(by_eta.sum(axis=1), shift)
        if not problem.is_linear:
            value, jacobian = (
                _by_category(problem, value, 1.0),
                _by_category(problem, jacobian.T, 0.0).T,
            )
        yield value, jacobian


def _cumulative(
    problem: Problem, estimate: Estimate, eta: Floats, spread: Floats
) -> tuple[Averaged, Floats | None]:
    """`averaged_cdf` at each cut and, with a scale, its derivatives by the error's log SD."""
    cuts = locations(problem, estimate, eta)
    if problem.scale is None:
        return averaged_cdf(problem.link, cuts, spread), None
    sds = error_sds(problem, estimate)[:, None]
    value, by_location, by_spread = averaged_cdf(problem.link, cuts / sds, spread / sds[:, 0])
    own = Averaged(value, by_location / sds, by_spread / sds)
    return own, -cuts * own.by_location - spread[:, None] * own.by_spread


def _spread_slopes(
    problem: Problem, estimate: Estimate, spread: Floats
) -> Iterator[tuple[Ints, Floats]]:
    """Per factor, where its root lies in the vector, and the (n, q, q) slopes of the spread in it.

    s^2 is the sum over factors of |z'L|^2, so ds/dL = z z'L / s.
    """
    if spread.any():
        inverse = 1 / np.where(spread > 0, spread, 1)[:, None]
        for factor, root, entries in zip(
            problem.factors, estimate.roots, estimate.layout.roots, strict=True
        ):
            yield entries, (inverse * factor.z)[:, :, None] * np.dot(factor.z, root)[:, None]


def by_parameters(
    problem: Problem,
    layout: Layout,
    by_eta: Floats,
    by_cuts: Floats | None = None,
    by_log_sd: Floats | None = None,
) -> Floats:
    """(n, k, len(vector)) from derivatives by eta (n, k), the thresholds (n, k, K) and log SD."""
    result = np.zeros((*by_eta.shape, layout.size))
    result[:, :, layout.coefficients] = by_eta[:, :, None] * problem.x[:, None]
    if by_log_sd is not None and problem.scale is not None:
        result[:, :, layout.scale] = by_log_sd[:, :, None] * problem.scale[:, None]
    if by_cuts is not None and layout.thresholds.size:
        result[:, :, layout.thresholds] = by_cuts
        if problem.nominal is not None:
            result[:, :, layout.nominal] = -by_cuts[:, :, None] * problem.nominal[:, None, :, None]
    return result


def predictor_slopes(problem: Problem, estimate: Estimate, kind: Kind) -> Floats:
    """(n, C) derivatives of `category_probabilities` in the linear predictor."""
    eta, spread = centre_and_spread(problem, estimate, kind)
    if problem.is_linear:
        return np.ones((len(eta), 1))
    density = _cumulative(problem, estimate, eta, spread)[0].by_location
    return -problem.sign * _by_category(problem, density, last=0.0)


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


def locations(problem: Problem, estimate: Estimate, eta: Floats) -> Floats:
    """(n, C - 1) arguments of F: of P(Y <= c) if ordinal, and of P(Y = 1) if binary."""
    if problem.is_binary:
        return eta[:, None]
    cuts = estimate.thresholds - eta[:, None]
    if problem.nominal is not None:
        cuts -= problem.nominal @ estimate.nominal
    return cuts


def threshold_gaps(problem: Problem, estimate: Estimate) -> Floats:
    """(n,) the least gap between a row's thresholds, which nominal effects can make negative."""
    if problem.nominal is None:
        return np.ones(len(problem.x))
    return np.diff(estimate.thresholds - problem.nominal @ estimate.nominal).min(axis=1, initial=1)


def count_crossed(problem: Problem, estimate: Estimate) -> int:
    """The rows whose nominal effects put the thresholds out of order."""
    return int((threshold_gaps(problem, estimate) < 0).sum())


def refuse_crossed(where: str) -> NoReturn:
    """Say that some predictions cannot be given."""
    raise ModelError(
        f"The nominal= effects put the thresholds out of order in {where}, where a probability "
        "would be negative. Use less extreme values of those columns, or fit without nominal=."
    )


def chunks(problem: Problem, estimate: Estimate) -> Iterator[slice]:
    """The rows in pieces whose Jacobians are small enough to hold."""
    length = max(1, _CHUNK_CELLS // (len(estimate.vcov) * (estimate.thresholds.size + 2)))
    for start in range(0, len(problem.x), length):
        yield slice(start, start + length)


def _probabilities(problem: Problem, cumulative: Floats) -> Floats:
    """A category between thresholds that cross gets none."""
    valid = np.maximum(_by_category(problem, cumulative, last=1.0), 0)
    return valid / valid.sum(axis=1, keepdims=True)


def _by_category(problem: Problem, cumulative: Floats, last: float) -> Floats:
    """Differences along axis 1, turned round for a mirrored model."""
    steps = np.diff(cumulative, axis=1, prepend=0.0, append=last)
    return steps[:, :: problem.sign]

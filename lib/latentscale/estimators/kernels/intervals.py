"""The probability P = F(a) - F(b) of an interval of the latent error, and its derivatives.

The likelihoods are built from `between` and `one_sided`, or from `evaluate` on a table with a
column per interval, whose rows UPPER (a) and LOWER (b) may be infinite. (Only the logit link's sum
over nodes has a faster form, in `tiles`.) They give:

    MANTISSA, LOG_SCALE     P = mantissa exp(log_scale), so that no tail underflows
    RATIO_A, RATIO_B        f(a) / P and f(b) / P
    BEND_A, BEND_B          f'(a) / f(a) and f'(b) / f(b)

A mantissa lies between 1 and about (a - b) / 1000, so a few can be multiplied before `split`.
"""

import math

import numpy as np

from latentscale.arrays import Floats
from latentscale.estimators.kernels.compile import inline, kernel
from latentscale.estimators.kernels.elementary import EXP_FLOOR, exp, larger, mills, smaller, split
from latentscale.estimators.kernels.lanes import Lanes, where

LOGIT, PROBIT, CLOGLOG = CODES = range(3)
UPPER, LOWER, MANTISSA, LOG_SCALE, RATIO_A, RATIO_B, BEND_A, BEND_B = range(8)
TABLE_ROWS = 8
SAFE_PRODUCT = 8
"""How many mantissas can be multiplied without underflow."""

_FAR = 1e6  # stands in for infinity
_NORMAL_PEAK = 1 / math.sqrt(2 * math.pi)

Interval = tuple[Lanes, Lanes, Lanes, Lanes, Lanes, Lanes]
HalfLine = tuple[Lanes, Lanes, Lanes, Lanes]


@inline
def _logit(a: Lanes, b: Lanes) -> Interval:
    """P = F(a) (1 - F(b)) (1 - exp(b - a)), for a + b <= 0."""
    in_tail = a < 0
    near, far = exp(-abs(a)), exp(b - smaller(a, 0.0))
    gap = 1.0 - where(in_tail, far, far * near)
    odds_a, odds_b = 1.0 + near, 1.0 + where(in_tail, far * near, far)
    shared = 1.0 / (odds_a * odds_b * gap)
    inverse_a, above_b = shared * odds_b * gap, shared * odds_a * gap
    above_a = where(in_tail, inverse_a, near * inverse_a)
    inverse_gap = shared * odds_a * odds_b
    return (
        inverse_a * above_b * gap,
        smaller(a, 0.0),
        above_a * odds_b * inverse_gap,
        far * above_b * odds_a * inverse_gap,
        2.0 * above_a - 1.0,
        2.0 * above_b - 1.0,
    )


@inline
def _logit_below(a: Lanes) -> HalfLine:
    near = exp(-abs(a))
    mantissa = 1.0 / (1.0 + near)
    above = where(a < 0, mantissa, near * mantissa)
    return mantissa, smaller(a, 0.0), above, 2.0 * above - 1.0


@inline
def _normal_below(a: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """Phi(a) and phi(a) on one log scale: Phi is phi M(-a) below zero, and 1 - phi M(a) above."""
    in_tail, half_square = a < 0, -0.5 * a * a
    density = _NORMAL_PEAK * where(in_tail, 1.0, exp(half_square))
    tail = density * mills(abs(a))
    return where(in_tail, tail, 1.0 - tail), density, where(in_tail, half_square, 0.0)


@inline
def _probit(a: Lanes, b: Lanes) -> Interval:
    """For a + b <= 0."""
    below_a, density_a, log_scale = _normal_below(a)
    density_b = _NORMAL_PEAK * exp(-0.5 * b * b - log_scale)
    mantissa = below_a - density_b * mills(-b)
    inverse = 1.0 / mantissa
    return mantissa, log_scale, density_a * inverse, density_b * inverse, -a, -b


@inline
def _probit_below(a: Lanes) -> HalfLine:
    mantissa, density, log_scale = _normal_below(a)
    return mantissa, log_scale, density / mantissa, -a


@inline
def _cloglog(a: Lanes, b: Lanes) -> Interval:
    """P = exp(-e^b) (1 - exp(-d)), with d = e^a - e^b."""
    hazard_a, hazard_b = exp(smaller(a, 90.0)), exp(smaller(b, 80.0))
    share = exp(b - a)
    d = hazard_a * (1.0 - share)
    survives = exp(-d)
    series = 1.0 - d / 2 * (1.0 - d / 3 * (1.0 - d / 4 * (1.0 - d / 5)))
    per_hazard = (1.0 - share) * where(d < 5e-3, series, (1.0 - survives) / d)
    certain = d > -EXP_FLOOR
    return (
        where(a < 0, per_hazard, per_hazard * hazard_a),
        smaller(a, 0.0) - hazard_b,
        where(certain, 0.0, survives / per_hazard),
        where(certain, hazard_b, share / per_hazard),
        where(certain, 0.0, 1.0 - hazard_a),
        1.0 - hazard_b,
    )


@inline
def between(link: int, a: Lanes, b: Lanes) -> Interval:
    """The table's six results for one interval. A symmetric link works on its lower image."""
    if link == CLOGLOG:
        return _cloglog(a, b)
    mirrored = a + b > 0
    a, b = where(mirrored, -b, a), where(mirrored, -a, b)
    mantissa, scale, ratio_a, ratio_b, bend_a, bend_b = (
        _logit(a, b) if link == LOGIT else _probit(a, b)
    )
    return (
        mantissa,
        scale,
        where(mirrored, ratio_b, ratio_a),
        where(mirrored, ratio_a, ratio_b),
        where(mirrored, -bend_b, bend_a),
        where(mirrored, -bend_a, bend_b),
    )


@inline
def one_sided(link: int, end: Lanes, upper: bool) -> HalfLine:
    """Mantissa, log scale, ratio and bend where only the `upper` end is finite, or the other."""
    if link == CLOGLOG:
        mantissa, scale, ratio_a, ratio_b, bend_a, bend_b = _cloglog(
            where(upper, end, np.inf), where(upper, -np.inf, end)
        )
        return mantissa, scale, where(upper, ratio_a, ratio_b), where(upper, bend_a, bend_b)
    sign = 1.0 if upper else -1.0
    mantissa, scale, ratio, bend = (
        _logit_below(sign * end) if link == LOGIT else _probit_below(sign * end)
    )
    return mantissa, scale, ratio, sign * bend


@inline
def _store_between(link: int, table: Floats, k: int) -> None:
    a, b = smaller(table[UPPER, k], _FAR), larger(table[LOWER, k], -_FAR)
    mantissa, log_scale, ratio_a, ratio_b, bend_a, bend_b = between(link, a, b)
    table[MANTISSA, k], table[LOG_SCALE, k] = mantissa, log_scale
    table[RATIO_A, k], table[RATIO_B, k] = ratio_a, ratio_b
    table[BEND_A, k], table[BEND_B, k] = bend_a, bend_b


@inline
def _store_one_sided(link: int, table: Floats, k: int) -> None:
    upper = table[LOWER, k] == -np.inf
    end = where(upper, smaller(table[UPPER, k], _FAR), table[LOWER, k])
    table[MANTISSA, k], table[LOG_SCALE, k], ratio, bend = one_sided(link, end, upper)
    table[RATIO_A, k], table[RATIO_B, k] = where(upper, ratio, 0.0), where(upper, 0.0, ratio)
    table[BEND_A, k] = table[BEND_B, k] = bend


@kernel
def evaluate(link: int, table: Floats, count: int) -> None:
    """Fill the first `count` columns of `table`, of shape (TABLE_ROWS, at least count)."""
    bounded = 0  # intervals with two finite ends; a binary outcome has none, and half the work
    for k in range(count):
        bounded += table[UPPER, k] - table[LOWER, k] < np.inf
    if link == CLOGLOG:  # a loop for each case, because only a loop without branches vectorises
        for k in range(count):
            _store_between(CLOGLOG, table, k)
    elif link == LOGIT and bounded:
        for k in range(count):
            _store_between(LOGIT, table, k)
    elif link == LOGIT:
        for k in range(count):
            _store_one_sided(LOGIT, table, k)
    elif bounded:
        for k in range(count):
            _store_between(PROBIT, table, k)
    else:
        for k in range(count):
            _store_one_sided(PROBIT, table, k)


@kernel
def log_likelihood(table: Floats, weights: Floats) -> float:
    """The sum of weight times log P over an evaluated table, with a log only where weighted."""
    total, product = 0.0, 1.0
    for i in range(len(weights)):
        total += weights[i] * table[LOG_SCALE, i]
        if weights[i] == 1.0:
            product *= table[MANTISSA, i]
        else:
            total += weights[i] * np.log(table[MANTISSA, i])
        if i % SAFE_PRODUCT == 0:
            product, scale = split(product)
            total += scale
    return total + np.log(product)


@inline
def slopes(table: Floats, k: int) -> tuple[float, float, float]:
    """(s, ds/da, ds/db), where s = d log P / d eta and eta is subtracted from both ends.

    The curvature -d2 log P / d eta2 is kappa = ds/da + ds/db.
    """
    ratio_a, ratio_b = table[RATIO_A, k], table[RATIO_B, k]
    s = ratio_b - ratio_a
    return s, -ratio_a * (table[BEND_A, k] + s), ratio_b * (table[BEND_B, k] + s)


@inline
def _bend_slope(link: int, bend: float) -> float:
    """The derivative of f' / f, from its value."""
    return 0.5 * (bend * bend - 1.0) if link == LOGIT else -1.0 if link == PROBIT else bend - 1.0


@inline
def curvature_slopes(link: int, table: Floats, k: int) -> tuple[float, float]:
    """(d kappa / da, d kappa / db), from kappa = s^2 - ratio_a bend_a + ratio_b bend_b."""
    s, s_a, s_b = slopes(table, k)
    ratio_a, ratio_b = table[RATIO_A, k], table[RATIO_B, k]
    bend_a, bend_b = table[BEND_A, k], table[BEND_B, k]
    own_a = (bend_a - ratio_a) * bend_a + _bend_slope(link, bend_a)
    own_b = (bend_b + ratio_b) * bend_b + _bend_slope(link, bend_b)
    return (
        2.0 * s * s_a - ratio_a * (own_a + ratio_b * bend_b),
        2.0 * s * s_b + ratio_b * (own_b - ratio_a * bend_a),
    )


@kernel
def cut_derivatives(link: int, table: Floats, weights: Floats) -> Floats:
    """(3, 2, n) weighted derivatives of log P, s and kappa, by the upper and the lower end."""
    by_cut = np.empty((3, 2, len(weights)))
    for i, weight in enumerate(weights):
        _, score_a, score_b = slopes(table, i)
        kappa_a, kappa_b = curvature_slopes(link, table, i)
        by_cut[0, 0, i] = weight * table[RATIO_A, i]
        by_cut[0, 1, i] = -weight * table[RATIO_B, i]
        by_cut[1, 0, i], by_cut[1, 1, i] = weight * score_a, weight * score_b
        by_cut[2, 0, i], by_cut[2, 1, i] = weight * kappa_a, weight * kappa_b
    return by_cut

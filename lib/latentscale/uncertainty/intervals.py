"""Intervals and p-values, from estimates with their standard errors and degrees of freedom."""

from collections.abc import Callable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc, chdtri, expit, logit, ndtr, ndtri, stdtr, stdtrit

from latentscale.arrays import Floats
from latentscale.errors import ModelError
from latentscale.uncertainty.delta import Quantity, Uncertain, stack
from latentscale.uncertainty.pooling import missing_information
from latentscale.uncertainty.scale_unit import tested, unit_limits, unit_of

_NORMAL_DF = 1e9  # past this, Student's distribution is the normal to nine digits
_ANGLES = 2000


def check_alpha(alpha: float) -> None:
    """Refuse a significance level that is not a probability."""
    if not isinstance(alpha, Real) or not 0 < alpha < 1:
        raise ModelError(f"alpha must lie between 0 and 1 (0.05 gives 95%), not {alpha!r}.")


def critical_value(alpha: float, df: Floats | float = np.inf) -> Any:
    """The multiple of a standard error that gives a two-sided interval of level 1 - `alpha`."""
    check_alpha(alpha)
    student = stdtrit(np.minimum(df, _NORMAL_DF), alpha / 2)
    return -np.where(df < _NORMAL_DF, student, ndtri(alpha / 2))[()]


def wald_limits(one: Quantity | Uncertain, alpha: float) -> tuple[Floats, Floats]:
    """The estimate less and plus its margin."""
    return limits_at(one, critical_value(alpha, _tested(one).df))


def limits_at(one: Quantity | Uncertain, multiple: Floats) -> tuple[Floats, Floats]:
    """The limits at a multiple of the standard error."""
    if isinstance(one, Quantity) and unit_of(one)[2] is not None:
        return unit_limits(one, multiple)
    margin = multiple * one.se
    return one.value - margin, one.value + margin


def _tested(one: Quantity | Uncertain) -> Quantity | Uncertain:
    return tested(one) if isinstance(one, Quantity) else one


def wald_columns(one: Quantity | Uncertain, alpha: float) -> dict[str, Floats]:
    """Estimates with their tests against zero and their intervals, as the columns of a table."""
    value, error, df = (own := _tested(one)).value, own.se, own.df
    z = value / np.where(error > 0, error, np.nan)
    tail = np.where(df < _NORMAL_DF, stdtr(np.minimum(df, _NORMAL_DF), -abs(z)), ndtr(-abs(z)))
    low, high = limits_at(one, critical_value(alpha, df))
    return {
        "estimate": value,
        "se": one.se,
        "z": z,
        "p_value": 2 * tail,
        "ci_low": low,
        "ci_high": high,
    } | _pooled_columns(one)


def _pooled_columns(one: Quantity | Uncertain) -> dict[str, Floats]:
    lost = missing_information(one) if isinstance(one, Quantity) else None
    return {} if lost is None else {"fmi": lost}


def interval_columns(one: Quantity | Uncertain, limits: tuple[Floats, Floats]) -> dict[str, Floats]:
    """Estimates with their errors and limits, as the columns of a table that has no tests."""
    return {
        "estimate": one.value,
        "se": one.se,
        "ci_low": limits[0],
        "ci_high": limits[1],
    } | _pooled_columns(one)


def probability_limits(one: Quantity | Uncertain, alpha: float) -> tuple[Floats, Floats]:
    """Wald limits for a probability's logit, carried back."""
    inside = np.clip(one.value, 1e-15, 1 - 1e-15)
    on_logit = Uncertain(logit(inside), one.se / (inside * (1 - inside)), one.df)
    low, high = map(expit, wald_limits(on_logit, alpha))
    return np.minimum(low, one.value), np.maximum(high, one.value)


def variance_limits(one: Quantity | Uncertain, alpha: float) -> tuple[Floats, Floats]:
    """Wald limits for a variance's logarithm, carried back; NaN for a variance of zero."""
    value = np.where(one.value > 0, one.value, np.nan)
    with np.errstate(over="ignore"):
        low, high = np.exp(wald_limits(Uncertain(np.log(value), one.se / value, one.df), alpha))
    return low, high


def ratio_limits(part: Quantity, whole: Quantity, alpha: float) -> tuple[float, float]:
    """Fieller's interval for part / whole; unbounded if the whole may be zero.

    The delta method fails for a ratio whose denominator is imprecise. This interval holds every
    share s for which part - s whole does not differ from zero.
    """
    part, whole = tested(part), tested(whole)
    quantile = critical_value(alpha, np.minimum(part.df, whole.df))
    covariance = (part.se**2 + whole.se**2 - (part - whole).se ** 2) / 2
    square = whole.value**2 - (quantile * whole.se) ** 2
    if not square > 0:
        return -np.inf, np.inf
    centre = (part.value * whole.value - quantile**2 * covariance) / square
    width = np.sqrt(max(centre**2 - (part.value**2 - (quantile * part.se) ** 2) / square, 0.0))
    return float(centre - width), float(centre + width)


def product_limits(
    product: Quantity, factors: Quantity, error: Callable[[Floats], Quantity], alpha: float
) -> tuple[float, float]:
    """Limits for a sum of products a'b, whose distribution is skewed unless a or b is precise.

    `factors` is b, and `error` gives the error of a'b for a known b. The limits are the least and
    the most that the product can be while the two sides' errors together stay within the critical
    value. For one product, that is its profile-likelihood interval.
    """
    from_a = error(factors.value)
    from_b = product - from_a
    sizes = np.array([from_a.se, from_b.se])
    if not sizes.all() or unit_of(product)[2] is not None:
        low, high = wald_limits(product, alpha)
        return float(low), float(high)
    pull = stack([factors, from_b]).covariance[-1, :-1]
    bend = stack([error(pull), from_a]).covariance[0, 1] / sizes.prod()
    angles = np.linspace(0, 2 * np.pi, _ANGLES, endpoint=False)
    errors = critical_value(alpha, product.df) * np.array([np.cos(angles), np.sin(angles)])
    sizes *= product.se / np.linalg.norm(sizes)  # robust errors of the two sides can correlate
    values = product.value + sizes @ errors + bend * errors.prod(axis=0)
    return float(values.min()), float(values.max())


class Square(NamedTuple):
    """What makes a change in a variance like the square of an estimate."""

    bend: float
    """What an error of one SE in the coefficients would add to it alone, with the square's sign."""
    between: float = 0.0
    """The mean square between clusters that the coefficients explain, if that is the square."""
    clusters: float = 1.0
    df: float = 1.0
    """Of that mean square, whose divisor is the `clusters`."""


def square_limits(one: Quantity, square: Square, alpha: float) -> tuple[float, float]:
    """Limits for an estimate that is about a square, as the variance that a predictor explains is.

    They are Wald limits for its root, with a cap on the curvature of an estimate that is near zero
    for some other reason. A mean square between clusters adds the bias and skew of a chi-square.
    """
    (bend, between, count, df), multiple = square, critical_value(alpha, one.df)
    sign = np.sign(bend) or 1.0
    size, margin, curve = sign * float(one.value), multiple * float(one.se), multiple**2 * abs(bend)
    near = size - margin
    if size > 0 and margin > 0:
        curve = min(margin**2 / (4 * size), size + curve)
        past = max(
            1 - margin / (2 * curve), 0.0
        )  # the parabola's vertex, where the root changes sign
        near += curve * (1 - 2 * past**2)
    exact, root = count / chdtri(df, 1 - alpha / 2) - 1, (1 + multiple / (2 * df) ** 0.5) ** 2 - 1
    far = np.sqrt((margin + curve) ** 2 + between**2 * max(exact**2 - root**2, 0))
    low, high = sorted((sign * near, sign * (size + far)))
    return float(low), float(high)


def expanded_tail(alpha: float, units: float) -> float:
    """The tail at which a bootstrap of few units is as wide as Student's t (Hesterberg, 2015)."""
    return float(ndtr(-np.sqrt(units / (units - 1)) * critical_value(alpha, units - 1)))


def likelihood_ratio_p(gain: float, df: int, *, on_boundary: bool = False) -> float:
    """The p-value of a `gain` in the log-likelihood from `df` more parameters.

    If one is a variance that is zero under the null hypothesis, the reference is an equal mixture
    of chi-squares on df - 1 and df. That is exact for one variance (Stram and Lee, 1994), and an
    upper bound for more (Perlman, 1969).
    """
    statistic = np.maximum(2 * gain, 0.0)
    if not on_boundary:
        return float(chdtrc(df, statistic))
    fewer = chdtrc(df - 1, statistic) if df > 1 else statistic < 1e-8
    return float(chdtrc(df, statistic) + fewer) / 2

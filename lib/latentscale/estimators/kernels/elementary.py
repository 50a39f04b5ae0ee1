"""Elementary functions written without branches or library calls, for numbers or `Lanes`."""

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx

from latentscale.arrays import Floats
from latentscale.estimators.kernels.compile import inline
from latentscale.estimators.kernels.lanes import (
    Lanes,
    exponent,
    floor,
    polynomial,
    power_of_two,
    where,
)

LOG2 = math.log(2)

# exp(-100) is nothing beside 1, and its powers up to the seventh are not denormal numbers,
# which many processors handle slowly.
EXP_FLOOR = -100.0

_MILLS_PIVOT = 4.0


def _mills_series(degree: int) -> Floats:
    """Coefficients of (x + k) M(x) in t = (x - k) / (x + k), which maps [0, inf) to [-1, 1)."""

    def smooth(t: Floats) -> Floats:
        x = _MILLS_PIVOT * (1 + t) / (1 - t)
        return (x + _MILLS_PIVOT) * math.sqrt(math.pi / 2) * erfcx(x / math.sqrt(2))

    return np.array(
        Chebyshev.interpolate(smooth, degree).convert(kind=Polynomial).coef[::-1], float
    )


@inline
def larger(a: Lanes, b: Lanes) -> Lanes:
    """The larger of two numbers; `a` if that is NaN."""
    return where(a < b, b, a)


@inline
def smaller(a: Lanes, b: Lanes) -> Lanes:
    """The smaller of two numbers; `a` if that is NaN."""
    return where(a > b, b, a)


_exp_near_zero = polynomial(np.array([1 / math.factorial(k) for k in range(11, -1, -1)]))
_scaled_mills = polynomial(_mills_series(19))  # relative error below 1e-12
_atanh_over_x = polynomial(1 / np.arange(23.0, 0.0, -2.0))  # in x^2, for x up to 1 / 3


@inline
def exp(x: Lanes) -> Lanes:
    """exp(max(x, EXP_FLOOR)) for x below 700, as 2^k exp(r) with |r| <= log(2) / 2."""
    x = larger(x, EXP_FLOOR)
    k = floor(x * (1 / LOG2) + 0.5)
    return power_of_two(k) * _exp_near_zero(x - k * LOG2)


@inline
def split(x: Lanes) -> tuple[Lanes, Lanes]:
    """(m, s) with x = m exp(s) and 1 <= m < 2, for positive x."""
    k = exponent(x)
    return x * power_of_two(-k), k * LOG2


@inline
def log(x: Lanes) -> Lanes:
    """log(x) for positive x, with log(m) = 2 atanh((m - 1) / (m + 1))."""
    mantissa, scale = split(x)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    return scale + 2.0 * ratio * _atanh_over_x(ratio * ratio)


@inline
def mills(x: Lanes) -> Lanes:
    """Mills's ratio M(x) = (1 - Phi(x)) / phi(x) for x >= 0."""
    reciprocal = 1.0 / (x + _MILLS_PIVOT)
    return reciprocal * _scaled_mills((x - _MILLS_PIVOT) * reciprocal)

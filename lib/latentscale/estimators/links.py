"""The distributions of the latent error."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit, ndtr, ndtri

from latentscale.arrays import Floats
from latentscale.errors import ModelError
from latentscale.estimators.kernels import intervals
from latentscale.messages import listing

Curve = Callable[[Any], Any]


@dataclass(frozen=True)
class Link:
    """A distribution F, with scipy's names for its functions. All else reads its traits here."""

    name: str
    code: int
    """Selects its formulas in `kernels.intervals`, where a new link needs its own."""
    mean: float
    variance: float
    symmetric: bool
    step: float
    """At which the trapezoid rule is exact to 1e-9: a quarter of the way to F's singularity."""
    cdf: Curve
    sf: Curve
    pdf: Curve
    ppf: Curve
    isf: Curve

    @cached_property
    def kernel_code(self) -> int:
        """`code`, once the kernels have been seen to compute this very distribution under it."""
        upper, lower = np.array([-2.0, 0.3, 1.5]), np.array([-np.inf, -1.0, 0.5])
        computed = np.exp(_log_probability(_table(self.code, upper, lower)))
        expected = self.cdf(upper) - self.cdf(lower)
        if self.code not in intervals.CODES or not np.allclose(computed, expected, 1e-9, 0):
            raise ModelError(
                f"The kernels do not compute the {self.name} link under the code {self.code}. "
                "Add its formulas to estimators/kernels/intervals.py."
            )
        return self.code

    def interval(self, upper: ArrayLike, lower: ArrayLike) -> tuple[Floats, Floats, Floats]:
        """log P, f(upper) / P and f(lower) / P for P = F(upper) - F(lower), also far in a tail."""
        table = _table(self.kernel_code, upper, lower)
        return _log_probability(table), table[intervals.RATIO_A], table[intervals.RATIO_B]

    def cut_derivatives(self, upper: Floats, lower: Floats) -> Floats:
        """(2, 2, n) derivatives of log P, and then of d log P / d eta, by each end."""
        table = _table(self.kernel_code, upper, lower)
        return intervals.cut_derivatives(self.code, table, np.ones(len(upper)))[:2]

    def score_slopes(self, upper: Floats, lower: Floats) -> Floats:
        """(2, n) the second of those. Their sum is the row's curvature."""
        return self.cut_derivatives(upper, lower)[1]

    def __reduce__(self) -> tuple[Callable[[str], "Link"], tuple[str]]:
        return link_named, (self.name,)


def _table(code: int, upper: ArrayLike, lower: ArrayLike) -> Floats:
    a, b = np.broadcast_arrays(upper, lower)
    table = np.empty((intervals.TABLE_ROWS, *a.shape))
    table[intervals.UPPER], table[intervals.LOWER] = a, b
    intervals.evaluate(code, table.reshape(intervals.TABLE_ROWS, a.size), a.size)
    return table


def _log_probability(table: Floats) -> Floats:
    return np.log(table[intervals.MANTISSA]) + table[intervals.LOG_SCALE]


def _hazard(x: Floats) -> Floats:
    return np.exp(np.minimum(x, 700.0))


LINKS = {
    link.name: link
    for link in (
        Link(
            "logit",
            intervals.LOGIT,
            mean=0.0,
            variance=math.pi**2 / 3,
            symmetric=True,
            step=0.8,
            cdf=expit,
            sf=lambda x: expit(-x),
            pdf=lambda x: expit(x) * expit(-x),
            ppf=logit,
            isf=lambda p: -logit(p),
        ),
        Link(
            "probit",
            intervals.PROBIT,
            mean=0.0,
            variance=1.0,
            symmetric=True,
            step=0.8,
            cdf=ndtr,
            sf=lambda x: ndtr(-x),
            pdf=lambda x: np.exp(-0.5 * np.square(x)) / math.sqrt(2 * math.pi),
            ppf=ndtri,
            isf=lambda p: -ndtri(p),
        ),
        Link(
            "cloglog",
            intervals.CLOGLOG,
            mean=-np.euler_gamma,
            variance=math.pi**2 / 6,
            symmetric=False,
            step=0.4,
            cdf=lambda x: -np.expm1(-_hazard(x)),
            sf=lambda x: np.exp(-_hazard(x)),
            pdf=lambda x: _hazard(x) * np.exp(-_hazard(x)),
            ppf=lambda p: np.log(-np.log1p(-p)),
            isf=lambda p: np.log(-np.log(p)),
        ),
    )
}


def link_named(name: str) -> Link:
    """One of `LINKS`, or a refusal that lists them."""
    if not isinstance(name, str) or name not in LINKS:
        raise ModelError(f"link must be one of {listing(LINKS)}, not {name!r}.")
    return LINKS[name]


if TYPE_CHECKING:
    LinkName = str
else:
    LinkName = Literal[tuple(LINKS)]
    """For a field that pydantic checks."""

"""Estimates that carry their own sampling error through arithmetic: the delta method."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from latentscale.arrays import Floats

UNITS = "units"
"""The source of error that is estimated from the spread between independent clusters or rows."""


@dataclass(frozen=True)
class Quantity:
    """An array of estimates, and its error to first order.

    Attributes
    ----------
    loadings : for each independent source of error, (*value.shape, m) loadings on m uncorrelated
        errors of variance 1. Quantities that share a source are correlated.
    """

    value: Floats
    loadings: dict[str, Floats] = field(default_factory=dict)

    __array_ufunc__ = None  # so that `array * quantity` comes here

    @property
    def se(self) -> Floats:
        return np.sqrt(sum(map(self._variance, self.loadings), np.zeros_like(self.value)))

    def quantile(self, level: float, units: float) -> Floats:
        """The multiple of `se` for an interval: Student's, with Satterthwaite's degrees of freedom
        for the part of the error that is estimated from `units` clusters."""
        se, estimated = self.se, self._variance(UNITS) if UNITS in self.loadings else 0.0
        share = np.maximum(estimated / np.where(se > 0, se**2, 1.0), 1e-4)
        return stdtrit((units - 1) / share**2, (1 + level) / 2)

    def interval(self, level: float, units: float) -> tuple[Floats, Floats]:
        width = self.se * self.quantile(level, units)
        return self.value - width, self.value + width

    def map(self, linear: Callable[[Floats], Floats]) -> "Quantity":
        """Apply a linear function that acts on the leading axes alone."""
        return Quantity(linear(self.value), {k: linear(v) for k, v in self.loadings.items()})

    def through(self, value: ArrayLike, slope: ArrayLike) -> "Quantity":
        """An elementwise function, from its value and its derivative."""
        value, slope = np.asarray(value, float), np.asarray(slope)[..., None]
        return Quantity(
            value,
            {
                source: np.broadcast_to(slope * loads, (*value.shape, loads.shape[-1]))
                for source, loads in self.loadings.items()
            },
        )

    def at(self, value: ArrayLike) -> "Quantity":
        """The same error around another value."""
        return Quantity(np.asarray(value, float), self.loadings)

    def dot(self, weights: Floats) -> "Quantity":
        """Contract all axes with the last axes of `weights`."""
        return self.map(lambda part: np.tensordot(weights, part, self.value.ndim))

    def between(self, matrix: Floats) -> "Quantity":
        """matrix @ self @ matrix.T."""
        return self.map(lambda part: np.einsum("ai,bk,ik...->ab...", matrix, matrix, part))

    def __getitem__(self, index: Any) -> "Quantity":
        return self.map(lambda part: part[index])

    def __add__(self, other: "Quantity | ArrayLike") -> "Quantity":
        other = _lift(other)
        return _chain(self.value + other.value, (self, 1.0), (other, 1.0))

    def __sub__(self, other: "Quantity | ArrayLike") -> "Quantity":
        other = _lift(other)
        return _chain(self.value - other.value, (self, 1.0), (other, -1.0))

    def __mul__(self, other: "Quantity | ArrayLike") -> "Quantity":
        other = _lift(other)
        return _chain(self.value * other.value, (self, other.value), (other, self.value))

    def __truediv__(self, other: "Quantity | ArrayLike") -> "Quantity":
        return self * _lift(other) ** -1.0

    def __pow__(self, power: float) -> "Quantity":
        return self.through(self.value**power, power * self.value ** (power - 1))

    def _variance(self, source: str) -> Floats:
        return np.square(self.loadings[source]).sum(axis=-1)


def known(value: ArrayLike) -> Quantity:
    """A quantity without error."""
    return Quantity(np.asarray(value, float))


def stack(parts: Sequence[Quantity]) -> Quantity:
    """One vector of the entries of all the parts."""
    widths = {source: v.shape[-1] for part in parts for source, v in part.loadings.items()}

    def rows(part: Quantity, source: str) -> Floats:
        shape = (part.value.size, widths[source])
        return part.loadings[source].reshape(shape) if source in part.loadings else np.zeros(shape)

    return Quantity(
        np.concatenate([np.ravel(part.value) for part in parts]),
        {source: np.concatenate([rows(part, source) for part in parts]) for source in widths},
    )


def _lift(value: Quantity | ArrayLike) -> Quantity:
    return value if isinstance(value, Quantity) else known(value)


def _chain(value: Floats, *terms: tuple[Quantity, ArrayLike]) -> Quantity:
    """`value`, with the error of a sum of quantities, each times its partial derivative."""
    loadings: dict[str, Floats] = {}
    for quantity, slope in terms:
        for source, loads in quantity.through(value, slope).loadings.items():
            loadings[source] = loadings[source] + loads if source in loadings else loads
    return Quantity(np.asarray(value), loadings)

"""Estimates that carry their own sampling error through arithmetic: the delta method."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from math import prod
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from latentscale.arrays import Floats


class Freedom(Protocol):
    """Degrees of freedom that differ from one combination of a source's errors to another."""

    def of(self, loadings: Floats) -> Floats:
        """(N,) those of each of the (N, m) combinations."""

    def unsteadiness(self, loadings: Floats) -> Floats:
        """(q, q) a form that is large along those of q orthonormal combinations which have few."""


@dataclass(frozen=True, eq=False)
class Correlation:
    """How a source's m errors go with the k of `other`: a (k, m) `matrix` of singular values 1."""

    other: "Source"
    matrix: Floats


class Source(NamedTuple):
    """A source of error, and the degrees of freedom of its estimated size."""

    name: str
    df: float | Freedom = np.inf
    guides: str | None = None
    """Names another source. This one then adds no error, and only bounds that one's `df`."""
    correlation: Correlation | None = None
    """None if it is independent of all the others."""


class Uncertain(NamedTuple):
    """What an interval needs of a `Quantity`, for estimates whose correlations are not kept."""

    value: Any
    se: Any
    df: Any = np.inf


@dataclass(frozen=True)
class Quantity:
    """An array of estimates, and its error to first order."""

    value: Floats
    loadings: dict[Source, Floats] = field(default_factory=dict)
    """Per source, (*value.shape, m) loadings on m uncorrelated errors of variance 1. Quantities
    that share a source are correlated."""

    __array_ufunc__ = None  # so that `array * quantity` comes here

    @property
    def se(self) -> Floats:
        variances = (np.square(loads).sum(axis=-1) for loads in self.independent)
        return np.sqrt(sum(variances, np.zeros_like(self.value)))

    @property
    def df(self) -> Floats:
        """Satterthwaite's degrees of freedom of `se`; infinite where no source limits them."""
        total = np.maximum(sum(map(self._variance, self._errors)), np.finfo(float).tiny)
        parts = np.zeros_like(self.value)
        for source in self._errors:
            guides = (one for one in self.loadings if one.guides == source.name)
            df = reduce(np.minimum, map(self._df, guides), self._df(source))
            share = other = self._variance(source) / total
            if (both := source.correlation) and both.other in self.loadings:  # which is estimated
                other = (
                    share + 2 * np.square(self.loadings[both.other] @ both.matrix).sum(-1) / total
                )
            parts = parts + share * other / df
        with np.errstate(divide="ignore", over="ignore"):
            return np.round(1 / parts, 9)  # so that a count of clusters comes out whole

    @property
    def covariance(self) -> Floats:
        """Of a vector."""
        products = (loads @ loads.T for loads in self.independent)
        return sum(products, np.zeros((self.value.size,) * 2))

    @property
    def independent(self) -> list[Floats]:
        """The loadings of the sources that add error, with what any two share moved to one."""
        loadings = {source: self.loadings[source] for source in self._errors}
        for source in self._errors:
            if (both := source.correlation) and both.other in loadings:
                shared = loadings[source] @ both.matrix.T
                loadings[both.other] = loadings[both.other] + shared
                loadings[source] = loadings[source] - shared @ both.matrix
        return list(loadings.values())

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
        shape, size = weights.shape[: weights.ndim - self.value.ndim], self.value.size
        matrix = weights.reshape(prod(shape), size)
        loadings = {
            source: (matrix @ loads.reshape(size, loads.shape[-1])).reshape(*shape, loads.shape[-1])
            for source, loads in self.loadings.items()
        }
        return Quantity((matrix @ self.value.ravel()).reshape(shape), loadings)

    def between(self, matrix: Floats) -> "Quantity":
        """matrix @ self @ matrix.T."""
        return self.map(lambda part: np.einsum("ai,bk,ik...->ab...", matrix, matrix, part))

    def __getitem__(self, index: Any) -> "Quantity":
        return self.map(lambda part: part[index])

    def __add__(self, other: "Quantity | ArrayLike") -> "Quantity":
        other = _lift(other)
        return _chain(self.value + other.value, (self, 1.0), (other, 1.0))

    __radd__ = __add__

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

    @property
    def _errors(self) -> list[Source]:
        return [source for source in self.loadings if source.guides is None]

    def _df(self, source: Source) -> Floats | float:
        if isinstance(source.df, int | float):
            return source.df
        loads = self.loadings[source]
        return source.df.of(loads.reshape(self.value.size, loads.shape[-1])).reshape(
            self.value.shape
        )

    def _variance(self, source: Source) -> Floats:
        return np.square(self.loadings[source]).sum(axis=-1)


def known(value: ArrayLike) -> Quantity:
    """A quantity without error."""
    return Quantity(np.asarray(value, float))


def from_covariance(value: Floats, vcov: Floats, source: str = "fit") -> Quantity:
    """A vector whose covariance is taken as known."""
    return Quantity(value, {Source(source): square_root(vcov)})


def square_root(vcov: Floats) -> Floats:
    """Loadings that have this covariance, which may be singular."""
    scales = np.sqrt(vcov.diagonal())
    safe = np.where(scales > 0, scales, 1.0)
    sizes, directions = np.linalg.eigh(vcov / np.outer(safe, safe))
    return scales[:, None] * directions * np.sqrt(np.maximum(sizes, 0.0))


def stack(parts: Sequence[Quantity]) -> Quantity:
    """One vector of the entries of all the parts."""
    widths = {source: v.shape[-1] for part in parts for source, v in part.loadings.items()}

    def rows(part: Quantity, source: Source) -> Floats:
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
    loadings: dict[Source, Floats] = {}
    for quantity, slope in terms:
        for source, loads in quantity.through(value, slope).loadings.items():
            loadings[source] = loadings[source] + loads if source in loadings else loads
    return Quantity(np.asarray(value), loadings)

"""Central first and second differences of a function of a few variables."""

from collections.abc import Callable
from functools import cache

import numpy as np

from latentscale.arrays import Floats

_pairs = cache(np.triu_indices)


@cache
def stencil(size: int) -> Floats:
    """(S, size) unit offsets: zero, then +arms, then -arms. The arms are each axis, then pairs."""
    axes, (first, second) = np.eye(size), _pairs(size, 1)
    arms = np.vstack([axes, axes[first] + axes[second]])
    return np.vstack([np.zeros(size), arms, -arms])


def from_stencil(values: Floats, size: int, width: float) -> tuple[Floats, Floats]:
    """Gradient (size, ...) and Hessian (size, size, ...) from values (S, ...) at the offsets."""
    up, down = values[1:].reshape(2, len(values) // 2, *values.shape[1:])
    bends, (first, second) = up + down - 2 * values[0], _pairs(size, 1)
    hessian = np.empty((size, size, *values.shape[1:]))
    hessian[range(size), range(size)] = bends[:size]
    mixed = (bends[size:] - bends[first] - bends[second]) / 2
    hessian[first, second] = hessian[second, first] = mixed
    return (up - down)[:size] / (2 * width), hessian / width**2


def differentiate(
    function: Callable[[Floats], float], size: int, width: float
) -> tuple[float, Floats, Floats]:
    """The value, gradient and Hessian of a function at zero."""
    values = np.array([function(offset) for offset in width * stencil(size)])
    return values[0], *from_stencil(values, size, width)

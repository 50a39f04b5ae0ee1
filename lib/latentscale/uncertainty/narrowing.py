"""Errors from many units, in no more numbers than their covariance needs.

A survey's estimate has a loading for each unit, which may be each respondent. Results that meet
no other quantity need only their covariance, and one model's predictions span few directions.
"""

from collections.abc import Iterable

import numpy as np

from latentscale.arrays import Floats
from latentscale.uncertainty.delta import Quantity, Source, stack
from latentscale.uncertainty.leverage import UNITS
from latentscale.uncertainty.scale_unit import unit_of

_NARROW = 100  # loadings, which are not worth reducing
_NEGLIGIBLE = 1e-7  # of an estimate's error


def narrowed(parts: Iterable[Quantity]) -> Quantity:
    """`stack`, holding one part at a time. Its errors must not be combined with any others."""
    bases, done = dict[Source, Floats](), list[Quantity]()
    for part in parts:
        own = {s: v.reshape(part.value.size, v.shape[-1]) for s, v in part.loadings.items()}
        if not done and unit_of(part)[2] is None:
            bases = {s: v[:0] for s, v in own.items() if _is_wide(s, *v.shape)}
        for source in bases.keys() & own.keys():
            bases[source] = _extended(bases[source], own[source])
            own[source] = own[source] @ bases[source].T
        done.append(Quantity(part.value.ravel(), own))
    for part in done:
        for source in bases.keys() & part.loadings.keys():
            more = len(bases[source]) - part.loadings[source].shape[1]
            part.loadings[source] = np.pad(part.loadings[source], ((0, 0), (0, more)))
    return stack(done)


def _is_wide(source: Source, estimates: int, loadings: int) -> bool:
    alike = source.name == UNITS and isinstance(source.df, float) and not source.correlation
    return alike and loadings > max(estimates, _NARROW)


def _extended(basis: Floats, rows: Floats) -> Floats:
    """Orthonormal rows that span the `basis` and these."""
    rest = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-300)
    rest -= rest @ basis.T @ basis
    _, sizes, new = np.linalg.svd(rest, full_matrices=False)
    if not len(new := new[sizes > _NEGLIGIBLE]):
        return basis
    return np.vstack([basis, new - new @ basis.T @ basis])

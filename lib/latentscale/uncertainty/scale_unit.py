"""Tests that do not depend on which row sets the unit of a model with `scale`.

Effects are in units of the error of one kind of row, such as a factor's first level. An effect
is therefore b = c exp(u), where c is in units of the average row's error and u is the log of that
error's SD. If the first level is rare, u is poorly known, and so is every b. But b is zero just
when c is, so it is c that is tested, and no choice of unit matters.

A `Quantity` carries how much it moves with u as the loading of a source that adds no error.
"""

from dataclasses import dataclass

import numpy as np

from latentscale.arrays import Floats
from latentscale.uncertainty.delta import Quantity, Source

_ANGLES = np.linspace(0, 2 * np.pi, 720, endpoint=False)[:, None]


@dataclass(frozen=True, eq=False)
class LogUnit:
    """u. It stands in the place of a `Freedom`, which its source has no use for."""

    estimate: Quantity


def in_unit(one: Quantity, slopes: Floats, log_unit: Quantity) -> Quantity:
    """`one`, with its derivatives by u."""
    source = Source("unit", LogUnit(log_unit), guides="")  # type: ignore[arg-type]
    return Quantity(one.value, one.loadings | {source: np.asarray(slopes)[..., None]})


def unit_of(one: Quantity) -> tuple[Quantity, Floats, Quantity | None]:
    """The arguments of `in_unit`; None for u if there is no such unit."""
    for source, loads in one.loadings.items():
        if isinstance(source.df, LogUnit):
            rest = {other: own for other, own in one.loadings.items() if other != source}
            return Quantity(one.value, rest), loads[..., 0], source.df.estimate
    return one, 0 * one.value, None


def tested(one: Quantity) -> Quantity:
    """`one` with the error that is left if the average row's unit is held still."""
    plain, slopes, log_unit = unit_of(one)
    return one if log_unit is None else plain - log_unit.at(0.0) * slopes


def unit_limits(one: Quantity, multiple: Floats) -> tuple[Floats, Floats]:
    """The least and the most of c exp(u), while their errors together stay within a `multiple`.

    The interval leaves out zero just when the test of c rejects.
    """
    (_, slopes, log_unit), own = unit_of(one), tested(one)
    assert log_unit is not None
    se, spread = own.se, log_unit.se
    covariance = ((own + log_unit).se ** 2 - se**2 - spread**2) / 2
    angles = _ANGLES.reshape(-1, *[1] * one.value.ndim)
    turn = np.arccos(np.clip(covariance / np.maximum(se * spread, 1e-300), -1, 1))
    moved, growth = (
        multiple * se * np.cos(angles),
        np.expm1(multiple * spread * np.cos(angles - turn)),
    )
    values = one.value + moved + (slopes + moved * (abs(slopes) > 1e-9 * se)) * growth
    return values.min(axis=0), values.max(axis=0)

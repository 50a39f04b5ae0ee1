"""What changes from one model to a larger one: a column's effect, and the variances."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from latentscale.arrays import Floats
from latentscale.comparison.common_scale import CommonScale
from latentscale.comparison.embedding import fixed_basis
from latentscale.comparison.latent import linear_design
from latentscale.estimators import Problem
from latentscale.uncertainty.delta import Quantity


class Effect(NamedTuple):
    """A column's coefficient in the smaller model, in the larger, and the difference."""

    total: Quantity
    direct: Quantity
    indirect: Quantity


def effect(solution: CommonScale, models: tuple[int, int], columns: tuple[int, int]) -> Effect:
    """The effect of the column that has these positions in the two `models`."""
    pairs = list(zip(models, columns, strict=True))
    total, direct = (solution.models[model].coefficients[column] for model, column in pairs)
    joint = solution.joint or solution.models
    before, after = (joint[model].coefficients[column] for model, column in pairs)
    return Effect(total, direct, before - after)


def mediator_loadings(larger: Problem, full: Problem) -> Floats:
    """(p_full, p) the larger model's columns as sums of the full model's `linear_design`."""
    basis = fixed_basis(full)
    return basis.inverse @ basis.express(linear_design(larger))[:, int(full.family == "ordinal") :]


def mediated_parts(
    solution: CommonScale,
    models: tuple[int, int],
    column: int,
    loadings: Floats,
    mediators: Sequence[Sequence[int]],
) -> list[Quantity]:
    """Each mediator's part of an indirect effect.

    A part is the mediator's coefficient in the larger model, times the key column's in a
    regression of the mediator under the smaller model's own covariance. `column` is the key's
    position in the smaller model's `linear_design`, and `mediators` are columns of the larger.
    """
    assert solution.regressions is not None
    regression, larger = solution.regressions[models[0]], solution.models[models[1]]
    return [
        regression(larger.coefficients[list(columns)].dot(loadings[:, list(columns)]))[column]
        for columns in mediators
    ]


def share_interval(
    part: Quantity, whole: Quantity, level: float, units: float
) -> tuple[float, float]:
    """Fieller's interval for part / whole; unbounded if the whole may be zero.

    The delta method fails for a ratio whose denominator is imprecise. This interval holds every
    share s for which part - s whole does not differ from zero.
    """
    quantile = max(float(one.quantile(level, units)) for one in (part, whole))
    covariance = (part.se**2 + whole.se**2 - (part - whole).se ** 2) / 2
    square = whole.value**2 - (quantile * whole.se) ** 2
    if not square > 0:
        return -np.inf, np.inf
    centre = (part.value * whole.value - quantile**2 * covariance) / square
    width = np.sqrt(
        np.maximum(centre**2 - (part.value**2 - (quantile * part.se) ** 2) / square, 0.0)
    )
    return float(centre - width), float(centre + width)


def variance_interval(variance: Quantity, level: float, units: float) -> tuple[float, float]:
    """Wald limits for a variance's logarithm, carried back; NaN for a variance of zero."""
    if not variance.value > 0:
        return np.nan, np.nan
    with np.errstate(over="ignore"):
        ratio = np.exp(variance.quantile(level, units) * variance.se / variance.value)
    return float(variance.value / ratio), float(variance.value * ratio)

"""What changes from one model to a larger one: a column's effect, and each mediator's part."""

from collections.abc import Sequence
from typing import NamedTuple

from latentscale.arrays import Floats
from latentscale.comparison.common_scale import CommonScale
from latentscale.comparison.embedding import fixed_basis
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
    return basis.inverse @ basis.express(larger.linear_design)[:, int(full.family == "ordinal") :]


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

"""What changes from one model to a larger one: a column's effect, and each mediator's part."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from latentscale.arrays import Floats
from latentscale.comparison.common_scale import CommonScale, linear_coefficients
from latentscale.comparison.embedding import fixed_basis
from latentscale.estimators import Problem
from latentscale.uncertainty.delta import Quantity, known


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


class Product(NamedTuple):
    """An estimate that sums products of coefficients and the paths to their columns."""

    estimate: Quantity
    coefficients: Quantity
    """On the full model's `linear_design`."""
    error: Callable[[Floats], Quantity]
    """The paths' error, for known coefficients."""


def indirect_product(
    solution: CommonScale, full: Problem, models: tuple[int, int], columns: tuple[int, int]
) -> Product:
    """The indirect effect of `effect`, for a method that has `regressions`."""
    regressions, first = solution.regressions or (), int(full.family == "ordinal")

    def error(coefficients: Floats) -> Quantity:
        before, after = (
            regressions[model](known(coefficients))[first + column]
            if model < len(regressions)
            else known(0.0)
            for model, column in zip(models, columns, strict=True)
        )
        return before - after

    coefficients = linear_coefficients(full, solution.models[-1].coefficients)
    return Product(effect(solution, models, columns).indirect, coefficients, error)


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
) -> list[Product]:
    """Each mediator's part of an indirect effect.

    A part is the mediator's coefficient in the larger model, times the key column's in a
    regression of the mediator under the smaller model's own covariance. `column` is the key's
    position in the smaller model's `linear_design`, and `mediators` are columns of the larger.
    """
    assert solution.regressions is not None
    regression, larger = solution.regressions[models[0]], solution.models[models[1]]
    sums = (larger.coefficients[list(own)].dot(loadings[:, list(own)]) for own in mediators)
    return [
        Product(
            regression(one)[column], one, lambda known_sum: regression(known(known_sum))[column]
        )
        for one in sums
    ]

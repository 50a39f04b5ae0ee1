"""What changes from one model to a larger one: a column's effect, and each mediator's part."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from latentscale.arrays import Floats
from latentscale.comparison.common_scale import CommonScale, ScaledModel, linear_coefficients
from latentscale.comparison.embedding import fixed_basis
from latentscale.comparison.mediators import Interaction
from latentscale.estimators import Problem
from latentscale.uncertainty.delta import Quantity, known


class Effect(NamedTuple):
    """A column's coefficient in the smaller model, in the larger, and the difference."""

    total: Quantity
    direct: Quantity
    indirect: Quantity


def effect(
    solution: CommonScale,
    models: tuple[int, int],
    columns: tuple[int, int],
    interactions: Mapping[int, Interaction] | None = None,
) -> Effect:
    """The effect of the column that has these positions in the two `models`."""

    def both(group: tuple[ScaledModel, ...]) -> tuple[Quantity, Quantity]:
        before, after = (group[model].coefficients for model in models)
        return before[columns[0]], after[columns[1]] + _averaged(
            solution, after, interactions or {}
        )

    before, after = both(solution.joint or solution.models)
    return Effect(*both(solution.models), before - after)


def _averaged(
    solution: CommonScale, coefficients: Quantity, interactions: Mapping[int, Interaction]
) -> Quantity:
    """What interactions add to a direct effect."""
    total = sum((coefficients[at] * one.weight for at, one in interactions.items()), known(0.0))
    if interactions and solution.units:
        influences = [coefficients.value[at] * one.influence for at, one in interactions.items()]
        total += solution.units.error_of_mean(np.sum(influences, axis=0))
    return total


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
    regressions, first = solution.regressions or (), int(full.has_thresholds)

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


def mediated_parts(
    solution: CommonScale,
    problems: Sequence[Problem],
    models: tuple[int, int],
    column: int,
    interactions: Mapping[int, Interaction],
    mediators: Sequence[list[int]],
) -> list[Product]:
    """Each mediator's part of an indirect effect.

    A part is the mediator's coefficient in the larger model, times the key `column`'s in a
    regression of the mediator under the smaller model's own covariance. `mediators` are columns of
    the larger model. What their `interactions` add to the direct effect is taken off.
    """
    if not mediators or solution.regressions is None:
        return []
    regression, larger = solution.regressions[models[0]], solution.models[models[1]].coefficients
    basis, first = fixed_basis(problems[-1]), int(problems[-1].has_thresholds)
    loadings = basis.inverse @ basis.express(problems[models[1]].x)

    def part(own: list[int]) -> Product:
        total = larger[own].dot(loadings[:, own])
        direct = _averaged(
            solution, larger, {at: interactions[at] for at in own if at in interactions}
        )
        estimate = regression(total)[first + column] - direct
        return Product(estimate, total, lambda sums: regression(known(sums))[first + column])

    return list(map(part, mediators))

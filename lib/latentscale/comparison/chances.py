"""A decomposition on the scale of probabilities, as Stata's `khb, ape` gives at one level.

The direct effect is the full model's average marginal effect. For the total, a change in the key
predictor also moves the latent response by the indirect effect, as it would through the mediators.
All else about a row stays as it is, so both are effects in the same population.
"""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from latentscale.arrays import Floats
from latentscale.comparison.analysis import Analysis
from latentscale.comparison.common_scale import CommonScale
from latentscale.comparison.decomposition import REWEIGHTING, Key, columns_of, joined, negligible
from latentscale.comparison.effects import Effect
from latentscale.comparison.mediators import read_by
from latentscale.comparison.methods import DERIVED
from latentscale.errors import ModelError
from latentscale.estimators import Estimate, Problem
from latentscale.inference.counterfactual import Counterfactual, counterfactuals, levels_of
from latentscale.inference.labels import Labels
from latentscale.inference.prediction import outcome_labels
from latentscale.inference.variance import error_variance
from latentscale.uncertainty.delta import Quantity, known, stack


@dataclass(frozen=True)
class _Carried(Counterfactual):
    """Rows in which a change to some `columns`, from their `origin`, has an `extra` effect."""

    _: KW_ONLY
    columns: list[int]
    origin: Floats
    vector: Quantity
    extra: Quantity

    def averages(self, name: str, values: Sequence[Any]) -> Iterator[Quantity]:
        return (self.setting(name, value).average() for value in values)

    @property
    def model(self) -> tuple[Problem, Estimate, Quantity]:
        rows, estimate = self.rows, self.fit.estimate
        end = estimate.layout.coefficients.stop
        return (
            replace(rows, x=np.hstack([rows.x, rows.x[:, self.columns] - self.origin])),
            replace(estimate, coefficients=np.append(estimate.coefficients, self.extra.value)),
            stack([self.vector[:end], self.extra, self.vector[end:]]),
        )


def decompose_chances(
    analysis: Analysis, term: str, pair: tuple[int, int], alpha: float, detail: bool, category: Any
) -> pd.DataFrame:
    """The effects of the predictor that `term` reads; see `Comparison.decompose`."""
    smaller, full = analysis.designs[pair[0]], analysis.designs[-1]
    names = columns_of(term, smaller, analysis.designs[pair[1]])
    if analysis.method not in DERIVED or analysis.options["bootstrap"]:
        raise ModelError('Probabilities need the default method or "khb", without bootstrap=.')
    if len(variables := read_by(smaller, names[0])) != 1:
        count = "several predictors" if variables else "no predictor"
        raise ModelError(f"{term!r} reads {count}. Name one, for its average effect.")
    (variable,) = variables
    moved = [name for name in smaller.columns if variable in read_by(smaller, name)]
    keys = [Key(analysis, columns_of(name, smaller, full)[0], pair, detail) for name in moved]
    mediators = [*keys[moved.index(names[0])].mediators]
    rows = [*Effect._fields, *mediators, *[REWEIGHTING] * bool(mediators)]
    (blocks, contrasts), (sums, event) = (
        _contrasts(analysis, variable, names),
        Labels.of(full).sums(category),
    )

    def statistic(one: Analysis, solution: CommonScale) -> list[Quantity]:
        found = _effects(one, solution, variable, keys, mediators)
        return [
            row.dot(np.outer(contrast, own))
            for contrast in contrasts
            for row in found
            for own in sums
        ]

    table, tables = analysis.table(statistic, alpha, resample=False)[0], {}
    categories = outcome_labels(full)
    index = pd.MultiIndex.from_product([rows, categories], names=["effect", categories.name])
    for at, name in enumerate(blocks):
        own = table.iloc[at * len(rows) * len(sums) :][: len(rows) * len(sums)]
        own = own.set_axis(pd.Index(rows, name="effect") if event else index)
        if mediators and negligible(own.loc[[REWEIGHTING], "estimate"], own["se"].max()).all():
            own = own[own.index.get_level_values("effect") != REWEIGHTING]
        tables[name] = own
    where = {"event": event} if event else {"categories": categories.name}
    return joined(analysis, tables, unit="points", alpha=alpha, **where)


def _contrasts(analysis: Analysis, variable: str, names: list[str]) -> tuple[list[str], Floats]:
    """A name for each effect, and its weights on the slope or the contrasts with the first level.

    A factor keeps the model's reference level.
    """
    design = analysis.designs[-1]
    if (levels := levels_of(design, variable)) is None:
        return [variable], np.ones((1, 1))
    labels, own = (
        Labels.of(design),
        dict(zip(map(str, levels), np.eye(len(levels))[:, 1:], strict=True)),
    )
    pieces = [labels.pieces(name)[0] for name in names]
    if all(piece.coding == "T" and piece.level in own for piece in pieces):
        base = own[labels.references[variable]]
        return names, np.array([own[str(piece.level)] - base for piece in pieces])
    named = [f"{variable}: {level} - {levels[0]}" for level in levels[1:]]
    return named if levels[2:] else [variable], np.eye(len(named))


def _effects(
    analysis: Analysis, solution: CommonScale, variable: str, keys: list[Key], mediators: list[str]
) -> list[Quantity]:
    """The total, direct and indirect effects and its parts, each by contrast and category."""
    fit, vector = analysis.full, solution.vector
    assert vector is not None
    factor = (
        solution.models[-1].variance.residual
        / error_variance(fit.design.problem, fit.estimate, vector)
    ) ** 0.5
    ((_, rows),) = counterfactuals(fit, None, "population")
    columns = [fit.design.columns.index(key.name) for key in keys]
    last = [
        replace(key, pair=(key.pair[0], len(solution.models) - 1), detail=False) for key in keys
    ]
    fitted = stack([key.effects(analysis, solution)[0].direct for key in last])

    def marginal(coefficients: Quantity) -> Quantity:
        carried = _Carried(
            *(getattr(rows, one.name) for one in fields(rows)),
            columns=columns, origin=rows.rows.x[:, columns], vector=vector,
            extra=(coefficients - fitted) / factor,
        )  # fmt: skip
        found = [effect for _, effect in carried.effects(variable, as_fitted=True)]
        return stack(found)[np.arange(len(found) * found[0].value.size).reshape(len(found), -1)]

    found = [key.effects(analysis, solution) for key in keys]
    before, after = (stack([effect[at] for effect, _ in found]) for at in (0, 1))
    total, direct = marginal(before), marginal(after)
    if not mediators:
        return [total, direct, total - direct]
    parts = [
        stack([own[name].estimate if name in own else known(0.0) for _, own in found])
        for name in mediators
    ]
    parts.append(before - after - sum(parts, known(0.0)))
    # Each part is taken halfway between the two models. The little that the curve's bend leaves
    # over is shared by their sizes.
    middle = (before + after) * 0.5
    parts = [marginal(middle + part * 0.5) - marginal(middle - part * 0.5) for part in parts]
    sizes, left = (
        np.abs([part.value for part in parts]) + 1e-300,
        total - direct - sum(parts, known(0.0)),
    )
    shares = zip(parts, sizes / sizes.sum(axis=0), strict=True)
    return [total, direct, total - direct, *(part + left * share for part, share in shares)]

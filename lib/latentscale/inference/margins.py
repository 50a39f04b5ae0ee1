"""Predictions averaged over the fitted rows, and their slopes and contrasts.

Standard errors are by the delta method. They take the predictors as fixed, except in a survey,
whose averages stand for those of its population.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pandas as pd
from pandas.api.types import is_list_like

from latentscale.data.columns import as_list
from latentscale.errors import ModelError
from latentscale.inference.about import AVERAGED
from latentscale.inference.counterfactual import Averages, as_grid, counterfactuals, with_errors
from latentscale.inference.parameters import Parameters
from latentscale.inference.prediction import (
    about_predictions,
    outcome_labels,
    prediction_columns,
    unused,
)
from latentscale.inference.probabilities import Kind
from latentscale.uncertainty.delta import Quantity
from latentscale.uncertainty.intervals import wald_columns


def average_predictions(
    fit: Parameters,
    at: Mapping[str, Any] | None = None,
    *,
    kind: Kind = "population",
    alpha: float = 0.05,
) -> pd.DataFrame:
    """Predictions averaged over the fitted rows (predictive margins).

    `at={"age": [30, 50]}` sets every row to each value in turn, and to each combination if it
    names several predictors. `kind` is "population" or "typical".
    """

    def averages(one: Parameters) -> Averages:
        return ((setting, rows.average()) for setting, rows in counterfactuals(one, at, kind))

    collected, index = _collect(fit, averages, list(at or ()))
    table = pd.DataFrame(prediction_columns(fit, collected, alpha), index=index)
    return about_predictions(fit, "Average predictions", "percent", alpha).on(
        table, note=AVERAGED["sample"]
    )


def marginal_effects(
    fit: Parameters,
    variables: str | Sequence[str] | None = None,
    *,
    at: Mapping[str, Any] | None = None,
    kind: Kind = "population",
    alpha: float = 0.05,
) -> pd.DataFrame:
    """Average marginal effects on the probability of each category.

    A numeric predictor gets its mean slope, through every term that reads it. A factor, or a
    number with only two values, gets each level's contrast with the first. By default all
    predictors are given. A count whose slope is infinite, as that of its root is at zero, gets the
    effect of adding 1. `at` and `kind` are as in `average_predictions`.
    """
    design = fit.design
    at = as_grid(at)
    if variables is None:
        variables = [n for n in design.predictors if n not in at] or design.predictors
    names = as_list(variables)
    if not names:
        raise ModelError("There is no predictor to give a marginal effect for.")

    def effects(one: Parameters) -> Averages:
        for setting, rows in counterfactuals(one, at, kind):
            for name in names:
                for label, effect in rows.effects(name, as_fitted=not at):
                    yield (*setting, name, label), effect

    return _effect_table(fit, effects, at, alpha)


def contrast(
    fit: Parameters,
    variable: str,
    start: Any,
    end: Any,
    *,
    at: Mapping[str, Any] | None = None,
    kind: Kind = "population",
    alpha: float = 0.05,
) -> pd.DataFrame:
    """The average change in each probability when a predictor goes from `start` to `end`."""
    if is_list_like(start) or is_list_like(end):
        raise ModelError(f"A contrast compares two single values of {variable!r}.")

    def effects(one: Parameters) -> Averages:
        for setting, rows in counterfactuals(one, at, kind):
            before, after = (rows.setting(variable, value).average() for value in (start, end))
            yield (*setting, variable, f"{end} - {start}"), after - before

    return _effect_table(fit, effects, at, alpha)


def _collect(
    fit: Parameters, compute: Callable[[Parameters], Averages], names: list[str]
) -> tuple[Quantity, pd.Index]:
    """The results with their errors, one per key and category."""
    (collected, results), labels = with_errors(fit, compute), outcome_labels(fit.design)
    keys = [(*key, label) for key in results for label in labels]
    # Levels in their order of appearance, which pandas then counts as sorted.
    codes, levels = zip(
        *(pd.Series(part).factorize() for part in zip(*keys, strict=True)), strict=True
    )
    index = pd.MultiIndex(levels, codes, names=[*names, labels.name]) if names else labels
    return collected, index


def _effect_table(
    fit: Parameters,
    effects: Callable[[Parameters], Averages],
    at: Mapping[str, Any] | None,
    alpha: float,
) -> pd.DataFrame:
    collected, index = _collect(
        fit,
        effects,
        [
            *(at or ()),
            *(
                unused(name, fit.design) if name in (at or ()) else name
                for name in ("variable", "contrast")
            ),
        ],
    )
    table = pd.DataFrame(wald_columns(collected, alpha), index=index)
    return about_predictions(fit, "Average marginal effects", "points", alpha).on(
        table, note=AVERAGED["sample"]
    )

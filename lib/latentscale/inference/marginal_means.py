"""Marginal means, and the marginal effects of each group, as `Estimates` that can be compared."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from math import prod
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from latentscale.arrays import Floats
from latentscale.data.columns import as_list
from latentscale.errors import EmptyCellError, LimitError, ModelError
from latentscale.inference.about import AVERAGED, About, Unit, latent_unit
from latentscale.inference.contrasts import Estimates
from latentscale.inference.counterfactual import (
    Averages,
    Counterfactual,
    Key,
    as_grid,
    check_kind,
    check_predictor,
    counterfactuals,
    levels_of,
    with_errors,
)
from latentscale.inference.parameters import Parameters
from latentscale.inference.prediction import outcome_labels
from latentscale.inference.probabilities import Kind
from latentscale.limits import MAX_GRID
from latentscale.messages import listing

Names = str | Sequence[str]

_SCALES = ("latent", "probability", "score")


def means(
    fit: Parameters,
    variables: Names,
    by: Names = (),
    *,
    at: Mapping[str, Any] | None = None,
    scale: str = "latent",
    over: str = "grid",
    kind: Kind = "population",
) -> Estimates:
    """The estimated mean at each level of some predictors, as R's emmeans gives it.

    A mean that needs an empty cell of `interaction(a, b)` has no estimate, and is left out.

    Parameters
    ----------
    variables : str or list of str
        The predictors whose levels are to be compared.
    by : str or list of str
        Predictors within whose levels the comparisons are made.
    at : dict, optional
        The values to use for any predictor. By default a factor takes all its levels, and a
        number its mean.
    scale : {"latent", "probability", "score"}
        The latent response, less the mean threshold; each category's probability; or the mean of
        the categories' numbers, which are 1, 2, 3 and so on where they have labels.
    over : {"grid", "sample"}
        The other predictors are averaged over a grid of their levels, with equal weights, or over
        the fitted rows.
    kind : {"population", "typical"}
        As in `predict`.
    """

    def mean(rows: Counterfactual) -> Averages:
        yield (), rows.average()

    return _estimates(fit, mean, as_list(variables), as_list(by), [], at, scale, over, kind)


def group_effects(
    fit: Parameters,
    variable: str,
    by: Names,
    *,
    at: Mapping[str, Any] | None = None,
    scale: str = "probability",
    over: str = "sample",
    kind: Kind = "population",
) -> Estimates:
    """The marginal effect of a predictor in each group, which `pairs()` then compares.

    Every row is put in each group of `by` in turn, so the groups are alike in all else. The model
    needs an interaction or a `scale` for their effects to differ by more than the curve's bend.
    The options are those of `means`, with other defaults.
    """
    check_predictor(fit.design, variable)

    def effects(rows: Counterfactual) -> Averages:
        return (((label,), one) for label, one in rows.effects(variable, as_fitted=False))

    return _estimates(
        fit, effects, as_list(by), [], [f"effect of {variable}"], at, scale, over, kind
    )


def _estimates(
    fit: Parameters,
    measure: Callable[[Counterfactual], Averages],
    across: list[str],
    by: list[str],
    measured: list[str],
    at: Mapping[str, Any] | None,
    scale: str,
    over: str,
    kind: Kind,
) -> Estimates:
    for name, value, allowed in (("scale", scale, _SCALES), ("over", over, AVERAGED)):
        if value not in allowed:
            raise ModelError(f"{name} must be one of {listing(allowed)}, not {value!r}.")
    shown, given = [*by, *reversed(across)], as_grid(at)  # so the first changes fastest
    if not across or len(set(shown)) < len(shown):
        raise ModelError(
            "Name at least one predictor to compare the levels of, and each only once."
        )
    for name in (*shown, *given):
        check_predictor(fit.design, name)
    check_kind(kind)
    if scale == "probability" and fit.design.problem.is_linear:
        scale = "latent"
    values = as_grid({name: given.get(name) or _typical(fit, name) for name in shown})
    to_scale = _to_scale(fit, scale)

    def compute(one: Parameters) -> Averages:
        found = False
        for setting, rows in _cells(one, values, given, over, kind):
            with suppress(EmptyCellError):
                for key, result in measure(replace(rows, latent=scale == "latent")):
                    found = True
                    yield (*setting, *key), result if to_scale is None else result.dot(to_scale)
        if not found:
            raise EmptyCellError(
                "Each of these means needs a combination of levels that no row has."
            )

    quantity, keys = with_errors(fit, compute)
    labels = pd.DataFrame(keys, columns=[*shown, *measured])[[*across, *by, *measured]]
    outcome = outcome_labels(fit.design)
    if scale == "probability" and fit.design.problem.has_thresholds:
        labels = labels.merge(outcome.to_frame(index=False), how="cross")
    title = f"{'Effects' if measured else 'Means'} on the {scale} scale, averaged over the {over}"
    units: dict[str, Unit] = {"latent": latent_unit(fit), "score": "score"}
    unit = units.get(scale, "points" if measured else "percent")
    what = "Average marginal effects" if measured else "Means"
    about = About.of(fit, what, unit, first=True, means=not measured, note=AVERAGED[over])
    if scale == "probability" and fit.design.problem.has_thresholds:
        about = replace(about, categories=outcome.name)
    elif scale == "probability":
        about = replace(about, event=about.labels.categories[1:])
    return Estimates(title, labels, quantity, tuple(across), fit.sampling.robust, about)


def _typical(fit: Parameters, name: str) -> list[Any]:
    return levels_of(fit.design, name) or [
        float(fit._pooled(lambda one: one.design.problem.average_shares @ one.design.frame[name]))
    ]


def _to_scale(fit: Parameters, scale: str) -> Floats | None:
    """The matrix that takes the categories' probabilities to the scale, where one is needed."""
    if scale == "latent" or fit.design.problem.is_linear:
        return None
    if scale == "probability":
        return None if fit.design.problem.has_thresholds else np.array([[0.0, 1.0]])
    numbers = all(isinstance(category, Real) for category in fit.categories)
    return np.array([fit.categories if numbers else range(1, len(fit.categories) + 1)], float)


def _cells(
    fit: Parameters,
    values: dict[str, list[Any]],
    given: dict[str, list[Any]],
    over: str,
    kind: Kind,
) -> Iterator[tuple[Key, Counterfactual]]:
    """Each combination of the `values`, and the rows that its mean is taken over."""
    others = {name: own for name, own in given.items() if name not in values}
    if over == "sample":
        if many := [name for name, own in others.items() if len(own) > 1]:
            raise ModelError(f"Over the sample, at= takes one value for {listing(many)}.")
        for setting, rows in counterfactuals(fit, values | others, kind):
            yield setting[: len(values)], rows
        return
    rest = {
        name: others.get(name) or _typical(fit, name)
        for name in fit.design.predictors
        if name not in values
    }
    if (size := prod(map(len, (rest | values).values()))) > MAX_GRID:
        raise LimitError(
            f'The grid has {size:,} cells, and the limit is {MAX_GRID:,}. Use over="sample", '
            "or fix some factors with at=."
        )
    frame = pd.DataFrame(list(product(*rest.values())), columns=list(rest))
    grid = Counterfactual(fit, kind, frame, np.full(len(frame), 1 / len(frame)))
    for setting in product(*values.values()):
        yield setting, replace(grid, frame=frame.assign(**dict(zip(values, setting, strict=True))))

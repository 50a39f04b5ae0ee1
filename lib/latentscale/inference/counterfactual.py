"""Rows with some predictors set to chosen values, and the averages of their predictions."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from math import prod
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from latentscale.arrays import Floats, Ints
from latentscale.data.columns import as_list
from latentscale.data.design import Design
from latentscale.errors import DataError, LimitError, ModelError
from latentscale.estimators import Estimate, Problem
from latentscale.inference.parameters import Parameters
from latentscale.inference.prediction import encode
from latentscale.inference.probabilities import Kind, refuse_crossed, summed_with_jacobian
from latentscale.limits import MAX_SETTINGS
from latentscale.messages import listing, plain
from latentscale.progress import tracked
from latentscale.uncertainty.delta import Quantity
from latentscale.uncertainty.narrowing import narrowed
from latentscale.uncertainty.sandwich import Units
from latentscale.uncertainty.scale_unit import unit_of

Key = tuple[Any, ...]
Averages = Iterator[tuple[Key, Quantity]]
"""Results for each category, after the values that were set."""

_STEP = 1e-5  # of a predictor's SD
_STEEPER = 1.2  # an infinite slope grows by more when the step is cut to a sixteenth
_JUMP = 0.05  # of a column's range: no smooth term moves so far in one step


def levels_of(design: Design, name: str) -> list[Any] | None:
    """The values of a predictor that is a factor or has only two; None for other numbers."""
    check_predictor(design, name)
    if not design.is_factor(name):
        return None
    if isinstance((column := design.frame[name]).dtype, pd.CategoricalDtype):
        return list(column.cat.categories)
    return [plain(value) for value in np.unique(column)]


def check_predictor(design: Design, name: str) -> None:
    """Refuse a name that no term reads."""
    if name not in design.predictors:
        known = listing(design.predictors) or "none"
        raise ModelError(f"{name!r} is not a predictor of this model. Its predictors: {known}.")


@dataclass(frozen=True)
class Counterfactual:
    """The distinct fitted rows, perhaps with predictors changed, and each one's share."""

    fit: Parameters
    kind: Kind
    frame: pd.DataFrame
    shares: Floats
    sample: tuple[Units, Ints] | None = None
    """A survey's units, and each fitted row's place in `frame`. Its averages stand for the
    population's, so they have the error of having sampled the predictors too."""
    latent: bool = False
    """Whether to average the latent response, less the mean threshold, and not the predictions."""

    def setting(self, name: str, value: Any) -> Self:
        check_predictor(self.fit.design, name)
        frame = self.frame.copy(deep=False)
        frame[name] = value
        return replace(self, frame=frame)

    @cached_property
    def rows(self) -> Problem:
        rows, complete, _ = encode(self.fit.design, self.frame, self.kind)
        if not complete.all():
            raise DataError("A predictor was set to a value that counts as missing.")
        return rows

    @property
    def model(self) -> tuple[Problem, Estimate, Quantity]:
        """The rows, the estimate that predicts them, and its `vector` with its error."""
        return self.rows, self.fit.estimate, self.fit._vector

    def average(self, divisor: Floats | float = 1.0) -> Quantity:
        """(C,) the mean of the predictions over `divisor`."""
        return next(self._shifted(divisor, None))

    def averages(self, name: str, values: Sequence[Any]) -> Iterator[Quantity]:
        """`average` with a predictor set to each value in turn."""
        if not _is_additive(self.fit.design, name):
            return (self.setting(name, value).average() for value in values)
        # A value then moves every row's columns alike, so one row shows how.
        copies = replace(self, frame=self.frame.iloc[[0] * len(values)])
        x = copies.setting(name, values).rows.x
        return self.setting(name, values[0])._shifted(1.0, x - x[0])

    def _shifted(self, divisor: Floats | float, shifts: Floats | None) -> Iterator[Quantity]:
        (rows, estimate, vector), weights = self.model, self.shares / divisor
        shifts = np.zeros((1, rows.x.shape[1])) if shifts is None else shifts
        found = (self._latent(weights, shift) for shift in shifts)
        if not self.latent:  # probabilities have no unit
            vector = unit_of(vector)[0]
            found = summed_with_jacobian(rows, estimate, self.kind, weights, shifts)  # type: ignore[assignment]
        for values, jacobian in found:
            mean = vector.dot(jacobian).at(weights @ values)
            if self.rows.nominal is not None and not self.latent and mean.value.min() < 0:
                refuse_crossed("many of the rows asked for")
            if self.sample:
                units, places = self.sample
                mean += units.error_of_mean((values.T / divisor).T[places] - mean.value)
            yield mean

    def _latent(self, weights: Floats, shift: Floats) -> tuple[Floats, Floats]:
        estimate, rows = self.fit.estimate, self.rows
        layout, slopes = estimate.layout, np.zeros(estimate.layout.size)
        count = max(len(layout.thresholds), 1)
        values = (rows.x + shift) @ estimate.coefficients - estimate.thresholds.sum() / count
        slopes[layout.coefficients] = weights @ rows.x + weights.sum() * shift
        slopes[layout.thresholds] = -weights.sum() / count
        if rows.nominal is not None:
            values += rows.nominal @ estimate.nominal.mean(axis=1)
            slopes[layout.nominal] = (weights @ rows.nominal)[:, None] / count
        return values[:, None], slopes[None]

    def effects(self, name: str, as_fitted: bool) -> Iterator[tuple[str, Quantity]]:
        """A number's slope, or each level's contrast with the first."""
        if (levels := levels_of(self.fit.design, name)) is None:
            yield _slope(self, name, as_fitted)
            return
        averages = tracked(self.averages(name, levels), f"Marginal effects of {name}", len(levels))
        first = next(averages)
        for level, other in zip(levels[1:], averages, strict=True):
            yield f"{level} - {levels[0]}", other - first


def _is_additive(design: Design, name: str) -> bool:
    """Whether a predictor is read only by ordinary fixed terms that read no other."""
    others = [coding for group in design.groups for coding in group.codings]
    random = (coding.variables for coding in (*others, design.scale_coding) if coding)
    read = design.reads.values()
    alone = all(name not in names or len(names) == 1 for names in read)
    return alone and not design.nominal_columns and not any(name in names for names in random)


def check_kind(kind: Kind) -> None:
    """Refuse predictions that cannot be averaged."""
    if kind == "cluster":
        raise ModelError(
            "Averages are for kind='population' or 'typical'. For given clusters, use "
            "prediction_table(data, kind='cluster')."
        )


def with_errors(
    fit: Parameters, compute: Callable[[Parameters], Averages]
) -> tuple[Quantity, list[Key]]:
    """The averages that `compute` finds in a fit's rows, one after another, and their keys."""
    keys: dict[Parameters, list[Key]] = {}

    def statistic(one: Parameters) -> Quantity:
        own = keys[one] = []
        found = narrowed(own.append(key) or average for key, average in compute(one))  # type: ignore[func-returns-value]
        if own != keys[fit._sets[0]]:
            raise DataError("A predictor has other values, or fewer, in some of the data sets.")
        return found

    return fit._pooled(statistic), keys[fit._sets[0]]


def counterfactuals(
    fit: Parameters, at: Mapping[str, Any] | None, kind: Kind
) -> Iterator[tuple[tuple[Any, ...], Counterfactual]]:
    """Each combination of the values in `at`, and the fitted rows set to it."""
    check_kind(kind)
    grid, design = as_grid(at), fit.design
    # Survey answers repeat, so that the distinct rows are often a small part of all.
    frame, codes = design.frame, np.zeros(len(design.frame), dtype=np.int64)
    if kept := [name for name in design.predictors if name not in grid]:
        codes = frame.reset_index(drop=True).groupby(kept, observed=True).ngroup().to_numpy()
    distinct = frame.iloc[np.unique(codes, return_index=True)[1]]
    shares = np.bincount(codes, design.problem.average_shares)
    sample = (fit.sampling.units(design.problem), codes) if design.survey and kept else None
    for values in product(*grid.values()):
        scenario = Counterfactual(fit, kind, distinct, shares, sample)
        for name, value in zip(grid, values, strict=True):
            scenario = scenario.setting(name, value)
        yield values, scenario


def as_grid(at: Mapping[str, Any] | None) -> dict[str, list[Any]]:
    """The distinct values of each predictor in `at`."""
    if not isinstance(at, Mapping | None):
        raise ModelError("at= takes values by predictor, such as {'age': [30, 50]}.")
    lists = {name: as_list(values) for name, values in (at or {}).items()}
    if nested := [name for name, values in lists.items() if any(map(is_list_like, values))]:
        raise ModelError(f"at= takes one value or one flat list for {listing(nested)}.")
    grid = {name: list(dict.fromkeys(values)) for name, values in lists.items()}
    if not (count := prod(map(len, grid.values()))):
        raise ModelError("at= needs at least one value for each predictor that it names.")
    if count > MAX_SETTINGS:
        raise LimitError(
            f"at= asks for {count:,} combinations, and the limit is {MAX_SETTINGS:,}. "
            "Use a coarser grid, or predict() for single rows."
        )
    return grid


def _slope(scenario: Counterfactual, name: str, as_fitted: bool) -> tuple[str, Quantity]:
    """Central differences in the raw predictor, so that every term that reads it follows.

    Where the slope is infinite, as a root's is at zero, a count gets the effect of one more.
    """
    design = scenario.fit.design
    fitted = design.frame[name].to_numpy(dtype=float)
    values = pd.to_numeric(scenario.frame[name], errors="coerce").to_numpy(dtype=float)
    if not np.isfinite(values).all():
        raise DataError(f"{name!r} was fitted as numbers, so at= must give it numbers.")
    step = _STEP * fitted.std()
    if values.min() > 0:  # as log(x) bends on the scale of x itself
        step = np.clip(_STEP * values, 1e-4 * step, step)
    # Splines and roots may be undefined past the range that was fitted.
    low = np.where(values < fitted.min(), values - step, np.maximum(values - step, fitted.min()))
    high = np.where(values > fitted.max(), values + step, np.minimum(values + step, fitted.max()))
    below, above = scenario.setting(name, low), scenario.setting(name, high)
    moved = np.abs(_columns(above.rows) - _columns(below.rows))
    ranges = np.ptp(_columns(design.problem), axis=0)
    jumps = moved > _JUMP * ranges
    if jumps.any() or (as_fitted and not moved.any()):
        raise ModelError(
            f"The model changes in steps with {name!r}, so it has no slope. Compare two values "
            f"with contrast({name!r}, start, end), and name the other predictors here."
        )
    if (
        ends := np.isin(values, (0, fitted.min(), fitted.max()))
        & (moved > 20 * _STEP * ranges).any(axis=1)
    ).any():
        few = replace(scenario, frame=scenario.frame[ends])
        one, other = (
            _columns(few.setting(name, (values + (end - values) / 16)[ends]).rows)
            for end in (low, high)
        )
        if (16 * np.abs(other - one) > _STEEPER * moved[ends] + _STEP * ranges).any():
            if (fitted % 1).any():
                raise ModelError(
                    f"The model's slope in {name!r} is infinite at {values[ends][0]:g}, so it has "
                    f"no average. Compare two values with contrast({name!r}, start, end)."
                )
            return "+1", scenario.setting(name, values + 1).average() - scenario.average()
    return "slope", above.average(high - low) - below.average(high - low)


def _columns(rows: Problem) -> Floats:
    others = [one for one in (rows.nominal, rows.scale) if one is not None]
    return np.hstack([rows.x, *others, *(factor.z for factor in rows.factors)])

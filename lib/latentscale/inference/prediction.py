"""Predictions for rows of data."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from latentscale.arrays import Bools, Floats
from latentscale.data.cases import as_frame
from latentscale.data.design import Design
from latentscale.data.groups import UNSEEN
from latentscale.errors import DataError
from latentscale.estimators import Problem
from latentscale.inference.about import About, Unit
from latentscale.inference.conditional import cluster_error
from latentscale.inference.parameters import Parameters
from latentscale.inference.probabilities import (
    Kind,
    category_probabilities,
    chunks,
    predictor_slopes,
    refuse_crossed,
    threshold_gaps,
    with_jacobian,
)
from latentscale.messages import listing, plain
from latentscale.uncertainty import intervals
from latentscale.uncertainty.delta import Quantity, Source, Uncertain
from latentscale.uncertainty.narrowing import narrowed
from latentscale.uncertainty.scale_unit import unit_of


def outcome_labels(design: Design) -> pd.Index:
    """What is predicted: each category, or the outcome of a linear model."""
    return pd.Index(
        design.categories or [design.outcome], name=unused("category", design), tupleize_cols=False
    )


def unused(name: str, design: Design) -> str:
    """A name for a level of a table's index, which no predictor has."""
    return unused(f"{name}_", design) if name in design.predictors else name


def _rows(fit: Parameters, data: Any, kind: Kind) -> tuple[Problem, Bools, pd.Index]:
    """`encode`, refusing thresholds that cross further than they do in any fitted row."""
    rows, complete, index = encode(fit.design, data, kind)
    least = min(threshold_gaps(fit.design.problem, fit.estimate).min(), 0) - 1e-9
    if crossed := np.count_nonzero(threshold_gaps(rows, fit.estimate) < least):
        refuse_crossed(f"{crossed:,} of the rows asked for")
    return rows, complete, index


def encode(design: Design, data: Any, kind: Kind) -> tuple[Problem, Bools, pd.Index]:
    """The complete rows of `data` as a problem, which rows those are, and the index of all."""
    if data is None:
        return design.problem, np.ones(len(design.problem.y), dtype=bool), design.cases.index
    data = as_frame(data)
    rows = design.encode(data, clusters=kind == "cluster")
    complete = rows.complete
    if kind == "cluster":
        for group, codes in zip(design.groups, rows.codes, strict=True):
            keys = data[list(group.variables)]
            named = keys.notna().all(axis=1).to_numpy()
            if (unseen := complete & named & (codes == UNSEEN)).any():
                found = keys[unseen].drop_duplicates().itertuples(index=False)
                labels = [":".join(str(plain(part)) for part in key) for key in found]
                raise DataError(
                    f"The fitted data have no cluster {listing(labels)} of {group.name!r}, so its "
                    "own effect is unknown. Use kind='population' for a new cluster."
                )
            complete = complete & named
    factors = zip(design.problem.factors, rows.codes, rows.z, strict=True)
    problem = replace(
        design.problem,
        y=np.zeros(len(data)),
        x=rows.x,
        nominal=rows.nominal,
        factors=tuple(replace(factor, codes=codes, z=z) for factor, codes, z in factors),
        weights=None,
        sampling_weights=None,
        population_weights=None,
        pair_weights=None,
        scale=rows.scale,
    )
    return problem.take(np.flatnonzero(complete)), complete, rows.index


def predict(fit: Parameters, data: Any = None, kind: Kind = "population") -> pd.DataFrame:
    """One column of probabilities per category; for a linear model, one of expected values.

    Parameters
    ----------
    data : DataFrame, optional
        By default the fitted rows. A row with a missing predictor gets NaN, and a level that
        the fit did not see is an error.
    kind : {"population", "typical", "cluster"}
        The random effects are integrated out, set to zero, or set to the predicted effects
        of the row's own clusters. Only the last needs the grouping columns, and it refuses
        a cluster that the fit did not see.
    """
    rows, complete, index = _rows(fit, data, kind)
    values = _padded(category_probabilities(rows, fit.estimate, kind), complete)
    return pd.DataFrame(values, index=index, columns=outcome_labels(fit.design).rename(None))


def prediction_table(
    fit: Parameters, data: Any = None, kind: Kind = "population", alpha: float = 0.05
) -> pd.DataFrame:
    """`predict` with standard errors and intervals, one row per row of data and category.

    For a given cluster they include the uncertainty of its effects and, under small-sample
    inference, of their variance. For the other kinds, a quasi-likelihood fit takes that as known.
    """
    if data is None:
        fit._check_one_set()
    index, labels = (
        fit.design.cases.index if data is None else as_frame(data).index,
        outcome_labels(fit.design),
    )
    columns = prediction_columns(fit, fit._pooled(lambda one: _uncertain(one, data, kind)), alpha)
    table = pd.DataFrame(columns, index=index.repeat(len(labels)))
    table = table.set_index(labels.take(np.tile(np.arange(len(labels)), len(index))), append=True)
    return about_predictions(fit, "Predictions", "percent", alpha).on(table)


def about_predictions(fit: Parameters, what: str, unit: Unit, alpha: float) -> About:
    """For a table that has a row for each category."""
    means, unit = unit == "percent", "" if fit.design.problem.is_linear else unit
    return About.of(
        fit, what, unit, means=means, alpha=alpha, categories=outcome_labels(fit.design).name
    )


def _uncertain(fit: Parameters, data: Any, kind: Kind) -> Uncertain:
    """Each row's predictions in turn, with their errors."""
    (rows, complete, _), estimate = _rows(fit, data, kind), fit.estimate
    vector, effects = narrowed([unit_of(fit._vector)[0]]), None
    if kind == "cluster" and rows.factors:
        effects = cluster_error(fit, rows)
    numbers = np.empty((len(rows.x), len(outcome_labels(fit.design)), 3))
    for part in chunks(rows, estimate):
        values, gradient = with_jacobian(piece := rows.take(part), estimate, kind)
        found = Quantity(values)
        if effects is not None:
            variance, response = (whole[part, None] for whole in effects)
            slopes = predictor_slopes(piece, estimate, kind)[:, :, None]
            found = Quantity(values, {Source("effects"): slopes * np.sqrt(variance[..., None])})
            gradient += slopes * response
        found += vector.dot(gradient)
        numbers[part] = np.stack([values, found.se, found.df], axis=-1)
    return Uncertain(*_padded(numbers, complete).reshape(-1, 3).T)


def prediction_columns(
    fit: Parameters, one: Quantity | Uncertain, alpha: float
) -> dict[str, Floats]:
    """Predictions with intervals. Those of probabilities are formed on the logit scale."""
    limits = intervals.wald_limits if fit.design.problem.is_linear else intervals.probability_limits
    return intervals.interval_columns(one, limits(one, alpha))


def _padded(values: Floats, complete: Bools) -> Floats:
    full = np.full((len(complete), *values.shape[1:]), np.nan)
    full[complete] = values
    return full

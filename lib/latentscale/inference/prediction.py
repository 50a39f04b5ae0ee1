"""Predictions for rows of data."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from latentscale.arrays import Bools, Floats
from latentscale.data.cases import as_frame
from latentscale.data.design import Design
from latentscale.data.groups import UNSEEN
from latentscale.errors import DataError
from latentscale.estimators.problem import Problem
from latentscale.inference.probabilities import (
    Kind,
    category_probabilities,
    chunks,
    jacobian,
    predictor_slopes,
    take_rows,
)
from latentscale.inference.tables import critical_value, delta_se
from latentscale.messages import listing, plain

if TYPE_CHECKING:
    from latentscale.inference.result import Fit


def outcome_labels(design: Design) -> pd.Index:
    """What is predicted: each category, or the outcome of a linear model."""
    return pd.Index(design.categories or [design.outcome], name="category", tupleize_cols=False)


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
    )
    return take_rows(problem, np.flatnonzero(complete)), complete, rows.index


def predict(fit: Fit, data: Any, kind: Kind) -> pd.DataFrame:
    """One row per row of data, one column per category."""
    rows, complete, index = encode(fit.design, data, kind)
    values = _padded(category_probabilities(rows, fit.estimate, kind), complete)
    return pd.DataFrame(values, index=index, columns=outcome_labels(fit.design).rename(None))


def prediction_table(fit: Fit, data: Any, kind: Kind, alpha: float) -> pd.DataFrame:
    """One row per row of data and category, with standard errors and intervals."""
    rows, complete, index = encode(fit.design, data, kind)
    values = _padded(category_probabilities(rows, fit.estimate, kind), complete)
    errors = _padded(_standard_errors(fit, rows, kind, values.shape[1]), complete)
    labels = outcome_labels(fit.design)
    table = pd.DataFrame(
        interval_columns(fit, values.ravel(), errors.ravel(), alpha),
        index=index.repeat(len(labels)),
    )
    return table.set_index(labels.take(np.tile(np.arange(len(labels)), len(index))), append=True)


def interval_columns(fit: Fit, values: Floats, se: Floats, alpha: float) -> dict[str, Floats]:
    """Predictions with intervals. Those of probabilities are formed on the logit scale."""
    margin = critical_value(alpha) * se
    if fit.family == "linear":
        low, high = values - margin, values + margin
    else:
        inside = np.clip(values, 1e-15, 1 - 1e-15)
        margin = margin / (inside * (1 - inside))
        low = np.minimum(expit(logit(inside) - margin), values)
        high = np.maximum(expit(logit(inside) + margin), values)
    return {"estimate": values, "se": se, "ci_low": low, "ci_high": high}


def _standard_errors(fit: Fit, rows: Problem, kind: Kind, width: int) -> Floats:
    estimate = fit.estimate
    own_effects = kind == "cluster" and bool(rows.factors)
    if own_effects:
        from latentscale.inference.conditional import random_part_error

        variance, response = random_part_error(fit.design.problem, estimate, rows)
    errors = np.empty((len(rows.x), width))
    for part, piece in chunks(rows, estimate):
        gradient, spread = jacobian(piece, estimate, kind), np.zeros(1)
        if own_effects:
            slopes = predictor_slopes(piece, estimate, kind)
            gradient = gradient + slopes[:, :, None] * response[part, None]
            spread = slopes * np.sqrt(variance[part, None])
        errors[part] = np.hypot(delta_se(gradient, estimate.vcov), spread)
    return errors


def _padded(values: Floats, complete: Bools) -> Floats:
    full = np.full((len(complete), values.shape[1]), np.nan)
    full[complete] = values
    return full

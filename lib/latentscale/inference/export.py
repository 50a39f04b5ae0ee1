"""A fit in the plain types of JSON."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from latentscale.inference.result import Fit


def as_dict(fit: Fit, alpha: float, profile: bool) -> dict[str, Any]:
    """Everything in the summary, under the names of the `Fit`'s attributes."""
    design, record = fit.design, fit.record
    return jsonable(
        {
            "formula": fit.formula,
            "outcome": fit.outcome,
            "family": fit.family,
            "link": fit.link,
            "method": fit.method,
            "approximation": record.approximation,
            "points": record.points,
            "converged": fit.converged,
            "status": record.status,
            "message": record.message,
            "categories": fit.categories,
            "empty_categories": design.empty_categories,
            "event": design.event,
            "nobs": fit.nobs,
            "n_rows": len(design.positions),
            "n_dropped": design.n_dropped,
            "dropped": design.dropped,
            "weights": design.weights,
            "n_clusters": fit.n_clusters,
            "clustered_by": fit.clustered_by,
            "params": fit.params,
            "bse": fit.bse,
            "thresholds": fit.thresholds,
            "thresholds_se": fit.thresholds_se,
            "nominal_effects": fit.nominal_effects,
            "nominal_effects_se": fit.nominal_effects_se,
            "random_cov": fit.random_cov,
            "residual_variance": fit.residual_variance,
            "icc": fit.icc,
            "r_squared": None if design.nominal_columns else fit.r_squared,
            "llf": fit.llf,
            "aic": fit.aic,
            "bic": fit.bic,
            "n_parameters": fit.n_parameters,
            "alpha": alpha,
            "tidy": fit.tidy(alpha, profile=profile).to_dict("records"),
        }
    )


def jsonable(value: Any) -> Any:
    """`value` in dicts, lists, text and finite numbers. A table becomes a dict of its rows."""
    if isinstance(value, pd.DataFrame):
        value = dict(value.iterrows())
    if isinstance(value, Mapping | pd.Series):
        return {str(key): jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [jsonable(item) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, str | int | None) else str(value)

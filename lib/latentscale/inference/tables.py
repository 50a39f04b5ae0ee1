"""A fit's parameters as tables, with their intervals."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from latentscale.arrays import Floats
from latentscale.data.design import Design
from latentscale.errors import ModelError
from latentscale.messages import listing

if TYPE_CHECKING:
    from latentscale.inference.parameters import Parameters

_VARIANCE_COLUMNS = ["component", "group", "term", "estimate", "ci_low", "ci_high"]


def threshold_names(design: Design) -> list[str]:
    """Each threshold, named by the categories on either side: `2|3`."""
    if design.problem.family != "ordinal":
        return []
    return [f"{low}|{high}" for low, high in pairwise(design.categories)]


def parameter_names(design: Design) -> list[str]:
    """Names of the thresholds, nominal effects and coefficients, in `Estimate.vector`'s order."""
    cuts = threshold_names(design)
    nominal = [f"{column} at {cut}" for column in design.nominal_columns for cut in cuts]
    return [*cuts, *nominal, *design.columns]


def as_list(values: Any) -> list[Any]:
    """An argument that takes one value or several, as a list."""
    return list(values) if pd.api.types.is_list_like(values) else [values]


def critical_value(alpha: float) -> float:
    """The normal quantile for a two-sided interval of level 1 - `alpha`."""
    if not isinstance(alpha, Real) or not 0 < alpha < 1:
        raise ModelError(f"alpha must lie between 0 and 1 (0.05 gives 95%), not {alpha!r}.")
    return float(-ndtri(alpha / 2))


def two_sided_p(z: Floats) -> Floats:
    """The p-values of z statistics."""
    return 2 * ndtr(-np.abs(z))


def wald_columns(estimate: Floats, se: Floats, alpha: float) -> dict[str, Floats]:
    """Estimates with their z tests and intervals, as the columns of a table."""
    margin = critical_value(alpha) * se
    z = estimate / np.where(se > 0, se, np.nan)
    return {
        "estimate": estimate,
        "se": se,
        "z": z,
        "p_value": two_sided_p(z),
        "ci_low": estimate - margin,
        "ci_high": estimate + margin,
    }


def delta_se(gradient: Floats, vcov: Floats) -> Floats:
    """Standard errors of quantities whose derivatives lie along the last axis of `gradient`."""
    return np.sqrt(np.maximum(((gradient @ vcov) * gradient).sum(axis=-1), 0))


def parameter_table(fit: Parameters, alpha: float) -> pd.DataFrame:
    """Coefficients, thresholds and nominal effects, in that order."""
    names, estimate = parameter_names(fit.design), fit.estimate
    sizes = [estimate.thresholds.size, estimate.nominal.size, estimate.coefficients.size]
    size = len(names)
    table = pd.DataFrame(
        {
            "component": np.repeat(["threshold", "nominal", "fixed"], sizes),
            "group": None,
            "term": names,
            **wald_columns(estimate.vector[:size], np.sqrt(np.diag(estimate.vcov)[:size]), alpha),
        }
    )
    return table.take(np.roll(np.arange(size), sizes[-1])).reset_index(drop=True)


def variance_table(
    fit: Parameters, limits: tuple[Floats, ...] | None, *, residual: bool
) -> pd.DataFrame:
    """SDs and correlations of the random effects, and if asked the residual SD."""
    rows: list[tuple[Any, ...]] = []
    for at, group in enumerate(fit.design.groups):
        covariance, terms = fit.estimate.covariances[at], group.terms
        ends = np.full((*covariance.shape, 2), np.nan) if limits is None else limits[at]
        sd = np.sqrt(np.maximum(np.diag(covariance), 0))
        rows += [("sd", group.name, term, sd[i], *ends[i, i]) for i, term in enumerate(terms)]
        for i, j in np.argwhere(np.tril(fit.design.problem.factors[at].free, -1)):
            value = covariance[i, j] / (sd[i] * sd[j]) if sd[i] * sd[j] > 0 else np.nan
            rows.append(("correlation", group.name, f"{terms[j]}, {terms[i]}", value, *ends[i, j]))
    if residual:
        rows.append(("sd", None, "Residual", np.sqrt(fit.residual_variance), np.nan, np.nan))
    return pd.DataFrame(rows, columns=_VARIANCE_COLUMNS)


def stacked(parts: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """The tables one below another. An empty one has no say in the types of the columns."""
    first, *others = parts
    return pd.concat([first, *filter(len, others)], ignore_index=True)


def cluster_table(fit: Parameters, group: str | None, alpha: float) -> pd.DataFrame:
    """One factor's predicted random effects, with their conditional SDs."""
    names = list(fit.n_clusters)
    if not names:
        raise ModelError("The model has no random effects.")
    if group not in names and (group is not None or len(names) > 1):
        raise ModelError(f"Name one of the model's grouping factors: {listing(names)}.")
    at = 0 if group is None else names.index(group)
    grouping = fit.design.groups[at]
    variances = np.diagonal(fit.estimate.mode_covariances[at], axis1=1, axis2=2)
    columns = wald_columns(
        fit.estimate.modes[at].ravel(), np.sqrt(np.maximum(variances, 0)).ravel(), alpha
    )
    index = pd.MultiIndex.from_product(
        [grouping.levels, grouping.terms], names=[grouping.name, "term"]
    )
    return pd.DataFrame(columns, index=index).drop(columns=["z", "p_value"])

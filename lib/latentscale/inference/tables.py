"""A fit's parameters as tables, with their intervals."""

from typing import Any

import numpy as np
import pandas as pd

from latentscale.arrays import Floats, Ints
from latentscale.errors import ModelError
from latentscale.inference.about import About, latent_unit
from latentscale.inference.parameters import Parameters
from latentscale.inference.profile import profile_limits
from latentscale.inference.variance import random_covariances
from latentscale.messages import listing
from latentscale.uncertainty.delta import Uncertain
from latentscale.uncertainty.intervals import (
    critical_value,
    interval_columns,
    wald_columns,
    wald_limits,
)
from latentscale.uncertainty.pooling import pooled_limits
from latentscale.uncertainty.predicted_effects import predicted_effects

_VARIANCE_COLUMNS = ["component", "group", "term", "estimate", "ci_low", "ci_high"]


def tidy(fit: Parameters, variances: pd.DataFrame, alpha: float) -> pd.DataFrame:
    """Coefficients, thresholds, nominal and scale effects, above a `variance_table`."""
    parts, order = _parts(fit), tidy_order(fit)
    names = np.array(fit.design.parameter_names, dtype=object)
    components = np.repeat(list(parts), [len(part) for part in parts.values()])
    labels = {"component": components, "group": None, "term": list(names[order])}
    table = pd.DataFrame(labels | wald_columns(fit._vector[order], alpha))
    # An empty table would have a say in the types of the columns.
    table = pd.concat([table, variances], ignore_index=True) if len(variances) else table
    return About.of(fit, "Estimates", alpha=alpha).on(table)


def tidy_order(fit: Parameters) -> Ints:
    """The positions in `Estimate.vector` of the rows of `tidy` that have tests."""
    return np.concatenate(list(_parts(fit).values()))


def _parts(fit: Parameters) -> dict[str, Ints]:
    layout = fit.estimate.layout
    fixed, scale = np.r_[layout.coefficients], np.r_[layout.scale]
    return {
        "fixed": fixed,
        "threshold": layout.thresholds,
        "nominal": layout.nominal.ravel(),
        "scale": scale,
    }


def odds_ratios(fit: Parameters, alpha: float = 0.05) -> pd.DataFrame:
    """Odds ratios for a higher outcome, with intervals; for the logit link only.

    With random effects they compare two members of one cluster.
    """
    if fit.link != "logit":
        raise ModelError(
            f"Only the logit link has odds ratios, and this fit's is {fit.link}. "
            "marginal_effects() serves any link."
        )
    table = pd.concat([fit.params.rename("odds_ratio"), fit.conf_int(alpha)], axis=1)
    with np.errstate(over="ignore"):
        table = np.exp(table.drop(index="Intercept", errors="ignore"))
    return About.of(fit, "Odds ratios", "odds ratio", alpha=alpha).on(table)


def variance_table(
    fit: Parameters, limits: tuple[Floats, ...] | None, *, residual: bool
) -> pd.DataFrame:
    """SDs and correlations of the random effects, and if asked the residual SD."""
    rows: list[tuple[Any, ...]] = []
    for at, group in enumerate(fit.design.groups):
        covariance, terms = fit.estimate.covariances[at], group.terms
        ends = np.full((*covariance.shape, 2), np.nan) if limits is None else limits[at]
        values = sds_and_correlations(covariance)
        rows += [
            ("sd", group.name, term, values[i, i], *ends[i, i]) for i, term in enumerate(terms)
        ]
        for i, j in np.argwhere(np.tril(fit.design.problem.factors[at].free, -1)):
            value = values[i, j]
            rows.append(("correlation", group.name, f"{terms[j]}, {terms[i]}", value, *ends[i, j]))
    if residual:
        rows.append(("sd", None, "Residual", np.sqrt(fit.residual_variance), np.nan, np.nan))
    return pd.DataFrame(rows, columns=_VARIANCE_COLUMNS)


def sds_and_correlations(covariance: Floats) -> Floats:
    """(q, q) with the SDs on the diagonal. A term with no variance has no correlation."""
    sd = np.sqrt(np.maximum(np.diag(covariance), 0))
    matrix = covariance / np.where(np.outer(sd, sd) > 0, np.outer(sd, sd), np.nan)
    np.fill_diagonal(matrix, sd)
    return matrix


def variance_limits(fit: Parameters, alpha: float) -> tuple[Floats, ...]:
    """`profile_limits` for a fit, or for those to several data sets."""
    own = [
        profile_limits(
            one.design.problem, one.estimate, alpha, restricted=one.sampling.small_sample,
            by_design=random_covariances(one.estimate, one._vector) if one.design.survey else None,
        )
        for one in fit._sets
    ]  # fmt: skip
    if not fit.imputations:
        return own[0]
    results, quantile = [], critical_value(alpha, fit.imputations - 1)
    for at, limits in enumerate(zip(*own, strict=True)):
        values = [sds_and_correlations(one.estimate.covariances[at]) for one in fit._sets]
        sd = np.eye(len(values[0]), dtype=bool)[..., None]
        pooled = pooled_limits(np.nan_to_num(values), np.array(limits), quantile)
        results.append(np.clip(pooled, np.where(sd, 0, -1), np.where(sd, np.inf, 1)))
    return tuple(results)


def cluster_effects(fit: Parameters, group: str | None = None, alpha: float = 0.05) -> pd.DataFrame:
    """Predicted random effects, by cluster and term, with their uncertainty.

    Under small-sample inference, `se` includes the errors of the coefficients and the variances.
    Otherwise it takes them as known, as lme4 does. `group` can be left out if there is only one.
    """
    at = group_position(fit, group)
    grouping = fit.design.groups[at]
    small = fit.sampling.small_sample
    found = fit._pooled(lambda one: predicted_effects(one.design.problem, one.estimate, at, small))
    effects = Uncertain(*map(np.ravel, found))
    index = pd.MultiIndex.from_product(
        [grouping.levels, grouping.terms], names=[grouping.name, "term"]
    )
    table = pd.DataFrame(interval_columns(effects, wald_limits(effects, alpha)), index=index)
    return About.of(fit, "Random effects", latent_unit(fit), alpha=alpha, first=True).on(table)


def group_position(fit: Parameters, group: str | None) -> int:
    """Where a grouping factor is among the model's. The only one need not be named."""
    names = list(fit.n_clusters)
    if not names:
        raise ModelError("The model has no random effects.")
    if group not in names and (group is not None or len(names) > 1):
        raise ModelError(f"Name one of the model's grouping factors: {listing(names)}.")
    return 0 if group is None else names.index(group)

"""The evidence on those of Veilahti's claims for which he prints no table."""

from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import ndtri

from latentscale.book.claims import Evidence
from latentscale.book.display import with_error
from latentscale.book.findings import Findings, select
from latentscale.book.veilahti import entries, ratios
from latentscale.book.veilahti.pairs import FULL
from latentscale.book.veilahti.simulated import ORTHOGONAL, SUBMODEL
from latentscale.book.veilahti.variants import TRUE_LATENT
from latentscale.book.wording import in_layout

SMALLEST = "without x3 and x7"
"""The two-level submodel that leaves a context's predictor to the random intercept."""

_SAMPLE = ["context_size", "distribution", "link", "replication"]


def evidence(rows: pd.DataFrame, statistic: str = "mean", **levels: object) -> Evidence:
    """A statistic of the `value` of the rows that have these `levels`."""
    rows = select(rows, **levels)
    found = ratios.overall(rows, rows["value"], statistic)
    return (
        Evidence(found["ours"], found["mcse"], int(found["n"])) if found else Evidence.of(None, "")
    )


def as_table(
    rows: pd.DataFrame, down: Sequence[str], across: str, statistic: str = "mean"
) -> pd.DataFrame:
    """A statistic of `value` with its Monte Carlo error, as text."""
    found = select(ratios.describe(rows, [*down, across]), statistic=statistic)
    texts = [with_error(row.ours, row.mcse, 1) for row in found.itertuples()]
    return in_layout(found.assign(text=texts), down, [across])


def rescaling_errors(results: pd.DataFrame, factor: str = "fitted_variance_ratio") -> pd.DataFrame:
    """At one level, Table 2's sum of squares for each sample; by default under factor (9)."""
    rows = select(results, submodel=SUBMODEL)
    return ratios.squared_differences(rows, entries.ONE_LEVEL_KEYS, rows[factor])


def growth(errors: pd.DataFrame) -> Evidence:
    """The power of Var(x'beta) with which `rescaling_errors` grow: a slope on log scales."""
    means = errors.groupby(errors["coefficient"] ** 2)["value"].agg(["mean", "sem"])
    means = means[means.index > 0]
    if len(means) < 2:
        return Evidence.of(None, "")
    weights = np.linalg.pinv(np.vander(np.log(means.index), 2))[0]
    error = np.linalg.norm(weights * means["sem"] / means["mean"])
    return Evidence(weights @ np.log(means["mean"]), float(error), int(errors["value"].count()))


def orthogonal_effects(results: pd.DataFrame) -> pd.DataFrame:
    """At one level, the percentages behind Table 3."""
    rows = ratios.submodel_over_full(results, ORTHOGONAL, entries.ONE_LEVEL_KEYS, binary=True)
    return select(rows, parameter="x1")


def needed_factors(results: pd.DataFrame) -> pd.DataFrame:
    """The factor that takes each binary estimate to the linear one, in percent of factor (9).

    It is a ratio of SDs for a variance, and the `parameter` "random part" is for both together.
    """
    rows = ratios.as_sds(results[results["submodel"] != FULL])
    own = ratios.latent_over_rescaled(rows).astype({"parameter": str})
    models = ratios.one_per_model(rows)
    whole = 100 * models["random_part"] / ratios.scale_factor(models)
    return pd.concat([own, models.assign(parameter="random part", value=whole)], ignore_index=True)


def against_truth(results: pd.DataFrame) -> pd.DataFrame:
    """Each estimate in percent of that from the simulation's own y* in the same sample."""
    keys = [*_SAMPLE, "submodel", "parameter"]
    truth = select(results, estimator=TRUE_LATENT)[[*keys, "estimate"]]
    rows = results[results["estimator"] != TRUE_LATENT].merge(
        truth, on=keys, suffixes=("", "_true")
    )
    return ratios.percentages(rows, rows["estimate"], rows["estimate_true"])


def variance_changes(rows: pd.DataFrame, kind: Literal["difference", "ratio"]) -> pd.DataFrame:
    """From `against_truth`: how Var(u) changes without x3 and x7, in percent of the true change."""
    keys, columns = [*_SAMPLE, "estimator"], ["estimate", "estimate_true"]
    sub, full = (
        select(rows, submodel=name, parameter="variance_u").set_index(keys)[columns]
        for name in (SMALLEST, FULL)
    )
    change = sub - full if kind == "difference" else sub / full
    return (100 * change[columns[0]] / change[columns[1]]).dropna().reset_index(name="value")


def carried_coverage(results: pd.DataFrame, truth: pd.Series | float) -> pd.DataFrame:
    """100 where the interval with the standard error that he proposes holds the `truth`, else 0.

    That error is the binary submodel's, times the residual SD of the linear one.
    """
    reach = ndtri(0.975) * results["binary_se"] * results["error_sd"]
    covers = (results["estimate"] - truth).abs() <= reach
    return results.assign(value=(100.0 * covers).where(reach.notna()))


def kept_variance(results: pd.DataFrame) -> pd.DataFrame:
    """The linear full model's intercept variance in percent of the binary model's."""
    rows = results[results["draw"] == 1]
    return select(ratios.latent_over_binary(rows), parameter="variance_u")


def values(study: str, derive: Callable[[pd.DataFrame], pd.DataFrame]) -> Findings:
    """The `value` of the rows that `derive` makes of a study's results, as their estimate."""

    def as_estimates(results: pd.DataFrame) -> pd.DataFrame:
        rows = derive(results).drop(columns=["se", "ci_low", "ci_high"], errors="ignore")
        return rows.assign(
            estimate=rows["value"], parameter="value", converged=rows["value"].notna()
        )

    return Findings.load(study, as_estimates)


def show_yours(study: str, derive: Callable[[pd.DataFrame], pd.DataFrame], subject: str) -> None:
    """If the reader has changed the study, show the mean of those `values` for each change."""
    values(study, derive).show_yours(subject, "mean", ["value"])

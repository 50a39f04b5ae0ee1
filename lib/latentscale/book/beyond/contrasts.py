"""Comparisons of two estimators that fitted the same samples."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from latentscale.book.claims import Evidence
from latentscale.book.findings import Findings, select
from latentscale.simulation.bauer_sterba import FIXED_EFFECTS


def mse_ratio(
    results: pd.DataFrame,
    pair: tuple[str, str],
    parameters: Sequence[str],
    factors: Sequence[str],
    by: Sequence[str],
) -> pd.DataFrame:
    """The first estimator's MSE over the second's, for each group of conditions.

    Each MSE is the mean, over `parameters` and over the group's conditions, of the estimator's
    own converged fits. The Monte Carlo error is by the delta method. It allows for the shared
    samples, which makes it far smaller than the two MSEs' own errors suggest.

    `factors` define a condition, and those in `by` a group. The table is indexed by `by`, and has
    `ratio`, `ratio_mcse` and the number of `samples`.
    """
    rows = results[results["estimator"].isin(pair) & results["parameter"].isin(parameters)]
    loss = ((rows["estimate"] - rows["truth"]) ** 2).where(rows["converged"])
    keys = [rows[name] for name in (*factors, "replication", "estimator")]
    losses = loss.groupby(keys, observed=True).mean().unstack().reindex(columns=list(pair))

    conditions = losses.groupby(list(factors), observed=True)
    fits = conditions.transform("count")
    shares = losses / fits  # of a condition's MSE
    deviations = ((losses - conditions.transform("mean")) / fits).fillna(0.0)
    groups = list(by) or np.zeros(len(losses))
    totals = shares.groupby(groups, observed=True)
    relative = deviations / totals.transform("sum")
    influence = (relative[pair[0]] - relative[pair[1]]) ** 2
    mse = totals.sum(min_count=1)
    ratio = mse[pair[0]] / mse[pair[1]]
    error = ratio * np.sqrt(influence.groupby(groups, observed=True).sum())
    return pd.DataFrame({"ratio": ratio, "ratio_mcse": error, "samples": totals.size()})


def differences(
    results: pd.DataFrame, pair: tuple[str, str], factors: Sequence[str]
) -> pd.DataFrame:
    """The rows of the second estimator, with the first's estimate minus its own.

    `difference` is missing unless both converged.
    """
    first, second = (results[results["estimator"] == name] for name in pair)
    keys = [*factors, "replication", "parameter"]
    other = first.loc[first["converged"], [*keys, "estimate"]]
    both = second.merge(other, how="left", on=keys, suffixes=("", "_other"))
    gap = both.pop("estimate_other") - both["estimate"]
    return both.assign(difference=gap.where(both["converged"]))


def mse_evidence(
    findings: Findings,
    pair: tuple[str, str],
    parameters: Sequence[str] = FIXED_EFFECTS,
    **levels: Any,
) -> Evidence:
    """`mse_ratio` over all the conditions that have these `levels`."""
    rows = select(findings.rows, estimator=list(pair), parameter=list(parameters), **levels)
    if rows["estimator"].nunique() < 2:
        return Evidence.of(None, "ratio")
    found = mse_ratio(rows, pair, parameters, findings.factors, []).iloc[0]
    return Evidence(found["ratio"], found["ratio_mcse"], int(found["samples"]))


def distances(findings: Findings, name: str, reference: str) -> dict[str, float]:
    """How far an estimator lies from another within a sample, as a row of a table.

    That is a sample's largest gap in a fixed effect, in standard errors, and the gap in the SDs.
    """
    gaps = differences(findings.rows, (name, reference), findings.factors)
    scaled = (gaps["difference"] / gaps["se"]).abs()
    keys = [gaps[column] for column in (*findings.factors, "replication")]
    fixed = gaps["parameter"].isin(FIXED_EFFECTS)
    worst = scaled.where(fixed).groupby(keys, observed=True).max().dropna()
    spreads = gaps.loc[gaps["parameter"].isin(["sqrt_tau00", "sqrt_tau11"]), "difference"].abs()
    return {
        "Samples": len(worst),
        "Median": worst.median(),
        "95th percentile": worst.quantile(0.95),
        "Largest": worst.max(),
        "SDs: 95th percentile": spreads.quantile(0.95),
    }

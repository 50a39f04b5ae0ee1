"""Table 7, derived from simulation results by a stated rule, for any set of estimators."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from latentscale.book.looks import label
from latentscale.simulation.bauer_sterba import FIXED_EFFECTS
from latentscale.study.measures import average

SITUATIONS = {
    "clusters": ("many (100-200)", "few (25-50)"),
    "cluster_size": ("large (20)", "small (5)"),
    "random_effect_size": ("small", "large"),
    "categories": ("5+", "2"),
}
"""The rows and columns of Table 7, as printed."""

NEITHER = "neither"


@dataclass(frozen=True)
class Criteria:
    """When an estimator is recommended. The limits are shares of the true fixed effects."""

    worst_bias: float = 0.20
    worst_rmse: float = 2 / 3
    tie: float = 1.25

    def __str__(self) -> str:
        return (
            f"An estimator is ruled out if its coefficients are biased by more than "
            f"{self.worst_bias:.0%}, or their root mean squared error exceeds "
            f"{self.worst_rmse:.0%} of their true size. The others are ranked by the geometric "
            "mean of three MSEs: of the coefficients, of the intercept's SD and of the slope's "
            f"SD. All that come within {self.tie - 1:.0%} of the best are recommended."
        )


RULE = Criteria()


def assess(summary: pd.DataFrame, estimators: Sequence[str], rule: Criteria = RULE) -> pd.DataFrame:
    """Apply `rule` in each of Table 7's situations that `summary` has results for.

    It gives a row per situation and estimator: the fixed effects' `relative_bias` and
    `relative_rmse`, the combined `loss` (each with its `_mcse`), `n`, `loss_ratio` to the best
    acceptable estimator, `acceptable` and `recommended`.
    """
    cells = in_situations(summary[summary["estimator"].isin(estimators)])
    keys = [*SITUATIONS, "estimator"]

    def averaged(*parameters: str) -> pd.DataFrame:
        chosen = cells[cells["parameter"].isin(parameters)]
        chosen = chosen.assign(truth=chosen["truth"].abs())
        return average(chosen, keys, paired=["parameter"]).set_index(keys)

    fixed = averaged(*FIXED_EFFECTS)
    parts = (fixed, averaged("sqrt_tau00"), averaged("sqrt_tau11"))
    out = fixed[["n", "relative_bias", "relative_bias_mcse"]].copy()
    out["relative_rmse"] = np.sqrt(fixed["mse"]) / fixed["truth"]
    out["relative_rmse_mcse"] = out["relative_rmse"] * fixed["mse_mcse"] / (2 * fixed["mse"])
    out["loss"] = np.exp(sum(np.log(part["mse"]) for part in parts) / 3)
    out["loss_mcse"] = out["loss"] * sum(part["mse_mcse"] / part["mse"] for part in parts) / 3
    out["acceptable"] = (out["relative_bias"].abs() <= rule.worst_bias) & (
        out["relative_rmse"] <= rule.worst_rmse
    )
    best = out["loss"].where(out["acceptable"]).groupby(list(SITUATIONS)).transform("min")
    out["loss_ratio"] = out["loss"] / best
    out["recommended"] = out["acceptable"] & (out["loss_ratio"] <= rule.tie)
    return out.reset_index()


def recommend(
    summary: pd.DataFrame, estimators: Sequence[str], rule: Criteria = RULE
) -> pd.DataFrame:
    """A row per situation with results: its `recommendation`, such as "PQL, ML" or `NEITHER`."""
    rows = []
    for situation, group in assess(summary, estimators, rule).groupby(
        list(SITUATIONS), observed=True
    ):
        chosen = set(group.loc[group["recommended"], "estimator"])
        names = ", ".join(label(name) for name in estimators if name in chosen)
        rows.append((*situation, names or NEITHER))
    return pd.DataFrame(rows, columns=[*SITUATIONS, "recommendation"])


def in_full(rows: pd.DataFrame) -> list[str]:
    """Each row's situation in words."""
    words = "{} {} clusters, {} variances, {} categories"
    levels = rows[list(SITUATIONS)].astype(str).replace(r" \(.*", "", regex=True)
    return [words.format(*row) for row in levels.to_numpy()]


def lay_out(rows: pd.DataFrame, column: str = "recommendation") -> pd.DataFrame:
    """One column of a table with a row per situation, in the layout of the printed Table 7."""
    clusters, sizes, variances, categories = SITUATIONS.values()
    full = pd.MultiIndex.from_product(list(SITUATIONS.values()))
    values = rows.set_index(list(SITUATIONS))[column].reindex(full).to_numpy().reshape(4, 4)
    index = pd.MultiIndex.from_product([clusters, sizes], names=["Clusters", "Cluster size"])
    headings = [
        [f"{v.capitalize()} variances" for v in variances],
        [f"{c} categories" for c in categories],
    ]
    return pd.DataFrame(values, index, pd.MultiIndex.from_product(headings))


def in_situations(summary: pd.DataFrame) -> pd.DataFrame:
    """The conditions that Table 7 speaks of, with its labels in place of their levels."""
    clusters, size, categories = (
        summary[name].astype(int) for name in ("clusters", "cluster_size", "categories")
    )
    variances = summary["random_effect_size"]
    members = {
        "clusters": [clusters.between(100, 200), clusters.between(25, 50)],
        "cluster_size": [size == 20, size == 5],
        "random_effect_size": [variances == "small", variances == "large"],
        "categories": [categories >= 5, categories == 2],
    }
    labels = {
        name: pd.Categorical.from_codes(np.select(members[name], [0, 1], -1), list(levels))
        for name, levels in SITUATIONS.items()
    }
    return summary.assign(**labels).dropna(subset=list(SITUATIONS))

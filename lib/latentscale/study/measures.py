"""Performance measures of a simulation study, each with its Monte Carlo standard error.

They apply to any long table with a row per replication, estimator and parameter. The formulas
are those of Morris, White and Crowther (2019), but for the errors of variances and standard
deviations, which use the fourth moment: estimates with heavy tails are far from normal.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from latentscale.arrays import Floats
from latentscale.errors import StudyError
from latentscale.study.evidence import rate_error

MEASURES = (
    *("convergence", "mean", "bias", "relative_bias", "variance", "sd", "mse", "rmse"),
    *("mean_se", "se_bias", "relative_se_bias", "coverage", "rejection"),
)
"""The columns of a summary that come with a `<name>_mcse` column."""

COUNTS = ("attempts", "n", "n_se", "n_coverage", "n_rejection")


def summarise(
    results: pd.DataFrame, by: Sequence[str], *, null: float = 0.0, alpha: float = 0.05
) -> pd.DataFrame:
    """Every measure for each group of rows, which should be independent replications.

    Parameters
    ----------
    results : DataFrame
        Needs `estimate`. Measures that need an absent column (`truth`, `se`, `ci_low` and
        `ci_high`) are NaN. Without `converged`, every finite estimate has converged.
    by : list of str
        The columns that define a group: the design factors, the estimator and the parameter.
    null : float
        Without a column `p_value`, a replication rejects when its interval excludes this.
    alpha : float
        A replication rejects when its `p_value` is below this.

    Returns
    -------
    DataFrame
        A row per group: `by`, `truth`, each of `MEASURES` with its `_mcse`, the third and fourth
        central moments, and `COUNTS`. `attempts` counts all rows, and `n` the converged ones with
        an estimate, on which every measure but `convergence` rests. The other counts are of those
        among them with a standard error, an interval and a test.

    Examples
    --------
    >>> rows = pd.DataFrame({"estimator": "a", "estimate": [1.0, 3.0], "truth": 1.0})
    >>> summarise(rows, ["estimator"])[["bias", "bias_mcse", "mse"]]
       bias  bias_mcse  mse
    0   1.0        1.0  2.0
    """
    if absent := [name for name in (*by, "estimate") if name not in results]:
        raise StudyError(f"The results have no column {absent[0]!r}.")
    grouped = results.groupby(list(by), observed=True, dropna=False)
    groups = _Groups(grouped.ngroup().to_numpy(), grouped.ngroups)
    estimate = _column(results, "estimate")
    converged = np.isfinite(estimate)
    if "converged" in results:
        converged = results["converged"].to_numpy(dtype=bool, na_value=False)
    usable = converged & np.isfinite(estimate)

    def used(name: str) -> Floats:
        return _column(results, name)[usable]

    kept = _Groups(groups.codes[usable], groups.size)
    with np.errstate(divide="ignore", invalid="ignore"):
        attempts, convergence, error = groups.rate(converged, np.ones(len(results), dtype=bool))
        out = {"truth": groups.mean(_column(results, "truth"))[1], "attempts": attempts}
        out |= {"convergence": convergence, "convergence_mcse": error}
        out |= _point_measures(kept, used("estimate"), used("truth"), out["truth"])
        out |= _se_measures(kept, used("se"), out["sd"], out["sd_mcse"])
        low, high, truth = used("ci_low"), used("ci_high"), used("truth")
        interval = ~np.isnan(low) & ~np.isnan(high)
        rates = {"coverage": ((low <= truth) & (truth <= high), interval & ~np.isnan(truth))}
        if "p_value" in results:
            rates["rejection"] = (used("p_value") < alpha, ~np.isnan(used("p_value")))
        else:
            rates["rejection"] = ((null < low) | (high < null), interval)
        for name, (event, known) in rates.items():
            out[f"n_{name}"], out[name], out[f"{name}_mcse"] = kept.rate(event, known)
    keys = grouped.size().index.to_frame(index=False)
    return pd.DataFrame({**keys, **{name: one for name, one in out.items() if name not in by}})


def average(
    summary: pd.DataFrame, by: Sequence[str], *, paired: Sequence[str] = ()
) -> pd.DataFrame:
    """Average the rows of a summary with equal weights, and add up their counts.

    Rows are taken to be independent, as the conditions of a design are. Name in `paired` the
    columns, such as `parameter`, whose levels come from the same samples: their errors are
    added as if perfectly correlated, which cannot understate the error, and their samples are
    counted once. `cells` is the number of rows averaged; `squared_bias` is also given.
    """
    measures = [name for name in MEASURES if name in summary]
    errors = [f"{name}_mcse" for name in measures]
    counts = [name for name in COUNTS if name in summary]
    table = summary.assign(squared_bias=summary["bias"] ** 2, cells=1)
    whole = table.groupby(list(by), observed=True)
    out = whole[["truth", *measures, "squared_bias"]].mean()
    out["cells"] = whole.size()
    strata = table.groupby([*by, *paired], observed=True)
    spread = (table[errors] ** 2).groupby([table[k] for k in (*by, *paired)], observed=True)
    within = np.sqrt(spread.sum(min_count=1))
    out[errors] = within.groupby(list(by), observed=True).sum(min_count=1)
    out[errors] /= whole[measures].count().to_numpy()
    out[counts] = strata[counts].sum().groupby(list(by), observed=True).max()
    return out.reset_index()


def pool(summary: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """`mean` and `sd` of all the replications behind several rows of a summary, and their `n`.

    The SD includes the differences between the rows' means. The Monte Carlo errors do not, since
    the design fixes how many replications each row has.
    """
    cells = summary[summary["n"] > 0]
    keys = [cells[name] for name in by]
    n = cells["n"]
    variance = cells["variance"].fillna(0.0)
    second = variance * (n - 1) / n
    count = n.groupby(keys, observed=True).transform("sum")
    grand = (n * cells["mean"]).groupby(keys, observed=True).transform("sum") / count
    shift = cells["mean"] - grand
    # The variance, within a cell, of the squared distance from the grand mean.
    spread = cells["moment4"] - second**2 + 4 * shift * cells["moment3"] + 4 * shift**2 * variance
    parts = {
        "n": n,
        "total": n * cells["mean"],
        "within": n * cells["variance"],
        "squares": n * (second + shift**2),
        "spread": (n * spread.clip(lower=0)).where(n > 1),
    }
    sums = pd.DataFrame(parts).groupby(keys, observed=True).sum(min_count=1)
    sd = np.sqrt(sums["squares"] / (sums["n"] - 1))
    pooled = {
        "n": sums["n"],
        "mean": sums["total"] / sums["n"],
        "mean_mcse": np.sqrt(sums["within"]) / sums["n"],
        "sd": sd,
        "sd_mcse": np.sqrt(sums["spread"]) / (sums["n"] - 1) / (2 * sd),
    }
    return pd.DataFrame(pooled).reset_index()


class _Groups:
    """Sums by group, far faster on millions of rows than a groupby per statistic."""

    def __init__(self, codes: np.ndarray, size: int) -> None:
        self.codes, self.size = codes, size

    def total(self, values: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(self.codes, values, self.size)

    def mean(self, values: Floats) -> tuple[np.ndarray, Floats]:
        """Count and mean of the finite values."""
        known = np.isfinite(values)
        n = self.total(known).astype(int)
        return n, self.total(np.where(known, values, 0.0)) / n

    def mean_with_error(self, values: Floats) -> tuple[np.ndarray, Floats, Floats]:
        n, mean = self.mean(values)
        second = self.mean((values - mean[self.codes]) ** 2)[1]
        return n, mean, np.sqrt(second / (n - 1))

    def rate(self, event: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, Floats, Floats]:
        n = self.total(known).astype(int)
        rate = self.total(event & known) / n
        return n, rate, rate_error(rate, n)


def _column(results: pd.DataFrame, name: str) -> Floats:
    if name not in results:
        return np.full(len(results), np.nan)
    return results[name].to_numpy(dtype=float, na_value=np.nan)


def _point_measures(
    groups: _Groups, estimate: Floats, truth: Floats, mean_truth: Floats
) -> dict[str, np.ndarray]:
    n = groups.total()
    mean = groups.total(estimate) / n
    centred = estimate - mean[groups.codes]
    squared = centred * centred
    variance = np.where(n > 1, groups.total(squared) / (n - 1), np.nan)
    fourth = groups.total(squared * squared) / n
    variance_mcse = np.sqrt((fourth - variance**2 * (n - 3) / (n - 1)) / n)
    _, bias, bias_mcse = groups.mean_with_error(estimate - truth)
    _, mse, mse_mcse = groups.mean_with_error((estimate - truth) ** 2)
    scale = np.where(mean_truth == 0, np.nan, mean_truth)
    return {
        "n": n,
        "mean": mean,
        "mean_mcse": np.sqrt(variance / n),
        "bias": bias,
        "bias_mcse": bias_mcse,
        "relative_bias": bias / scale,
        "relative_bias_mcse": bias_mcse / np.abs(scale),
        "variance": variance,
        "variance_mcse": variance_mcse,
        "sd": np.sqrt(variance),
        "sd_mcse": _error_of_root(variance, variance_mcse),
        "mse": mse,
        "mse_mcse": mse_mcse,
        "rmse": np.sqrt(mse),
        "rmse_mcse": _error_of_root(mse, mse_mcse),
        "moment3": groups.total(squared * centred) / n,
        "moment4": fourth,
    }


def _se_measures(groups: _Groups, se: Floats, sd: Floats, sd_mcse: Floats) -> dict[str, np.ndarray]:
    """The mean standard error against the estimates' SD, taking the two as independent."""
    n, mean, mcse = groups.mean_with_error(se)
    return {
        "n_se": n,
        "mean_se": mean,
        "mean_se_mcse": mcse,
        "se_bias": mean - sd,
        "se_bias_mcse": np.hypot(mcse, sd_mcse),
        "relative_se_bias": mean / sd - 1,
        "relative_se_bias_mcse": mean / sd * np.hypot(mcse / mean, sd_mcse / sd),
    }


def _error_of_root(value: Floats, mcse: Floats) -> Floats:
    return np.where(value == 0, 0.0, mcse / (2 * np.sqrt(value)))

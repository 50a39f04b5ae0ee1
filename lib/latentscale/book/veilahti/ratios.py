"""From the rows of a study to the percentages and sums of squares that the paper summarises.

Each function returns rows of `results` with a `value`, which is NaN where it cannot be had.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from latentscale.book.veilahti.pairs import CONSTANT, FULL, VARIANCES
from latentscale.comparison.scale_factors import FIVE

LEAST_Z = 2.0
"""A coefficient divides only if it is this many standard errors from zero."""

LEAST_VARIANCE = 0.001
"""A variance divides only if it is this large, on the scale of the full binary model."""

LEAST_R_SQUARED = 0.01
"""Factor (9) divides by the fixed part's variance, so that must be this share of the whole."""

PAPER_REPLICATIONS = 8
"""Of each simulated condition: the 384 sets of Table 2. We assume as many for Tables 4-7."""

STATISTICS = ("mean", "sd", "min", "max", "se")
_RESAMPLES = 400


def scale_factor(rows: pd.DataFrame) -> pd.Series:
    """The paper's preferred factor (9); factor (8) where the predictors explain too little."""
    return rows["fitted_variance_ratio"].where(
        rows["r_squared"] >= LEAST_R_SQUARED, rows["error_sd"]
    )


def rescaled(rows: pd.DataFrame) -> pd.Series:
    """The binary estimates on the scale of y*."""
    power = np.where(rows["parameter"].isin(VARIANCES), rows.get("power", 2), 1)
    return rows["binary"] * scale_factor(rows) ** power


def as_sds(results: pd.DataFrame) -> pd.DataFrame:
    """The results with SDs in place of the variances, and a `power` of 1 that says so."""
    random = results["parameter"].isin(VARIANCES)
    roots = {
        name: results[name].mask(random, results[name].abs() ** 0.5)
        for name in ("estimate", "binary")
    }
    return results.assign(**roots, power=1)


def percentages(rows: pd.DataFrame, numerator: pd.Series, denominator: pd.Series) -> pd.DataFrame:
    """One as a percentage of the other, unless the denominator is too near zero."""
    return rows.assign(value=100 * numerator / as_denominator(rows, denominator))


def as_denominator(rows: pd.DataFrame, estimates: pd.Series) -> pd.Series:
    """The estimates, but missing where they are too near zero to divide by."""
    least = LEAST_Z * rows["binary_se"] * scale_factor(rows)
    least = least.mask(
        rows["parameter"].isin(VARIANCES), LEAST_VARIANCE ** (rows.get("power", 2) / 2)
    )
    return estimates.where(estimates.abs() >= least)


def unguarded(results: pd.DataFrame) -> pd.DataFrame:
    """The results such that any coefficient may divide, however near zero it is."""
    return results.assign(binary_se=0.0)


def binary_over_latent(rows: pd.DataFrame) -> pd.DataFrame:
    """Each rescaled binary estimate as a percentage of the linear one of the same model."""
    return percentages(rows, rescaled(rows), rows["estimate"])


def latent_over_rescaled(rows: pd.DataFrame) -> pd.DataFrame:
    """The same ratio the other way up."""
    return percentages(rows, rows["estimate"], rescaled(rows))


def latent_over_binary(results: pd.DataFrame) -> pd.DataFrame:
    """The linear full model as a percentage of the binary one from which y* was made."""
    full = results[results["submodel"] == FULL]
    return percentages(full, full["estimate"], full["binary"])


def submodel_over_full(
    results: pd.DataFrame, submodel: str, keys: Sequence[str], binary: bool
) -> pd.DataFrame:
    """A submodel as a percentage of the full model, both linear or both binary.

    `keys` tell one sample and one y* from another.
    """
    on = [*keys, "parameter"]
    full = results.loc[results["submodel"] == FULL, [*on, "estimate", "binary"]]
    rows = results[results["submodel"] == submodel].merge(full, on=on, suffixes=("", "_full"))
    if binary:
        return percentages(rows, rescaled(rows), rows["binary_full"])
    return percentages(rows, rows["estimate"], rows["estimate_full"])


def squared_differences(rows: pd.DataFrame, keys: Sequence[str], factor: pd.Series) -> pd.DataFrame:
    """Per model, the sum over its coefficients of (factor * binary - linear) squared."""
    squares = ((rows["binary"] * factor - rows["estimate"]) ** 2).rename("value")
    fixed = ~rows["parameter"].isin(VARIANCES)
    groups = squares[fixed].groupby([rows.loc[fixed, key] for key in keys], observed=True)
    return groups.sum(min_count=1).reset_index()


def by_scale_factor(rows: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    """`squared_differences` under each of the five factors.

    The paper's coefficients include the constant, so here the last two factors do too. The stored
    ones, like those of `compare`, leave it out.
    """
    sizes = rows["estimate"].abs()
    parts = {"linear": sizes, "binary": rows["binary"].abs()}
    parts["weighted"] = sizes * rows["estimate"] / rows["binary"]
    sums = pd.DataFrame(parts).groupby([rows[key] for key in keys], observed=True).transform("sum")
    rows = rows.assign(
        sum_of_norms=sums["linear"] / sums["binary"],
        weighted_average=sums["weighted"] / sums["linear"],
    )
    return pd.concat(
        [squared_differences(rows, keys, rows[name]).assign(scale_factor=name) for name in FIVE],
        ignore_index=True,
    )


def between_redraws(rows: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    """Each `value`'s deviation from the mean of its sample's draws, in percent.

    The deviations are widened so that their SD estimates that of a single draw.
    """
    draws = rows.groupby([*keys, "parameter"], observed=True)["value"]
    count = draws.transform("count").where(lambda count: count > 1)
    deviation = 100 * (rows["value"] / draws.transform("mean") - 1)
    return rows.assign(value=deviation * np.sqrt(count / (count - 1)))


def one_per_model(results: pd.DataFrame) -> pd.DataFrame:
    """A row for each pair of fits, failed or not."""
    return results[results["parameter"] == CONSTANT]


def describe(rows: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """Each of `STATISTICS` of `value` by group, as `ours`, with its count `n`.

    Values from one sample are dependent, so errors come from resampling whole replications.
    `published_mcse` is the SD of the statistic in a study of the paper's size, and `mcse` that in
    one of ours; both are NaN with one replication. Extremes grow with a study's size, so with
    more replications than the paper's they are the average over studies of its size.
    """
    records = []
    for key, group in rows.dropna(subset="value").groupby(list(by), observed=True):
        centre = group["value"].mean()
        values = (group["value"] - centre).groupby(group["replication"])
        parts = values.agg(["count", "sum", "min", "max"]).assign(
            squares=values.apply(lambda part: part @ part)
        )
        count = len(parts)
        ours = _statistics(parts, np.arange(count)[None], centre)[0]
        picks = np.random.default_rng(0).integers(count, size=(_RESAMPLES, PAPER_REPLICATIONS))
        studies = _statistics(parts, picks, centre)
        if count > PAPER_REPLICATIONS:
            ours[2:4] = studies[:, 2:4].mean(axis=0)
        spread = studies.std(axis=0) * (np.sqrt(count / (count - 1)) if count > 1 else np.nan)
        mcse = spread * np.sqrt(PAPER_REPLICATIONS / count)
        records += [
            (*key, *numbers, len(group))
            for numbers in zip(STATISTICS, ours, mcse, spread, strict=True)
        ]
    numeric = ["ours", "mcse", "published_mcse", "n"]
    table = pd.DataFrame(records, columns=[*by, "statistic", *numeric])
    return table.astype(dict.fromkeys(numeric, float))


def overall(rows: pd.DataFrame, values: pd.Series, statistic: str = "mean") -> dict:
    """One row of `describe` for all of `values`; empty if there are none."""
    table = describe(rows.assign(value=values, all=0), ["all"])
    return next(iter(table[table["statistic"] == statistic].to_dict("records")), {})


def _statistics(parts: pd.DataFrame, picks: np.ndarray, centre: float) -> np.ndarray:
    """(studies, 5) statistics of the studies whose replications are the rows of `picks`."""
    picked = {name: column.to_numpy()[picks] for name, column in parts.items()}
    n, total, squares = (picked[name].sum(axis=1) for name in ("count", "sum", "squares"))
    sd = np.sqrt(np.maximum(squares - total**2 / n, 0) / np.where(n > 1, n - 1, np.nan))
    low, high = picked["min"].min(axis=1), picked["max"].max(axis=1)
    return np.column_stack([centre + total / n, sd, centre + low, centre + high, sd / np.sqrt(n)])

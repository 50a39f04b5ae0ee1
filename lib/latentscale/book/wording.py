"""What readers call a study's factors and measures, and its figures as text."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from latentscale.book.display import MISSING, number, percent, with_error
from latentscale.book.looks import YOURS, label

_HEADINGS = {
    "relative_bias": "Bias",
    "mse": "MSE",
    "rejection": "Rejected",
    "random_effect_size": "Variances",
    "effect_size": "Effects",
    "x_between": "X between clusters",
    "gamma10": "X (γ₁₀)",
    "gamma01": "W (γ₀₁)",
    "gamma11": "X×W (γ₁₁)",
    "sqrt_tau00": "Intercept SD",
    "sqrt_tau11": "Slope SD",
    "tau10": "Covariance",
}
_PHRASES = {
    "clusters": "{} clusters",
    "cluster_size": "clusters of {}",
    "categories": "{} categories",
    "random_effect_size": "{} variances",
    "effect_size": "{} effects",
    "departure": "a departure of {}",
    "x_between": "a between-cluster share of {}",
    "outcome": "{} outcome",
    "icc": "ICC {}",
    "omitted": "{} mediator",
    "level": "mediator by {}",
    "correlation": "correlation {}",
    "slopes": "random slope {}",
    "link": "{} link",
    "adjustment": "{} adjustment",
    "context_size": "contexts of {}",
}
ORIGINAL = "original"
"""In a table that has rows of the reader's, the mark of the others."""

SHARES = (
    "relative_bias",
    "relative_se_bias",
    "relative_rmse",
    "coverage",
    "rejection",
    "convergence",
)


def heading(name: str) -> str:
    """What readers call a factor, a parameter or a measure."""
    return _HEADINGS.get(name, name.replace("_", " ").capitalize())


def situation(row: Any, factors: Sequence[str]) -> str:
    """A row's levels in words, as "25 clusters, large variances"."""
    return ", ".join(_PHRASES.get(name, "{}").format(row[name]) for name in factors)


def phrase(name: str, value: Any) -> str:
    """One value of a condition in words, as "25 clusters" or "gamma11 = 0.3"."""
    if isinstance(value, dict):
        return f"other {name}"
    return _PHRASES.get(name, f"{name} = {{}}").format(value)


def figure_of(row: Any, measure: str) -> str:
    """One measure of a row, with its Monte Carlo error."""
    value, error = row[measure], row[f"{measure}_mcse"]
    if measure not in SHARES or pd.isna(value):
        return with_error(value, error, 2 if measure == "ratio" else 3)
    text = percent(value, 1, sign=measure.endswith("bias"))
    return text if pd.isna(error) else f"{text} ± {number(100 * error, 1)}"


def figures_of(rows: pd.DataFrame, measure: str) -> list[str]:
    """`figure_of` each row."""
    return [figure_of(row, measure) for row in rows.to_dict("records")]


def measure_table(
    measures: pd.DataFrame,
    by: Sequence[str] = (),
    columns: Sequence[str] = ("relative_bias", "mse", "coverage"),
) -> pd.DataFrame:
    """Rows of `Findings.measures` as text, with the fits that converged out of those tried."""
    records = measures.to_dict("records")
    table = {heading(name): measures[name].astype(str).tolist() for name in by}
    if len(by) > 1:  # several columns of labels would fill a phone's screen
        table = {"Condition": [situation(row, by) for row in records]}
    if any(row.get(YOURS) for row in records):
        table = {"": [row[YOURS] or ORIGINAL for row in records]} | table
    table["Estimator"] = [label(row["estimator"]) for row in records]
    index = list(table)
    table["Fits"] = [f"{row['n']:,} of {row['attempts']:,}" for row in records]
    table |= {heading(name): figures_of(measures, name) for name in columns}
    return pd.DataFrame(table).set_index(index)


def in_layout(rows: pd.DataFrame, down: Sequence[str], across: Sequence[str]) -> pd.DataFrame:
    """`rows["text"]` as a table, with its rows and columns in order of first appearance."""
    index, columns = (rows.set_index(list(keys)).index.unique() for keys in (down, across))
    table = rows.pivot(index=list(down), columns=list(across), values="text")
    table = table.reindex(index=index, columns=columns).fillna(MISSING)
    return table.rename_axis(index=[None] * len(down), columns=[None] * len(across))


def grouped(table: pd.DataFrame, axis: int = 0) -> pd.DataFrame:
    """With the rows, or the columns, that share their outer headings brought together."""
    labels = table.axes[axis]
    if not labels.size:
        return table
    ranks = [
        pd.factorize(pd.Series([one[: depth + 1] for one in labels]))[0]
        for depth in range(labels.nlevels)
    ]
    return table.take(np.lexsort(ranks[::-1]), axis=axis)

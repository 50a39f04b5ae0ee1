"""Several completed data sets, as a list or stacked in one table."""

from collections import Counter
from collections.abc import Sequence
from operator import ne
from typing import Any

import pandas as pd

from latentscale import limits
from latentscale.data.cases import as_frame, get_series
from latentscale.data.design import Design
from latentscale.errors import DataError, LimitError, ModelError
from latentscale.messages import listing

_SET_NUMBERS = (".imp", "_mi_m", "Imputation_", "_Imputation_")
"""What mice, Stata, SPSS and SAS call the column that numbers the data sets."""

_SWAPS = 0.25  # of its rows, in which an imputed column may differ yet keep its counts by chance


def completed_sets(data: Any, column: str | None) -> list[pd.DataFrame] | None:
    """The data sets; None for ordinary data.

    R, Stata and SPSS can stack the original data above the others, as number 0. That is left out.
    """
    if isinstance(data, list | tuple):
        if column is not None:
            raise ModelError("imputations= names a column of one stacked table. A list needs none.")
        sets = given = list(map(as_frame, data))
    elif column is None:
        return None
    elif not isinstance(column, str):
        raise ModelError("Give imputations as the name of the column that numbers the data sets.")
    else:
        numbers = get_series(data := as_frame(data), column)
        if numbers.isna().any():
            raise DataError(f"Column {column!r} must number every row's data set, but has gaps.")
        _check_count(numbers.nunique())
        by_number = {
            str(key).removesuffix(".0"): part for key, part in data.groupby(numbers.to_numpy())
        }
        given = list(by_number.values())
        sets = [part for number, part in by_number.items() if number != "0"]
        if "0" in by_number and not _is_original(by_number["0"], sets):
            sets = given
    _check_count(len(sets))
    if len(sizes := {len(one) for one in given}) > 1:
        raise DataError(
            f"The data sets must have the same rows, but these have {listing(sorted(sizes))} rows. "
            "From Stata, save them in the style flong."
        )
    return sets


def check_not_stacked(data: pd.DataFrame) -> None:
    """Refuse to take several completed data sets for one large sample."""
    for name in _SET_NUMBERS:
        if name in data.columns and get_series(data, name).nunique() > 1:
            raise DataError(
                f"Column {name!r} numbers several imputed data sets. Pool them with "
                f'imputations="{name}", or drop the column to fit all the rows as one sample.'
            )


def check_alike(designs: Sequence[Design]) -> None:
    """Refuse one model's designs unless their parameters, clusters and gaps are the same."""

    def shape(design: Design) -> dict[str, Any]:
        groups = {group.name: (group.terms, group.levels.tolist()) for group in design.groups}
        return {
            "categories of the outcome": design.categories,
            "coefficients": design.parameter_names,
            "clusters": groups,
        }

    one = designs[0].cases
    for number, design in enumerate(designs[1:], 2):
        two = design.cases
        # A survey's subset may rest on an imputed column, and so hold other rows in each set.
        same_rows = len(one.index) + one.n_dropped == len(two.index) + two.n_dropped
        if same_rows and one.n_dropped != two.n_dropped:
            raise DataError(
                f"Data sets 1 and {number} have {one.n_dropped:,} and {two.n_dropped:,} incomplete "
                "rows. Give only the completed sets, without the original data."
            )
        for (what, first), other in zip(
            shape(designs[0]).items(), shape(design).values(), strict=True
        ):
            if first != other:
                raise DataError(
                    f"Data sets 1 and {number} have different {what}, so their results cannot be "
                    "pooled. Impute only values that can occur, and merge rare ones."
                )
        if ((designs[0].scale_origin == 0) != (design.scale_origin == 0)).any():
            raise DataError("The data sets' scales have different origins. Use center() in scale=.")


def rows_line_up(designs: Sequence[Design]) -> bool:
    """Whether the sets' rows are in one order, as far as the predictors and clusters show.

    Imputing changes a column's values, and sorting only their order.
    """
    first = designs[0].frame
    for other in (design.frame for design in designs[1:]):
        if len(other) != len(first):
            return False
        for name in first:
            one, two = first[name].tolist(), other[name].tolist()
            if sum(map(ne, one, two)) > _SWAPS * len(one) and Counter(one) == Counter(two):
                return False
    return True


def _is_original(data: pd.DataFrame, others: Sequence[pd.DataFrame]) -> bool:
    """Whether all the others fill some of its gaps. They may add their own, as Stata's do."""
    gaps = pd.DataFrame([one.isna().sum().to_numpy() for one in others])
    return len(others) > 0 and bool(
        ((gaps.min() == gaps.max()) & (gaps.max() < data.isna().sum().to_numpy())).any()
    )


def _check_count(count: int) -> None:
    if count < 2:
        raise DataError(f"Pooling needs two or more completed data sets, and there are {count}.")
    if count > limits.MAX_IMPUTATIONS:
        raise LimitError(
            f"{count:,} completed data sets are past the limit of {limits.MAX_IMPUTATIONS:,}."
        )

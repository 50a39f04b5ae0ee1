"""Several completed data sets, as a list or stacked in one table."""

from collections import Counter
from collections.abc import Callable, Sequence
from operator import ne
from typing import Any, TypeVar

import pandas as pd

from latentscale import limits
from latentscale.data.cases import as_frame, get_series
from latentscale.data.design import Design
from latentscale.errors import DataError, LatentScaleError, LimitError, ModelError
from latentscale.messages import listing
from latentscale.progress import tracked

Item = TypeVar("Item")
Result = TypeVar("Result")
_SWAPS = 0.25  # of its rows, in which an imputed column may differ yet keep its counts by chance


def completed_sets(data: Any, column: str | None) -> list[pd.DataFrame]:
    """The data sets, of which ordinary data are the only one.

    R, Stata and SPSS can stack the original data above the others, as number 0. That is left out.
    """
    if isinstance(data, list | tuple):
        if column is not None:
            raise ModelError("imputations= names a column of one stacked table. A list needs none.")
        sets = given = [as_frame(one).copy(deep=False) for one in data]
    elif column is None:
        return [data]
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


def for_each_set(work: Callable[[Item], Result], sets: Sequence[Item]) -> list[Result]:
    """The same work on each completed data set. If there are several, an error says in which."""
    if len(sets) == 1:
        return [work(sets[0])]
    results: list[Result] = []
    try:
        for one in tracked(sets, "Completed data sets", len(sets)):
            results.append(work(one))
    except LatentScaleError as error:
        raise type(error)(f"In data set {len(results) + 1} of {len(sets)}: {error}") from None
    return results


def check_alike(designs: Sequence[Design]) -> None:
    """Refuse one model's designs unless their parameters, clusters and gaps are the same."""

    if len(designs) == 1:
        return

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


def own_columns(
    column: Any, tables: Sequence[pd.DataFrame], designs: Sequence[Design]
) -> list[Any]:
    """A column for each data set, from its name or from that column of one set, or of the stack."""
    known = (None, *designs[0].variables, *(group.name for group in designs[0].groups))
    if (column is None or isinstance(column, str)) and column in known:
        return [column] * len(designs)
    name = column if isinstance(column, str) else getattr(column, "name", None)
    if tables and all(name in table for table in tables):
        own = [get_series(table, str(name)) for table in tables]
        if name is column or len(column) > len(own[0]) or any(map(column.equals, own)):
            return own
    apart = not designs[0].cases.index.isin(designs[1].cases.index).any()
    if not (isinstance(column, str) or apart or rows_line_up(designs)):
        raise DataError(
            "The data sets' rows do not line up, so one column cannot serve them all. Give each "
            "data set that column, and name it."
        )
    return [column] * len(designs)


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

"""The rows that a model can use: one mask for all of its columns."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from latentscale.arrays import Bools, Ints
from latentscale.data.columns import Column, Role, clean_column
from latentscale.data.io.arrow import from_arrow
from latentscale.data.io.labels import value_labels
from latentscale.data.missing import MissingCodes, check_answers, match_entries
from latentscale.errors import DataError
from latentscale.messages import first_line, listing, no_such_column


@dataclass(frozen=True)
class CompleteCases:
    """Cleaned columns on the complete rows."""

    columns: dict[str, Column]
    roles: dict[str, Role]
    missing: MissingCodes
    positions: Ints
    """(n,) where the rows are in the input."""
    index: pd.Index
    """Their labels there."""
    dropped: dict[str, int]
    """Per column, the rows in which it is missing. A row can count under several."""
    n_dropped: int
    """Incomplete rows. Rows of weight zero stand for no one and are not counted."""


def as_frame(data: Any) -> pd.DataFrame:
    """A pandas frame from a frame, a dict of columns, or a Polars or Arrow table."""
    if isinstance(data, pd.DataFrame):
        return data if data.columns.inferred_type == "string" else data.rename(columns=str)
    if hasattr(data, "to_pandas"):
        return from_arrow(data) if hasattr(data, "__arrow_c_stream__") else data.to_pandas()
    if not isinstance(data, Mapping):
        raise DataError(
            f"The data must be a DataFrame, not a {type(data).__name__}. read_data reads a file."
        )
    try:
        return pd.DataFrame(dict(data))
    except ValueError as error:
        raise DataError(f"The data do not make a table: {first_line(error)}") from error


def get_series(data: pd.DataFrame, name: str) -> pd.Series:
    """The one column of that name."""
    if name not in data.columns:
        if name in data.index.names:
            raise DataError(f"{name!r} is the data's index. Make it a column with reset_index().")
        raise DataError(no_such_column(name, data.columns))
    series = data[name]
    if series.ndim > 1:
        raise DataError(f"The data have {series.shape[1]} columns named {name!r}. Rename them.")
    return series


def select_rows(
    data: pd.DataFrame,
    roles: dict[str, Role],
    missing: MissingCodes,
    weights: str | None,
    ordered: Collection[str],
    among: Bools | None = None,
) -> CompleteCases:
    """Clean the columns in `roles` and keep the complete rows.

    All but those in `ordered` are checked for non-answers that nobody has declared. Rows
    that are not `among` those asked for are left out, and not counted as dropped.
    """
    labels = {name: value_labels(data, name) for name in roles}
    series = {name: get_series(data, name) for name in roles}
    if not len(data):
        raise DataError("The data have no rows.")
    columns, dropped, matched = {}, {}, dict(missing)
    among = np.ones(len(data), dtype=bool) if among is None else among
    keep = among.copy()
    for name, role in roles.items():
        if entries := missing.get(name, ()):
            matched[name] = match_entries(entries, series[name], name, labels[name])
        columns[name] = values = clean_column(series[name], name, role, matched.get(name, ()))
        absent = pd.isna(values)
        if count := int(np.count_nonzero(absent & among)):
            if count == len(data):
                raise DataError(f"Column {name!r} is empty: every value in it is missing.")
            dropped[name] = count
            keep &= ~absent
        if name not in ordered:
            kind = role if name != weights else "group"
            check_answers(series[name], values, name, kind, missing.get(name))

    n_dropped = int(np.count_nonzero(among & ~keep))
    if not keep.any():
        raise DataError(f"No row is complete in all of {listing(dropped)}.")
    if weights is not None:
        _check_weights(columns[weights][keep], weights)
        keep &= columns[weights] > 0
    positions, index = np.flatnonzero(keep), data.index
    if len(positions) < len(data):
        columns = {name: values[positions] for name, values in columns.items()}
        index = index[positions]
    check_finite(columns.items(), index)
    return CompleteCases(columns, roles, matched, positions, index, dropped, n_dropped)


def check_finite(columns: Iterable[tuple[str, Column]], index: pd.Index) -> None:
    """Refuse infinite values."""
    for name, values in columns:
        if values.dtype.kind == "f" and np.isinf(values).any():
            raise DataError(
                f"Column {name!r} has infinite values (row {listing(index[np.isinf(values)], 3)}). "
                "Correct them, or make them missing."
            )


def _check_weights(values: Column, name: str) -> None:
    if isinstance(values, pd.Categorical):
        raise DataError(
            f"The weights {name!r} must be numbers, not {listing(values.categories, 3)}."
        )
    if (values < 0).any() or not values.any():
        raise DataError(f"The weights {name!r} must not be negative, nor all zero.")
    fractional = values[~np.isclose(values, np.round(values), rtol=0, atol=1e-8)]
    if fractional.size:
        raise DataError(
            f"The weights {name!r} must be whole numbers, not {fractional[0]:g}: each counts "
            "identical rows. Survey weights would give wrong standard errors."
        )

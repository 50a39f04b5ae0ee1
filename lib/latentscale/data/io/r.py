"""R's data files."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from latentscale.data.io.cells import as_times
from latentscale.data.io.labels import attach_labels
from latentscale.data.io.tables import choose_table
from latentscale.errors import DataError
from latentscale.messages import plain


class _Labelled(NamedTuple):
    """A column of the package haven."""

    values: Any
    labels: dict[Any, str]


class _DataFrame(dict[str, Any]):
    """The columns of one of R's data frames."""


def read_r(
    file: Path, sheet: str | None, encoding: str | None, labels: Sequence[str] | None
) -> pd.DataFrame:
    """The data frame in an .rds file, or the one in an .RData file that `sheet` names."""
    import rdata

    classes = {**rdata.conversion.DEFAULT_CLASS_MAP, **_CLASSES}
    with warnings.catch_warnings(action="ignore"):  # of each class that it takes for its parent
        parsed = rdata.parser.parse_file(file, extension=file.suffix.lower())
        content = rdata.conversion.convert(parsed, classes, default_encoding=encoding)
    several = isinstance(content, dict) and not isinstance(content, _DataFrame)
    objects = content if several else {file.stem: content}
    frames = {str(name): one for name, one in objects.items() if isinstance(one, _DataFrame)}
    if not frames:
        raise DataError(f"{file.name} holds no data frame.")
    columns = frames[choose_table(list(frames), list(frames), sheet, file)]
    labelled = {name: one for name, one in columns.items() if isinstance(one, _Labelled)}
    columns.update({name: one.values for name, one in labelled.items()})
    data = pd.DataFrame({name: _column(values) for name, values in columns.items()})
    return attach_labels(data, {name: one.labels for name, one in labelled.items()}, labels, file)


def _column(values: Any) -> Any:
    """Integers and truth values with NA come masked, and a column of `scale()` as a matrix."""
    if isinstance(values, pd.api.extensions.ExtensionArray):
        return values
    if isinstance(values, list | dict) or np.size(values) != len(values):
        return pd.Series(
            list(values.values() if isinstance(values, dict) else values), dtype=object
        )
    if np.ma.is_masked(values):
        return values.astype(float).filled(np.nan).ravel()
    return pd.Series(np.asarray(values).ravel()).infer_objects()


def _haven(values: Any, attributes: Mapping[str, Any]) -> _Labelled:
    def is_declared(codes: pd.Series) -> pd.Series:
        declared = codes.isin(np.asarray(attributes.get("na_values", []))) | codes.isna()
        return (
            declared | codes.between(*attributes["na_range"])
            if "na_range" in attributes
            else declared
        )

    codes, labels = pd.Series(_column(values)), {}
    if (named := attributes.get("labels")) is not None:
        named = named.to_series()
        labels = {plain(code): str(label) for label, code in named[~is_declared(named)].items()}
    return _Labelled(codes.mask(is_declared(codes)), labels)


def _long_integers(values: Any, _: Mapping[str, Any]) -> Any:
    """The package bit64 keeps them in the bits of doubles."""
    integers = np.asarray(values).view(np.int64)
    return pd.arrays.IntegerArray(integers, integers == np.iinfo(np.int64).min)


_CLASSES: dict[Any, Any] = {
    "data.frame": lambda columns, _: _DataFrame({str(name): columns[name] for name in columns}),
    "Date": lambda days, _: as_times(86_400.0 * np.asarray(_column(days)), "1970-01-01"),
    "POSIXct": lambda seconds, _: as_times(np.asarray(_column(seconds), float), "1970-01-01"),
    "integer64": _long_integers,
    "haven_labelled": _haven,
    "labelled": lambda values, about: _haven(values, about) if "labels" in about else values,
}

"""R's data files."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from latentscale.data.io.cells import as_times
from latentscale.data.io.labels import attach_labels
from latentscale.data.io.tables import choose_table
from latentscale.errors import DataError
from latentscale.messages import plain

Convert = Callable[[Any], Any]
"""From a node of the tree that rdata parses to a Python object."""


def read_r(
    file: Path,
    sheet: str | None,
    encoding: str | None,
    labels: Sequence[str] | None,
    keep: Mapping[str, Sequence[Any]] | None,
) -> pd.DataFrame:
    """The data frame in an .rds file, or the one in an .RData file that `sheet` names.

    Nothing else is converted, so functions and models beside it do no harm.
    """
    import rdata

    from latentscale.data.io.r_parser import parse

    classes = {**rdata.conversion.DEFAULT_CLASS_MAP, **_CLASSES}

    def convert(node: Any) -> Any:
        whole = replace(parsed, object=node)
        return rdata.conversion.convert(whole, classes, default_encoding=encoding)

    with warnings.catch_warnings(action="ignore"):  # of each class that it takes for its parent
        parsed = parse(file)
        alone = _is_frame(parsed.object, convert)
        objects = [(file.stem, parsed.object)] if alone else _members(parsed.object, convert)
        frames = {name: one for name, one in objects if _is_frame(one, convert)}
        if not frames:
            raise DataError(f"{file.name} holds no data frame.")
        frame = frames[choose_table(list(frames), list(frames), sheet, file)]
        columns = dict(_members(frame, convert))
        data = pd.DataFrame({name: _column(convert(one)) for name, one in columns.items()})
        about = {name: dict(_members(one.attributes, convert)) for name, one in columns.items()}
        coded = {name: own for name, own in about.items() if "levels" not in own}
        given = {n: _labels(own["labels"], convert) for n, own in coded.items() if "labels" in own}
        declared = {
            n: _declared(data[n], given.get(n, {}), own, convert) for n, own in coded.items()
        }
        titles = {name: convert(own["label"]) for name, own in about.items() if "label" in own}
    data = attach_labels(data, given, declared, labels, keep, file)
    data.attrs["variable_labels"] = {
        n: str(*text) for n, text in titles.items() if np.size(text) == 1
    }
    return data


def _members(node: Any, convert: Convert) -> Iterator[tuple[str, Any]]:
    """The named nodes of a list, or of a chain of pairs as a workspace and attributes are."""
    if node is not None and node.info.type.name == "VEC":
        names = dict(_members(node.attributes, convert)).get("names")
        yield from zip(map(str, convert(names)) if names else (), node.value, strict=False)
    while node is not None and node.info.type.name == "LIST":
        yield str(convert(node.tag)) if node.tag else "", node.value[0]
        node = node.value[1]


def _is_frame(node: Any, convert: Convert) -> bool:
    classes = dict(_members(node.attributes, convert)).get("class")
    return node.info.type.name == "VEC" and bool(classes) and "data.frame" in convert(classes)


def _labels(node: Any, convert: Convert) -> dict[Any, str]:
    """A vector of codes that are named by their labels, as haven and sjlabelled keep it."""
    names = dict(_members(node.attributes, convert)).get("names")
    codes = _column(convert(replace(node, attributes=None)))
    pairs = zip(codes, convert(names) if names else (), strict=False)
    return {plain(code): str(label) for code, label in pairs if pd.notna(code)}


def _declared(
    codes: pd.Series, labels: Mapping[Any, str], about: Mapping[str, Any], convert: Convert
) -> list[Any]:
    """The codes that SPSS had declared missing, where haven has kept that."""
    declared = list(np.asarray(convert(about["na_values"]))) if "na_values" in about else []
    if "na_range" in about:
        low, high = np.asarray(convert(about["na_range"]))
        declared += [code for code in {*labels, *codes.dropna()} if low <= code <= high]
    return list(map(plain, declared))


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


def _long_integers(values: Any, _: Mapping[str, Any]) -> Any:
    """The package bit64 keeps them in the bits of doubles."""
    integers = np.asarray(values).view(np.int64)
    return pd.arrays.IntegerArray(integers, integers == np.iinfo(np.int64).min)


_CLASSES: dict[Any, Any] = {
    "data.frame": lambda columns, _: columns,
    "Date": lambda days, _: as_times(86_400.0 * np.asarray(_column(days)), "1970-01-01"),
    "POSIXct": lambda seconds, _: as_times(np.asarray(_column(seconds), float), "1970-01-01"),
    "integer64": _long_integers,
}

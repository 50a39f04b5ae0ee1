"""SPSS and Stata files, and the value labels that go with their codes."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from latentscale.data.columns import Column, undeclared_codes
from latentscale.errors import DataError
from latentscale.messages import listing, no_such_column, plain

_NON_ANSWER = re.compile(
    r"refus(al|ed)|do(n['’]?t| not) know|no answer|not (applicable|available|asked)|missing",
    re.IGNORECASE,
)


class ValueLabels(dict[str, dict[Any, str]]):
    """Per column, the label of each code, with the codes as the file had them."""

    codes: pd.DataFrame

    def __deepcopy__(self, memo: Any) -> Self:
        return self  # pandas copies a frame's attrs in every operation


def value_labels(data: pd.DataFrame, name: str) -> dict[Any, str]:
    """A column's value labels; none if it has been recoded since, as they would then mislead."""
    labels = data.attrs.get("value_labels")
    if not isinstance(labels, ValueLabels) or name not in labels or name not in data.columns:
        return {}
    now = data[name].dropna()
    then = labels.codes[name].reindex(now.index)
    return labels[name] if now.ndim == 1 and np.array_equal(now, then) else {}


def check_non_answers(
    values: Column, name: str, labels: Mapping[Any, str], declared: Sequence[Any]
) -> None:
    """Refuse codes that are labelled as non-answers but are not declared missing."""
    if isinstance(values, np.ndarray):
        suspects = [code for code, label in labels.items() if _NON_ANSWER.fullmatch(label.strip())]
        if found := [code for code in suspects if (values == code).any()]:
            raise DataError(
                f"Column {name!r} has {listing(found)}, labelled "
                f"{listing(labels[code] for code in found)}. "
                + undeclared_codes(name, found, declared)
            )


def read_labelled(file: Path, encoding: str | None, as_labels: Sequence[str]) -> pd.DataFrame:
    """Read the codes, or for the columns in `as_labels` the labels in the order of the codes."""
    import pyreadstat

    read = pyreadstat.read_dta if file.suffix.lower() == ".dta" else pyreadstat.read_sav
    data, _ = read(str(file), encoding=encoding)
    _, declared = read(str(file), encoding=encoding, metadataonly=True, user_missing=True)
    for name in data.columns:  # Stata's integers with missing values
        if data[name].dtype == "O" and infer_dtype(data[name]) in ("integer", "empty"):
            data[name] = data[name].astype(float)

    labels = ValueLabels()
    for name, given in declared.variable_value_labels.items():
        numeric = data[name].dtype.kind in "iuf"
        ranges: Sequence[Any] = declared.missing_ranges.get(name, ())
        labels[name] = {
            plain(code): label
            for code, label in given.items()
            if isinstance(code, str) != numeric  # Stata's .a to .z come as letters
            and not any(span["lo"] <= code <= span["hi"] for span in ranges)
        }
    for name in [as_labels] if isinstance(as_labels, str) else as_labels:
        if name not in data.columns:
            raise DataError(no_such_column(name, data.columns))
        if name not in labels:
            raise DataError(f"Column {name!r} has no value labels in {file.name}.")
        data[name] = _labelled(data[name], labels.pop(name))
    labels.codes = data[list(labels)]
    data.attrs["value_labels"] = labels
    return data


def _labelled(codes: pd.Series, labels: Mapping[Any, str]) -> pd.Categorical:
    """A code without a label keeps its number, and codes that share a label stay apart."""
    levels = sorted({*labels, *map(plain, codes.dropna().unique())})
    names = [labels.get(code, "").strip() or str(code) for code in levels]
    counts = Counter(name.casefold() for name in names)
    names = [
        name if counts[name.casefold()] == 1 else f"{name} ({code})"
        for name, code in zip(names, levels, strict=True)
    ]
    return pd.Categorical(codes, levels, ordered=True).rename_categories(names)

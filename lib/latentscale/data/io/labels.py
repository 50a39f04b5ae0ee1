"""The value labels that go with a file's codes."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from latentscale.data.columns import as_list
from latentscale.data.missing import codes_by_column
from latentscale.data.non_answers import ATTRIBUTE, NonAnswers, find_non_answers
from latentscale.errors import DataError
from latentscale.messages import no_such_column, plain


class ValueLabels(dict[str, dict[Any, str]]):
    """Per column, the label of each code, with the codes as the file had them.

    They are lost in a merge or under a new name.
    """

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


def variable_labels(data: pd.DataFrame) -> dict[str, str]:
    """What the file calls each column, where it says."""
    return dict(data.attrs.get("variable_labels") or {})


def attach_labels(
    data: pd.DataFrame,
    given: Mapping[str, dict[Any, str]],
    declared: Mapping[str, Collection[Any]],
    shown: Sequence[str] | None,
    keep: Mapping[str, Sequence[Any]] | None,
    file: Path,
) -> pd.DataFrame:
    """The data with their non-answers missing, and with labels for codes in the `shown` columns.

    `declared` are the codes that the file itself calls missing.
    """
    shown, kept = as_list(() if shown is None else shown), codes_by_column(keep, data, "keep")
    for name in shown:
        if name not in data.columns:
            raise DataError(no_such_column(name, data.columns))
        if name not in given:
            raise DataError(f"Column {name!r} has no value labels in {file.name}.")
    columns, labels, non_answers = dict(data.items()), ValueLabels(), NonAnswers()
    for name in [name for name in data if name in given or declared.get(name) or name in kept]:
        own, codes = given.get(name, {}), data[name]
        found, gone = find_non_answers(codes, own, declared.get(name, ()), kept.get(name, ()))
        non_answers += found
        own = {code: label for code, label in own.items() if code not in gone}
        columns[name] = codes = codes.mask(codes.isin(gone)) if gone else codes
        if name in shown:
            columns[name] = pd.Series(_as_labels(codes, own), codes.index)
        elif name in given:
            labels[name] = own
    data = pd.DataFrame(columns)
    labels.codes = data[list(labels)]
    data.attrs = {"value_labels": labels, ATTRIBUTE: non_answers}
    return data


def _as_labels(codes: pd.Series, labels: Mapping[Any, str]) -> pd.Categorical:
    """A code without a label keeps its number, and codes that share a label stay apart."""
    levels = sorted({*labels, *map(plain, codes.dropna().unique())})
    names = [labels.get(code, "").strip() or str(code) for code in levels]
    counts = Counter(name.casefold() for name in names)
    pairs = zip(names, levels, strict=True)
    names = [name if counts[name.casefold()] == 1 else f"{name} ({code})" for name, code in pairs]
    return pd.Categorical(codes, levels, ordered=True).rename_categories(names)

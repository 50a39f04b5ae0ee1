"""Clean one column: numbers become floats, labels a Categorical, and missing codes missing."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from latentscale.arrays import Floats
from latentscale.errors import DataError
from latentscale.messages import listing, plain, quoted

Column: TypeAlias = NDArray[Any] | pd.Categorical

Role = Literal["measure", "labels", "group"]
"""A measure is numbers if its text reads as numbers. Labels may mix numbers and words. A group
is an identifier, in which 01 is not 1."""

NO_NUMBER = frozenset({"na", "n/a", "#n/a", "nan", "null", "<na>", "."})
"""What programs write for a missing number. Among words these are labels like any other."""

_TWO_DIGIT_CODES = (66, 77, 88, 97, 98, 99)
_LONG_CODES = (666, 777, 888, 997, 998, 999, 6666, 7777, 8888, 9997, 9998, 9999, 99999)
_FORMATTED_NUMBER = re.compile(r"[-+−(]?[$€£¥]?\s?[-−]?\d[\d.,'’\s]*[-%$€£¥)]?")
_WITH_UNIT = re.compile(r"[-+−]?\d[\d.,]*\s?[^\d\s]{1,8}|[A-Z]{3} \d[\d.,]*")
_BAND = re.compile(r"[<>≤≥]=?\s?\d+|\d+\s?(\+|(-|–|to)\s?\d+|(or|and) \w+)")


def clean_column(series: pd.Series, name: str, role: Role, codes: Sequence[Any] = ()) -> Column:
    """The values of a column, copied, with `codes` and blank text made missing."""
    if role == "group" and series.dtype.kind in "iu":  # long identifiers do not fit in a float
        if isinstance(series.dtype, np.dtype) and not codes:
            return series.to_numpy(copy=True)
    elif series.dtype.kind in "biuf":
        return _without(series.to_numpy(dtype=float, na_value=np.nan, copy=True), codes)
    if series.dtype.kind in "mMc" and role == "measure":
        raise DataError(
            f"Column {name!r} holds {series.dtype} values. Turn it into plain numbers first, "
            "such as years since the start."
        )
    labels = _as_labels(series, name, codes)
    declared = isinstance(series.dtype, pd.CategoricalDtype)
    numbers = None if declared else _as_numbers(labels, name, strict=role == "measure")
    if numbers is not None:
        if role != "group":
            return _without(numbers, codes)
        labels[np.isnan(numbers)] = np.nan
    _check_spellings(labels, name)
    return labels


def to_numbers(values: Sequence[Any] | pd.Index) -> Floats:
    """Each value as a number, or NaN."""
    return pd.to_numeric(np.array(values, dtype=object), errors="coerce").astype(float)


def tidy_label(label: Any) -> Any:
    """Text without surrounding spaces and with composed accents; whole numbers as integers."""
    return unicodedata.normalize("NFC", label.strip()) if isinstance(label, str) else plain(label)


def check_stray_codes(values: Column, name: str, declared: Sequence[Any]) -> None:
    """Refuse a scale on which codes like 77 or 999 lie far from all other values."""
    if isinstance(values, pd.Categorical):
        values = to_numbers(values.remove_unused_categories().categories)
    largest = np.fmax.reduce(np.abs(values), initial=0)
    if largest not in _TWO_DIGIT_CODES + _LONG_CODES:
        return
    seen = pd.unique(values[~np.isnan(values)])
    size = np.abs(seen)
    short, long = np.isin(size, _TWO_DIGIT_CODES), np.isin(size, _LONG_CODES)
    scale = size[~short & ~long]
    if scale.size < 2 or scale.max() > 120:
        return
    is_short = scale.min() <= 5 and scale.max() <= 30
    stray = np.sort(seen[long | (short & is_short)])
    if stray.size:
        rest = seen[~np.isin(seen, stray)]
        raise DataError(
            f"Column {name!r} runs from {rest.min():g} to {rest.max():g} but also has "
            f"{listing(stray)}, which look like missing codes. "
            + undeclared_codes(name, stray, declared)
        )


def undeclared_codes(name: str, codes: Iterable[Any], declared: Iterable[Any] = ()) -> str:
    """What to do about codes that may mean missing."""
    keep = "recode them" if declared else f"keep them with missing={{{name!r}: []}}"
    return (
        f"Declare them with missing={{{name!r}: [{listing([*declared, *codes], 20)}]}}, or {keep}."
    )


def _without(values: Floats, codes: Sequence[Any]) -> Floats:
    return np.where(np.isin(values, to_numbers(codes)), np.nan, values) if codes else values


def _as_labels(series: pd.Series, name: str, codes: Sequence[Any]) -> pd.Categorical:
    """Tidy the distinct values only, so that the cost per row is one look-up."""
    declared = isinstance(series.dtype, pd.CategoricalDtype)
    try:
        index, raw = (
            (series.array.codes, series.array.categories) if declared else series.factorize()
        )
    except (TypeError, NotImplementedError) as error:
        raise DataError(f"Column {name!r} must hold one number or label per row.") from error
    labels = [tidy_label(label) for label in raw.tolist()]
    if len({type(label) for label in labels} - {int, float}) and len(set(map(type, labels))) > 1:
        labels = [str(label) for label in labels]
    absent = {"", *(str(tidy_label(code)) for code in codes)}
    kept = [label for label in dict.fromkeys(labels) if str(label) not in absent]
    levels = pd.Index(kept if declared else sorted(kept), tupleize_cols=False)
    recoded = np.append(levels.get_indexer(pd.Index(labels, tupleize_cols=False)), -1)[index]
    return pd.Categorical.from_codes(recoded, levels, ordered=declared and series.array.ordered)


def _as_numbers(labels: pd.Categorical, name: str, *, strict: bool) -> Floats | None:
    """The numbers that the labels spell, or None if they are words."""
    levels = labels.categories
    if len(levels) > 5000 and all(
        str(level)[0].isalpha() for level in levels[:: len(levels) // 999]
    ):
        return None  # a long list of names
    numbers = to_numbers(levels)
    others = [str(level) for level in levels[np.isnan(numbers)]]
    others = [level for level in others if level.casefold() not in NO_NUMBER]
    n_numbers = int((~np.isnan(numbers)).sum())
    if not others:
        return np.append(numbers, np.nan)[labels.codes] if n_numbers or not len(levels) else None
    bands = n_numbers <= 12 and all(_BAND.fullmatch(level) for level in others)  # 0, 1, 2, 3+
    if not strict or bands:
        return None
    formatted = [level for level in others if _FORMATTED_NUMBER.fullmatch(level)]
    if len(levels) > 12:  # a few doses such as "5 mg" are levels of a factor
        formatted = formatted or [level for level in others if _WITH_UNIT.fullmatch(level)]
    if formatted and 2 * (n_numbers + len(formatted)) > len(levels):
        raise DataError(
            f"Column {name!r} holds numbers written as text, such as {listing(formatted, 3)}. "
            "Remove units and separators (read_data takes decimal=','), or write "
            f"C({quoted(name)}) if they are labels."
        )
    if n_numbers >= max(2, len(others)):
        raise DataError(
            f"Column {name!r} holds numbers but also {listing(others, 5)}. Correct these, declare "
            f"them with missing={{{name!r}: [{listing(others[:5])}]}}, or write C({quoted(name)}) "
            "if all are labels."
        )
    return None


def _check_spellings(labels: pd.Categorical, name: str) -> None:
    keys = pd.Index([_spelling(str(label)) for label in labels.categories.tolist()])
    for key in keys[keys.duplicated()]:
        if len(alike := [label for label in labels.categories[keys == key] if label in labels]) > 1:
            raise DataError(
                f"Column {name!r} has labels that differ only by letter case, spacing or a full "
                f"stop: {listing(alike)}. Give them one spelling, or clearly different ones."
            )


def _spelling(label: str) -> str:
    words = " ".join(unicodedata.normalize("NFKC", label).casefold().rstrip(".").split())
    return words if words.isprintable() else "".join(filter(str.isprintable, words))


def as_list(values: Any) -> list[Any]:
    """An argument that takes one value or several, as a list."""
    return list(values) if pd.api.types.is_list_like(values) else [values]

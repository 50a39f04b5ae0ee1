"""Clean one column: numbers become floats, labels a Categorical, and missing codes missing."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import infer_dtype

from latentscale.arrays import Floats
from latentscale.errors import DataError
from latentscale.messages import listing, plain, quoted

Column: TypeAlias = NDArray[Any] | pd.Categorical

Role = Literal["measure", "labels", "group"]
"""A measure is numbers if its text reads as numbers. Labels may mix numbers and words. A group
is an identifier, in which 01 is not 1."""

NO_NUMBER = frozenset({"na", "n/a", "#n/a", "nan", "null", "<na>", "."})
"""What programs write for a missing number. Among words these are labels like any other."""

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(\d{{1,4}}([-/.])\d\d?\2\d{{1,4}}|\d\d?[ -]?{_MONTH}[ ,-]*\d{{2,4}}"
    rf"|{_MONTH} \d\d?,? \d{{4}})([ T,].*)?",
    re.IGNORECASE,
)
_TIMES = {"date", "datetime", "datetime64", "time", "timedelta", "timedelta64", "period"}
_FORMATTED_NUMBER = re.compile(r"[-+−(]?[$€£¥]?\s?[-−]?\d[\d.,'’\s]*[-%$€£¥)]?")
_WITH_UNIT = re.compile(r"[-+−]?\d[\d.,]*\s?[^\d\s]{1,8}|[A-Z]{3} \d[\d.,]*")
_BAND = re.compile(r"[<>≤≥]=?\s?\d+|\d+\s?(\+|(-|–|to)\s?\d+|(or|and) \w+)")


def clean_column(series: pd.Series, name: str, role: Role, codes: Sequence[Any] = ()) -> Column:
    """The values of a column, copied, with `codes` and blank text made missing."""
    if series.dtype.kind in "iu" and role != "measure":  # long identifiers do not fit in a float
        if role == "group" and isinstance(series.dtype, np.dtype) and not codes:
            return series.to_numpy(copy=True)
        if role == "group" or _too_long(series.to_numpy(dtype=float, na_value=np.nan)):
            return _as_labels(series, name, codes)
    if series.dtype.kind in "biuf":
        values = _without(series.to_numpy(dtype=float, na_value=np.nan, copy=True), codes)
        if role == "group":
            _check_identifiers(values, name)
        return values
    labels = _as_labels(series, name, codes)
    declared = isinstance(series.dtype, pd.CategoricalDtype)
    if role == "measure" and not declared:
        _check_not_dates(labels.categories, name)
    numbers = None if declared else _as_numbers(labels, name, strict=role == "measure")
    if numbers is not None:
        long = any(len(str(level)) > 15 for level in labels.categories[:100])  # as identifiers are
        if role == "measure" or (role == "labels" and not long):
            return _without(numbers, codes)
        labels[np.isnan(_without(numbers, codes))] = np.nan
    _check_spellings(labels, name)
    return labels


def to_numbers(values: Sequence[Any] | pd.Index) -> Floats:
    """Each value as a number, or NaN."""
    return pd.to_numeric(np.array(values, dtype=object), errors="coerce").astype(float)


def tidy_label(label: Any) -> Any:
    """Text without surrounding spaces and with composed accents; whole numbers as integers."""
    return unicodedata.normalize("NFC", label.strip()) if isinstance(label, str) else plain(label)


def _too_long(numbers: Floats) -> bool:
    return bool(2**53 <= np.fmax.reduce(np.abs(numbers), initial=0) < np.inf)


def _check_identifiers(values: Floats, name: str) -> None:
    """Refuse floats so long that neighbouring identifiers may have been rounded to one."""
    if np.fmax.reduce(np.abs(values), initial=0) < 2**24:
        return
    seen = np.unique(values[np.isfinite(values)])
    with np.errstate(over="ignore"):
        short = seen.astype(np.float32)
    if _too_long(seen) or (
        (short == seen).all()
        and (np.diff(seen) == np.spacing(short[:-1]))[seen[:-1] >= 2**24].any()
    ):
        raise DataError(
            f"The identifiers in {name!r}, such as {seen[-1]:.0f}, are too long for the floats "
            "that hold them, so some may have run together. Store them as text or integers."
        )


def _check_not_dates(levels: pd.Index, name: str) -> None:
    sample = levels[:: len(levels) // 50 + 1]
    written = sum(bool(_DATE.fullmatch(str(level))) for level in sample)
    if infer_dtype(levels) in _TIMES or 2 * written > len(sample):
        raise DataError(
            f"Column {name!r} holds dates or times. Turn it into plain numbers first, such as "
            f"years since the start, or write C({quoted(name)}) for an effect of each."
        )
    if infer_dtype(levels) == "complex":
        raise DataError(f"Column {name!r} holds complex numbers. Turn it into plain numbers first.")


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
    keys = pd.Index([spelling(str(label)) for label in labels.categories.tolist()])
    for key in keys[keys.duplicated()]:
        if len(alike := [label for label in labels.categories[keys == key] if label in labels]) > 1:
            raise DataError(
                f"Column {name!r} has labels that differ only by letter case, spacing or a full "
                f"stop: {listing(alike)}. Give them one spelling, or clearly different ones."
            )


def spelling(label: str) -> str:
    """A label without its letter case, extra spaces and full stop."""
    words = " ".join(unicodedata.normalize("NFKC", label).casefold().rstrip(".").split())
    return words if words.isprintable() else "".join(filter(str.isprintable, words))


def as_list(values: Any) -> list[Any]:
    """An argument that takes one value or several, as a list."""
    return list(values) if pd.api.types.is_list_like(values) else [values]

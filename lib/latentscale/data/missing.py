"""What the `missing` option names, and the refusal of non-answers that it leaves in."""

import re
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from latentscale.arrays import Bools
from latentscale.data.columns import NO_NUMBER, Column, Role, spelling, tidy_label, to_numbers
from latentscale.data.non_answers import NonAnswer, is_named, noted
from latentscale.data.stray_codes import stray_codes
from latentscale.data.wording import non_answers, placeholders
from latentscale.errors import DataError, ModelError
from latentscale.messages import listing, no_such_column, plain

MissingCodes = dict[str, tuple[Any, ...]]

WRITES_NA = "writes_na"
"""The entry of `attrs` by which a text file says that it writes NA for a missing number."""

_SEVERAL = re.compile(r"\s*(?:[,;:|]|\s|\.\.|(?<=\d)[-–])\s*")


def codes_by_column(given: Any, data: pd.DataFrame, option: str = "missing") -> MissingCodes:
    """Check the form of an option such as `missing`, and give each column a tuple of entries."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise ModelError(f"Give {option} as codes per column, such as {{'income': [77, 88]}}.")
    checked = {}
    for name, codes in given.items():
        if name not in data.columns:
            raise DataError(f"In {option}: {no_such_column(name, data.columns)}")
        checked[name] = tuple(codes) if is_list_like(codes) else (codes,)
        if any(map(is_list_like, checked[name])):
            raise ModelError(f"Give the {option} codes of {name!r} as one list, such as [77, 88].")
    return checked


def match_entries(
    entries: Sequence[Any], series: pd.Series, name: str, labels: Mapping[Any, str]
) -> tuple[Any, ...]:
    """The entries, and the values that they name in another way. One that names none is refused.

    A code or a non-answer's label that these rows merely lack is let through, so that one list can
    serve many columns, and the columns whose non-answers `read_data` has made missing.
    """
    declared = isinstance(series.dtype, pd.CategoricalDtype)
    if series.dtype.kind in "biuf":
        values, numbers = [], series.to_numpy(float, na_value=np.nan)
    else:
        values = list(series.cat.categories if declared else series.dropna().unique())
        numbers = to_numbers(values)
    words = {spelling(str(v)): v for v, n in zip(values, numbers, strict=False) if np.isnan(n)}
    names = [*words.items(), *((spelling(label), code) for code, label in labels.items())]
    found, unmatched = list(entries), []
    for entry, number in zip(entries, to_numbers(entries), strict=True):
        same = [value for key, value in names if key == spelling(str(entry))]
        for one in noted(series):
            same += [one["code"], one["label"]] * is_named(one, [entry])
        if np.isfinite(number) and number not in numbers:  # 4 bytes hold 99.9 as 99.90000153
            with np.errstate(over="ignore"):
                near = np.unique(numbers[numbers.astype(np.float32) == np.float32(number)])
            same += list(near if number % 1 else near[near == np.float32(number)])
        found += same
        possible = not np.isnan(number) and not (values and np.isnan(numbers).all())
        possible |= bool(non_answers([str(entry)], ordered=False))
        if not (same or possible or pd.isna(entry) or str(entry).casefold() in NO_NUMBER | {""}):
            unmatched.append(entry)
    left = [key for key, value in names if value not in found]
    for entry in unmatched:
        _check_unmatched(entry, name, left, free_text=len(words) > len(values) / 2 and not declared)
    return tuple(found)


def _check_unmatched(entry: Any, name: str, labels: list[str], free_text: bool) -> None:
    """Free text could hold any words, so they are refused only if they look like a slip."""
    text = spelling(str(entry))
    pieces, close = _SEVERAL.split(text), get_close_matches(text, labels, n=1)
    numeric = np.isfinite(to_numbers(pieces)).sum()
    if numeric > 1 or ("," in text and {part.strip() for part in text.split(",")} & set(labels)):
        hint = "List each code on its own, as in [7, 8, 9]."
    elif close:
        hint = f"Did you mean {close[0]!r}?"
    elif free_text and numeric < len(pieces):
        return
    else:
        hint = f"Its labels are {listing(labels)}." if labels else "Give its codes as numbers."
    raise DataError(f"In missing, {entry!r} can match no value of {name!r}. {hint}")


def check_answers(
    series: pd.Series, values: Column, name: str, role: Role, declared: Sequence[Any] | None
) -> None:
    """Refuse what may be no answer, unless nothing is `declared` missing in so many words."""
    what, found = _suspects(series, values, role)
    if found and declared != ():
        raise DataError(f"Column {name!r} {what}. {_advice(name, found, declared or ())}")
    if declared == () and not found and not noted(series, "kept"):
        check_not_emptied(series, [one["code"] for one in noted(series)])


def check_not_emptied(series: pd.Series, wanted: Sequence[Any]) -> None:
    """Refuse to fit without the `wanted` values, if `read_data` took them for non-answers."""
    emptied = noted(series, "labelled missing")
    if gone := [one["label"] for one in emptied if one["rows"] and is_named(one, wanted)]:
        raise DataError(
            f"In {series.name!r}, {listing(gone)} became missing when the file was read. To fit "
            f"such answers, read it with keep={{{series.name!r}: [{listing(gone, 20)}]}}."
        )


def _suspects(series: pd.Series, values: Column, role: Role) -> tuple[str, list[Any]]:
    """Labels that word a non-answer, or codes that stand apart: in words, and as a list."""

    def held(one: NonAnswer) -> Bools:
        if isinstance(values, pd.Categorical):
            return values.isin([one["label"], one["code"]])
        return np.isin(values, to_numbers([one["code"]]))

    for one in noted(series, "kept"):
        values = values[~held(one)]
    if apart := [one for one in noted(series, "stands apart") if held(one).any()]:
        codes, labels = [one["code"] for one in apart], [one["label"] for one in apart]
        return f"has {listing(codes)}, labelled {listing(labels)}, which may be no answer", codes
    if isinstance(values, pd.Categorical):
        levels = values.remove_unused_categories().categories
        if found := _worded(values, levels, role, series.attrs.get(WRITES_NA, False)):
            return f"has {listing(found)}, which may be no answer", found
        if np.isnan(numbers := to_numbers(values.categories)).all():
            return "", []
        values = np.append(numbers, np.nan)[values.codes]
    if not (stray := stray_codes(values.astype(float, copy=False), above=role != "group")).size:
        return "", []
    rest = values[~np.isin(values, stray)]
    span = f"runs from {np.nanmin(rest):g} to {np.nanmax(rest):g}"
    return f"{span} but also has {listing(stray)}, which look like missing codes", list(stray)


def _worded(values: pd.Categorical, present: pd.Index, role: Role, writes_na: bool) -> list[str]:
    """The `present` labels that word a non-answer, or hold its place.

    A plain NA may be Namibia, so it counts only in a file that writes its gaps so, or among
    identifiers that are not words.
    """
    texts = [level for level in values.categories.tolist() if isinstance(level, str)]
    if len(texts) > 1000:  # identifiers, of which only those without digits can be phrases
        texts = [text for text in texts if text[0] == "-" or not re.search(r"\d", text)]
    found = [text for text in non_answers(texts, ordered=values.ordered) if text != "NA"]
    found += placeholders(texts)
    numbered = role == "group" and sum(str(level).isalpha() for level in present[:9]) < 3
    if writes_na or numbered:
        found += [text for text in texts if text.casefold() in NO_NUMBER and text not in found]
    return [text for text in found if text in present]


def _advice(name: str, codes: Iterable[Any], declared: Sequence[Any]) -> str:
    keep = f"keep them with missing={{{name!r}: []}}"
    if declared:
        keep = f"empty the cells that are missing and {keep}"
    listed = listing(dict.fromkeys(map(tidy_label, map(plain, [*declared, *codes]))), 20)
    return f"Declare them with missing={{{name!r}: [{listed}]}}, or {keep}."

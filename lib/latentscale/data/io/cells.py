"""The types of cells: which columns of text are numbers, and what their points and commas mean."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from latentscale.arrays import Floats
from latentscale.data.columns import NO_NUMBER
from latentscale.errors import DataError

_OTHER_MARK = {".": ",", ",": "."}
_SAMPLE = 10_000
_ERRORS = frozenset({"", "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"})
"""A blank, and what a spreadsheet writes in place of a value."""
_SPACERS = "'’ \u00a0\u202f"


class _Column(NamedTuple):
    readings: dict[str, pd.Series]
    """The values under each decimal mark that fits, or under "" if no mark is used."""
    text: pa.ChunkedArray | None
    """The cells, kept if the other columns must show what a comma means."""
    writes_na: bool


def type_columns(
    names: list[str], columns: list[pa.ChunkedArray], decimal: str | None, usual: str | None
) -> tuple[list[pd.Series], bool]:
    """Each column as numbers, truth values or text; and whether NA stands for a missing number.

    A column like 1.234 reads with either decimal mark. It takes `decimal` if that is given, else
    the mark that the other columns show, else `usual` if it has no other, and else is refused.
    `columns` is emptied on the way, to save memory.
    """
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        taken = (columns.pop(0) for _ in range(len(columns)))
        read = list(pool.map(lambda text: _read_column(text, decimal, usual), taken))
    shown = {mark for one in read if len(one.readings) == 1 for mark in one.readings} - {""}

    typed: list[pd.Series] = []
    for name, (readings, text, _) in zip(names, read, strict=True):
        if text is None:
            typed.extend(readings.values())
        elif len(readings) == 1:  # among decimal points, 1,2 is a list of answers
            typed.append(text.to_pandas() if "." in shown else readings[","])
        elif len(shown) == 1:
            typed.append(readings[min(shown)])
        elif (marked := _first_match(text, r"\d[.,]")) and usual and usual in marked:
            typed.append(readings[usual])
        else:
            raise DataError(
                f"In column {name!r}, the mark in {marked} may be decimal or may separate "
                "thousands. Give the decimal mark, as decimal='.' or decimal=','."
            )
    return typed, any(one.writes_na for one in read)


def as_times(seconds: Floats, origin: str | None) -> Any:
    """Times so long after the day `origin`, or else durations. An impossible one is missing."""
    possible = np.abs(seconds) < 3e11
    spans = np.where(possible, np.round(1000 * seconds), np.nan).astype("timedelta64[ms]")
    if origin is None:
        return pd.array(spans)
    times = np.datetime64(origin) + spans
    in_calendar = (times >= np.datetime64("0001")) & (times < np.datetime64("10000"))
    return pd.array(np.where(in_calendar, times, np.datetime64("NaT")))


def _read_column(text: pa.ChunkedArray, decimal: str | None, usual: str | None) -> _Column:
    values, writes_na = text, False
    if not (readings := _readings(text, decimal)):
        text = _without(pc.utf8_trim_whitespace(text), _ERRORS, exactly=True)
        values = _without(text, NO_NUMBER)
        readings = _readings(values, decimal)
        writes_na = bool(readings and pc.any(pc.equal(text, "NA")).as_py())
    if list(readings) == [","] and not decimal and _lists_answers(values, usual is not None):
        readings = {}
    pa.default_memory_pool().release_unused()
    readings = readings or {"": _words(text, values)}
    return _Column(readings, text if "," in readings else None, writes_na)


def _readings(text: pa.ChunkedArray, decimal: str | None) -> dict[str, pd.Series]:
    """The numbers under each decimal mark that fits every value, or under "" if none is used."""
    start, readings = text[:_SAMPLE] if text[:_SAMPLE].null_count < _SAMPLE else text, {}
    for mark in decimal or ".,":
        other = _OTHER_MARK[mark]
        whole = rf"\d+|[1-9]\d{{0,2}}([{other}{_SPACERS}]\d{{3}})+"
        number = rf"[-+−]?((({whole})([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?|inf)"
        if not _all_match(start, number):
            continue
        # Most columns are what Arrow reads at once, and need no pattern matched in every row.
        if (integers := _integers(text)) is not None:
            return {"": integers}
        bare = text if mark == "." else pc.replace_substring(text, ",", ".")
        if (floats := None if mark == "," and _holds(text, ".") else _cast(bare)) is None:
            if not _all_match(text, number):
                continue
            bare = pc.replace_substring_regex(text, rf"^\+|[{other}{_SPACERS}]", "")
            bare = pc.replace_substring(pc.replace_substring(bare, mark, "."), "−", "-")
            floats, integers = bare.cast(pa.float64()), _integers(bare)
        readings[mark] = _decimals(bare, floats) if integers is None else integers
        if not (_holds(text, mark) or (bare is not text and _holds(text, other))):
            return {"": readings[mark]}
    return readings


def _holds(text: pa.ChunkedArray, mark: str) -> bool:
    return any(pc.any(pc.match_substring(part, mark)).as_py() for part in (text[:100], text))


def _cast(text: pa.ChunkedArray, to: str = "float64") -> pa.ChunkedArray | None:
    try:
        return text.cast(to)
    except pa.ArrowInvalid:
        return None


def _lists_answers(text: pa.ChunkedArray, sure: bool) -> bool:
    """Whether values such as 1,3 are the boxes that someone ticked, which come in rising order.

    Where decimal commas are to be expected (not `sure`), some value must also be a single box.
    """
    if not _all_match(text, r"[1-9]\d?(,[1-9]\d?)?"):
        return False
    values = [list(map(int, one.split(","))) for one in text.drop_null().unique().to_pylist()]
    pairs = [one for one in values if len(one) == 2]
    halves = all(second == 5 for _, second in pairs)
    return all(a < b for a, b in pairs) and not halves and (sure or len(pairs) < len(values))


def _without(
    text: pa.ChunkedArray, words: frozenset[str], exactly: bool = False
) -> pa.ChunkedArray:
    found = pc.is_in(text if exactly else pc.ascii_lower(text), pa.array(words))
    return pc.if_else(found, None, text) if pc.any(found).as_py() else text


def _first_match(text: pa.ChunkedArray, pattern: str) -> str | None:
    found = text.filter(pc.match_substring_regex(text, pattern))
    return found[0].as_py() if len(found) else None


def _all_match(text: pa.ChunkedArray, pattern: str) -> bool:
    """Whether there are values, and all are of this form."""
    for part in (text[:100], text):  # most columns that fail do so at once
        verdict = pc.all(pc.match_substring_regex(part, f"^({pattern})$", ignore_case=True)).as_py()
        if verdict is False:
            break
    return bool(verdict)


def _integers(text: pa.ChunkedArray) -> pd.Series | None:
    """Plain integers, if all are. Identifiers that would lose digits or zeros stay text."""
    if pc.all(pc.ascii_is_decimal(pc.ascii_ltrim(text[:_SAMPLE], "-"))).as_py() is False:
        return None
    if (integers := _cast(text, "int64")) is None:
        return text.to_pandas() if _all_match(text, r"-?\d+") else None
    largest = max(abs(end) for end in pc.min_max(integers).as_py().values())
    longer = pc.greater(pc.binary_length(text), 1)
    padded = pc.any(longer).as_py() and pc.any(pc.and_(longer, pc.starts_with(text, "0"))).as_py()
    exact = largest < (10**15 if text.null_count else 10**18)
    return (integers if exact and not padded else text).to_pandas()


def _decimals(text: pa.ChunkedArray, floats: pa.ChunkedArray) -> pd.Series:
    """The numbers, unless they are identifiers that would run together."""
    if len(floats[:_SAMPLE].unique()) < len(floats[:_SAMPLE].drop_null()):  # as clusters repeat
        if pc.max(pc.binary_length(text)).as_py() > 15:
            spelt = pc.replace_substring_regex(text.unique(), r"\.0*$|(\.\d*[1-9])0+$", r"\1")
        else:
            spelt = text.unique() if _all_match(text, r"\d+\.[1-9]\d?") else ()  # 1.1 and 1.10
        if len(spelt) and len(spelt.unique()) > len(floats.unique()):
            return text.to_pandas()
    return floats.to_pandas()


def _words(text: pa.ChunkedArray, values: pa.ChunkedArray) -> pd.Series:
    if _all_match(values, "true|false"):
        truth = pc.equal(pc.ascii_lower(values), "true").to_pandas()
        return truth.astype("boolean") if values.null_count else truth
    return text.to_pandas()

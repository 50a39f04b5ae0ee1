"""Decide which columns of text are numbers, and what their points and commas mean."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from latentscale.data.columns import NO_NUMBER
from latentscale.errors import DataError

_OTHER_MARK = {".": ",", ",": "."}
_SPACERS = "'’ \u00a0\u202f"


def type_columns(
    names: list[str], columns: list[pa.Array], decimal: str | None, usual: str | None
) -> list[pd.Series]:
    """Each column as numbers, truth values or text.

    A column like 1.234 reads with either decimal mark. It takes `decimal` if that is given, else
    the mark that the other columns show, else `usual` if it has no other, and else is refused.
    """
    texts = [_blank_to_null(pc.utf8_trim_whitespace(column)) for column in columns]
    values = [pc.if_else(_is_any(text, NO_NUMBER), None, text) for text in texts]
    marks = [_possible_marks(column, decimal) for column in values]
    shown = {own[0] for own in marks if len(own) == 1}

    typed = []
    for name, text, column, own in zip(names, texts, values, marks, strict=True):
        if own == [","] and "." in shown:  # among decimal points, 1,2 is a list of answers
            own = []
        if len(own) == 2 and (marked := _first_match(column, "[.,]")):
            if len(shown) == 1:
                own = list(shown)
            elif usual and usual in marked:
                own = [usual]
            else:
                raise DataError(
                    f"In column {name!r}, the mark in {marked} may be decimal or may separate "
                    "thousands. Give the decimal mark, as decimal='.' or decimal=','."
                )
        typed.append(_numbers(column, own[0]) if own else _words(text, column))
    return typed


def _blank_to_null(text: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(text, ""), None, text)


def _is_any(text: pa.Array, words: frozenset[str]) -> pa.Array:
    return pc.is_in(pc.ascii_lower(text), pa.array(words))


def _first_match(text: pa.Array, pattern: str) -> str | None:
    found = text.filter(pc.match_substring_regex(text, pattern))
    return found[0].as_py() if len(found) else None


def _all_match(text: pa.Array, pattern: str) -> bool:
    """Whether there are values, and all are of this form."""
    for part in (text[:100], text):  # most columns that fail do so at once
        verdict = pc.all(pc.match_substring_regex(part, f"^({pattern})$", ignore_case=True)).as_py()
        if verdict is False:
            break
    return bool(verdict)


def _possible_marks(text: pa.Array, decimal: str | None) -> list[str]:
    """The decimal marks with which every value is a number."""
    marks = []
    for mark in decimal or ".,":
        whole = rf"\d+|[1-9]\d{{0,2}}([{_OTHER_MARK[mark]}{_SPACERS}]\d{{3}})+"
        if _all_match(text, rf"[-+−]?((({whole})([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?|inf)"):
            marks.append(mark)
    return marks


def _numbers(text: pa.Array, mark: str) -> pd.Series:
    """The numbers, unless they are identifiers that would lose digits or run together."""
    bare = pc.replace_substring_regex(text, rf"^\+|[{_OTHER_MARK[mark]}{_SPACERS}]", "")
    bare = pc.replace_substring(pc.replace_substring(bare, mark, "."), "−", "-")
    if _all_match(bare, r"-?\d+"):
        if _first_match(bare, r"^0\d|\d{19}" if not bare.null_count else r"^0\d|\d{16}"):
            return bare.to_pandas()
        return bare.cast(pa.int64()).to_pandas()
    numbers = bare.cast(pa.float64())
    if _all_match(bare, r"\d+\.[1-9]\d?") and len(bare.unique()) > len(numbers.unique()):
        return bare.to_pandas()  # class 1.1 and class 1.10
    return numbers.to_pandas()


def _words(text: pa.Array, values: pa.Array) -> pd.Series:
    if _all_match(values, "true|false"):
        truth = pc.equal(pc.ascii_lower(values), "true").to_pandas()
        return truth.astype("boolean") if values.null_count else truth
    return text.to_pandas()

"""Where the table is in a text file or a sheet: its column names, and the rows that are data."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from latentscale.data.columns import tidy_label
from latentscale.errors import DataError
from latentscale.messages import listing

HEAD = 200
"""Rows from which a layout is judged."""

FOOT = 30
"""The most rows of notes and totals under a table."""

_NUMBER = re.compile(r"[-+−]?[\d.,]+(e[-+]?\d+)?%?", re.IGNORECASE)
_SUMMARY = re.compile(
    r"((grand )?totals?|sum|mean|average|median|sd|std\.? ?dev\w*):?", re.IGNORECASE
)
_WHOLE = ("Response", "Open-Ended Response")
"""What SurveyMonkey writes under a question that has one column."""


def choose_table(names: list[str], full: list[str], chosen: str | None, file: Path) -> str:
    """The `chosen` one of a file's tables, or else the only one that is `full`."""
    if chosen in names or (chosen is None and len(full) < 2):
        return chosen or [*full, *names][0]
    raise DataError(
        f"{file.name} has the tables {listing(names)}. Name one of them, as in "
        f"sheet={[*full, *names][0]!r}."
    )


def filled(row: Sequence[Any]) -> int:
    return sum(cell is not None and bool(str(cell).strip()) for cell in row)


def header_row(rows: Sequence[Sequence[Any]], file: Path, *, searching: bool) -> int:
    """The first row that is more than a title."""
    counts = [filled(row) for row in rows]
    widest = max(counts, default=0)
    if not widest:
        raise DataError(f"{file.name} is empty.")
    at = next(at for at, count in enumerate(counts) if count > (searching and widest > 1))
    if searching and widest == 2 and at and len(rows[at - 1]) == 2 and rows[at - 1][1]:
        return at - 1  # an unnamed index beside one column
    if at + 1 < len(rows) and _is_subheading(rows[at], rows[at + 1]):
        return at
    if searching and counts[at] < widest - 1 and counts[at] <= widest / 2:
        raise DataError(
            f"Row {at + 1} of {file.name} has {counts[at]} cells where later rows have {widest}, "
            f"so it does not hold the column names. If they are in row {counts.index(widest) + 1}, "
            f"give skip_rows={counts.index(widest)}."
        )
    return at


def column_names(cells: Sequence[Any], below: Sequence[Any] = ()) -> list[str]:
    """The names. Those of a question with several columns also take the parts `below` them."""
    names = ["" if cell is None else str(tidy_label(cell)) for cell in cells]
    if _is_subheading(cells, below):
        question = ""
        for at, part in enumerate(column_names(below)[: len(names)]):
            question = names[at] or question
            if part:
                names[at] = question if names[at] and part in _WHOLE else f"{question}: {part}"
    return names


def _is_subheading(names: Sequence[Any], row: Sequence[Any]) -> bool:
    """Whether a row is SurveyMonkey's second heading, which leaves the respondent's cell empty."""
    spelt = (re.sub(r"[\s_]", "", str(name)).casefold() for name in names)
    own = [cell for name, cell in zip(spelt, row, strict=False) if name == "respondentid"]
    worded = any(word in row for word in _WHOLE)
    return not filled(own or row[:2]) and (
        worded or (bool(own) and filled(row) > 0 and is_note(row))
    )


def is_note(row: Sequence[Any]) -> bool:
    """Whether a row has only words."""
    return not any(map(_is_number, row))


def data_rows(names: Sequence[str], count: int, row: Callable[[int], Sequence[Any]]) -> slice:
    """Which of the `count` rows under the names are people: not a web survey's further headings,
    nor the notes and labelled totals at the end."""
    start, stop = 0, count
    for at in range(min(count, 2)):
        cells = ["" if cell is None else str(cell) for cell in row(at)]
        spelt = dict(zip(names, (cell.replace(" ", "").casefold() for cell in cells), strict=True))
        if (
            (at == 0 and _is_subheading(names, cells))
            or any(re.match(r"""{['"]ImportId""", cell) for cell in cells)
            or any(
                spelt.get(name) == name.casefold()
                for name in ("StartDate", "ResponseId", "ResponseID")
            )
        ):
            start = at + 1
    if len(names) < 2:
        return slice(start, stop)
    tail = [row(at) for at in range(max(start, count - HEAD), count)]
    while len(tail) > 2 and count - stop < FOOT and _ends_table(tail.pop(), tail):
        stop -= 1
    return slice(start, stop)


def _ends_table(row: Sequence[Any], above: Sequence[Sequence[Any]]) -> bool:
    """Whether a row is a note, or a total that says so. Either starts with words of its own."""
    if not filled(row):
        return True
    (at, first), *rest = [(at, cell) for at, cell in enumerate(row) if filled([cell])]
    if not isinstance(first, str) or _is_number(first) or any(one[at] == first for one in above):
        return False
    if not rest:
        return " " in first.strip() or sum(_is_number(one[at]) for one in above) > len(above) / 2
    if first.strip() == "SD" and not _SUMMARY.fullmatch(str(above[-1][at]).strip()):
        return False  # South Dakota, or someone's initials
    return bool(_SUMMARY.fullmatch(first.strip())) and all(_is_number(cell) for _, cell in rest)


def _is_number(cell: Any) -> bool:
    return isinstance(cell, int | float) or bool(_NUMBER.fullmatch(str(cell).strip()))


def as_table(names: list[str], columns: list[pd.Series], file: Path) -> pd.DataFrame:
    """Leave out empty rows, empty columns that have no name, and a first or last row of sums."""
    kept = [at for at, name in enumerate(names) if name or columns[at].notna().any()]
    data = pd.DataFrame({at: columns[at] for at in kept}, copy=False)
    used = np.zeros(len(data), dtype=bool)
    for at in kept:
        used |= columns[at].notna().to_numpy()
    if not used.any():
        raise DataError(f"{file.name} has column names but no rows.")
    for end in np.flatnonzero(used)[[0, -1]]:
        used[end] = not _holds_sums(data, end)
    data = data if used.all() else data[used].reset_index(drop=True)
    data.columns = [names[at] or f"column_{at + 1}" for at in kept]
    return data


def _holds_sums(data: pd.DataFrame, at: int) -> bool:
    """Whether each number in a row is the sum of the rest of its column, and not by chance."""
    telling = False
    for _, column in data.items():
        if column.dtype.kind in "iuf" and pd.notna(value := column.iloc[at]):
            if not np.isclose(column.sum() - value, value, rtol=1e-6):
                return False
            telling |= bool(value != 0 and np.count_nonzero(column.fillna(0)) > 5)
    return telling

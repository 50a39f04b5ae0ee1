"""Tables in text files and workbooks: where the column names are, and what lies below."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from latentscale.data.columns import tidy_label
from latentscale.data.io.cells import type_columns
from latentscale.errors import DataError
from latentscale.messages import listing

_SEPARATORS = "\t;,|"
_HEAD = 200
"""Lines from which the layout of a text file is judged."""


def read_text(
    file: Path,
    separator: str | None,
    decimal: str | None,
    encoding: str | None,
    skip_rows: int | None,
) -> pd.DataFrame:
    """Read delimited text. Every row must have as many cells as there are column names."""
    try:
        text = file.read_text(encoding=encoding or "utf-8").removeprefix("\ufeff")
    except UnicodeError as error:
        raise DataError(
            f"{file.name} is not {encoding or 'UTF-8'} text. Give its encoding, such as "
            "encoding='cp1252' (Excel on Windows) or encoding='utf-16', or save it as UTF-8."
        ) from error
    lines = text.split("\n", (skip_rows or 0) + _HEAD)[skip_rows or 0 :]
    head = [f"{line}\n" for line in lines[:_HEAD]]
    separator = {"tab": "\t", "\\t": "\t", None: _separator(head)}.get(separator, separator)
    if separator is None or len(separator) != 1:
        raise DataError(f"separator must be one character, or 'tab', not {separator!r}.")

    reader = csv.reader(head, delimiter=separator, skipinitialspace=separator != " ")
    rows, ends = [], []
    for row in reader:
        rows.append(row)
        ends.append(reader.line_num)
    at = _header_row(rows, file, searching=skip_rows is None)
    names = rows[at]
    # A separator may end the data's lines but not the header, or the header but not the data.
    below = [row for row in rows[at + 1 :] if _filled(row)]
    if below and all(len(row) == len(names) + 1 and not row[-1].strip() for row in below):
        names.append("")
    elif below and not names[-1].strip() and all(len(row) == len(names) - 1 for row in below):
        names.pop()

    body = "\n".join(lines[ends[at] :])
    quotes_text = head[ends[at] - 1].startswith('"') and _quotes_all_text(head)
    columns = _cells(body, file, separator, len(names), ["NA"] if quotes_text else [])
    names = _column_names(names)
    typed = type_columns(names, columns, decimal, usual=None if separator == ";" else ".")
    return _table(names, typed, file)


def read_workbook(
    file: Path, sheet: str | None, decimal: str | None, skip_rows: int | None
) -> pd.DataFrame:
    """Read one sheet. Formulas give their saved values, and a merged cell fills its rows."""
    import openpyxl

    page = _choose_sheet(openpyxl.load_workbook(file, data_only=True), sheet, file)
    rows = [list(row) for row in page.iter_rows(values_only=True)]
    for merged in page.merged_cells.ranges:
        for row in rows[merged.min_row : merged.max_row]:
            row[merged.min_col - 1] = rows[merged.min_row - 1][merged.min_col - 1]
    rows = rows[skip_rows or 0 :]
    at = _header_row(rows[:_HEAD], file, searching=skip_rows is None)
    names = _column_names(rows[at])
    cells = pd.DataFrame(filter(_filled, rows[at + 1 :]), columns=range(len(names)), dtype=object)
    columns = [cells[position].infer_objects() for position in cells]

    def as_text(cell: Any) -> str | None:
        if isinstance(cell, float):
            return repr(cell).replace(".", decimal or ".")
        return None if cell is None else str(cell)

    mixed = [at for at, column in enumerate(columns) if column.dtype.kind not in "biufMm"]
    texts = [pa.array(map(as_text, cells[at]), pa.string()) for at in mixed]
    typed = type_columns([names[at] for at in mixed], texts, decimal, usual=".")
    for at, column in zip(mixed, typed, strict=True):
        columns[at] = column
    return _table(names, columns, file)


def _choose_sheet(workbook: Any, sheet: str | None, file: Path) -> Any:
    pages = {page.title: page for page in workbook.worksheets}
    if sheet is None:
        tables = [
            page
            for page in pages.values()
            if page.sheet_state == "visible" and min(page.max_row, page.max_column) > 1
        ]
        if len(tables) < 2:
            return (tables or workbook.worksheets)[0]
    elif sheet in pages:
        return pages[sheet]
    raise DataError(
        f"{file.name} has the sheets {listing(pages)}. Name one of them, as in "
        f"sheet={next(iter(pages))!r}."
    )


def _filled(row: Sequence[Any]) -> int:
    return sum(cell is not None and bool(str(cell).strip()) for cell in row)


def _separator(head: list[str]) -> str:
    """The separator that splits the most lines into the same number of cells."""

    def regularity(separator: str) -> int:
        widths = Counter(len(row) for row in csv.reader(head, delimiter=separator) if len(row) > 1)
        return max(widths.values(), default=0)

    best = max(_SEPARATORS, key=regularity)
    return best if regularity(best) else ","


def _quotes_all_text(head: list[str]) -> bool:
    """Whether all text is in quotes, as R writes it, so that a bare NA cannot be a label."""
    bare = re.sub(r'"[^"]*"|\b(NA|NaN|Inf|TRUE|FALSE)\b|\de', "", "".join(head))
    return not any(character.isalpha() for character in bare)


def _header_row(rows: Sequence[Sequence[Any]], file: Path, *, searching: bool) -> int:
    """The first row that is more than a title."""
    counts = [_filled(row) for row in rows]
    widest = max(counts, default=0)
    if not widest:
        raise DataError(f"{file.name} is empty.")
    at = next(at for at, count in enumerate(counts) if count > (searching and widest > 1))
    if searching and widest == 2 and at and len(rows[at - 1]) == 2 and rows[at - 1][1]:
        return at - 1  # an unnamed index beside one column
    if searching and counts[at] < widest - 1 and counts[at] <= widest / 2:
        raise DataError(
            f"Row {at + 1} of {file.name} has {counts[at]} cells where later rows have {widest}, "
            f"so it does not hold the column names. If they are in row {counts.index(widest) + 1}, "
            f"give skip_rows={counts.index(widest)}."
        )
    return at


def _cells(body: str, file: Path, separator: str, width: int, nulls: list[str]) -> list[pa.Array]:
    """The columns as text."""
    ragged = []

    def on_ragged(row: Any) -> str:
        if not row.text.replace(separator, "").strip():
            return "skip"
        ragged.append(row)
        return "error"

    keys = [str(at) for at in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            io.BytesIO(f"{body}\n".encode()),
            pyarrow.csv.ReadOptions(column_names=keys, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, invalid_row_handler=on_ragged
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(keys, pa.string()),
                null_values=nulls,
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
    except pa.ArrowInvalid as error:
        if not ragged:
            raise
        raise DataError(
            f"{file.name} has {width} column names, but {ragged[0].actual_columns} cells in data "
            f"row {ragged[0].number}: {ragged[0].text[:60]!r}. Correct or remove that row; if the "
            "names are not those of the first row, give skip_rows or separator."
        ) from error
    columns = [column.combine_chunks() for column in table.columns]
    if body.count('"') % 2 and pc.any(pc.match_substring(columns[-1], "\n")).as_py():
        raise DataError(f"{file.name} has a quote that is never closed, in its last column.")
    filled = reduce(pc.or_, (pc.not_equal(column, "").fill_null(True) for column in columns))
    return [column.filter(filled) for column in columns]


def _column_names(cells: Sequence[Any]) -> list[str]:
    return ["" if cell is None else str(tidy_label(cell)) for cell in cells]


def _table(names: list[str], columns: list[pd.Series], file: Path) -> pd.DataFrame:
    """Leave out empty rows, and empty columns that have no name."""
    kept = [at for at, name in enumerate(names) if name or columns[at].notna().any()]
    data = pd.DataFrame({at: columns[at] for at in kept}).dropna(how="all", ignore_index=True)
    if data.empty:
        raise DataError(f"{file.name} has column names but no rows.")
    return data.set_axis([names[at] or f"column_{at + 1}" for at in kept], axis="columns")

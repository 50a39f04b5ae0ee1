"""Delimited text files."""

import csv
import re
from collections import Counter
from functools import reduce
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from latentscale.data.io import tables
from latentscale.data.io.cells import type_columns
from latentscale.data.missing import WRITES_NA
from latentscale.errors import DataError

_SEPARATORS = "\t;,|"
_BLOCK = 1 << 22  # bytes, which must hold the header and any one row


def read_text(
    file: Path,
    separator: str | None,
    decimal: str | None,
    encoding: str | None,
    skip_rows: int | None,
) -> pd.DataFrame:
    """Read delimited text. Every row must have as many cells as there are column names."""
    try:
        return _read(file, separator, decimal, encoding or "utf-8", skip_rows)
    except (UnicodeError, pa.ArrowInvalid) as error:
        if isinstance(error, pa.ArrowInvalid) and "invalid UTF8" not in str(error):
            raise
        raise DataError(
            f"{file.name} is not {encoding or 'UTF-8'} text. Give its encoding, such as "
            "encoding='cp1252' (Excel on Windows) or encoding='utf-16', or save it as UTF-8."
        ) from error


def _read(
    file: Path, separator: str | None, decimal: str | None, encoding: str, skip_rows: int | None
) -> pd.DataFrame:
    skipped = skip_rows or 0
    with file.open(encoding=encoding) as lines:
        head = [line.lstrip("\ufeff") for line in islice(lines, skipped, skipped + tables.HEAD)]
    separator = {"tab": "\t", "\\t": "\t", None: _separator(head)}.get(separator, separator)
    if separator is None or len(separator) != 1:
        raise DataError(f"separator must be one character, or 'tab', not {separator!r}.")

    reader = csv.reader(head, delimiter=separator, skipinitialspace=separator != " ")
    rows, ends = [], []
    for row in reader:
        rows.append(row)
        ends.append(reader.line_num)
    at = tables.header_row(rows, file, searching=skip_rows is None)
    names = rows[at]
    # A separator may end the data's lines but not the header, or the header but not the data.
    below = [row for row in rows[at + 1 :] if tables.filled(row)]
    if not below and len(head) < tables.HEAD:
        raise DataError(f"{file.name} has column names but no rows.")
    if below and all(len(row) == len(names) + 1 and not row[-1].strip() for row in below):
        names.append("")
    elif below and not names[-1].strip() and all(len(row) == len(names) - 1 for row in below):
        names.pop()

    quotes_text = head[ends[at] - 1].startswith('"') and _quotes_all_text(head)
    keys = [str(at) for at in range(len(names))]
    layout = pyarrow.csv.ReadOptions(
        column_names=keys, skip_rows=skipped + ends[at], encoding=encoding, block_size=_BLOCK
    )
    columns = _cells(file, layout, separator, ["", "NA"] if quotes_text else [""])
    names = tables.column_names(names, below[0] if below else ())
    kept = tables.data_rows(
        names, len(columns[0]), lambda at: [column[at].as_py() for column in columns]
    )
    columns = [column[kept] for column in columns]
    typed, writes_na = type_columns(names, columns, decimal, None if separator == ";" else ".")
    data = tables.as_table(names, typed, file)
    if writes_na and not quotes_text:
        data.attrs[WRITES_NA] = True
    return data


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


def _cells(
    file: Path, layout: pyarrow.csv.ReadOptions, separator: str, nulls: list[str]
) -> list[pa.ChunkedArray]:
    """The columns as text. Only empty rows, and notes at the end, may have another length."""
    ragged: list[Any] = []
    blank: list[int] = []

    def on_ragged(row: Any) -> str:
        if not row.text.replace(separator, "").strip():
            blank.append(row.number)
            return "skip"
        ragged.append(row)
        return (
            "skip"
            if len(ragged) <= tables.FOOT and tables.is_note(row.text.split(separator))
            else "error"
        )

    keys, table = layout.column_names, None
    try:
        table = pyarrow.csv.read_csv(
            file,
            layout,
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
    except pa.ArrowInvalid:
        if not ragged:
            raise
    if ragged and layout.use_threads:  # only a single thread knows the numbers of the rows
        layout.use_threads = False
        del table
        return _cells(file, layout, separator, nulls)
    if ragged:
        number = ragged[0].number - layout.skip_rows
        before = number - 1 - sum(at < ragged[0].number for at in blank)
        if table is None or not before or not _only_notes(table[before:]):
            raise DataError(
                f"{file.name} has {len(keys)} column names, but {ragged[0].actual_columns} cells "
                f"in data row {number}: {ragged[0].text[:60]!r}. Correct or remove that row; if "
                "the names are not those of the first row, give skip_rows or separator."
            )
    assert table is not None
    if len(table) and re.search("[\r\n]", table.columns[-1][-1].as_py() or ""):
        with file.open(encoding=layout.encoding) as lines:
            if sum(line.count('"') for line in lines) % 2:
                raise DataError(
                    f"{file.name} has a quote that is never closed, in its last column."
                )
    if all(column.null_count for column in table.columns):  # a gap would make integers floats
        table = table.filter(reduce(pc.or_, map(pc.is_valid, table.columns)))
    return table.columns


def _only_notes(rows: pa.Table) -> bool:
    few = len(rows) <= tables.FOOT
    return few and all(tables.filled(list(row.values())) < 2 for row in rows.to_pylist())

"""Excel and OpenDocument workbooks."""

import re
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from zipfile import ZipFile

import pandas as pd
import pyarrow as pa
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from latentscale.data.io import tables
from latentscale.data.io.cells import type_columns
from latentscale.messages import plain


def read_workbook(
    file: Path, sheet: str | None, decimal: str | None, skip_rows: int | None
) -> pd.DataFrame:
    """One sheet. A formula gives its saved value, an error none, and a merged cell fills rows."""
    rows = _rows(file, sheet)[skip_rows or 0 :]
    at = tables.header_row(rows[: tables.HEAD], file, searching=skip_rows is None)
    body = list(filter(tables.filled, rows[at + 1 :]))
    names = tables.column_names(rows[at], body[0] if body else ())
    cells = pd.DataFrame(body, columns=range(len(names)), dtype=object)
    cells = cells.iloc[tables.data_rows(names, len(body), body.__getitem__)]
    columns = {at: _typed(cells[at]) for at in cells}

    def as_text(cell: Any) -> str | None:
        if isinstance(cell, float):
            return repr(plain(cell)).replace(".", decimal or ".")
        return None if cell is None else str(cell)

    mixed = [at for at, column in columns.items() if column.dtype.kind not in "biufMm"]
    texts = [pa.chunked_array([pa.array(map(as_text, cells[at]), pa.string())]) for at in mixed]
    typed, _ = type_columns([names[at] for at in mixed], texts, decimal, usual=".")
    columns.update(zip(mixed, typed, strict=True))
    return tables.as_table(names, list(columns.values()), file)


def _typed(cells: pd.Series) -> pd.Series:
    """A workbook keeps every number as a float, and a time of midnight as a date."""
    column = cells.reset_index(drop=True).infer_objects()
    if column.dtype == float and (column % 1 == 0).all() and column.abs().max() < 2**53:
        return column.astype("int64")
    if column.dtype == object and all(isinstance(cell, date) for cell in column.dropna()):
        return pd.to_datetime(column, errors="coerce") if column.notna().any() else column
    return column


def _rows(file: Path, sheet: str | None) -> list[list[Any]]:
    """The cells from A1 on, without the totals rows that the sheet's tables declare."""
    suffix = file.suffix.lower()
    totalled = _tables_with_totals(file) if suffix in (".xlsx", ".xlsm") else []
    with CalamineWorkbook.from_path(file, load_tables=bool(totalled)) as book:
        visible = [
            one.name for one in book.sheets_metadata if one.visible == SheetVisibleEnum.Visible
        ]
        merges = suffix != ".ods"  # calamine cannot tell the merged cells of that format
        load = partial(book.get_sheet_by_name, load_merged_cells=merges)
        pages = {name: load(name) for name in (visible if sheet is None else ())}
        full = [name for name, page in pages.items() if min(page.height, page.width) > 1]
        name = tables.choose_table(book.sheet_names, full, sheet, file)
        page = pages.get(name) or load(name)
        rows: list[list[Any]] = page.to_python(skip_empty_area=False, empty_as_none=True)
        for (top, left), (bottom, _) in (merges and page.merged_cell_ranges) or ():
            for row in rows[top + 1 : bottom + 1]:
                row[left : left + 1] = rows[top][left : left + 1]
        for table in map(book.get_table_by_name, totalled):
            if table.sheet == name and table.end:
                for row in rows[table.end[0] + 1 :][:1]:
                    row[:] = [None] * len(row)
    return rows


def _tables_with_totals(file: Path) -> list[str]:
    """calamine ends a table above its totals row, but does not say whether it has one."""
    with ZipFile(file) as archive:
        parts = [name for name in archive.namelist() if re.fullmatch(r"xl/tables/\w+\.xml", name)]
        about = [ElementTree.fromstring(archive.read(part)).attrib for part in parts]
    return [table["displayName"] for table in about if table.get("totalsRowCount", "0") != "0"]

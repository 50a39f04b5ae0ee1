"""Write a table of results to a file."""

from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd

from latentscale.errors import LimitError, StudyError
from latentscale.files import replacing

_SHEET_ROWS = 1_048_576
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def check_destination(path: Path) -> None:
    """Refuse a name that does not say which format to write."""
    if path.suffix.lower() not in _WRITERS:
        raise StudyError(f"{path}: the name must end in one of {', '.join(_WRITERS)}")


def export(results: pd.DataFrame, path: Path) -> None:
    """Write CSV, Parquet or Excel, whole or not at all. Text never becomes a formula."""
    check_destination(path)
    text = results.select_dtypes("category")
    results = results.assign(**{name: text[name].cat.rename_categories(str) for name in text})
    try:
        with replacing(path) as file:
            _WRITERS[path.suffix.lower()](results, file)
    except OSError as error:
        raise StudyError(f"Cannot write {path}: {error.strerror or error}") from None


def _write_csv(results: pd.DataFrame, file: BinaryIO) -> None:
    """CSV has no types, so text that a spreadsheet would evaluate gets a leading apostrophe."""

    def guard(text: str) -> str:
        return f"'{text}" if text.startswith(_FORMULA_STARTS) else text

    text = results.select_dtypes("category")
    guarded = results.assign(**{name: text[name].map(guard, na_action="ignore") for name in text})
    guarded.rename(columns=guard).to_csv(file, index=False)


def _write_excel(results: pd.DataFrame, file: BinaryIO) -> None:
    if len(results) >= _SHEET_ROWS:
        raise LimitError(
            f"{len(results):,} rows do not fit on an Excel sheet. Export to .csv or .parquet, "
            "or select fewer with --only or --replications."
        )
    with pd.ExcelWriter(file, engine="openpyxl") as writer:
        results.to_excel(writer, sheet_name="results", index=False)
        for row in writer.sheets["results"].iter_rows():
            for cell in row:
                if cell.data_type in ("f", "e"):
                    cell.data_type = "s"


_write_parquet = partial(pd.DataFrame.to_parquet, index=False)
_WRITERS: dict[str, Any] = {".csv": _write_csv, ".parquet": _write_parquet, ".xlsx": _write_excel}

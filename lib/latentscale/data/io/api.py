"""`read_data`: a data file as a DataFrame."""

from os import PathLike
from pathlib import Path
from typing import Unpack

import pandas as pd

from latentscale.data.io.labels import read_labelled
from latentscale.data.io.tables import read_text, read_workbook
from latentscale.errors import DataError, LatentScaleError
from latentscale.messages import first_line, listing
from latentscale.options import ReadOptions, takes_options

_TEXT = ("separator", "decimal", "encoding", "skip_rows")
_WORKBOOK = ("sheet", "decimal", "skip_rows")
_LABELLED = ("encoding", "labels")
_OPTIONS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt"), _TEXT),
    **dict.fromkeys((".xlsx", ".xlsm"), _WORKBOOK),
    **dict.fromkeys((".sav", ".zsav", ".dta"), _LABELLED),
    **dict.fromkeys((".parquet", ".pq"), ()),
}


@takes_options
def read_data(path: str | PathLike[str], **options: Unpack[ReadOptions]) -> pd.DataFrame:
    """Read a CSV, TSV, Excel (.xlsx), Parquet, SPSS (.sav) or Stata (.dta) file.

    The options are needed only where a file is ambiguous, and the error then names the one to
    give. Empty cells are missing. "NA" is missing among numbers, and a label among words.
    SPSS and Stata columns keep their codes, and the values that the file declares missing are
    missing. Their value labels are in `data.attrs["value_labels"]`.

    Parameters
    ----------
    path : str or Path
        The file. Its extension tells its format.
    **options

    Examples
    --------
    >>> import latentscale as ls, pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "survey.csv")
    ...     _ = path.write_text("country;income\\nNA;1,5\\nSE;NA\\n")
    ...     data = ls.read_data(path)
    >>> data.to_dict("list")
    {'country': ['NA', 'SE'], 'income': [1.5, nan]}
    """
    if not isinstance(path, str | PathLike):
        raise DataError(f"read_data takes the path of a file, not a {type(path).__name__}.")
    file = Path(path).expanduser()
    suffix = file.suffix.lower()
    decimal, skip_rows, encoding = options["decimal"], options["skip_rows"], options["encoding"]
    try:
        if not file.is_file():
            raise DataError(f"There is no file {str(file)!r}.")
        _check_options(file, [name for name, value in options.items() if value is not None])
        if decimal not in (None, ".", ","):
            raise DataError(f"decimal must be '.' or ',', not {decimal!r}.")
        if skip_rows is not None and not (isinstance(skip_rows, int) and skip_rows >= 0):
            raise DataError(f"skip_rows must be a number of rows, not {skip_rows!r}.")
        if _OPTIONS[suffix] is _TEXT:
            return read_text(file, options["separator"], decimal, encoding, skip_rows)
        if _OPTIONS[suffix] is _WORKBOOK:
            return read_workbook(file, options["sheet"], decimal, skip_rows)
        if _OPTIONS[suffix] is _LABELLED:
            return read_labelled(file, encoding, options["labels"] or ())
        data = pd.read_parquet(file)
        return data.reset_index() if any(data.index.names) and _apart(data) else data
    except LatentScaleError:
        raise
    except Exception as error:  # each format's library has its own errors for a damaged file
        raise DataError(f"Cannot read {file.name} as {suffix}: {first_line(error)}") from error


def _apart(data: pd.DataFrame) -> bool:
    """Whether the index holds variables that the columns do not."""
    return set(data.index.names).isdisjoint(data.columns)


def _check_options(file: Path, given: list[str]) -> None:
    if (allowed := _OPTIONS.get(file.suffix.lower())) is None:
        raise DataError(
            f"Cannot tell the format of {file.name}. Save it as one of {', '.join(_OPTIONS)}."
        )
    if unused := [name for name in given if name not in allowed]:
        raise DataError(f"A {file.suffix} file does not take the option {listing(unused)}.")

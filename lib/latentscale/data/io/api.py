"""`read_data`: a data file as a DataFrame."""

from collections.abc import Callable
from inspect import signature
from os import PathLike
from pathlib import Path
from typing import Any, Unpack, cast

import pandas as pd

from latentscale.data.io.arrow import read_parquet
from latentscale.data.io.r import read_r
from latentscale.data.io.statistical import READERS, read_statistical, read_transport
from latentscale.data.io.text import read_text
from latentscale.data.io.workbooks import read_workbook
from latentscale.data.non_answers import ATTRIBUTE, account
from latentscale.errors import DataError, LatentScaleError
from latentscale.messages import first_line, listing
from latentscale.options import ReadOptions, takes_options
from latentscale.progress import plain_console

_READERS: dict[str, Callable[..., pd.DataFrame]] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt"), read_text),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), read_workbook),
    **dict.fromkeys(READERS, read_statistical),
    ".xpt": cast(Any, read_transport),
    **dict.fromkeys((".rds", ".rdata", ".rda"), read_r),
    **dict.fromkeys((".parquet", ".pq"), read_parquet),
}
"""Each takes the file, and those of `ReadOptions` that it names."""


@takes_options
def read_data(path: str | PathLike[str], **options: Unpack[ReadOptions]) -> pd.DataFrame:
    """Read a text file, a workbook, or a file of SPSS, Stata, SAS, R or Parquet.

    The options are needed only where a file is ambiguous, and the error then names the one to
    give. Empty cells are missing. "NA" is missing among numbers, and a label among words.

    Columns with value labels keep their codes. The labels are in `data.attrs["value_labels"]`,
    and the file's names for its columns in `data.attrs["variable_labels"]`. A code that the file
    declares missing, or labels as a non-answer such as "Don't know", becomes a missing value unless
    `keep` names it. A message counts these, and `data.attrs["non_answers"]` lists them.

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
    decimal, skip_rows = options["decimal"], options["skip_rows"]
    try:
        if not file.is_file():
            raise DataError(f"There is no file {str(file)!r}.")
        if (reader := _READERS.get(suffix)) is None:
            raise DataError(
                f"Cannot tell the format of {file.name}. Save it as one of {', '.join(_READERS)}."
            )
        taken = {name: one for name, one in options.items() if name in signature(reader).parameters}
        if unused := [
            name for name, one in options.items() if one is not None and name not in taken
        ]:
            raise DataError(f"A {file.suffix} file does not take the option {listing(unused)}.")
        if decimal not in (None, ".", ","):
            raise DataError(f"decimal must be '.' or ',', not {decimal!r}.")
        if skip_rows is not None and not (isinstance(skip_rows, int) and skip_rows >= 0):
            raise DataError(f"skip_rows must be a number of rows, not {skip_rows!r}.")
        data = reader(file, **taken)
    except LatentScaleError:
        raise
    except Exception as error:  # each format's library has its own errors for a damaged file
        raise DataError(f"Cannot read {file.name} as {suffix}: {first_line(error)}") from error
    if message := account(data.attrs.get(ATTRIBUTE, ())):
        plain_console().print(message)
    return data

"""The files of SPSS, Stata and SAS."""

import codecs
import io
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from latentscale.arrays import Floats
from latentscale.data.io.cells import as_times
from latentscale.data.io.labels import attach_labels
from latentscale.data.io.tables import choose_table
from latentscale.errors import DataError
from latentscale.messages import plain

_DAY = 86_400


def _counted(origin: str | None, seconds: float) -> Callable[[Floats], Any]:
    """From counts of so many seconds since a day, or without one from durations."""
    return lambda counts: as_times(counts * seconds, origin)


def _periods(per_year: int, counts: Floats) -> Any:
    """The first days of Stata's weeks, months, quarters or half-years, counted from 1960."""
    years, rest = np.divmod(np.where(np.abs(counts) < 1e6, np.floor(counts), np.nan), per_year)
    months, days = (0, 7 * rest) if per_year == 52 else (12 * rest / per_year, 0)
    starts = np.datetime64("1960-01") + (12 * years + months).astype("timedelta64[M]")
    since = (starts.astype("datetime64[D]") - np.datetime64("1960-01-01")) / np.timedelta64(1, "D")
    return as_times((since + days) * _DAY, "1960-01-01")


_WIDTH = r"\d*\.?\d*"
_SAS = {
    r"(DATETIME|DATEAMPM|(B|E|IS)8601D[NTXZ]|MDYAMPM|NLDATM[A-Z]*"
    rf"|DT(DATE|MONYY|YEAR|WKDATX|YYQC)){_WIDTH}": _counted("1960-01-01", 1),
    r"(DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|(B|E|IS)8601DA|(WEEK|WORD)DAT[EX]"
    rf"|MONYY|YYMON|JULIAN|NLDATE[A-Z]*){_WIDTH}": _counted("1960-01-01", _DAY),
    rf"(TIME|TIMEAMPM|HHMM|MMSS|TOD|(B|E|IS)8601TM){_WIDTH}": _counted(None, 1),
}
_SPSS = {
    rf"([AEJS]?DATE|DATETIME|YMDHMS|MOYR|QYR|WKYR){_WIDTH}": _counted("1582-10-14", 1),
    rf"[DM]?TIME{_WIDTH}": _counted(None, 1),
}
_STATA: dict[str, Callable[[Floats], Any]] = {
    r"%-?t[cC].*": _counted("1960-01-01", 0.001),
    r"%-?t?d.*": _counted("1960-01-01", _DAY),
    **{
        f"%-?t{unit}.*": partial(_periods, n)
        for unit, n in zip("wmqh", (52, 12, 4, 2), strict=True)
    },
}
"""The formats of dates and times, each with its conversion. Stata's years (%ty) stay numbers."""

READERS = {
    ".sav": ("read_sav", _SPSS),
    ".zsav": ("read_sav", _SPSS),
    ".dta": ("read_dta", _STATA),
    ".sas7bdat": ("read_sas7bdat", _SAS),
    ".xpt": ("read_xport", _SAS),
}

_MEMBER = re.compile(rb"HEADER RECORD\*{7}(?:MEMBER |(MEMBV8 )) HEADER RECORD")
_NAME_AT = 168  # bytes from the start of a table in a transport file


def read_transport(file: Path, sheet: str | None, encoding: str | None) -> pd.DataFrame:
    """One table of a SAS transport file, cut out because pyreadstat would read on into the next."""
    content = file.read_bytes()
    members = list(_MEMBER.finditer(content))
    if not members:
        raise DataError(f"{file.name} is not a SAS transport file, or it holds no table.")
    starts = [*(member.start() for member in members), len(content)]
    fields = (content[one.start() + _NAME_AT :][: 32 if one[1] else 8] for one in members)
    names = [field.decode("latin-1").strip() for field in fields]
    at = names.index(choose_table(names, names, sheet, file))
    table = content[: starts[0]] + content[starts[at] : starts[at + 1]]
    return read_statistical(file, encoding, None, None, table)


def read_statistical(
    file: Path,
    encoding: str | None,
    labels: Sequence[str] | None,
    keep: Mapping[str, Sequence[Any]] | None,
    content: bytes | None = None,
) -> pd.DataFrame:
    """Read the codes, or for the columns in `labels` the labels in the order of the codes."""
    import pyreadstat

    reader, times = READERS[file.suffix.lower()]

    def read(**options: Any) -> Any:
        options["encoding"] = encoding and codecs.lookup(encoding).name
        with file.open("rb") if content is None else io.BytesIO(content) as source:
            # Dates are converted here, where an impossible one does not end the reading.
            return getattr(pyreadstat, reader)(source, disable_datetime_conversion=True, **options)

    try:
        data, about = read(**({"user_missing": True} if times is _SPSS else {}))
    except (pyreadstat.ReadstatError, UnicodeError) as error:
        if not re.search("encoding|codec", str(error)):
            raise
        tried = encoding or "the encoding that its format implies"
        raise DataError(
            f"The text in {file.name} is not in {tried}. "
            "Give the right one, such as encoding='utf-8' or encoding='cp1252'."
        ) from error
    given = {
        name: {plain(code): label for code, label in own.items()}
        for name, own in about.variable_value_labels.items()
    }
    declared: dict[str, list[Any]] = {}
    for name in data.columns:
        if data[name].dtype == "O" and infer_dtype(data[name]) in ("integer", "empty"):
            data[name] = data[name].astype(float)  # Stata's integers with missing values
    for name, spans in about.missing_ranges.items():
        codes = {*given.get(name, ()), *map(plain, data[name].dropna().unique())}
        declared[name] = [c for c in codes if any(s["lo"] <= c <= s["hi"] for s in spans)]
    numeric = [name for name in given if data[name].dtype.kind in "iuf"]
    if lettered := [name for name in numeric if str in map(type, given[name])]:
        # Only the letters of this second reading are used, as it takes a plain "." for 0.
        for name, letters in read(user_missing=True, usecols=lettered)[0].items():
            data[name], declared[name] = _numbered(data[name], letters, given[name])
    data = attach_labels(data, given, declared, labels, keep, file)
    for name, shown in about.original_variable_types.items():
        for convert in [times[form] for form in times if re.fullmatch(form, shown or "")]:
            if data[name].dtype.kind in "iuf":
                data[name] = convert(data[name].to_numpy(float))
    names = about.column_names_to_labels
    data.attrs["variable_labels"] = {name: text for name, text in names.items() if text}
    return data


def _numbered(
    numbers: pd.Series, letters: pd.Series, labels: dict[Any, str]
) -> tuple[pd.Series, list[int]]:
    """Move the labels of Stata's missing values .a to .z to numbers, above all others as there."""
    own = {code: labels.pop(code) for code in list(labels) if isinstance(code, str)}
    first = int(np.fmax.reduce([0, numbers.max(), *labels])) + 1
    for code, letter in enumerate(sorted(own), first):
        numbers, labels[code] = numbers.mask(letters == letter, code), own[letter]
    return numbers, list(range(first, first + len(own)))

"""The advice in an error, reworded from Python's keywords to the command's options."""

import csv
import io
import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager

from latentscale.errors import LatentScaleError
from latentscale.options import ComparisonOptions, ReadOptions, SurveyFlags, declared

_FLAGS = [
    *declared(ReadOptions),
    *declared(ComparisonOptions),
    *declared(SurveyFlags),
    "method",
    "estimator",
]
_KEYWORD = re.compile(rf"(?<![\w'\"(])({'|'.join(_FLAGS)})=('[^']*'|\"[^\"]*\"|\[[^]]*\]|\d+)")
_DESIGN_NAME = re.compile(
    r"(?<![\w'\"])(?:cluster_size|intercept_variance|slope_variance|icc)(?![\w'\"])"
    r"|(?<=[:,] )(?:clusters|probabilities|effects)(?=[,.])"
)
_BY_COLUMN = re.compile(r"(missing|keep)=\{('[^']*'|\"[^\"]*\"): (\[[^]]*\])\}")


@contextmanager
def advice_as_flags(*, design: bool = False) -> Iterator[None]:
    """Reword the keywords in an error and, with `design`, the bare names of `advise`'s."""
    try:
        yield
    except LatentScaleError as error:
        message = _DESIGN_NAME.sub(_as_design_flag, str(error)) if design else str(error)
        message = _KEYWORD.sub(_as_flag, _BY_COLUMN.sub(_as_column_flag, message))
        raise type(error)("".join(c if c.isprintable() else " " for c in message)) from error


def _as_design_flag(name: re.Match[str]) -> str:
    return "--effect" if name[0] == "effects" else f"--{name[0].replace('_', '-')}"


def _as_flag(keyword: re.Match[str]) -> str:
    name, value = keyword.groups()
    value = _as_list(value) if value.startswith("[") else value.strip("'\"")
    return f"--{name.replace('_', '-')} {shlex.quote(value)}"


def _as_column_flag(keyword: re.Match[str]) -> str:
    name, column, codes = keyword.groups()
    return f"--{name} " + shlex.quote(f"{column[1:-1]}={_as_list(codes)}")


def _as_list(source: str) -> str:
    """`['a', 'b, c', 3]` as `a,"b, c",3`."""
    items = re.findall(r"'([^']*)'|\"([^\"]*)\"|([^,\s]+)", source[1:-1])
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(map("".join, items))
    return line.getvalue()

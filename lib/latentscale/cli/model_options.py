"""The flags that `fit`, `compare` and `advise` share, made from `latentscale.options`."""

import csv
import io
import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from latentscale.errors import ModelError
from latentscale.options import Function, ReadOptions, Survey, SurveyFlags, declared, with_keywords


def flag(panel: str, metavar: str, text: str) -> Any:
    """A flag whose `text` says what its default is."""
    return typer.Option(help=text, metavar=metavar, rich_help_panel=panel, show_default=False)


File = Annotated[Path, typer.Argument(help="A text, Excel, SPSS, Stata, SAS, R or Parquet file.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON in place of tables.")]
_METHODS = "ml (default), reml, penalised, pql or pql-ml. Linear: reml or ml."
Method = Annotated[str | None, flag("Model", "NAME", _METHODS)]


def split_list(text: str | None) -> list[Any] | None:
    """The items of `a,b,"c, d"`."""
    if text is None:
        return None
    return [
        item.strip() for row in csv.reader(io.StringIO(text), skipinitialspace=True) for item in row
    ]


def split_missing(entries: list[str] | None) -> dict[str, list[str]]:
    """The codes per column in entries like `income=77,88`."""
    codes: dict[str, list[str]] = {}
    for entry in entries or ():
        name, equals, values = entry.partition("=")
        if not equals:
            raise ModelError(
                f"Write --missing and --keep as COLUMN=CODES, such as income=77,88, not {entry!r}."
            )
        codes.setdefault(name.strip(), []).extend(split_list(values) or ())
    return codes


def show(report: Any) -> None:
    """Print a dict as JSON and anything else as plain text, in which no label is markup."""
    print(json.dumps(report, indent=2) if isinstance(report, dict) else report)


_SPELLINGS: dict[str, tuple[Any, str, str]] = {
    "int": (int, "N", ""),
    "float": (float, "X", ""),
    "bool": (bool, "", ""),
    "list": (str, "A,B,C", " Quote a comma: 'no,\"yes, often\"'."),
    "list of numbers": (str, "N,N..", ""),
    "list of str": (list[str], "NAME", " Repeat for more."),
    "dict of lists": (list[str], "COLUMN=CODES", " Write income=77,88, and repeat for more."),
}
"""By an option's kind: its flag's type, its placeholder and a hint. Any other kind is one word."""


def with_flags(without: Sequence[str] = (), **panels: type) -> Callable[[Function], Function]:
    """Give a command, as its `**flags`, a flag for each option of reading and of `panels`."""
    hints = {}
    for panel, group in (panels | {"File": ReadOptions}).items():
        for name, option in declared(group).items():
            kind, metavar, hint = _SPELLINGS.get(option.kind, (str, "TEXT", ""))
            if name not in (*without, "survey"):
                text = re.sub(r'`"|"`', "", option.text) + hint
                hints[name] = Annotated[kind | None, flag(panel, metavar, text)], None

    def add(command: Any) -> Any:
        command.__signature__ = with_keywords(command, **hints)
        return command

    return add


def given(group: type, flags: dict[str, Any]) -> dict[str, Any]:
    """The flags of a group that were given, as Python's options."""
    readers: dict[str, Any] = dict.fromkeys(("list", "list of numbers"), split_list)
    readers["dict of lists"] = split_missing
    options = {
        name: readers.get(option.kind, lambda value: value)(flags[name])
        for name, option in declared(group).items()
        if flags.get(name) not in (None, [])
    }
    if "survey" in declared(group) and (fields := given(SurveyFlags, flags)):
        entries = [entry.partition("=") for entry in fields.pop("cluster_weights", ())]
        if not all(equals for _, equals, _ in entries):
            raise ModelError(
                "Write --cluster-weights as GROUP=COLUMN, such as school=school_weight."
            )
        by_group = {group.strip(): column.strip() for group, _, column in entries}
        options["survey"] = Survey(fields.pop("survey_weights", None), by_group, **fields)
    return options

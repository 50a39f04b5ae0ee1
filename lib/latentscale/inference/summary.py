"""The forms that any report takes: text, HTML, and the plain types of JSON."""

import math
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
import pandas as pd

_WIDTH = 88


@dataclass(frozen=True, repr=False, eq=False)
class Summary:
    """A report that prints as text and shows as HTML in a notebook.

    Attributes
    ----------
    title : str
    facts : dict
        The model, the data and the optimisation, each in a line.
    tables : dict
        Tables of formatted numbers, by heading. `Fit.tidy` has the numbers themselves.
    notes : list of str
    """

    title: str
    facts: dict[str, str]
    tables: dict[str, pd.DataFrame]
    notes: list[str]

    def as_text(self) -> str:
        """The report for a terminal."""
        margin = max(map(len, self.facts), default=0) + 2
        facts = [wrapped(text, f"{name}:".ljust(margin)) for name, text in self.facts.items()]
        blocks = [printable(self.title), "\n".join(facts)]
        for heading, table in self.tables.items():
            names = [name and printable(str(name)) for name in table.index.names]
            table = table.rename(index=lambda label: printable(str(label))).rename_axis(names)
            body = table.to_string(col_space=8)
            blocks.append(f"{printable(heading)}\n{body}".lstrip("\n"))
        blocks.append("\n".join(wrapped(note, "- ") for note in self.notes))
        return "\n\n".join(filter(None, blocks))

    def as_html(self) -> str:
        """The report for a page. Labels are escaped, and hidden from MathJax."""
        left = 'style="text-align:left;vertical-align:top"'
        facts = "".join(
            f'<tr><th scope="row" {left}>{escape(name)}</th><td {left}>{escape(text)}</td></tr>'
            for name, text in self.facts.items()
        )
        parts = [_section(self.title, f'<table class="dataframe">{facts}</table>')]
        for heading, table in self.tables.items():
            with pd.option_context("display.max_colwidth", None):
                parts.append(_section(heading, table.to_html(border=0, escape=True)))
        notes = "".join(f"<li>{escape(note)}</li>" for note in self.notes)
        return (
            f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}'
            f'<ul style="font-size:.85em">{notes}</ul></div>'
        )

    __str__ = __repr__ = as_text
    _repr_html_ = as_html


def formatted(table: pd.DataFrame, alpha: float) -> pd.DataFrame:
    """A table of estimates as text, under headings for people."""
    headings = {
        "odds_ratio": "odds ratio",
        "p_value": "p",
        "ci_low": f"{50 * alpha:g}%",
        "ci_high": f"{100 - 50 * alpha:g}%",
    }
    formats: dict[str, Callable[[float], str]] = dict.fromkeys("zt", "{:z.2f}".format)
    formats |= {"df": format_df, "p_value": lambda p: "<0.001" if p < 1e-3 else f"{p:.3f}"}
    columns = {
        headings.get(name, name): [
            "-" if np.isnan(value) else formats.get(name, format_number)(value)
            for value in table[name]
        ]
        for name in table
    }
    return pd.DataFrame(columns, index=list(table.index))


def format_number(value: float) -> str:
    """Three decimals, unless a predictor's units would then hide the digits."""
    return f"{value:z.3f}" if value == 0 or 0.01 <= abs(value) < 1e6 else f"{value:#.3g}"


def format_df(value: float) -> str:
    """Degrees of freedom, to as many digits as matter."""
    return ">9999" if value > 9999 else f"{value:.{int(value < 100)}f}"


def printable(text: str) -> str:
    """`text` without the control characters that would act on a terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def wrapped(text: str, lead: str) -> str:
    """`text` in lines for a terminal, after a `lead`."""
    return textwrap.fill(
        printable(text),
        _WIDTH,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_on_hyphens=False,
        break_long_words=False,
    )


def _section(heading: str, table: str) -> str:
    return (
        f'<p style="margin:.8em 0 .2em"><strong>{escape(heading)}</strong></p>'
        f'<div tabindex="0" style="overflow-x:auto">{table}</div>'
    )


def jsonable(value: Any) -> Any:
    """`value` in dicts, lists, text and finite numbers. A table becomes a dict of its rows."""
    if isinstance(value, pd.DataFrame):
        value = dict(value.iterrows())
    if isinstance(value, Mapping | pd.Series):
        return {str(key): jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [jsonable(item) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, str | int | None) else str(value)

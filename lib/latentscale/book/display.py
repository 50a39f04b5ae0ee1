"""What a chapter puts on its page: tables, figures, and computed numbers and verdicts.

Everything here shows the same in the built book and in a downloaded notebook, except `quote`,
which needs the book. Captions, labels and cells are plain text, and are escaped.
"""

import base64
import io
import math
import re
from collections.abc import Iterable, Mapping
from html import escape
from numbers import Integral, Real
from typing import Any

import pandas as pd
from IPython.display import HTML, Markdown, display
from matplotlib.figure import Figure

from latentscale.plotting import styled

MISSING = "–"
_PIXELS_PER_INCH = 100
_MANY_COLUMNS = 9  # such a table is set smaller, by book/_static/book.css


def number(value: float, digits: int = 2, *, sign: bool = False) -> str:
    """`value` with a true minus sign and thousands separators, or a dash if it is missing."""
    if pd.isna(value):
        return MISSING
    return f"{value:{'+' if sign else ''}z,.{digits}f}".replace("-", "−")


def percent(share: float, digits: int = 0, *, sign: bool = False) -> str:
    """A share of 0.123 as "12%"."""
    return MISSING if pd.isna(share) else number(100 * share, digits, sign=sign) + "%"


def with_error(value: float, mcse: float, digits: int = 3) -> str:
    """A simulated figure and its Monte Carlo standard error, as "0.123 ± 0.004"."""
    if pd.isna(value) or not math.isfinite(mcse):
        return number(value, digits)
    return f"{number(value, digits)} ± {number(mcse, digits)}"


def in_words(items: Iterable[object], conjunction: str = "and") -> str:
    """The items as "a, b and c"; "none" if there are none."""
    *first, last = [str(item) for item in items] or ["none"]
    return f"{', '.join(first)} {conjunction} {last}" if first else last


def literal(text: object) -> str:
    """`text` made safe to put inside Markdown, such as a level's name from a params file."""
    return re.sub(r"([\\`*_\[\]<>&#|!$~{}])", r"\\\1", " ".join(str(text).split()))


def say(markdown: str) -> None:
    """Show a computed sentence or paragraph. Pass text that is not yours through `literal`."""
    display(Markdown(markdown))


def quote(**values: object) -> None:
    """Keep values for the page's prose, where {glue:text}`name` shows each as it stands.

    Floats get two decimals; format them first for anything else.
    """
    from myst_nb import glue

    for name, value in values.items():
        glue(name, _cell(value, 2), display=False)


def table_html(
    table: pd.DataFrame, caption: str, *, digits: int | Mapping[Any, int] = 2, index: bool = True
) -> str:
    """The table under its caption, in a box that scrolls sideways on a narrow screen."""
    text = table.astype(object)
    for position, column in enumerate(table.columns):
        places = digits if isinstance(digits, int) else digits.get(column, 2)
        text.isetitem(position, [_cell(value, places) for value in table.iloc[:, position]])
    wide = len(table.columns) >= _MANY_COLUMNS
    with pd.option_context("display.max_colwidth", None):
        body = text.to_html(index=index, border=0, escape=True, classes="wide" if wide else None)
    body = re.sub(r"<td>([^<]*[a-z]{3}[^<]*)</td>", _words, body)
    body = body.replace("<td>", '<td style="white-space:nowrap">')
    body = body.replace('halign="left"', 'style="text-align:center"')
    return (
        f'<div style="margin:1em 0">{_caption("p", caption)}'
        f'<div role="region" tabindex="0" aria-label="{escape(caption)}" '
        f'style="overflow-x:auto">{body}</div></div>'
    )


def show_table(
    table: pd.DataFrame, caption: str, *, digits: int | Mapping[Any, int] = 2, index: bool = True
) -> None:
    """Show a table. `digits` is for its floats: one number, or one per column."""
    if table.empty:
        say(f"*No results for this table: {literal(caption)}*")
    else:
        display(HTML(table_html(table, caption, digits=digits, index=index)))


def figure_html(figure: Figure, caption: str, alt: str) -> str:
    """The figure as a self-contained <figure> element."""
    image = io.BytesIO()
    with styled():
        figure.savefig(image, format="png", dpi=1.5 * _PIXELS_PER_INCH)
    width = figure.get_figwidth() * _PIXELS_PER_INCH
    return (
        '<figure style="margin:1em 0;display:block">'
        f'<img alt="{escape(" ".join(alt.split()))}" style="width:100%;box-sizing:border-box;'
        f'max-width:{width:.0f}px" '
        f'src="data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}">'
        f"{_caption('figcaption', caption)}</figure>"
    )


def show_figure(figure: Figure | None, caption: str, alt: str) -> None:
    """Show a figure, or say that there is nothing to draw. `alt` tells what a viewer would see."""
    from matplotlib import pyplot

    if figure is None:
        say(f"*No results for this figure: {literal(caption)}*")
        return
    # As Markdown, not HTML: the dark theme puts HTML output on a pale box.
    say(figure_html(figure, caption, alt))
    pyplot.close(figure)


def _words(cell: re.Match[str]) -> str:
    """A cell of text is set left, and may wrap if it is long."""
    room = "white-space:nowrap" if len(cell[1]) <= 30 else "min-width:14em"
    return f'<td style="text-align:left;{room}">{cell[1]}</td>'


def _cell(value: Any, digits: int) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return number(int(value), 0)
    if isinstance(value, Real):
        return number(float(value), digits)
    return MISSING if value is None or value is pd.NA else str(value)


def _caption(tag: str, caption: str) -> str:
    """A leading "Table 3." or "Figure 2." is set in bold."""
    text = escape(" ".join(caption.split()))
    text = re.sub(r"^((Table|Figure) \w+\.)", r"<strong>\1</strong>", text)
    style = "text-align:left;font-size:.9em;margin:.4em 0;font-family:var(--pst-font-family-base)"
    return f'<{tag} style="{style}">{text}</{tag}>'

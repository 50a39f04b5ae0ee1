"""What a chapter puts on its page: tables, figures, and computed numbers and verdicts.

Everything here shows the same in the built book and in a notebook. Captions, labels and cells are
plain text, and are escaped.
"""

import base64
import io
import math
import re
from collections.abc import Collection, Iterable, Mapping
from html import escape
from numbers import Integral, Real
from typing import Any

import pandas as pd
from IPython.display import HTML, Markdown, display
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from latentscale.book.looks import your_counts
from latentscale.messages import literal
from latentscale.plotting import styled
from latentscale.publishing import QUOTE, in_book

MISSING = "–"
_GLUED = "application/papermill.record/"
_PIXELS_PER_INCH = 100
_LEAST_ZOOM = 0.8  # a figure scrolls sideways rather than shrink its labels further
_LONG_TEXT = 30  # characters, from which a cell may wrap
_MANY_COLUMNS = 8  # with its labels, such a table is set smaller, by book/_static/book.css


_quoted: dict[str, str] = {}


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


def span(counts: Collection[float]) -> str:
    """The range of some counts, as "48 to 50"."""
    ends = pd.Series(counts).agg(["min", "max"])
    return " to ".join(dict.fromkeys(number(count, 0) for count in ends))


def in_words(items: Iterable[object], conjunction: str = "and") -> str:
    """The items as "a, b and c"; "none" if there are none."""
    *first, last = [str(item) for item in items] or ["none"]
    return f"{', '.join(first)} {conjunction} {last}" if first else last


def say(markdown: str) -> None:
    """Show a computed sentence or paragraph. Pass text that is not yours through `literal`."""
    display(Markdown(markdown))


def quote(**values: object) -> None:
    """Keep values for the page's prose, where {glue:text}`name` shows each as it stands.

    Floats get two decimals; format them first for anything else.
    """
    texts = {name: _cell(value, 2) for name, value in values.items()}
    _quoted.update(texts)
    for name, text in texts.items() if in_book() else ():
        # What `myst_nb.glue` would show, without its second of imports.
        about = {"scrapbook": {"name": name, "mime_prefix": _GLUED}}
        display({f"{_GLUED}text/plain": repr(text)}, raw=True, metadata=about)


def say_quoted(markdown: str) -> None:
    """Show a notebook's paragraph with the latest `quote` of each <<name>>."""
    say(QUOTE.sub(lambda found: literal(_quoted[found[1]]), markdown))


def table_html(
    table: pd.DataFrame, caption: str, *, digits: int | Mapping[Any, int] = 2, index: bool = True
) -> str:
    """The table under its caption."""
    text = table.astype(object).rename_axis(index=_escaped, columns=_escaped)
    headings = {}
    for position, column in enumerate(table.columns):
        places = digits if isinstance(digits, int) else digits.get(column, 2)
        cells = [_cell(value, places) for value in table.iloc[:, position]]
        words = any(re.search("[a-z]{3}", cell) for cell in cells)
        text.isetitem(position, list(map(_among_words if words else escape, cells)))
        if words:
            headings[column] = f'<div style="text-align:left">{escape(str(column))}</div>'
    style = text.style
    style.format_index(str, axis=0, escape="html")
    style.format_index(lambda name: headings.get(name) or escape(str(name)), axis=1)
    body = (style if index else style.hide()).to_html(exclude_styles=True)
    wide = len(table.columns) + table.index.nlevels >= _MANY_COLUMNS
    classes = "dataframe wide" if wide else "dataframe"
    body = body.replace("<table>", f'<table class="{classes}" style="white-space:nowrap">', 1)
    return f'<div style="margin:1em 0">{_caption("p", caption)}{_scroller(body, caption)}</div>'


def show_table(
    table: pd.DataFrame,
    caption: str,
    *,
    digits: int | Mapping[Any, int] = 2,
    index: bool = True,
    folded: str = "",
) -> None:
    """Show a table. `digits` is for its floats: one number, or one per column.

    With `folded`, the table opens from a line that says so.
    """
    if table.empty:
        _say_absent("table", caption)
        return
    html = table_html(table, caption, digits=digits, index=index)
    display(
        HTML(f"<details><summary>{escape(folded)}</summary>{html}</details>" if folded else html)
    )


def figure_html(figure: Figure, caption: str, alt: str) -> str:
    """The figure as a self-contained <figure> element."""
    image = io.BytesIO()
    with styled():
        figure.set_dpi(1.5 * _PIXELS_PER_INCH)
        FigureCanvasAgg(figure).print_png(image)  # `savefig` would draw it twice
    width = figure.get_figwidth() * _PIXELS_PER_INCH
    picture = (
        f'<img alt="{escape(" ".join(alt.split()))}" style="width:100%;box-sizing:border-box;'
        f'min-width:{_LEAST_ZOOM * width:.0f}px;max-width:{width:.0f}px" '
        f'src="data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}">'
    )
    return (
        f'<figure style="margin:1em 0;display:block">{_scroller(picture, caption)}'
        f"{_caption('figcaption', caption)}</figure>"
    )


def show_figure(figure: Figure | None, caption: str, alt: str) -> None:
    """Show a figure, or say that there is nothing to draw. `alt` tells what a viewer would see."""
    from matplotlib import pyplot

    if figure is None:
        _say_absent("figure", caption)
        return
    if counts := your_counts(figure):
        caption += f" Hollow markers are yours, and each rests on {span(counts)} values."
    # As Markdown, not HTML: the dark theme puts HTML output on a pale box.
    say(figure_html(figure, caption, alt))
    pyplot.close(figure)


def _say_absent(kind: str, caption: str) -> None:
    """Name the exhibit by its caption's first sentence, as the rest speaks of its results."""
    subject = re.split(r"(?<!Table \d)(?<!Figure \d)\. ", caption)[0].rstrip(".")
    say(f"*No results for this {kind}: {literal(subject)}.*")


def _scroller(html: str, label: str) -> str:
    """A box that scrolls sideways. `book/_static/book.js` says so when it has to."""
    label = escape(" ".join(label.split()))
    return (
        f'<div class="scroller" role="region" tabindex="0" aria-label="{label}" '
        f'style="overflow-x:auto">{html}</div>'
    )


def _escaped(name: object) -> str | None:
    return None if name is None else escape(str(name))


def _among_words(text: str) -> str:
    """A column with words is set left, and a cell may wrap if it has many."""
    room = ";white-space:normal;min-width:var(--wordy,11em)" if len(text) > _LONG_TEXT else ""
    return f'<div style="text-align:left{room}">{escape(text)}</div>'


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

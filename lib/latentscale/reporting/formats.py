"""A finished table, and the files that it is saved as. In each of them, every label is text."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from html import escape
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from latentscale.errors import DataError, ModelError
from latentscale.inference.summary import wrapped
from latentscale.messages import listing, literal

_PAGE, _CHARACTER, _PADDING = 6.5, 0.07, 0.2  # inches, in type of 10 points


class Line(NamedTuple):
    """A row: its label and a cell for each model. A `heading` opens a part of the table."""

    label: str
    cells: list[str]
    heading: bool = False


@dataclass(frozen=True, repr=False)
class Table:
    """What `table` returns. It prints as text, and shows as HTML in a notebook."""

    title: str
    names: list[str]
    lines: list[Line]
    note: str
    corner: str = ""
    """What the rows are."""

    def save(self, path: str | Path) -> None:
        """Write a .docx, .tex, .html, .md or .xlsx file, in place of any that has the name."""
        check_suffix(file := Path(path).expanduser())
        contents = _WRITERS[file.suffix.lower()](self)
        try:
            file.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        except OSError as error:
            raise DataError(f"Cannot write {file}: {error.strerror}.") from None

    def as_text(self) -> str:
        """The table for a terminal, with hyphens for minus signs, which cp1252 lacks."""
        widths = [max(map(len, column)) for column in zip(*self._rows, strict=True)]
        rows = (
            "  ".join([label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
            for label, *cells in self._rows
        )
        return "\n\n".join(
            filter(None, [self.title, "\n".join(map(str.rstrip, rows)), wrapped(self.note, "")])
        ).replace("−", "-")

    def as_html(self) -> str:
        """A <table>, and the note under it."""

        def row(label: str, cells: list[str], look: str, tag: str = "td") -> str:
            style = f'style="padding:.2em .6em;font-weight:normal;{look}text-align:'
            others = "".join(f'<{tag} {style}center">{escape(cell)}</{tag}>' for cell in cells)
            return f'<tr><th {style}left">{escape(label)}</th>{others}</tr>'

        looks = ("", "font-style:italic;border-top:1px solid;")
        body = "".join(row(label, cells, looks[heading]) for label, cells, heading in self.lines)
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            + f"<p><strong>{escape(self.title)}</strong></p>" * bool(self.title)
            + '<table class="dataframe" style="border-collapse:collapse;border-block:1px solid">'
            f"<thead>{row(self.corner, self.names, 'border-bottom:1px solid;', 'th')}</thead>"
            f'<tbody>{body}</tbody></table><p style="font-size:.85em;max-width:45em">'
            f"<em>Note.</em> {escape(self.note)}</p></div>"
        )

    def as_latex(self) -> str:
        """A table environment. It needs booktabs, and a comment on top names anything more."""
        from latentscale.reporting.latex import typesetter

        needs, text = typesetter([self.title, self.note, *chain(*self._rows)])
        widths = _inches(self)
        wide = widths[0] < _CHARACTER * max(len(line.label) for line in self.lines)
        first = rf"p{{{widths[0] / _PAGE * 0.8:.2f}\linewidth}}" if wide else "l"
        size = r"\small" if sum(widths) < 0.8 * _PAGE and len(self.lines) < 44 else r"\footnotesize"
        rows = [*filter(None, [needs]), r"\begin{table}[htbp]", rf"\centering{size}"]
        rows += [rf"\caption{text(self.title)}"] * bool(self.title)
        rows += [rf"\begin{{tabular}}{{{first}{'c' * len(self.names)}}}", r"\toprule"]
        rows += [" & ".join(map(text, self._rows[0])) + r" \\ \midrule"]
        for label, cells, heading in self.lines:
            start = (r"\midrule " * heading) + (r"\raggedright " * wide) + (r"\emph" * heading)
            rows.append(start + " & ".join(map(text, [label, *cells])) + r" \\")
        note = (
            rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize\emph{{Note.}} {text(self.note)}}}"
        )
        return "\n".join([*rows, r"\bottomrule", r"\end{tabular}", note, r"\end{table}", ""])

    def as_markdown(self) -> str:
        """A pipe table."""
        rows = [[*map(literal, [self.corner, *self.names])], [":--", *[":-:"] * len(self.names)]]
        for label, cells, heading in self.lines:
            rows.append(
                [f"*{literal(label)}*" if heading else literal(label), *map(literal, cells)]
            )
        body = "\n".join(f"| {' | '.join(row)} |" for row in rows)
        return (
            f"**{literal(self.title)}**\n\n" * bool(self.title)
            + f"{body}\n\n*Note.* {literal(self.note)}\n"
        )

    __str__ = __repr__ = as_text
    _repr_html_ = as_html

    @property
    def _rows(self) -> list[list[str]]:
        return [[self.corner, *self.names], *([line.label, *line.cells] for line in self.lines)]


def check_suffix(file: Path) -> None:
    """Refuse a name that tells no format of ours."""
    if file.suffix.lower() not in _WRITERS:
        raise ModelError(f"A table is saved as {listing(_WRITERS)}, not as {file.name!r}.")


def _as_page(table: Table) -> str:
    head = (
        f'<!doctype html>\n<meta charset="utf-8">\n<title>{escape(table.title or "Table")}</title>'
    )
    return f"{head}\n{table.as_html()}\n"


def _inches(table: Table) -> list[float]:
    """The columns' widths. Numbers never wrap, and labels do if the page is too narrow for them."""
    cells = zip(*(line.cells for line in table.lines), strict=True)
    pieces = (
        [*name.split(), name[:14], *(part for cell in own for part in _unbroken(cell))]
        for name, own in zip(table.names, cells, strict=True)
    )
    widths = [_PADDING + _CHARACTER * max(map(len, own)) for own in pieces]
    labels = [table.corner, *(line.label for line in table.lines)]
    wanted = _PADDING + _CHARACTER * max(map(len, labels))
    return [min(wanted, max(_PAGE - sum(widths), 1.4)), *widths]


def _unbroken(cell: str) -> list[str]:
    return cell.split() if any(letter.isalpha() for letter in cell) else [cell]


def _as_word(table: Table) -> bytes:
    import docx
    from docx.enum.table import WD_CELL_VERTICAL_ALIGNMENT
    from docx.enum.text import WD_ALIGN_PARAGRAPH
    from docx.oxml import parse_xml
    from docx.oxml.ns import nsdecls
    from docx.shared import Inches, Pt

    document, widths = docx.Document(), _inches(table)
    shrunk = min(_PAGE / sum(widths), 1.0)
    document.sections[0].left_margin = document.sections[0].right_margin = Inches(1)
    font = document.styles["Normal"].font  # which sets the height of an empty cell too
    font.name, font.size = "Times New Roman", Pt(int(20 * shrunk) / 2)
    document.core_properties.author = document.core_properties.comments = ""
    if table.title:
        heading = document.add_paragraph()
        heading.add_run(table.title).bold = heading.paragraph_format.keep_with_next = True
        heading.runs[0].font.size = Pt(11)
    grid = document.add_table(0, len(widths))
    grid.autofit = False
    for column, width in zip(grid.columns, widths, strict=True):
        column.width = Inches(width * shrunk)
    lines = [Line(table.corner, table.names), *table.lines]
    for number, (label, cells, opens) in enumerate(lines):
        sides = ["top"] * (opens or number < 2) + ["bottom"] * (number == len(table.lines))
        rules = "".join(f'<w:{side} w:val="single" w:sz="4"/>' for side in sides)
        for at, (cell, text) in enumerate(zip(grid.add_row().cells, [label, *cells], strict=True)):
            cell._tc.get_or_add_tcPr().append(
                parse_xml(f"<w:tcBorders {nsdecls('w')}>{rules}</w:tcBorders>")
            )
            cell.vertical_alignment = WD_CELL_VERTICAL_ALIGNMENT.BOTTOM
            (paragraph,) = cell.paragraphs
            paragraph.alignment = WD_ALIGN_PARAGRAPH.CENTER if at else None
            paragraph.paragraph_format.space_after = Pt(0)
            paragraph.paragraph_format.line_spacing = 1
            # A page breaks only before a row that has a label.
            following = lines[number + 1 : number + 2]
            paragraph.paragraph_format.keep_with_next = opens or not any(
                one.label for one in following
            )
            paragraph.paragraph_format.space_before = Pt(2 if label else 0)
            paragraph.add_run(text).italic = opens
    grid.rows[0]._tr.get_or_add_trPr().append(parse_xml(f"<w:tblHeader {nsdecls('w')}/>"))
    note = document.add_paragraph()
    note.paragraph_format.space_before = Pt(4)
    note.add_run("Note. ").italic = True
    note.add_run(table.note)
    for run in note.runs:
        run.font.size = Pt(9)
    document.save(contents := io.BytesIO())
    return contents.getvalue()


def _as_workbook(table: Table) -> bytes:
    from openpyxl import Workbook
    from openpyxl.styles import Alignment, Font
    from openpyxl.utils import get_column_letter

    book = Workbook()
    (sheet,), above = book.worksheets, [[table.title]] * bool(table.title)
    headings = [False] * (len(above) + 1) + [line.heading for line in table.lines] + [False]
    for number, (row, heading) in enumerate(
        zip([*above, *table._rows, [f"Note. {table.note}"]], headings, strict=True), 1
    ):
        for at, text in enumerate(row, 1):
            cell = sheet.cell(number, at, text)
            cell.data_type, cell.number_format = "s", "@"  # so that a leading = makes no formula
            cell.font = Font(italic=heading, bold=number <= len(above) + 1)
            cell.alignment = Alignment(horizontal="center" if at > 1 else "left")
    for at, column in enumerate(zip(*table._rows, strict=True), 1):
        sheet.column_dimensions[get_column_letter(at)].width = 3 + max(map(len, column))
    book.save(contents := io.BytesIO())
    return contents.getvalue()


_WRITERS: dict[str, Callable[[Table], str | bytes]] = {
    ".docx": _as_word,
    ".tex": Table.as_latex,
    ".html": _as_page,
    ".md": Table.as_markdown,
    ".xlsx": _as_workbook,
}

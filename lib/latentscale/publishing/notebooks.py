"""A chapter as a notebook that stands alone, and whose prose follows its results."""

from collections.abc import Iterator, Mapping
from itertools import groupby
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from latentscale.errors import StudyError
from latentscale.messages import literal
from latentscale.publishing import QUOTE
from latentscale.publishing.markup import PlainMarkdown
from latentscale.publishing.pages import book_root, listed_pages, read_notebook

_SETUP = """\
# Needs latentscale with its [book] extra. Missing results are computed on first use.
from latentscale.book.display import say_quoted
from latentscale.publishing import prepare

prepare(profile={profile!r})"""

_FOLDED = {"hide-input", "remove-input", "hide-cell", "remove-cell"}


def standalone(
    chapter: NotebookNode,
    plain: PlainMarkdown,
    profile: str,
    quoted: Mapping[str, str] | None = None,
) -> NotebookNode:
    """The chapter in plain Markdown. A paragraph that quotes a result becomes a folded cell.

    `quoted` has those results, if the chapter has been executed.
    """
    cells = [new_code_cell(_SETUP.format(profile=profile))]
    for cell in chapter.cells:
        if cell.cell_type == "markdown":
            cells += _prose_cells(plain.blocks(cell.source), quoted)
        elif cell.cell_type == "code":
            outputs = [out for out in cell.outputs if "scrapbook" not in out.get("metadata", {})]
            cells.append(new_code_cell(cell.source, outputs=outputs))
            if _FOLDED.intersection(cell.metadata.get("tags", ())):
                cells[-1].metadata["jupyter"] = {"source_hidden": True}
    kept = {
        name: chapter.metadata[name]
        for name in ("kernelspec", "language_info")
        if name in chapter.metadata
    }
    return new_notebook(cells=cells, metadata=kept)


def write_notebooks(folder: Path, profile: str) -> tuple[int, int]:
    """Write the book's chapters with code. Returns how many, and how many were there already."""
    book = book_root() / "book"
    plain, written, kept = PlainMarkdown(book), 0, 0
    for page in listed_pages(book):
        chapter = read_notebook(page)
        if chapter is None or all(cell.cell_type != "code" for cell in chapter.cells):
            continue
        target = folder / page.relative_to(book).with_suffix(".ipynb")
        if target.exists():  # it may hold a reader's work
            kept += 1
            continue
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            nbformat.write(standalone(chapter, plain, profile), target)
        except OSError as error:
            raise StudyError(f"Cannot write {target}: {error.strerror}") from None
        written += 1
    return written, kept


def _prose_cells(blocks: Iterator[str], quoted: Mapping[str, str] | None) -> Iterator[NotebookNode]:
    for computed, run in groupby(blocks, lambda block: bool(QUOTE.search(block))):
        text = "\n\n".join(run)
        if not computed:
            yield new_markdown_cell(text)
            continue
        argument = repr(text) if '"""' in text else f'r"""\n{text}\n"""'
        cell = new_code_cell(
            f"say_quoted({argument})", metadata={"jupyter": {"source_hidden": True}}
        )
        if quoted is not None:
            shown = QUOTE.sub(lambda found: literal(quoted.get(found[1], found[0])), text)
            cell.outputs = [new_output("display_data", {"text/markdown": shown})]
        yield cell

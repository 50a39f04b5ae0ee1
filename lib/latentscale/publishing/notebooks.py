"""A chapter as a notebook that stands alone, and whose prose follows its results; and back."""

import re
from ast import literal_eval
from collections.abc import Iterator, Mapping
from itertools import groupby

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from latentscale.messages import literal
from latentscale.publishing import QUOTE
from latentscale.publishing.markup import PlainMarkdown

_SETUP = """\
# Needs latentscale with its [book] extra. Missing results are computed on first use.
from latentscale.book.display import say_quoted
from latentscale.publishing import prepare

prepare(profile={profile!r})"""

_FOLDED = {"hide-input", "remove-input", "hide-cell", "remove-cell"}
_QUOTING = re.compile(r'say_quoted\((r""".*"""|\'.*\')\)', re.DOTALL)
KERNEL = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}


def standalone(
    chapter: NotebookNode,
    plain: PlainMarkdown,
    profile: str,
    quoted: Mapping[str, str] | None = None,
) -> NotebookNode:
    """The chapter in plain Markdown. A paragraph that quotes a result becomes a folded cell.

    `quoted` has those results, if the chapter has been executed.
    """
    cells = [new_code_cell(_SETUP.format(profile=profile))] * has_code(chapter)
    for cell in chapter.cells:
        if cell.cell_type == "markdown":
            cells += _prose_cells(plain.blocks(cell.source), quoted)
        elif cell.cell_type == "code":
            outputs = [out for out in cell.outputs if "scrapbook" not in out.get("metadata", {})]
            cells.append(new_code_cell(cell.source, outputs=outputs, metadata=_for_the_book(cell)))
            if _FOLDED.intersection(cell.metadata.get("tags", ())):
                cells[-1].metadata["jupyter"] = {"source_hidden": True}
    kept = {name: chapter.metadata[name] for name in {"language_info"} & set(chapter.metadata)}
    return new_notebook(cells=cells, metadata=KERNEL | kept)


def as_chapter(
    cells: list[NotebookNode], chapter: NotebookNode, plain: PlainMarkdown
) -> NotebookNode:
    """The `chapter`, as the edited `cells` of its standalone notebook now have it."""
    standalone(chapter, plain, "")  # for `plain` to learn what each block stands for
    edited = []
    for prose, run in groupby(map(_as_in_the_book, cells), lambda cell: cell.cell_type != "code"):
        if prose:
            edited.append(new_markdown_cell(plain.restored(cell.source for cell in run)))
        else:
            edited += [cell for cell in run if cell.source.strip()]
    return new_notebook(cells=edited, metadata=KERNEL | chapter.metadata)


def has_code(chapter: NotebookNode) -> bool:
    """Whether it has a cell to execute."""
    return any(cell.cell_type == "code" for cell in chapter.cells)


def _as_in_the_book(cell: NotebookNode) -> NotebookNode:
    if cell.cell_type != "code":
        return cell
    if quoting := _QUOTING.fullmatch(source := cell.source.strip()):
        return new_markdown_cell(literal_eval(quoting[1]))
    if "import prepare" in source:  # a reader may have added lines to that cell
        ours = (*filter(None, _SETUP.splitlines()[:-1]), "prepare(profile=")
        source = "\n".join(line for line in source.splitlines() if not line.startswith(ours))
    return new_code_cell(source.strip(), metadata=_for_the_book(cell))


def _for_the_book(cell: NotebookNode) -> dict[str, object]:
    return {name: cell.metadata[name] for name in ("tags", "mystnb") if cell.metadata.get(name)}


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

"""The book as notebooks, and the way of a reader's edits back to it."""

import re
from pathlib import Path
from urllib.parse import unquote

import nbformat
import pytest
from nbformat.v4 import new_code_cell

from latentscale.publishing.pages import listed_pages, page_name, read_notebook
from latentscale.publishing.sources import copy_sources
from outputs import chapter
from toy_study import command
from tweaks import edit

PROSE = """
(part)=
## A part

As {cite:t}`bauer2011` say in [](other.md), there are {glue:text}`rows` rows.

```{admonition} Exercise
:class: note
Why?
```

The last words.
"""
NOTEBOOK = Path("notebooks/index.ipynb")


@pytest.fixture
def page(book_of):
    source = chapter(":tags: [hide-input]\n\nx = 1", "Front") + PROSE
    project = book_of({"index": source, "other": "# Other\n\nSee [](part)."})
    assert command("notebooks") == 0
    return project / "book" / "index.md"


def cells(path):
    notebook = read_notebook(path)
    if notebook is None:
        return path.read_text("utf-8").split()
    return [(cell.source.split(), cell.metadata.get("tags")) for cell in notebook.cells]


def test_the_whole_book_is_linked_in_order_and_returns_unharmed(tmp_path, monkeypatch):
    copy_sources(tmp_path)
    monkeypatch.chdir(tmp_path)
    book, folder = tmp_path / "book", tmp_path / "notebooks"
    before = {page: cells(page) for page in listed_pages(book)}
    assert command("notebooks", "--profile", "smoke") == 0
    links = {}
    for path in folder.rglob("*.ipynb"):
        nbformat.validate(notebook := nbformat.read(path, 4))
        assert notebook.metadata.kernelspec.name == "python3"  # or JupyterLab asks for one
        text = "\n".join(cell.source for cell in notebook.cells)
        links[path.stem] = [unquote(one) for one in re.findall(r"\]\(([^)#]+\.ipynb)", text)]
        assert all((path.parent / link).is_file() for link in links[path.stem]), path
        edit(path, "[Contents]" if path.stem != "contents" else "# The book", "An edit")
    assert links["contents"] == [f"{page_name(book, page)}.ipynb" for page in before]
    assert links["estimation"][:3] == [
        "latent-variable.ipynb",
        "../contents.ipynb",
        "../bauer_sterba/design.ipynb",
    ]
    assert "prepare(profile='smoke')" in (folder / "index.ipynb").read_text("utf-8")
    written = {page: page.stat().st_ino for page in before}
    assert command("notebooks", "--to-book") == 0
    assert all(page.stat().st_ino != was for page, was in written.items())
    assert {page: cells(page) for page in before} == before


def test_edits_to_code_and_prose_reach_the_page_with_its_markup(page, capsys):
    Path("notebooks/mine.csv").write_text("1")
    edit(NOTEBOOK, "x = 1", "x = open('mine.csv')")
    edit(NOTEBOOK, "there are", "we have")
    edit(NOTEBOOK, "## A part", "## My part")
    edit(
        NOTEBOOK,
        "from latentscale.publishing import prepare",
        "import math\\nfrom latentscale.publishing import prepare",
    )
    other = nbformat.read("notebooks/other.ipynb", 4)
    other.cells.insert(2, new_code_cell("2 + 2"))
    nbformat.write(other, "notebooks/other.ipynb")
    assert command("notebooks") == 0
    assert "Left with your edits: index, other" in capsys.readouterr().out

    assert command("notebooks", "--to-book") == 0
    added, _, code, prose = read_notebook(page).cells
    assert (added.source, code.source) == ("import math", "x = open('mine.csv')")
    assert code.metadata.tags == ["hide-input"]
    assert prose.source == PROSE.strip().replace("there are", "we have").replace(
        "A part", "My part"
    )
    assert page.with_name("mine.csv").read_text() == "1"
    assert [cell.source for cell in read_notebook(page.with_name("other.md")).cells] == [
        "# Other\n\nSee [](part).",
        "2 + 2",
    ]

    edit(NOTEBOOK, "The last words", "More words")
    assert command("notebooks", "--to-book") == 0
    assert page.read_text().endswith("Why?\n```\n\nMore words.\n")


def test_a_notebook_follows_its_page_unless_both_are_edited(page, capsys):
    edit(page, "x = 1", "x = 2")
    assert command("notebooks") == 0
    edit(NOTEBOOK, "x = 2", "x = 3")
    edit(page, "x = 2", "x = 4")
    assert command("notebooks") == 0
    assert command("notebooks", "--to-book") == 1
    assert "have both been edited" in " ".join(capsys.readouterr().err.split())
    assert "x = 3" in NOTEBOOK.read_text("utf-8") and "x = 4" in page.read_text()


def test_a_file_of_another_origin_is_left_alone(book_of):
    book_of({"index": chapter("1")})
    NOTEBOOK.parent.mkdir()
    NOTEBOOK.write_text("mine")
    assert command("notebooks") == 0
    assert NOTEBOOK.read_text() == "mine"

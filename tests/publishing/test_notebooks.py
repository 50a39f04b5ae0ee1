import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from latentscale.cli import main
from latentscale.publishing.markup import PlainMarkdown
from latentscale.study.parameters_cell import merge_parameters
from latentscale.study.project import shipped_sources


@pytest.mark.parametrize(
    ("myst", "plain"),
    [
        ("(label)=\n# Title", "# Title"),
        ("{cite:t}`bauer2011` say", "Bauer and Sterba (2011) say"),
        ("KHB {cite:p}`karlson2012`", "KHB (Karlson et al., 2012)"),
        (
            "[](few-clusters), [it](a.md), [web](https://a.b)",
            "“How few clusters?”, it, [web](https://a.b)",
        ),
        ("{ref}`this <x>` and {py:func}`~a.b`", "this and `b`"),
        ("Term\n: Meaning", "**Term:** Meaning"),
        ("```python\nf[0](x)\n```", "```python\nf[0](x)\n```"),
        (
            "````{admonition} Ask\n:class: note\nWhy?\n```{dropdown} Tell\nSo.\n```\n````",
            "> **Ask**\n> \n> Why?\n> \n"
            "> <details><summary>Tell</summary>\n> \n> So.\n> \n> </details>",
        ),
    ],
)
def test_myst_becomes_plain_markdown(myst, plain):
    assert list(PlainMarkdown(shipped_sources() / "book").blocks(myst)) == [plain]


def test_the_chapters_are_written_as_notebooks_and_a_readers_edits_are_kept(tmp_path, monkeypatch):
    monkeypatch.chdir(shipped_sources())
    edited = tmp_path / "levels" / "crossed.ipynb"
    edited.parent.mkdir()
    edited.write_text("mine")
    with pytest.raises(SystemExit, match="0"):
        main(["notebooks", str(tmp_path), "--profile", "smoke"])
    assert edited.read_text() == "mine"
    notebook = nbformat.read(tmp_path / "foundations" / "estimation.ipynb", 4)
    nbformat.validate(notebook)
    assert "prepare(profile='smoke')" in notebook.cells[0].source


def test_a_notebook_keeps_the_defaults_that_the_run_did_not_override():
    sources = {
        "parameters": "first, last = 1, 2\nmine = 7",
        "injected-parameters": "first = 3\nlast = 4",
    }
    cells = [new_code_cell(source, metadata={"tags": [tag]}) for tag, source in sources.items()]
    merge_parameters(notebook := new_notebook(cells=cells))
    assert [cell.source for cell in notebook.cells] == ["mine = 7\nfirst = 3\nlast = 4"]

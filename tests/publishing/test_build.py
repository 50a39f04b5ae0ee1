"""`latentscale init` and `build`, on the example study and one chapter."""

import nbformat
import pytest

from latentscale.errors import StudyError
from latentscale.publishing.build import build_book
from latentscale.publishing.sources import copy_sources
from latentscale.study import project
from outputs import JUPYTEXT_HEADER, shown
from tweaks import edit

CHAPTER = (
    JUPYTEXT_HEADER
    + """\
# Front

Prose, with {glue:text}`rows` rows.

```{code-cell} ipython3
from myst_nb import glue

from latentscale.publishing import asset_path
from latentscale.study import load_results, provenance

results = load_results("example")
glue("rows", len(results), display=False)
results.to_csv(asset_path("rows.csv"))
provenance("example")
```
"""
)


@pytest.fixture
def small_book(book_of):
    return book_of({"index": CHAPTER})


def test_a_rebuild_does_what_is_stale_and_no_more(small_book, capfd):
    def build():
        page = build_book("smoke", workers=1)
        return page.read_text(), capfd.readouterr().err

    html, chapter = small_book / "_build" / "html", small_book / "book" / "index.md"
    page, _ = build()
    assert ">80</span> rows" in page and "20 replications" in page
    download = nbformat.read(html / "_sources" / "index.ipynb", 4)
    assert "prepare(profile='smoke')" in download.cells[0].source
    assert "with 80 rows" in "".join(shown(download, "text/markdown"))
    assert build() == (page, "The studies are up to date at the smoke profile\n")

    edit(chapter, "Prose", "Other words")
    page, told = build()
    assert "Other words" in page and "Executing" not in told
    assert (html / "assets" / "rows.csv").is_file()

    # Fewer replications need no new results, so only the params file shows that the page is old.
    edit(small_book / "params" / "example.yml", "replications: 20", "replications: 10")
    assert ">40</span> rows" in build()[0]

    edit(chapter, "Other words", "[A link](nowhere)")
    for _ in range(2):
        with pytest.raises(StudyError, match="warnings or errors"):
            build()
    edit(chapter, "len(results)", "1 / 0")
    with pytest.raises(StudyError, match=r"index\.md: ZeroDivisionError"):
        build()


def test_init_overwrites_nothing(small_book):
    with pytest.raises(StudyError, match="is not empty"):
        copy_sources(small_book)
    assert (small_book / "book" / "index.md").read_text() == CHAPTER


def test_a_build_outside_a_book_says_how_to_get_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(StudyError, match="latentscale init"):
        build_book()


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(project, "_BOOK_EXTRA", "not_installed")
    with pytest.raises(StudyError, match=r"need the \[book\] extra"):
        project.require_book_extra()

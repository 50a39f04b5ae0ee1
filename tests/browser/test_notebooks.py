"""The built book's code as a reader takes it away: copied, downloaded or edited."""

import json
import re

import nbformat
from nbformat.v4 import new_notebook

from latentscale.publishing.pages import listed_pages, read_notebook
from latentscale.study.project import PROFILE, RESULTS, RUN_MISSING, shipped_sources
from outputs import execute, shown

ROOT = shipped_sources()
SMOKE = {PROFILE: "smoke", RESULTS: str(ROOT / "results"), RUN_MISSING: ""}
RAW_MARKUP = re.compile(
    r"\{[\w:-]+\}`|```\{|^\([\w-]+\)=|^: |^:[\w-]+:|<<\w+>>|\]\((?!https?:)[\w#./-]+\)",
    re.MULTILINE,
)


def test_each_pages_visible_code_runs_alone(built_book):
    notebooks = {}
    for page in listed_pages(ROOT / "book"):
        chapter = read_notebook(page)
        code = [cell for cell in chapter.cells if cell.cell_type == "code"] if chapter else []
        hidden = re.compile("hide|remove")
        if cells := [one for one in code if not hidden.search(str(one.metadata.get("tags")))]:
            notebooks[str(page)] = new_notebook(cells=cells)
    assert len(notebooks) > 30
    assert not execute(notebooks, SMOKE)


def test_every_download_runs_outside_the_book_and_has_no_raw_markup(built_book):
    paths = list((built_book / "_sources").rglob("*.ipynb"))
    notebooks = {str(path): nbformat.read(path, 4) for path in paths}
    pages = [p for p in built_book.rglob("*.html") if 'class="cell ' in p.read_text("utf-8")]
    assert len(notebooks) == len(pages) > 30
    stored = {name: shown(notebook, "text/markdown") for name, notebook in notebooks.items()}
    for notebook in notebooks.values():
        first = notebook.cells[0]
        first.source = re.sub(r"profile='\w+'", "profile='smoke'", first.source)
    assert not execute(notebooks, SMOKE)
    for name, notebook in notebooks.items():
        prose = [cell.source for cell in notebook.cells if cell.cell_type == "markdown"]
        texts = [*prose, *stored[name], *shown(notebook, "text/markdown")]
        assert not [found for text in texts if (found := RAW_MARKUP.search(text))], name
        solutions = sum(text.count("Solution") for text in texts)
        assert solutions == sum(text.count("<summary>Solution") for text in texts), name


def test_a_downloads_prose_follows_its_results(built_book):
    notebook = nbformat.read(built_book / "_sources/foundations/latent-variable.ipynb", 4)
    assert "Each of 316 people" in "".join(shown(notebook, "text/markdown"))
    for cell in notebook.cells:
        cell.source = cell.source.replace('"VerbAgg")', '"VerbAgg").query("id <= 200")')
    assert not execute({"edited": notebook}, SMOKE)
    assert "Each of 200 people" in "".join(shown(notebook, "text/markdown"))


def test_a_download_runs_the_study_that_it_lacks(built_book, tmp_path):
    notebook = nbformat.read(built_book / "_sources/running/own-study.ipynb", 4)
    assert not execute({"own-study": notebook}, {RESULTS: str(tmp_path)})
    assert list(tmp_path.glob("example/*/*.parquet"))


def test_the_download_button_saves_the_notebook_from_the_disk(built_book, page):
    page.goto((built_book / "levels" / "crossed.html").as_uri())
    page.locator(".dropdown-download-buttons > button").click()
    with page.expect_download() as download:
        page.get_by_role("link", name=".ipynb").click()
    assert download.value.suggested_filename == "crossed.ipynb"
    assert "prepare(profile=" in "".join(
        json.loads(download.value.path().read_bytes())["cells"][0]["source"]
    )


def test_editing_a_condition_notebooks_parameters_changes_its_results(built_book, page):
    page.goto(f"{(built_book / 'bauer_sterba' / 'explorer.html').as_uri()}?categories=5")
    with page.expect_download() as download:
        page.locator("#condition-explorer").get_by_role("link").click()
    notebook = nbformat.read(download.value.path(), 4)
    (cell,) = (one for one in notebook.cells if "condition = " in one.source)
    assert "'categories': 5" in cell.source
    stored = shown(notebook, "text/html")
    assert not execute({"as it was": notebook}, {})
    assert shown(notebook, "text/html") == stored
    cell.source = cell.source.replace("'gamma10': 1.0", "'gamma10': 1.75")
    assert not execute({"edited": notebook}, {})
    assert "1.750" in shown(notebook, "text/html")[0]
    assert "1.750" not in stored[0]

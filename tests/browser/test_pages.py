"""Every page of the built book reads offline."""

from contextlib import closing
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

import nbformat
from bs4 import BeautifulSoup

from latentscale.study.jupyter import Kernels

INSPECT = """async () => {
    await window.MathJax?.startup?.promise;
    const all = selector => [...document.querySelectorAll(selector)];
    const formulas = all('.math');
    const loaded = await Promise.all(all('img').map(i => i.decode().then(() => true, () => false)));
    return {
        links: all('a[href]').map(link => link.href),
        formulas: formulas.length,
        faults: [
            ...formulas.filter(f => !f.querySelector('mjx-container')).map(f => f.textContent),
            ...all('mjx-merror').map(error => error.textContent),
            ...all('img').filter((_, i) => !loaded[i]).map(image => image.src.slice(0, 200)),
        ],
    };
}"""


def pages_of(book):
    paths = sorted(book.rglob("*.html"))
    return [path for path in paths if not path.relative_to(book).parts[0].startswith("_")]


@cache
def anchors(path):
    return {tag["id"] for tag in BeautifulSoup(path.read_bytes(), "html.parser").select("[id]")}


def is_broken(link):
    address = urlsplit(link)
    if address.scheme != "file":
        return False
    path = Path(url2pathname(address.path))
    anchor = unquote(address.fragment)
    return not path.is_file() or bool(anchor and anchor not in anchors(path))


def test_links_images_and_mathematics_work_offline(built_book, page):
    faults, formulas = [], 0
    for path in pages_of(built_book):
        page.goto(path.as_uri())
        found = page.evaluate(INSPECT)
        formulas += found["formulas"]
        broken = [*found["faults"], *filter(is_broken, set(found["links"]))]
        faults += [f"{path.relative_to(built_book)}: {fault}" for fault in broken]
    assert not faults, "\n".join(faults)
    assert formulas > 0


def test_every_chapter_with_code_offers_its_notebook(built_book):
    chapters = [path for path in pages_of(built_book) if 'class="cell ' in path.read_text("utf-8")]
    assert chapters
    for path in chapters:
        download = Path("_sources", path.relative_to(built_book).with_suffix(".ipynb"))
        assert download.as_posix() in path.read_text("utf-8")
        cells = nbformat.read(built_book / download, 4).cells
        assert "prepare(profile=" in cells[0].source
        assert not any("{glue:text}" in cell.source for cell in cells), download


def test_no_sentence_of_the_reference_is_taken_for_a_type(built_book):
    """napoleon does that to what stands before a colon in an attribute's first line."""
    pages = list((built_book / "reference").glob("*.html"))
    assert pages
    assert not [
        page.name for page in pages if '>Type<span class="colon">' in page.read_text("utf-8")
    ]


def test_a_downloaded_results_chapter_runs_in_an_empty_folder(built_book, tmp_path):
    notebook = nbformat.read(built_book / "_sources/running/own-study.ipynb", 4)
    variables = {"LATENTSCALE_RESULTS": str(tmp_path)}
    with closing(Kernels()) as kernels, kernels.new(variables=variables) as kernel:
        kernel.run(notebook)
    assert list(tmp_path.glob("example/*/*.parquet"))

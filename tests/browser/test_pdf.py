"""The built book as a PDF, and the copy of it that the repository keeps."""

import re
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version

import pytest
from pypdf import PdfReader

from latentscale.publishing.pdf import write_pdf
from latentscale.study.project import shipped_sources


@pytest.fixture(scope="module")
def pdf(built_book, browser):
    with ThreadPoolExecutor(1) as thread:  # this one already has a Playwright
        return PdfReader(thread.submit(write_pdf, built_book.parents[1], "smoke").result())


def bookmarks(pdf, outline=None):
    for entry in pdf.outline if outline is None else outline:
        if isinstance(entry, list):
            yield from bookmarks(pdf, entry)
        else:
            yield entry.title, pdf.get_destination_page_number(entry)


def test_the_contents_and_the_bookmarks_lead_to_the_chapters(pdf):
    pages, contents = dict(bookmarks(pdf)), pdf.pages[1].extract_text()
    for title in ("Scorecard", "Glossary", "Installation"):
        assert re.search(rf"{title}\s+{pages[title] + 1}\b", contents)
        assert title in pdf.pages[pages[title]].extract_text()
    assert "Fitting arrays" not in pages


def test_equations_are_typeset_and_tables_are_whole(pdf):
    pages = dict(bookmarks(pdf))

    def text(title, count):
        return " ".join(page.extract_text() for page in pdf.pages[pages[title] :][:count])

    derivation = text("The posterior method, derived", 2)
    assert "generalised least squares" in derivation and "operatorname" not in derivation
    assert "0.0005" in text("Table 9: by submodel", 2)  # in its last row and column


def test_the_kept_pdf_is_this_releases_at_the_paper_profile():
    path = shipped_sources() / "docs" / "book.pdf"
    title_page = " ".join(PdfReader(path).pages[0].extract_text().replace("ﬁ", "fi").split())
    assert f"latentscale {version('latentscale')}, built at the paper profile" in title_page
    assert path.stat().st_size < 12e6

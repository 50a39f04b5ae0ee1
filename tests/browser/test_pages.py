"""Every page of the built book reads offline."""

import re
from functools import cache
from importlib.resources import files
from pathlib import Path
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect

from latentscale.book import published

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


def test_no_page_shows_a_warning(built_book):
    assert not [page for page in pages_of(built_book) if "output stderr" in page.read_text("utf-8")]


def test_no_sentence_of_the_reference_is_taken_for_a_type(built_book):
    """napoleon does that to what stands before a colon in an attribute's first line."""
    pages = list((built_book / "reference").glob("*.html"))
    assert pages
    assert not [
        page.name for page in pages if '>Type<span class="colon">' in page.read_text("utf-8")
    ]


CUT_OFF = Path(__file__).with_name("cut_off.js").read_text()


@pytest.mark.parametrize("width", [390, 1280])
def test_nothing_is_cut_off_without_a_cue(built_book, page, width):
    page.set_viewport_size({"width": width, "height": 800})
    faults, cues = [], 0
    for path in pages_of(built_book):
        page.goto(path.as_uri())
        found = page.evaluate(CUT_OFF)
        cues += found["cues"]
        faults += [f"{path.relative_to(built_book)}: {fault}" for fault in found["faults"]]
    assert not faults, "\n".join(faults)
    assert cues > 0


def test_rows_that_are_drawn_again_keep_their_labels_in_view(built_book, page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto((built_book / "bauer_sterba" / "explorer.html").as_uri())
    page.wait_for_selector("tbody .pinned")
    page.locator("select[name=clusters]").dispatch_event("change")  # rows of just the same size
    assert page.evaluate(CUT_OFF) == {"faults": [], "cues": 1}


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("Likert", "latent-variable"),
        ("penalized", "beyond/penalised"),
        ("Table 5", "random-effects"),
        ("Figure 4", "fixed-effects"),
        ("cross-classified", "crossed"),
        ("macOS", "install"),
    ],
)
def test_search_puts_the_page_near_the_top(built_book, page, query, found):
    page.goto(f"{(built_book / 'search.html').as_uri()}?q={query}")
    page.wait_for_selector("p.search-summary:has-text('finished')")
    links = page.locator("ul.search > li > a").all()[:4]
    assert any(found in link.get_attribute("href") for link in links)


def test_search_passes_over_folded_code(built_book, page):
    page.goto(f"{(built_book / 'search.html').as_uri()}?q=show_yours")
    page.wait_for_selector("p.search-summary:has-text('did not match')")
    html = (built_book / "bauer_sterba" / "fixed-effects.html").read_text(encoding="utf-8")
    summary = page.evaluate("html => Search.htmlToText(html)", html)
    assert "mse_bars" in html and "mse_bars" not in summary and "floor and a ceiling" in summary


@pytest.mark.parametrize("width", [390, 1280])
def test_a_long_tables_headings_stay_in_view(built_book, page, width):
    page.set_viewport_size({"width": width, "height": 500})
    page.goto((built_book / "appendices" / "veilahti-tables.html").as_uri())
    table = page.locator(".scroller[aria-label^='Table 7'] table")
    table.locator("tbody tr").last.evaluate("row => row.scrollIntoView({block: 'end'})")
    expect(table.locator("tbody tr").first).not_to_be_in_viewport()
    on_top = """head => {
        const {left, top} = head.getBoundingClientRect();
        return head.contains(document.elementFromPoint(left + 9, top + 3));
    }"""
    page.wait_for_function(on_top, arg=table.locator("thead").element_handle())


def test_the_front_page_is_short_and_plain(built_book):
    article = BeautifulSoup((built_book / "index.html").read_bytes(), "html.parser").article
    for notice in article.select("p:has(> em:-soup-contains('These results'))"):
        notice.extract()  # a smoke build is too small to settle the page's claims, and says so
    assert len(article.get_text(" ").split()) <= 450
    assert "±" not in str(article)


def test_the_list_of_exhibits_leads_to_every_published_table(built_book):
    listing = (built_book / "appendices" / "exhibits.html").read_text(encoding="utf-8")
    tables = [path.stem for path in files(published).glob("*.csv")]
    labels = [
        re.sub(r"_\d+_table", "-table-", name).replace("_", "-").strip("-") for name in tables
    ]
    labels += [f"bauer-sterba-figure-{number}" for number in range(1, 8)]
    assert len(labels) == 24
    assert not [label for label in labels if f'#{label}"' not in listing]


def test_the_sidebar_shows_the_current_page(built_book, page):
    page.goto((built_book / "running" / "status.html").as_uri())
    expect(page.locator(".bd-sidebar-primary a.current")).to_be_in_viewport()

"""Print the built book as one PDF. Like Jupyter Book's `pdfhtml`, this has Chromium print one page.

Jupyter Book's own gives no bookmarks or contents, and cannot leave pages out.
"""

import io
import os
import posixpath
import shutil
from collections.abc import Iterator
from html import escape
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from bs4 import BeautifulSoup, Tag

from latentscale.errors import StudyError
from latentscale.publishing.pages import listed_parts, page_name

_BROWSERS = ("chromium", "chromium-browser", "google-chrome")
_UNPRINTED = "reference/"
_SCREEN_ONLY = ".headerlink, .toctree-wrapper, details.hide, .provenance > p, .tag_screen-only, svg"
_TEXT_WIDTH = 658  # pixels of an A4 page inside the margins of print.css
_FOOTER = '<p style="margin:0 auto 6mm;font-size:8pt"><span class="pageNumber"></span></p>'
_DRAFTS = 5
_NUMBER = "(links, pages) => links.forEach(link => link.dataset.page = pages[link.hash.slice(1)])"
_FIT = """async () => {
    await window.MathJax?.startup?.promise;
    await document.fonts.ready;
    for (const part of document.querySelectorAll("table, div.math mjx-math, .cell_output pre")) {
        const room = part.parentElement.closest("div").clientWidth;
        const width = Math.max(part.scrollWidth, part.offsetWidth);
        if (width > room) part.style.zoom = room / width;
    }
    for (const table of document.querySelectorAll("table")) {
        const captioned = table.closest("div:has(> p + .scroller)") ?? table;
        captioned.classList.toggle("whole", table.offsetHeight < 520); // stays on one page
    }
}"""


def chromium() -> str | None:
    """The browser in $CHROMIUM, or on the PATH."""
    return os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, _BROWSERS)), None)


def write_pdf(root: Path, profile: str) -> Path:
    """Print the site in `root`, which was built at `profile`, without the API reference."""
    try:
        from playwright.sync_api import Error, sync_playwright
        from pypdf import PdfReader
    except ImportError:
        raise StudyError('Printing needs another extra: pip install ".[book,pdf]"') from None

    source, target = root / "_build" / "print.html", root / "_build" / "book.pdf"
    source.write_text(_one_page(root, profile), encoding="utf-8")
    options: dict[str, Any] = {"prefer_css_page_size": True, "print_background": True}
    options |= {"header_template": "<p>", "footer_template": _FOOTER, "display_header_footer": True}
    with sync_playwright() as playwright:
        try:
            program = chromium()
            browser = playwright.chromium.launch(
                executable_path=program, channel=None if program else "chrome"
            )
        except Error:
            raise StudyError("Printing needs Chrome or Chromium. Name it in $CHROMIUM.") from None
        page = browser.new_page(viewport={"width": _TEXT_WIDTH, "height": 1000})
        page.emulate_media(media="print")
        page.goto(source.as_uri())
        page.evaluate(_FIT)
        numbers: dict[str, int] = {}
        for _ in range(_DRAFTS):  # a link shows its page's number, which can move that page
            before, numbers = numbers, _page_numbers(PdfReader(io.BytesIO(page.pdf(**options))))
            if numbers == before:
                break
            page.eval_on_selector_all("a[href^='#']", _NUMBER, numbers)
        page.pdf(path=target, outline=True, tagged=True, **options)
    return target


def _page_numbers(draft: Any) -> dict[str, int]:
    places = draft.named_destinations.items()
    return {name.lstrip("/"): 1 + draft.get_destination_page_number(one) for name, one in places}


def _one_page(root: Path, profile: str) -> str:
    book, html = root / "book", root / "_build" / "html"
    parts = [
        (caption, [n for page in pages if not (n := page_name(book, page)).startswith(_UNPRINTED)])
        for caption, pages in listed_parts(book)
    ]
    articles = {name: _article(html, name) for _, names in parts for name in names}
    _link_within(articles)
    title = next(iter(articles.values())).select("h1")[0].get_text()
    body, contents = [], []
    for caption, names in (part for part in parts if part[1]):
        if caption:
            body.append(f'<h1 class="part">{escape(caption)}</h1>')
            contents.append(f"<strong>{escape(caption)}</strong>")
        for name in names:
            heading = articles[name].select("h1")[0].get_text()
            contents.append(f'<a href="#{_anchor(name)}">{escape(heading)}</a>')
            for one in articles[name].select("h1, h2, h3, h4, h5") if caption else ():
                one.name, one["class"] = f"h{int(one.name[1]) + 1}", one.name
            body.append(
                f'<article id="{_anchor(name)}">{articles[name].decode_contents()}</article>'
            )
    release = f"latentscale {version('latentscale')}"
    return f"""<!DOCTYPE html><html lang="en" data-theme="light"><meta charset="utf-8">
<title>{escape(title)} ({release})</title>
<link rel="stylesheet" href="html/_static/pygments.css">
<style>{Path(__file__).with_name("print.css").read_text(encoding="utf-8")}</style>
<script>MathJax = {{options: {{processHtmlClass: "math", enableMenu: false}}}}</script>
<script src="html/_static/mathjax/tex-chtml.js"></script>
<header><p class="title">{escape(title)}</p><p>{release}, built at the {escape(profile)} profile</p>
<p>Text under CC BY 4.0. The HTML book also has the code behind every figure, and the API reference.
</p></header><nav><h1>Contents</h1>{"".join(contents)}</nav>{"".join(body)}</html>"""


def _article(html: Path, name: str) -> Tag:
    """A page's own content, with its folds open and without its folded code."""
    page = BeautifulSoup((html / f"{name}.html").read_bytes(), "html.parser")
    (article,) = page.select("article.bd-article")
    for part in article.select(_SCREEN_ONLY):
        part.extract()
    for fold in article.select("details"):
        fold["open"] = ""
    for image in article.select("img:not([src^='data:'])"):
        image["src"] = posixpath.join("html", posixpath.dirname(name), str(image["src"]))
    return article


def _link_within(articles: dict[str, Tag]) -> None:
    """Make the ids unique. A link leads within the PDF or to the web, or else becomes text."""
    known = set(map(_anchor, articles))
    for name, part in _each(articles, "[id]:not(#condition-explorer)"):
        part["id"] = _anchor(name, str(part["id"]))
        known.add(str(part["id"]))
    for name, link in _each(articles, "a[href]"):
        address = urlsplit(str(link["href"]))
        if not address.scheme:
            path = posixpath.normpath(posixpath.join(posixpath.dirname(name), address.path))
            anchor = _anchor(path.removesuffix(".html") if address.path else name, address.fragment)
            link.attrs = {"href": f"#{anchor}"} if anchor in known else {}


def _each(articles: dict[str, Tag], selector: str) -> Iterator[tuple[str, Tag]]:
    return ((name, part) for name, one in articles.items() for part in one.select(selector))


def _anchor(name: str, fragment: str = "") -> str:
    return f"{name.replace('/', '.')}.{fragment}"

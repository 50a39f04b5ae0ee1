"""The built book, and a browser without a network to read it in.

These tests are skipped where either is missing, unless LATENTSCALE_REQUIRE_BOOK is set.
"""

import os
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from latentscale.publishing.pdf import chromium

BUILD = Path(__file__).parents[2] / "_build"


def _do_without(reason):
    (pytest.fail if os.environ.get("LATENTSCALE_REQUIRE_BOOK") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def built_book():
    if not (BUILD / "stamp").exists():
        _do_without("the book is not built: run `make book PROFILE=smoke` first")
    return BUILD / "html"


@pytest.fixture(scope="module")
def browser():
    if (program := chromium()) is None:
        _do_without("there is no Chromium on the PATH or in $CHROMIUM")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield browser
        browser.close()


@pytest.fixture
def page(built_book, browser):
    """A page that fails the test on a console error, or on a request that no file answers."""
    context = browser.new_context(offline=True)
    page, faults = context.new_page(), []

    def note(fault):
        faults.append(f"{page.url}: {fault}")

    page.on("console", lambda message: note(message.text) if message.type == "error" else None)
    page.on("pageerror", note)
    page.on("requestfailed", lambda request: note(f"could not load {request.url}"))
    yield page
    context.close()
    assert not faults, "\n".join(faults)

"""The explorer in a browser, opened from the disk with no network."""

import json

import pytest


def test_a_choice_changes_the_table_and_the_notebook(built_book, page):
    page.goto((built_book / "bauer_sterba" / "explorer.html").as_uri())
    explorer = page.locator("#condition-explorer")
    before = explorer.locator("tbody").inner_text()
    assert "PQL" in before

    explorer.locator("select[name=random_effect_size]").select_option("large")
    explorer.locator("select[name=categories]").select_option("5")

    after = explorer.locator("tbody").inner_text()
    assert "Intercept SD = 0.71" in before
    assert "Intercept SD = 2.85" in after
    shapes = explorer.locator("select[name=shape] option").all_inner_texts()
    assert "bell" in shapes
    assert "balanced" not in shapes

    with page.expect_download() as download:
        explorer.get_by_role("link").click()
    notebook = json.loads(download.value.path().read_text(encoding="utf-8"))
    (given,) = (
        "".join(cell["source"])
        for cell in notebook["cells"]
        if "parameters" in str(cell["metadata"].get("tags"))
    )
    assert "'random_effect_size': 'large'" in given
    assert "'categories': 5" in given
    assert any(cell.get("outputs") for cell in notebook["cells"])


def test_the_address_never_names_a_choice_that_the_menus_rule_out(built_book, page):
    page.goto((built_book / "bauer_sterba" / "explorer.html").as_uri())
    for name, level in [("categories", "5"), ("shape", "skewed"), ("categories", "2")]:
        page.locator(f"select[name={name}]").select_option(level)
    assert page.url.endswith("categories=2&shape=balanced")


@pytest.mark.parametrize("way", ["back", "reload"])
def test_the_choice_and_its_numbers_come_back_together(built_book, page, way):
    page.goto((built_book / "bauer_sterba" / "explorer.html").as_uri())
    explorer = page.locator("#condition-explorer")
    first = explorer.locator("tbody").inner_text()
    choices = {"random_effect_size": "large", "categories": "5", "shape": "skewed"}
    for name, level in [*choices.items(), ("categories", "2"), ("categories", "5")]:
        explorer.locator(f"select[name={name}]").select_option(level)
    chosen = explorer.locator("tbody").inner_text()

    if way == "back":
        page.locator("article").get_by_role("link", name="Bauer and Sterba").first.click()
        page.wait_for_url("**/design.html*")
        page.go_back()
    else:
        page.reload()

    for name, level in choices.items():
        assert f"{name}={level}" in page.url
        assert explorer.locator(f"select[name={name}]").input_value() == level
    assert explorer.locator("tbody").inner_text() == chosen != first
    with page.expect_download() as download:
        explorer.get_by_role("link").click()
    assert download.value.suggested_filename.endswith("large-5-skewed.ipynb")

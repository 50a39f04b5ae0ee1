"""The explorer in a browser, opened from the disk with no network."""

import json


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
    (injected,) = (
        "".join(cell["source"])
        for cell in notebook["cells"]
        if "injected-parameters" in cell["metadata"].get("tags", [])
    )
    assert '"random_effect_size": "large"' in injected
    assert '"categories": 5' in injected
    assert any(cell.get("outputs") for cell in notebook["cells"])

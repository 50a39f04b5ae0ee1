"""The API reference."""

import re
from pathlib import Path

import latentscale as ls

PAGES = Path(__file__).parents[2] / "book" / "reference"


def test_the_reference_has_every_public_name():
    text = "\n".join(page.read_text(encoding="utf-8") for page in PAGES.glob("*.md"))
    documented = set(re.findall(r"\.\. auto\w+:: latentscale\.([\w.]+)", text))
    members = {f"Fit.{name}" for name in dir(ls.Fit) if not name.startswith("_")}
    fields = {f"Fit.{name}" for name in ls.Fit.__dataclass_fields__}  # in the class's docstring
    assert {*ls.__all__, *members} - fields - documented == set()

"""A Sphinx extension by which a search finds "Table 5" and "Figure 2", and skips folded code."""

import re
from typing import Any

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("doctree-read", _index_exhibits, priority=100)  # before the index is collected
    app.connect("builder-inited", _skip_folded_code)
    return {"parallel_read_safe": True}


def _index_exhibits(_: Sphinx, tree: nodes.document) -> None:
    """An exhibit has a label such as `veilahti-table-5`."""
    for label, anchor in tree.nameids.items():
        if found := re.search(r"-(table|figure)-(\d+)$", label):
            entry = ("single", f"{found[1].title()} {found[2]}", anchor, "main", None)
            tree.append(addnodes.index(entries=[entry]))


def _skip_folded_code(app: Sphinx) -> None:
    builder: Any = app.builder
    index_page = builder.index_page

    def without_it(page: str, tree: nodes.document, title: str) -> None:
        tree = tree.deepcopy()
        for cell in list(tree.findall(nodes.container)):
            if "tag_hide-input" in cell["classes"]:
                next(cell.findall(nodes.literal_block)).clear()
        index_page(page, tree, title)

    builder.index_page = without_it

"""A Sphinx extension by which a search for "Table 5" finds the sections that are named for it."""

import re

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("doctree-read", _index_tables, priority=100)  # before the index is collected
    return {"parallel_read_safe": True}


def _index_tables(_: Sphinx, tree: nodes.document) -> None:
    for section in tree.findall(nodes.section):
        for name in re.findall(r"Table \d+", section[0].astext()):
            entry = ("single", name, section["ids"][0], "main", None)
            section.insert(1, addnodes.index(entries=[entry]))

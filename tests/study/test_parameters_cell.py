"""Every value in a condition notebook's cell of parameters has its effect, or is refused."""

import ast
import json

import nbformat
import pandas as pd
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from latentscale.errors import ParameterError
from latentscale.study import load_study
from latentscale.study.declarations import checked
from latentscale.study.jobs import lacking
from latentscale.study.parameters_cell import with_parameters
from latentscale.study.params import book_studies
from latentscale.study.store import Store

STUDIES = {study.name: study for study in book_studies()}


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def parameters(notebook):
    return next(
        cell.source for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ())
    )


def stored(study, folder):
    """The notebook of a study's first condition, as a run leaves it for a reader."""
    job = lacking(study.select("smoke"), Store(study, folder))[0]
    return nbformat.reads(job.to_keep(nbformat.writes(study.notebook.node), job.batches[0]), 4)


def design(study, source):
    """What the notebook simulates, without its labels."""
    exec(source, given := {})
    model, offered, _ = study.notebook.declared
    return checked(model, given["condition"], given["estimators"], offered).model_dump()


@pytest.mark.parametrize("name", STUDIES)
def test_each_word_in_the_cell_changes_the_design_or_is_refused(name, tmp_path):
    study = STUDIES[name]
    for source in map(parameters, (study.notebook.node, stored(study, tmp_path))):
        before = design(study, source)
        first = next(
            one for one in ast.parse(source).body if ast.unparse(one).startswith("condition =")
        )
        for key, value in zip(first.value.keys, first.value.values, strict=True):
            if not (isinstance(value, ast.Constant) and isinstance(value.value, str)):
                continue
            for other in {"absent", *study.factors.get(key.value, ())} - {value.value}:
                old = ": ".join(ast.get_source_segment(source, one) for one in (key, value))
                try:
                    after = design(study, source.replace(old, f"{key.value!r}: {other!r}", 1))
                except ParameterError as error:
                    assert "\n" not in str(error)
                else:
                    assert after != before, (key.value, other)


@pytest.mark.parametrize(("old", "new"), [('"medium"', '"large"'), ('"bell"', '"skewed"')])
def test_a_named_level_changes_the_results(old, new):
    def results(*change):
        variables = {}
        for cell in code_cells(load_study("bauer_sterba").notebook.node)[:-1]:
            exec(cell.source.replace("1, 20", "1, 1").replace(*change), variables)
        return variables["results"]["estimate"]

    pd.testing.assert_series_equal(before := results(old, old), results(old, old))
    assert (results(old, new) != before).all()


def test_a_stored_notebook_keeps_the_defaults_that_the_run_did_not_override():
    sources = {"parameters": "first, last = 1, 2\nmine = 7", "injected-parameters": "first = 3"}
    cells = [new_code_cell(source, metadata={"tags": [tag]}) for tag, source in sources.items()]
    given = {"condition": {}, "first": 3, "last": 4}
    (cell,) = json.loads(with_parameters(nbformat.writes(new_notebook(cells=cells)), given, []))[
        "cells"
    ]
    assert cell["source"] == "mine = 7\ncondition = {\n}\nfirst = 3\nlast = 4"

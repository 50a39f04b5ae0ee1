import html
import re

import docx
import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

import latentscale as ls
from latentscale.errors import DataError, ModelError

FORMULAS = ["y ~ C(arm) + (1 | school)", "y ~ C(arm) * age + (1 | school)"]
AWKWARD = r"=1+1 50% <b>&_$ \input{x} | *β*"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    rng, school = np.random.default_rng(0), np.arange(600) // 15
    table = pd.DataFrame(
        {"school": school, "arm": rng.integers(1, 3, 600), "age": rng.normal(0, 900, 600)}
    )
    latent = table.arm + table.age / 1500 + rng.normal(size=40)[school] + rng.logistic(size=600)
    file = tmp_path_factory.mktemp("table") / "trial.sav"
    pyreadstat.write_sav(
        table.assign(y=pd.qcut(latent, 3, labels=False)), str(file),
        column_labels={"arm": "Treatment", "age": AWKWARD},
        variable_value_labels={"arm": {1: "placebo", 2: "drug"}},
    )  # fmt: skip
    return ls.read_data(file)


@pytest.fixture(scope="module")
def fits(data):
    return [ls.fit(formula, data) for formula in FORMULAS]


def rows(table):
    """By label, a row's cells and those under it."""
    return {
        line.label: (line.cells, below.cells)
        for line, below in zip(table.lines, [*table.lines[1:], table.lines[0]], strict=True)
    }


def test_cells_are_the_fits_numbers_under_the_files_labels(fits):
    found, last = rows(ls.table(fits, stars=True)), fits[1]
    assert found["Treatment: drug"][0][1] == f"{last.params.iloc[0]:.2f}***"
    assert found["Treatment: drug"][1][1] == f"({last.bse.iloc[0]:.2f})"
    assert found[f"Treatment: drug × {AWKWARD}"][0][0] == ""
    assert float(found[AWKWARD][0][1].strip("*")) == pytest.approx(last.params["age"], rel=0.02)
    assert found["school: Intercept"][0][1] == f"{last.random_cov['school'].iloc[0, 0]:.2f}"
    assert found["Observations"][0] == ["600", "600"] and found["AIC"][0][1] == f"{last.aic:,.2f}"
    assert "*" not in "".join(found["0|1"][0])


def test_odds_ratios_have_their_intervals(fits):
    table = ls.table(
        {"Raw": fits[0]}, odds_ratios=True, intervals=True, labels={"arm": "Arm"}, alpha=0.1
    )
    ratio, low, high = fits[0].odds_ratios(0.1).iloc[0]
    assert rows(table)["Arm: drug"] == ([f"{ratio:.2f}"], [f"[{low:.2f}, {high:.2f}]"])
    assert table.names == ["Raw"] and "90% intervals" in table.note


def test_the_note_tells_one_scale_from_several(fits, data):
    models = ls.compare(FORMULAS, data)
    table = ls.table(models)
    assert rows(table)["Treatment: drug"][0][0] == f"{models.params.iloc[0, 0]:.2f}"
    assert "derived from the last" in table.note
    assert "scale of its own" in ls.table(fits).note


@pytest.mark.parametrize(
    ("outcome", "options"),
    [("y", {}), ("y", {"family": "linear"}), ("y", {"scale": ["age"]}), ("I(y > 0)", {})],
)
def test_pooled_results_have_a_table(data, outcome, options):
    sets = [data.assign(age=data.age.mask(data.index % 5 == 0, filled)) for filled in (-500, 500)]
    formulas = [outcome + formula[1:] for formula in FORMULAS]
    fit = ls.fit(formulas[1], sets, **options)
    results = [fit] if options else [fit, ls.compare(formulas, sets)]
    for table in map(ls.table, results):
        _, errors = rows(table)["Treatment: drug"]
        assert errors[-1] == f"({fit.bse['C(arm)[T.2]']:.2f})" and "Rubin" in table.note


def test_labels_stay_text_in_every_format(fits, tmp_path):
    table = ls.table(fits, title=AWKWARD)
    for suffix in ("docx", "xlsx", "html", "md", "tex"):
        table.save(tmp_path / f"table.{suffix}")
    assert AWKWARD in [
        row.cells[0].text for row in docx.Document(tmp_path / "table.docx").tables[0].rows
    ]
    cells = [
        cell
        for cell in openpyxl.load_workbook(tmp_path / "table.xlsx").active["A"]
        if cell.value == AWKWARD
    ]
    assert [cell.data_type for cell in cells] == ["s", "s"]
    page, markdown, latex = (
        (tmp_path / f"table.{one}").read_text("utf-8") for one in ("html", "md", "tex")
    )
    assert "<b>" not in page and AWKWARD in html.unescape(page)
    assert AWKWARD not in markdown and AWKWARD in re.sub(r"\\(.)", r"\1", markdown)
    assert latex.isascii() and not re.search(r"\\input|(?<!\\)[%_$]|\|", latex)


def test_slips_are_named(fits, data, tmp_path):
    with pytest.raises(ModelError, match="logit link"):
        ls.table(ls.fit(FORMULAS[0], data, link="probit"), odds_ratios=True)
    with pytest.raises(ModelError, match="one or more fits"):
        ls.table([fits[0], "y ~ x"])
    with pytest.raises(ModelError, match="docx"):
        ls.table(fits).save(tmp_path / "table.pdf")
    with pytest.raises(DataError, match="Cannot write"):
        ls.table(fits).save(tmp_path / "absent" / "table.md")

"""A table of models does not mislead, and has the rows that reviewers ask for."""

import re
import shutil
import subprocess

import numpy as np
import pytest

import latentscale as ls
from latentscale.errors import ModelError


def cells(table):
    return {line.label: line.cells for line in table.lines if line.label}


def under(table, label):
    return table.lines[[line.label for line in table.lines].index(label) + 1].cells


def numbers(text):
    return [float(one) for one in text.strip("[]()").replace("−", "-").split(", ")]


def test_the_event_the_direction_and_the_references_are_named(labelled, sloped):
    table = ls.table(ls.fit("q7 ~ q2 + C(q1)", labelled))
    assert "the event is abstained, against voted" in table.note
    assert "Member: no" in cells(table)
    assert "Member: yes; Area: village" in table.note
    assert "from low (lowest) to high (highest)" in ls.table(sloped).note
    both = ls.table([ls.fit("q7 ~ q3", labelled, order=order) for order in ([1, 2], [2, 1])])
    assert len(set(cells(both)["Outcome"])) == 2


@pytest.mark.parametrize("other", ["C(q1, Treatment(2))", "C(q1, Sum)"])
def test_no_row_is_shared_by_other_codings(labelled, other):
    table = ls.table([ls.fit(f"q7 ~ {one} * q3 + q4", labelled) for one in ("C(q1)", other)])
    estimates = table.lines[: [line.heading for line in table.lines].index(True)]
    assert [line.label for line in estimates if line.label and all(line.cells)] == ["Trust"]


def test_a_levels_own_value_is_not_its_contrast(labelled):
    found = cells(ls.table([ls.fit(f"q7 ~ {one}C(q1)", labelled) for one in ("", "0 + ")]))
    assert (found["Area: town"][1], found["Area = town"][0]) == ("", "")


def test_an_interaction_has_one_row_in_either_order(labelled):
    found = cells(ls.table([ls.fit(f"q7 ~ {one}", labelled) for one in ("q3 * q4", "q4 * q3")]))
    assert len(set(found["Age × Trust"])) == 1


def test_likelihoods_that_cannot_be_compared_are_left_out_or_flagged(labelled):
    formulas = ["q4 ~ q2 + (1 | q6)", "q4 ~ q2 + q3 + (1 | q6)"]
    for method, shown in (("reml", False), ("ml", True)):
        table = ls.table(
            [ls.fit(one, labelled, family="linear", method=method) for one in formulas]
        )
        assert ("AIC" in cells(table), "cannot be compared" in table.note) == (shown, not shown)
    fits = [ls.fit("q0 ~ q3", rows) for rows in (labelled, labelled[:500])]
    assert "cannot be compared" in ls.table(fits).note


def test_odds_ratios_are_of_every_effect_on_the_log_odds_and_of_no_other(labelled):
    fit = ls.fit("q0 ~ q3 + q4", labelled, nominal=["q4"])
    found = cells(ls.table(fit, odds_ratios=True))["Trust, at low | fair"]
    assert found == [f"{np.exp(fit.nominal_effects.iloc[0, 0]):.2f}"]
    with pytest.raises(ModelError, match="Standardised"):
        ls.table(ls.compare(["q7 ~ q2", "q7 ~ q2 + q4"], labelled, variance=1), odds_ratios=True)


def test_khb_gives_the_smaller_models_no_variance(labelled):
    table = ls.table(ls.compare(["q0 ~ (1 | q6)", "q0 ~ q4 + (1 | q6)"], labelled, method="khb"))
    assert cells(table)["School: Intercept"][0] == cells(table)["ICC, School"][0] == ""


def test_a_row_has_the_decimals_that_it_needs_in_all_its_cells(labelled):
    data = labelled.assign(small=labelled.q0 / 50)
    fits = [ls.fit(f"{one} ~ q3 + (1 | q6)", data, family="linear") for one in ("small", "q0")]
    shown = cells(ls.table(fits))["School: Intercept"]
    assert float(shown[0]) == pytest.approx(fits[0].random_cov["q6"].iloc[0, 0], rel=0.05)
    assert len({len(one.partition(".")[2]) for one in shown}) == 1


def test_variances_have_their_profile_intervals(sloped):
    table, own = ls.table(sloped, digits=3), sloped.variance_components().to_numpy()[:, -2:]
    assert numbers(*under(table, "School: Age")) == pytest.approx(own[1] ** 2, abs=6e-4)
    found = numbers(*under(table, "School: correlation of Intercept and Age"))
    assert found == pytest.approx(own[2], abs=6e-4)


def test_nested_models_have_names_iccs_and_the_variance_explained(nested):
    table = ls.table(nested, names=["Empty", "Total", "Full"])
    between = np.array([one["q6"].iloc[0, 0] for one in nested.random_cov])
    within, found = nested.residual_variance.to_numpy(), cells(table)
    assert table.names == ["Empty", "Total", "Full"]
    assert found["ICC, School"] == [f"{one:.2f}" for one in between / (between + within)]
    assert found["Within clusters"][::2] == ["", f"{100 * (1 - within[2] / within[0]):.1f}"]
    assert numbers(found["Between: School"][2]) == pytest.approx(
        [100 * (1 - between[2] / between[0])], abs=0.06
    )
    for value, interval in zip(between, under(table, "School: Intercept"), strict=True):
        assert numbers(interval)[0] < value < numbers(interval)[1]
    with pytest.raises(ModelError, match="Give 3 names"):
        ls.table(nested, names=["One"])


@pytest.mark.parametrize(
    ("label", "needs"),
    [
        ("β & 5%", r"\begin{table}"),
        ("Доход", "[T2A,T1]"),
        ("Εισόδημα ά", "[LGR,T1]"),
        ("收入 &", "XeLaTeX"),
    ],
)
def test_latex_says_what_it_needs_and_compiles_with_that(labelled, tmp_path, label, needs):
    text = ls.table(ls.fit("q7 ~ q3", labelled), labels={"q3": label}).as_latex()
    first = text.splitlines()[0]
    assert needs in first
    if shutil.which("pdflatex") and "XeLaTeX" not in needs:
        preamble = "".join(re.findall(r"\\usepackage\S*}", first)) or r"\usepackage{booktabs}"
        whole = (
            rf"\documentclass{{article}}{preamble}\begin{{document}}"
            + f"\n{text}"
            + r"\end{document}"
        )
        (tmp_path / "a.tex").write_text(whole, encoding="utf-8")
        command = ["pdflatex", "-interaction=nonstopmode", "a.tex"]
        assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 0

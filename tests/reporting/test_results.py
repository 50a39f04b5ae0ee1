"""Every result has a table in every format, and a figure, in the file's own words."""

import io
import re

import docx
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import latentscale as ls
from latentscale.cli import main
from latentscale.errors import ModelError

RAW = re.compile(r"\bq\d\b|\[T\.")
RESULTS = {
    "decomposition": lambda _, models: models.decompose("q2", 1, detail=True),
    "both scales": lambda _, models: [
        models.decompose("q2", 1, detail=True, scale=one) for one in ("latent", "probability")
    ],
    "variance changes": lambda _, models: models.variance_changes(),
    "all coefficients": lambda _, models: models.tidy(),
    "means": lambda fit, _: fit.means("q1", by="q2", scale="probability"),
    "pairs of pairs": lambda fit, _: fit.means("q1", by="q2").pairs().pairs(),
    "pairs of cells": lambda fit, _: fit.means(["q1", "q2"]).against(),
    "contrasts": lambda fit, _: fit.means("q1").contrast({"trend": [-1, 0, 1]}),
    "marginal effects": lambda fit, _: fit.marginal_effects(at={"q3": [0, 1]}),
    "a contrast": lambda fit, _: fit.contrast("q1", 1, 3),
    "group effects": lambda fit, _: fit.group_effects("q2", by="q1").pairs(),
    "predictions": lambda fit, _: fit.average_predictions({"q1": [1, 2]}),
    "tests": lambda fit, _: fit.wald_tests(),
    "single tests": lambda fit, _: {"Age": fit.wald_test("q3"), "Area": fit.wald_test("C(q1)")},
    "odds ratios": lambda fit, _: fit.odds_ratios(),
    "slopes": lambda fit, _: fit.cluster_slopes("q3"),
    "random effects": lambda fit, _: fit.cluster_effects(),
    "rescaled": lambda fit, _: fit.rescale(),
}


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_is_saved_in_words(sloped, nested, tmp_path, name):
    table = ls.table(RESULTS[name](sloped, nested))
    assert not RAW.search(str(table)), str(table)
    for suffix in ("docx", "xlsx", "html", "md", "tex"):
        table.save(tmp_path / f"a.{suffix}")
    rows = docx.Document(tmp_path / "a.docx").tables[0].rows
    assert [[cell.text for cell in row.cells] for row in rows[1:]] == [
        [line.label, *line.cells] for line in table.lines
    ]


def test_the_cells_are_the_results_numbers(sloped, nested):
    effects = sloped.marginal_effects("q2")
    table = ls.table(effects, digits=1)
    assert (table.names, table.lines[0].label) == (["low", "fair", "high"], "Member: no vs yes")
    assert table.lines[0].cells == [
        f"{100 * one:z.1f}".replace("-", "−") for one in effects.estimate
    ]
    parts = nested.decompose("q2", 1, detail=True, alpha=0.1)
    table, own = ls.table(parts), parts.loc["via q4"]
    assert table.names == ["Log odds", "SE", "90% interval", "% of total"]
    (line,) = (line for line in table.lines if line.label == "via Trust")
    assert line.cells[2] == f"[{own.ci_low:.2f}, {own.ci_high:.2f}]"
    assert line.cells[3].startswith(f"{100 * own.share:.1f} [")
    pd.testing.assert_frame_equal(pd.read_parquet(io.BytesIO(parts.to_parquet())), parts)


def test_contrasts_as_odds_ratios_are_the_coefficients(labelled):
    fit = ls.fit("q0 ~ C(q1) + q3", labelled)
    pairs = fit.means("q1").against(adjust="none")
    assert_allclose(pairs.odds_ratios().iloc[:, :3], fit.odds_ratios().iloc[:2])
    line = ls.table(pairs, odds_ratios=True).lines[0]
    assert (line.label, line.cells[0]) == ("town vs village", f"{np.exp(fit.params.iloc[0]):.2f}")


def test_what_would_mislead_is_refused(sloped, nested):
    parts, effects = nested.decompose("q2", 1), sloped.marginal_effects("q3")
    for result, options, said in [
        (sloped.means("q1"), {"odds_ratios": True}, "contrasts"),
        (effects, {"odds_ratios": True}, "latent scale"),
        (100 * effects, {}, "rescaled"),
        (parts, {"alpha": 0.1}, "intervals already"),
        (parts, {"stars": True}, "p-value"),
        (pd.concat([parts, parts]), {}, "one name"),
    ]:
        with pytest.raises(ModelError, match=said):
            ls.table(result, **options)


def test_a_clusters_slope_is_the_sum_of_its_parts(labelled):
    data = labelled.assign(big=labelled.q6 % 2)
    fit = ls.fit("q0 ~ q3 * big + (1 + q3 | q6)", data)
    own = fit.random_effects["q6"]["q3"]
    expected = fit.params["q3"] + fit.params["q3:big"] * (own.index % 2) + own
    assert_allclose(fit.cluster_slopes("q3").estimate, expected, 1e-6)
    with pytest.raises(ModelError, match="no random slope"):
        fit.cluster_slopes("big")


def test_only_its_own_threshold_effects_deny_a_predictor_a_slope(labelled):
    data = labelled.assign(q30=labelled.index // 24 % 2)
    fit = ls.fit("q0 ~ q3 + q30 + (1 + q3 | q6)", data, nominal=["q30"])
    expected = fit.params["q3"] + fit.random_effects["q6"]["q3"]
    assert_allclose(fit.cluster_slopes("q3").estimate, expected, 1e-6)
    with pytest.raises(ModelError, match="no single slope"):
        ls.fit("q0 ~ q3 + q30 + (1 + q30 | q6)", data, nominal=["q30"]).cluster_slopes("q30")


def test_its_error_is_that_of_the_mixed_model_equations(labelled):
    fit = ls.fit("q0 ~ q3 + (1 + q3 | q6)", labelled, family="linear", inference="asymptotic")
    x = np.column_stack([np.ones(720), labelled.q3])
    z = (np.eye(24)[labelled.q6.astype(int)][:, :, None] * x[:, None]).reshape(720, -1)
    information = np.hstack([x, z]).T @ np.hstack([x, z]) / fit.residual_variance
    information[2:, 2:] += np.kron(np.eye(24), np.linalg.inv(fit.random_cov["q6"]))
    sums = np.eye(50)[1] + np.eye(50)[3::2]
    errors = np.sqrt(np.diag(sums @ np.linalg.solve(information, sums.T)))
    assert_allclose(fit.cluster_slopes("q3").se, errors, 1e-4)


PLOTS = {
    "interaction": lambda fit, _, **ax: fit.plot_predictions(
        "q3", by="q1", category=["fair", 3], **ax
    ),
    "categories": lambda fit, _, **ax: fit.plot_predictions("q1", **ax),
    "means": lambda fit, _, **ax: fit.means("q1", by="q2").plot(**ax),
    "pairs": lambda fit, _, **ax: (
        fit.means("q1", by="q2", scale="probability").pairs().plot(category=3, **ax)
    ),
    "coefficients": lambda fit, _, **ax: fit.plot_coefficients(**ax),
    "slopes": lambda fit, _, **ax: fit.plot_clusters(slope="q3", **ax),
    "models": lambda _, models, **ax: models.plot(**ax),
    "decomposition": lambda _, models, **ax: models.plot_decomposition("q2", 1, **ax),
}


@pytest.mark.parametrize("name", PLOTS)
def test_a_plot_of_one_panel_is_in_words_and_takes_an_axis(sloped, nested, name):
    figure = PLOTS[name](sloped, nested)
    assert len(figure.axes) == 1
    assert not any(
        RAW.search(one.get_text()) for one in figure.findobj(lambda a: hasattr(a, "get_text"))
    )
    ax = Figure().subplots()
    assert PLOTS[name](sloped, nested, ax=ax) is ax
    assert len(ax.lines) == len(figure.axes[0].lines)


def test_an_interactions_lines_are_the_predictions_in_their_own_order(sloped):
    figure = sloped.plot_predictions("q3", by="q1", category=["fair", "high"])
    assert [one.get_text() for one in figure.legends[0].texts] == ["village", "town", "city"]
    x, y = figure.axes[0].lines[1].get_xydata()[4]
    assert y == pytest.approx(
        sloped.average_predictions({"q3": x, "q1": 2}).estimate.iloc[1:].sum()
    )
    with pytest.raises(ModelError, match="category="):
        sloped.plot_predictions("q3", by="q1", ax=Figure().subplots())


def run(*arguments):
    with pytest.raises(SystemExit) as ended:
        main(list(map(str, arguments)))
    return ended.value.code


def test_the_command_line_saves_each_kind(labelled_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    asked = {
        ("fit", "q0 ~ C(q1) + q2 * q3 + (1 + q3 | q6)", "--means=q1", "--effect=q3", "--by=q2"): (
            "model tests margins means pairs effects pairs-of-effects slopes",
            "coefficients clusters residuals means predictions slopes",
        ),
        ("compare", "q0 ~ q2", "q0 ~ q2 + q4", "--decompose=q2", "--name=A", "--name=B"): (
            "models variances decomposition",
            "coefficients decomposition",
        ),
    }
    for (command, *rest), (tables, figures) in asked.items():
        flags = [f"--table={kind}={command}-{kind}.md" for kind in tables.split()]
        flags += [f"--figure={kind}={command}-{kind}.svg" for kind in figures.split()]
        assert run(command, labelled_file, *rest, *flags, "--odds-ratios", "--label=q2=Joined") == 0
        assert len(list(tmp_path.glob(f"{command}-*"))) == len(flags)
    assert "Joined: no vs yes" in (tmp_path / "compare-decomposition.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--table=a.pdf"], "docx"),
        (["--figure=a.docx"], "png"),
        (["--table=absent/a.md"], "no folder"),
        (["--table=meens=a.md"], "did you mean 'means'"),
        (["--table=pairs=a.md"], "--means"),
        (["--table=a.md", "--table=tests=a.md"], "twice"),
    ],
)
def test_a_bad_file_name_is_refused_before_anything_is_read(
    tmp_path, monkeypatch, capsys, flags, said
):
    monkeypatch.chdir(tmp_path)
    assert run("fit", "absent.csv", "y ~ x", *flags) == 1
    assert said in capsys.readouterr().err

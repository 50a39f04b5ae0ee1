import numpy as np
import pandas as pd
import pytest

import latentscale as ls
from latentscale.comparison import analysis
from latentscale.comparison.methods import METHODS

FORMULAS = ["y ~ x + c + (1 | g)", "y ~ x + c + m + kind + (1 | g)"]


@pytest.mark.parametrize("method", METHODS)
def test_the_effects_are_those_of_the_population(survey, large_survey, method):
    models = ls.compare(FORMULAS, survey, method=method)
    table = models.decompose("x")
    assert list(table.index) == ["total", "direct", "indirect"]
    assert list(table.columns) == ["estimate", "se", "ci_low", "ci_high"]
    total, direct, indirect = table["estimate"]
    assert [total, direct] == list(models.params.loc["x"])
    # x moves y* by 0.4 itself, and by 0.8 * 0.5 + 0.3 * 0.33 through the mediators.
    if method != "naive":
        sloped = [formula.replace("1 |", "1 + x |") for formula in FORMULAS]
        probit = ls.compare(sloped, large_survey, method=method, link="probit").decompose("x")
        assert probit.estimate.to_numpy() == pytest.approx([0.9, 0.4, 0.5], abs=0.05)
    assert (table["ci_low"] < table["estimate"]).all()
    share = models.mediators("x").loc["share mediated"]
    assert share["ci_low"] < share["estimate"] == pytest.approx(indirect / total)


@pytest.mark.parametrize("outcome", ["y", "grade"])
@pytest.mark.parametrize("variance", [None, 1])
def test_the_mediators_parts_sum_to_the_indirect_effect(survey, outcome, variance):
    formulas = [outcome + formula[1:] for formula in FORMULAS]
    table = ls.compare(formulas, survey, variance=variance).decompose("x", detail=True)["estimate"]
    assert list(table.index[3:]) == ["via m", "via kind", "share mediated"]
    assert table["via m"] + table["via kind"] == pytest.approx(table["indirect"])


def test_other_random_terms_leave_a_remainder_that_is_shown(survey):
    table = ls.compare(["y ~ x + c", FORMULAS[1]], survey).decompose("x", detail=True)["estimate"]
    assert table[["via m", "via kind", "reweighting"]].sum() == pytest.approx(table["indirect"])


def test_a_factor_is_decomposed_level_by_level(survey):
    models = ls.compare(["y ~ kind + (1 | g)", "y ~ m + kind + (1 | g)"], survey)
    table = models.decompose("kind")
    assert list(table.index.unique("term")) == ["kind[T.b]", "kind[T.c]"]
    assert table.loc["kind[T.c]"].equals(models.decompose("kind[T.c]"))
    assert table.loc[("kind[T.c]", "direct"), "estimate"] == models.full.params["kind[T.c]"]


def test_steps_between_three_models_add_up(survey):
    models = ls.compare(["y ~ x + (1 | g)", *FORMULAS], survey)
    first, second, whole = (
        models.decompose("x", *pair).loc["indirect", "estimate"]
        for pair in [(0, "Model 2"), (FORMULAS[0], 2), ()]
    )
    assert first + second == pytest.approx(whole)


@pytest.mark.parametrize(
    ("method", "random"),
    [("posterior", " + (1 | g)"), ("y-standardised", " + (1 | g)"), ("posterior", "")],
)
def test_the_delta_method_agrees_with_the_bootstrap(large_survey, method, random):
    formulas = [f"y ~ x{random}", f"y ~ x + m + c{random}"]
    data = large_survey[large_survey.g < 120]
    delta, resampled = (
        ls.compare(formulas, data, link="probit", method=method, bootstrap=count)
        for count in (None, 100)
    )
    for table in (lambda m: m.decompose("x", detail=True)[2:], lambda m: m.variance_changes()):
        assert table(delta).attrs["intervals"] == "delta method"
        assert "100 bootstrap samples" in table(resampled).attrs["intervals"]
        np.testing.assert_allclose(table(delta)["se"], table(resampled)["se"], rtol=0.3)


@pytest.mark.parametrize("options", [{"estimator": "pql"}, {"method": "latent-fixed"}])
def test_variances_are_bootstrapped_where_the_delta_method_fails(survey, monkeypatch, options):
    monkeypatch.setattr(analysis, "RESAMPLES", 20)
    models = ls.compare(["y ~ x + c", FORMULAS[1]], survey, **options)
    assert models.decompose("x").attrs["intervals"] == "delta method"
    changes = models.variance_changes()
    assert "bootstrap" in changes.attrs["intervals"]
    assert changes.loc["Latent R-squared", "ci_low"] > 0


def test_a_variance_on_the_boundary_is_valid_and_bootstrapped_if_it_is_new(survey, monkeypatch):
    monkeypatch.setattr(analysis, "RESAMPLES", 20)
    even = survey.assign(g=survey.groupby("y").cumcount() % 20)
    models = ls.compare(FORMULAS, even)
    assert models.full.on_boundary
    khb = ls.compare(FORMULAS, even, method="khb")
    assert ((models.params - khb.params).abs() / khb.bse).max(axis=None) < 0.2
    np.testing.assert_allclose(models.bse, khb.bse, rtol=0.05)
    assert models.variance_changes().attrs["intervals"] == "delta method"
    added = ls.compare(["y ~ x + c", FORMULAS[1]], even)
    assert "bootstrap" in added.variance_changes().attrs["intervals"]


def test_a_balanced_design_has_no_indirect_effect_at_all():
    rng, row = np.random.default_rng(0), np.arange(240)
    data = pd.DataFrame({"a": row % 2, "b": row // 2 % 2, "g": row // 8})
    latent = data["a"] + data["b"] + rng.normal(size=30)[data["g"]] + rng.logistic(size=240)
    formulas = ["y ~ a + (1 | g)", "y ~ a + b + (1 | g)"]
    table = ls.compare(formulas, data.assign(y=latent > 1)).decompose("a", detail=True)
    assert (table.loc[["indirect", "via b", "share mediated"]] == 0).all(axis=None)
    assert table.loc["total", "se"] > 0

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

import latentscale as ls
from latentscale.errors import LimitError, ModelError


@pytest.fixture(scope="module")
def data():
    rng, school = np.random.default_rng(0), np.arange(900) // 15
    table = pd.DataFrame({"school": school, "x": rng.normal(size=900)})
    table["arm"], table["sex"] = (
        rng.choice(list("abc"), 900),
        rng.choice(["f", "m"], 900, p=[0.7, 0.3]),
    )
    fixed = table.x * (0.5 + 0.5 * (table.sex == "m")) + 0.4 * (table.arm == "c")
    table["score"] = fixed + rng.normal(size=60)[school] + rng.logistic(size=900)
    return table.assign(y=1 + pd.qcut(table.score, 3, labels=False), yes=table.score > 0)


@pytest.fixture(scope="module")
def fit(data):
    return ls.fit("y ~ arm * sex + x * sex + (1 | school)", data)


def test_one_way_pairs_are_tukeys_test(data):
    pairs = ls.fit("score ~ arm", data, family="linear").means("arm").pairs().tidy()
    expected, at = (
        stats.tukey_hsd(*(own for _, own in data.groupby("arm").score)),
        np.triu_indices(3, 1),
    )
    assert pairs.p_value.to_numpy() == pytest.approx(expected.pvalue[at], abs=1e-5)
    assert pairs.ci_low.to_numpy() == pytest.approx(
        expected.confidence_interval().low[at], abs=1e-5
    )


def test_what_cancels_by_the_models_form_is_not_tested(data, fit):
    additive = ls.fit("y ~ arm + sex + x + (1 | school)", data)
    for pairs in (
        additive.means("arm", by="sex").pairs().pairs(),
        fit.group_effects("x", by="arm", scale="latent").pairs(),
    ):
        assert not pairs["estimate"].any() and pairs["p_value"].isna().all()
        assert "model's form" in str(pairs)
        with pytest.raises(ModelError, match="nothing to test"):
            pairs.test()
    assert fit.means("arm", by="sex").pairs().pairs()["p_value"].notna().all()


def test_holms_adjustment_is_statsmodels(fit):
    cells = fit.means(["arm", "sex"])
    raw, holm = (cells.against(["a", "f"], adjust=adjust)["p_value"] for adjust in ("none", "holm"))
    assert holm.to_numpy() == pytest.approx(multipletests(raw, method="holm")[1])
    assert holm.index[0] == "b f - a f"


def test_a_grid_weights_the_levels_equally(fit, data):
    grid = pd.DataFrame({"arm": "b", "sex": ["f", "m"], "x": data.x.mean()})
    expected = fit.predict(grid).mean()
    assert fit.means("arm", scale="probability")["estimate"]["b"].to_numpy() == pytest.approx(
        expected
    )
    assert fit.means("arm", scale="score")["estimate"]["b"] == pytest.approx(expected @ [1, 2, 3])
    latent = (fit.design.encode(grid, clusters=False).x @ fit.params).mean() - fit.thresholds.mean()
    assert fit.means("arm")["estimate"]["b"] == pytest.approx(latent)


def test_the_sample_gives_the_average_predictions(fit):
    columns = ["estimate", "se", "ci_low", "ci_high"]
    ours = fit.means("sex", scale="probability", over="sample").tidy()[columns]
    assert ours.to_numpy() == pytest.approx(fit.average_predictions({"sex": ["f", "m"]}).to_numpy())


def test_a_difference_of_differences_is_the_interaction(fit):
    names = ["arm[T.b]:sex[T.m]", "arm[T.c]:sex[T.m]"]
    twice = fit.means("arm", by="sex").against().against("f")
    assert twice["estimate"].to_numpy() == pytest.approx(fit.params[names])
    assert twice.covariance.to_numpy() == pytest.approx(
        fit.cov_params().loc[names, names].to_numpy()
    )
    assert twice.test().p_value == pytest.approx(fit.wald_test("arm:sex").p_value)


def test_all_pairs_together_are_the_terms_test(fit):
    assert fit.means("arm").pairs().test().p_value == pytest.approx(
        fit.wald_test("arm").p_value, rel=1e-3
    )


def test_contrasts_take_a_list_or_a_dict(fit):
    table = fit.means("arm").contrast({"trend": [-1, 0, 1], "again": {"c": 1, "a": -1}})["estimate"]
    assert (
        table["trend"]
        == table["again"]
        == pytest.approx(fit.means("arm").against()["estimate"]["c - a"])
    )


def test_a_linear_hypothesis_is_tested_against_its_value(fit):
    found = fit.linear_hypothesis({"arm[T.c]": 1, "arm[T.b]": -2}, value=0.3).tidy().iloc[0]
    weights = pd.Series({"arm[T.c]": 1, "arm[T.b]": -2}).reindex(fit.params.index, fill_value=0)
    assert (found.estimate, found.se**2) == pytest.approx(
        (weights @ fit.params - 0.3, weights @ fit.cov_params() @ weights)
    )


def test_groups_effects_are_their_marginal_effects(data):
    fit = ls.fit("yes ~ x * sex + (1 | school)", data)
    effects, expected = (
        fit.group_effects("x", by="sex"),
        fit.marginal_effects("x", at={"sex": ["f", "m"]}).iloc[1::2],
    )
    assert effects.tidy()[["estimate", "se"]].to_numpy() == pytest.approx(
        expected[["estimate", "se"]].to_numpy()
    )
    assert effects.pairs()["estimate"].iloc[0] == pytest.approx(-expected.estimate.diff().iloc[1])
    latent = fit.group_effects("x", by="sex", scale="latent").against().tidy().iloc[0]
    assert (latent.estimate, latent.p_value) == pytest.approx(
        (fit.params["x:sex[T.m]"], fit.pvalues["x:sex[T.m]"])
    )


def test_labels_stay_text(data):
    fit = ls.fit("y ~ arm", data.replace({"arm": {"a": "<b>\x1b"}}))
    pairs = fit.means("arm").pairs()
    assert "<b>" not in pairs._repr_html_() and "\x1b" not in repr(pairs) and "Tukey" in repr(pairs)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.means("school"), "not a predictor"),
        (lambda fit: fit.means("arm", by="arm"), "only once"),
        (lambda fit: fit.means("arm", scale="logit"), "scale must be"),
        (lambda fit: fit.means("x").pairs(), "one value"),
        (lambda fit: fit.means("arm").against("d"), "no 'd' among"),
        (lambda fit: fit.means("arm").against(adjust="tukey"), "adjust must be"),
        (lambda fit: fit.means("arm").contrast({"short": [1, -1]}), "a number for each"),
        (lambda fit: fit.linear_hypothesis({"arm": 1}), "no 'arm' among"),
    ],
)
def test_slips_are_named(fit, call, message):
    with pytest.raises(ModelError, match=message):
        call(fit)


def test_too_many_pairs_are_refused(fit):
    with pytest.raises(LimitError, match="against"):
        fit.means("x", at={"x": np.arange(70.0)}).pairs()

"""Small-sample inference, against exact results for balanced designs and by simulation."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.stats.anova import anova_lm

import latentscale as ls
from latentscale.errors import ModelError

FORMULA = "y ~ x + w + v + (1 | g)"


def sample(seed, sizes=(100,) * 8, sd=0.7):
    """x varies by row, and w, v and a factor `arm` by cluster. Only x and w have effects."""
    rng = np.random.default_rng(seed)
    g = np.repeat(np.arange(len(sizes)), sizes)
    w, v, u = rng.normal(size=(3, len(sizes)))[:, g]
    data = pd.DataFrame({"x": rng.normal(size=len(g)), "w": w, "v": v, "g": g})
    star = 0.4 * data["x"] + 0.3 * w + sd * u + rng.logistic(size=len(g))
    arm, grade = np.array(list("abc"))[g % 3], np.digitize(star, [-1, 0, 1])
    return data.assign(star=star, y=1 * (star > 0), grade=grade, arm=arm)


@pytest.fixture(scope="module")
def eight():
    return [ls.fit(FORMULA, sample(seed)) for seed in range(400)]


def test_intervals_for_a_cluster_level_predictor_cover_with_eight_clusters(eight):
    limits = np.array([fit.conf_int().loc["w"] for fit in eight])
    assert 0.925 < np.mean((limits[:, 0] < 0.3) & (limits[:, 1] > 0.3)) < 0.98
    asymptotic = [(fit.params["w"] - 0.3) / fit.estimate.standard_errors[2] for fit in eight]
    assert np.mean(np.abs(asymptotic) < 1.96) < 0.88


def test_intervals_for_the_sd_cover_with_eight_clusters(eight):
    limits = np.array([fit.variance_components().loc[0, ["ci_low", "ci_high"]] for fit in eight])
    assert 0.915 < np.mean((limits[:, 0] < 0.7) & (limits[:, 1] > 0.7)) < 0.98


def test_reml_takes_the_bias_out_of_the_variance(eight):
    fits = {"ml": eight, "reml": [ls.fit(FORMULA, sample(s), method="reml") for s in range(400)]}
    ml, reml = (np.mean([f.random_cov["g"].iloc[0, 0] for f in own]) for own in fits.values())
    assert ml / 0.49 < 0.7 and reml / 0.49 == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize("test", ["wald", "robust", "likelihood ratio"])
def test_joint_tests_of_a_cluster_level_factor_hold_their_level(test):
    p_values = []
    for seed in range(300):
        data = sample(seed, (30,) * 9)
        fit = ls.fit("grade ~ x + w + arm + (1 | g)", data)
        if test == "likelihood ratio":
            p_values.append(fit.lr_test(ls.fit("grade ~ x + w + (1 | g)", data)).p_value)
        else:
            p_values.append((fit.robust() if test == "robust" else fit).wald_test("arm").p_value)
    fewest = 0.01 if test == "robust" else 0.04  # Hotelling's F is cautious with so few clusters
    assert fewest < np.mean(np.less(p_values, 0.1)) < 0.14


@pytest.mark.parametrize("method", ["reml", "ml"])
def test_a_balanced_linear_model_has_the_tests_of_its_cluster_means(method):
    data = sample(1, (20,) * 9, sd=1.5)
    means = data.groupby("g").agg({"star": "mean", "w": "first", "arm": "first"})
    small, large = (smf.ols(formula, means).fit() for formula in ("star ~ w", "star ~ w + arm"))
    fit = ls.fit("star ~ w + arm + (1 | g)", data, family="linear", method=method)
    assert_allclose(fit.conf_int(), large.conf_int().loc[fit.params.index], rtol=2e-3)
    tests = [fit.wald_test("arm")]
    if method == "ml":
        tests.append(fit.lr_test(ls.fit("star ~ w + (1 | g)", data, family="linear", method="ml")))
    expected = anova_lm(small, large).loc[1, ["F", "df_resid", "Pr(>F)"]]
    for test in tests:
        assert_allclose([test.f_value, test.df_denominator, test.p_value], expected, rtol=3e-3)
        assert "F(2, 5.0)" in repr(test)


def test_a_single_level_fit_has_the_tests_of_least_squares_or_of_the_logit():
    data = sample(2, (4,) * 5)
    fit, theirs = ls.fit("star ~ x + w", data, family="linear"), smf.ols("star ~ x + w", data).fit()
    assert_allclose(fit.df, 17)
    assert_allclose(fit.pvalues, theirs.pvalues)
    ours = fit.prediction_table(data)[["ci_low", "ci_high"]]
    assert_allclose(ours, theirs.get_prediction(data).conf_int())
    logit = ls.fit("y ~ x", data)
    assert np.isinf(logit.df).all()
    assert logit.tidy().equals(ls.fit("y ~ x", data, inference="asymptotic").tidy())


@pytest.mark.parametrize(
    ("outcome", "options"),
    [
        *[("y", {"method": method}) for method in ("ml", "reml", "penalised", "pql", "pql-ml")],
        ("grade", {"nominal": ["x"]}),
        ("star", {"family": "linear"}),
    ],
)
def test_a_variance_at_zero_leaves_the_clusters_count_as_the_bound(outcome, options):
    once = sample(3, (60,))
    copies = [once.assign(g=g, w=g % 3, v=g % 2) for g in range(7) for _ in range(1 + g % 3)]
    fit = ls.fit(FORMULA.replace("y", outcome), pd.concat(copies), **options)
    assert fit.on_boundary or fit.method == "penalised"
    assert (fit.df[["w", "v"]] == 4).all() and fit.df.get("x", np.inf) > 100


def test_each_term_gets_the_degrees_of_freedom_of_its_own_level(survey):
    data = survey.assign(
        of_region=np.sin(survey["region"]), of_group=np.sin(7 * survey["group"]) * survey["x"].std()
    )
    for outcome, family in (("rating", None), ("score", "linear")):
        formula = f"{outcome} ~ age + of_group + of_region + (1 | region/group)"
        df = ls.fit(formula, data, family=family).df
        assert 8 < df["of_region"] < 11 and 40 < df["of_group"] < 60 and df["age"] > 600


def test_a_joint_test_does_not_depend_on_the_coding_or_the_units():
    data = sample(4, (5, 20, 100, 10, 60, 45, 8, 30, 15, 70))
    other = data.assign(arm=data["arm"].replace({"a": "z"}), w=2000 + data["w"] / 100)
    fits = [ls.fit("grade ~ w + arm + (1 + x | g)", one) for one in (data, other)]
    for first, second in (fits, [fit.robust() for fit in fits]):
        assert_allclose(first.wald_tests(), second.wald_tests(), rtol=2e-3)


def test_estimates_stay_and_everything_built_on_the_fit_widens():
    data = sample(5)
    fits = [ls.fit(FORMULA, data, inference=name) for name in ("small-sample", "asymptotic")]
    assert fits[0].params.equals(fits[1].params) and fits[0].llf == fits[1].llf
    assert list(fits[0].tidy()) == list(fits[1].tidy())
    for table in (
        lambda fit: np.log(fit.odds_ratios().loc[["w"]]),
        lambda fit: fit.marginal_effects("w"),
        lambda fit: fit.contrast("w", 0, 1),
        lambda fit: fit.average_predictions({"w": [1]}),
        lambda fit: fit.prediction_table(data.head(1)),
        lambda fit: fit.rescale().conf_int().loc[["w"]],
        lambda fit: fit.robust().conf_int().loc[["w"]],
        lambda fit: pickle.loads(pickle.dumps(fit)).conf_int().loc[["w"]],
    ):
        wide, narrow = (table(fit).eval("ci_high - ci_low") for fit in fits)
        assert (wide > 1.3 * narrow).all()
    assert list(fits[0].summary().tables["Coefficients"])[2:4] == ["df", "t"]
    assert list(fits[1].summary().tables["Coefficients"])[2] == "z"
    assert fits[0].to_dict()["df"]["w"] == pytest.approx(5, abs=0.3)


def test_the_summary_shows_no_more_degrees_of_freedom_than_rows(eight):
    fit = next(fit for fit in eight if fit.df["x"] > 800)
    shown = fit.summary(profile=False).tables["Coefficients"]["df"]
    assert shown["x"] == ">800"
    assert float(shown["w"]) == pytest.approx(fit.df["w"], abs=0.05)


def test_a_predictor_that_borrows_through_a_correlation_keeps_its_coverage():
    covered = []
    for seed in range(500):
        data = sample(seed, (20,) * 6, sd=2)
        data["star"] += np.random.default_rng([seed, 1]).normal(0, 2, 6)[data["g"]] * data["x"]
        fit = ls.fit("star ~ x + w + v + (1 + x | g)", data, family="linear")
        covered.append(fit.pvalues["v"] > 0.05)
    assert np.mean(covered) > 0.91


@pytest.mark.parametrize("sizes", [(3, 20, 9, 4, 12, 7, 15), (1,) * 30, (2, 5, 3) * 20])
def test_robust_errors_are_bell_and_mccaffreys(sizes):
    data = sample(6, sizes)
    fit = ls.fit("star ~ x + w", data, family="linear")
    robust = fit.robust(data["g"]) if sizes[0] > 1 else fit.robust()
    x = fit.design.problem.x
    solver = np.linalg.pinv(x)
    maker = np.eye(len(x)) - x @ solver
    for term, weights in zip(fit.params.index, solver, strict=True):
        columns = []
        for rows in data.groupby("g").indices.values():
            values, vectors = np.linalg.eigh(maker[np.ix_(rows, rows)])
            columns.append(maker[:, rows] @ (vectors / np.sqrt(values)) @ vectors.T @ weights[rows])
        spectrum = np.linalg.svd(columns, compute_uv=False) ** 2
        assert robust.bse[term] == pytest.approx(
            np.linalg.norm(np.dot(columns, data["star"])), 1e-4
        )
        df = spectrum.sum() ** 2 / (spectrum**2).sum()
        assert robust.df[term] == pytest.approx(df, 1e-4 if len(sizes) <= 40 else 0.05)


def test_frequencies_give_the_errors_of_the_rows_that_they_stand_for(survey):
    few = survey[survey["group"] < 9]
    for formula in ("rating ~ x + age + (1 | group)", "passed ~ x"):
        counted = ls.fit(formula, few, weights="count")
        repeated = ls.fit(formula, few.loc[few.index.repeat(few["count"])])
        for one, other in ((counted, repeated), (counted.robust(), repeated.robust())):
            assert_allclose(one.bse, other.bse, rtol=1e-4)
            assert_allclose(
                1 / one.df, 1 / other.df, rtol=0.15, atol=1e-6
            )  # approximate past 40 units


def test_reml_of_a_binary_model_nears_that_of_its_cluster_logits():
    """In very large clusters each logit is as good as known."""
    data = sample(7, (20_000,) * 6, sd=1)
    logits = data.groupby("g").agg({"y": lambda y: stats.logistic.ppf(y.mean()), "w": "first"})
    fit = ls.fit("y ~ w + (1 | g)", data, method="reml")
    theirs = smf.ols("y ~ w", logits).fit()
    assert fit.random_cov["g"].iloc[0, 0] == pytest.approx(theirs.scale, rel=5e-3)
    assert_allclose(fit.conf_int(), theirs.conf_int(), rtol=1e-2, atol=5e-3)
    assert fit.aic is None and fit.variance_components()["ci_high"].notna().all()


@pytest.mark.parametrize("part", ["(1 + x | group)", "(1 | region/group)", "(1|group) + (1|rater)"])
def test_reml_raises_the_variances_of_any_structure(survey, part):
    ml, reml = (ls.fit(f"rating ~ x + {part}", survey, method=name) for name in ("ml", "reml"))
    assert 1 < reml.icc.sum() / ml.icc.sum() < 1.15 and reml.llf < ml.llf


def test_options_that_cannot_be_had_are_refused(survey):
    with pytest.raises(ModelError, match="inference must be"):
        ls.fit("passed ~ x", survey, inference="exact")
    with pytest.raises(ModelError, match="needs a random effect"):
        ls.fit("passed ~ x", survey, method="reml")

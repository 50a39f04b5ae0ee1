import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.stats import chi2

import latentscale as ls
from latentscale.errors import DataError, ModelError


def test_tests_of_fixed_effects_equal_statsmodels(survey):
    formulas = "passed ~ x", "passed ~ x + kind + age"
    small, large = (ls.fit(formula, survey) for formula in formulas)
    null, full = (smf.logit(formula, survey).fit(disp=False) for formula in formulas)
    test = large.lr_test(small)
    assert test == small.lr_test(large)
    assert (test.df, test.p_value) == pytest.approx((3, chi2.sf(2 * (full.llf - null.llf), 3)))
    joint = full.wald_test("kind[T.b] = 0, kind[T.c] = 0, age = 0", scalar=True)
    assert large.wald_test(["kind", "age"]).statistic == pytest.approx(joint.statistic, rel=1e-3)
    by_term = full.wald_test_terms(scalar=True).table.loc[["x", "kind", "age"]]
    assert_allclose(large.wald_tests()["statistic"], by_term["statistic"].astype(float), rtol=1e-3)
    with pytest.raises(ModelError, match="no term 'sort'"):
        large.wald_test("sort")


@pytest.mark.parametrize(
    ("small", "large", "mixture"),
    [
        ("", "+ (1 | rater)", [0, 1]),
        ("+ (1 | group)", "+ (1 + age | group)", [1, 2]),
        ("+ (1 | group)", "+ (1 + age || group)", [0, 1]),
        ("+ (1 + x || group)", "+ (1 + x | group)", [1, 1]),
        ("+ (1 | group)", "+ (1 | region/group)", [0, 1]),
    ],
)
def test_added_variances_get_the_boundary_correction(survey, small, large, mixture):
    small, large = (ls.fit(f"rating ~ x + age {part}", survey) for part in (small, large))
    test = large.lr_test(small)
    tails = [chi2.sf(test.statistic, df) if df else test.statistic < 1e-8 for df in mixture]
    assert test.p_value == pytest.approx(np.mean(tails))
    assert ("boundary" in repr(test)) == (mixture[0] != mixture[1])


def test_the_corrected_test_of_a_variance_has_its_size(survey):
    null = ls.fit("passed ~ x", survey)
    p_values = []
    for _, y in null.simulate(200, seed=4).items():
        data = survey.assign(passed=y)
        fits = ls.fit("passed ~ x", data), ls.fit("passed ~ x + (1 | group)", data)
        p_values.append(fits[1].lr_test(fits[0]).p_value)
    assert np.mean(np.less(p_values, 0.2)) == pytest.approx(0.19, abs=0.06)


def test_nesting_is_judged_by_columns_in_any_order_of_rows(survey):
    small = ls.fit("rating ~ count + (1 | group)", survey)
    large, shuffled = (
        ls.fit("rating ~ C(count) + (1 | group)", data)
        for data in (survey, survey.sample(frac=1, random_state=0))
    )
    assert small.lr_test(shuffled).statistic == pytest.approx(small.lr_test(large).statistic)


@pytest.mark.parametrize(
    ("small", "large", "message"),
    [
        (("rating ~ age", {}), ("rating ~ x + kind", {}), "not nested.*'age'"),
        (("rating ~ (1 | rater)", {}), ("rating ~ x + (1 | group)", {}), "not nested.*rater"),
        (("rating ~ (x | group)", {}), ("rating ~ x + kind + (x || group)", {}), "not nested"),
        (("rating ~ 1", {"nominal": ["x"]}), ("rating ~ x * kind", {}), "nominal x"),
        (("rating ~ x", {}), ("rating ~ x", {}), "same model"),
        (("rating ~ x", {"link": "probit"}), ("rating ~ x + kind", {}), "link"),
        (("rating ~ x", {"weights": "count"}), ("rating ~ x + kind", {}), "different rows"),
        (("rating ~ (1 | group)", {"points": 1}), ("rating ~ x + (1 | group)", {}), "points=1"),
        (
            ("rating ~ (1 | group)", {}),
            ("rating ~ (1 | group) + (1 | rater)", {"points": 1}),
            "points=1",
        ),
        (("score ~ 1", {"family": "linear"}), ("score ~ x", {"family": "linear"}), "Restricted"),
    ],
)
def test_fits_that_cannot_be_compared_are_refused(survey, small, large, message):
    small, large = (ls.fit(formula, survey, **options) for formula, options in (small, large))
    with pytest.raises(ModelError, match=message):
        large.lr_test(small)


def test_equal_counts_of_different_rows_are_refused(survey):
    small = ls.fit("rating ~ x", survey.drop(index=5))
    large = ls.fit("rating ~ x + age", survey.assign(age=survey["age"].drop(index=6)))
    assert small.nobs == large.nobs
    with pytest.raises(ModelError, match="different rows"):
        large.lr_test(small)


def test_robust_errors_equal_statsmodels(survey):
    data = survey.assign(x=survey["x"].drop(index=[3, 50]))
    used = data.dropna()
    for formula, family, model in (
        ("passed ~ x", None, smf.logit),
        ("score ~ x", "linear", smf.ols),
    ):
        fit = ls.fit(formula, data, family=family, inference="asymptotic")
        options = {"groups": used["group"], "use_correction": False}
        theirs = model(formula, used).fit(cov_type="cluster", cov_kwds=options, disp=False)
        for column in (data["group"], used["group"], data["group"].iloc[::-1]):
            assert_allclose(fit.robust(column).bse, theirs.bse * np.sqrt(60 / 59), rtol=1e-4)
        theirs = model(formula, used).fit(cov_type="HC0", disp=False)
        assert_allclose(fit.robust().bse, theirs.bse * np.sqrt(718 / 717), rtol=1e-4)


@pytest.mark.parametrize(("outcome", "family"), [("rating", None), ("score", "linear")])
def test_robust_errors_of_a_mixed_model_agree_with_the_jackknife(survey, outcome, family):
    fit = ls.fit(f"{outcome} ~ x + (1 | group)", survey, family=family)  # the slope is left out
    without = [ls.fit(fit.formula, survey[survey["group"] != j], family=family) for j in range(60)]
    jackknife = np.sqrt(59 * np.var([other.params["x"] for other in without]))
    assert fit.robust().bse["x"] == pytest.approx(jackknife, rel=0.05)
    assert fit.bse["x"] < 0.85 * jackknife
    assert "robust, by group (60 clusters)" in str(fit.robust().summary(profile=False))


def test_robust_errors_refuse_clusters_that_do_not_fit(slopes, survey):
    with pytest.raises(ModelError, match="span several"):
        slopes.robust(survey["rater"])
    with pytest.raises(ModelError, match="Pass the column itself"):
        slopes.robust("region")
    with pytest.raises(DataError, match="line up"):
        slopes.robust(survey["region"].head())
    with pytest.raises(ModelError, match="too few clusters"):
        slopes.robust(survey["region"] // 6).wald_test(["x", "kind"])


def test_a_variance_of_zero_does_not_make_the_likelihood_ratio_bolder_than_f():
    """Eight clusters' means lie on a line in w, so that the larger model leaves them none."""
    rng, g = np.random.default_rng(0), np.repeat(np.arange(8), 30)
    noise = rng.normal(size=(8, 30))
    data = pd.DataFrame({"g": g, "w": g, "y": 0.1 * g + (noise.T - noise.mean(axis=1)).T.ravel()})
    small, large = (
        ls.fit(f"y ~ {terms} + (1 | g)", data, family="linear", method="ml") for terms in "1w"
    )
    test = large.lr_test(small)
    assert large.on_boundary
    assert test.f_value == pytest.approx(6 * np.expm1(test.statistic / 8), rel=1e-3)

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import integrate, stats
from scipy.optimize import approx_fprime

import latentscale as ls
from latentscale.errors import DataError, ModelError
from latentscale.inference.averaging import averaged_cdf
from latentscale.inference.drawing import draw_effects, draw_outcome
from latentscale.inference.probabilities import category_probabilities, with_jacobian

ERRORS = {"logit": stats.logistic, "probit": stats.norm, "cloglog": stats.gumbel_l}


@pytest.mark.parametrize("link", ERRORS)
def test_averaging_equals_a_fine_grid_at_any_spread(link):
    location, spread = np.array([-6.0, -0.7, 2.0]), np.array([0, 0.3, 1.2, 3.9, 4.1, 40])
    z = np.linspace(-9, 9, 20_001)
    with np.errstate(over="ignore"):
        values = ERRORS[link].cdf(location[:, None] + spread[:, None, None] * z)
    expected = integrate.simpson(values * stats.norm.pdf(z), x=z)
    together = averaged_cdf(link, np.tile(location, (len(spread), 1)), spread).value
    alone = [averaged_cdf(link, location[None], s[None]).value[0] for s in spread]
    assert_allclose(together, expected, atol=1e-8)
    assert_allclose(alone, expected, atol=1e-8)


@pytest.mark.parametrize("kind", ["population", "typical", "cluster"])
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("rating ~ x + (1 + x | group)", {"nominal": ["kind"]}),
        ("passed ~ x + (1 + x | group)", {"link": "cloglog"}),
        ("rating ~ x + (1 | group) + (1 | rater)", {"link": "probit"}),
    ],
)
def test_jacobian_equals_finite_differences(survey, formula, options, kind):
    fit = ls.fit(formula, survey, points=1, **options)
    rows = fit.design.problem.take(np.arange(0, len(survey), 100))
    rows.factors[0].z[0] *= 10  # far enough out for the rule that suits wide random parts

    def probabilities(vector):
        return category_probabilities(rows, fit.estimate.with_vector(vector), kind).ravel()

    expected = approx_fprime(fit.estimate.vector, probabilities, 1e-7)
    _, jacobian = with_jacobian(rows, fit.estimate, kind)
    assert_allclose(jacobian.reshape(expected.shape), expected, atol=1e-6)


def test_binary_cloglog_predictions_equal_statsmodels(survey):
    family = sm.families.Binomial(sm.families.links.CLogLog())
    theirs = smf.glm("passed ~ x + kind", survey, family=family).fit(method="newton")
    expected = theirs.get_prediction(survey).summary_frame()
    ours = ls.fit("passed ~ x + kind", survey, link="cloglog").prediction_table(survey)
    assert_allclose(ours.xs(1, level=1)[["estimate", "se"]], expected.iloc[:, :2], atol=1e-4)


def test_cluster_predictions_of_a_linear_model_follow_hendersons_equations(survey):
    fit = ls.fit(
        "score ~ x + (1 | group) + (1 | rater)", survey, family="linear", inference="asymptotic"
    )
    new = pd.DataFrame({"x": np.linspace(-2, 2, 15), "group": 3, "rater": range(15)})

    def design(data):
        return np.column_stack(
            [np.ones(len(data)), data["x"], np.eye(60)[data["group"]], np.eye(15)[data["rater"]]]
        )

    precisions = [0, *(1 / fit.random_cov[name].iloc[0, 0] for name in ("group", "rater"))]
    old = design(survey) / fit.residual_variance
    inverse = np.linalg.inv(old.T @ design(survey) + np.diag(np.repeat(precisions, [2, 60, 15])))
    table = fit.prediction_table(new, "cluster")
    assert_allclose(table["estimate"], design(new) @ inverse @ old.T @ survey["score"], atol=1e-6)
    assert_allclose(table["se"] ** 2, np.diag(design(new) @ inverse @ design(new).T), rtol=1e-5)


@pytest.mark.parametrize("outcome", ["rating", "passed"])
def test_intervals_for_given_clusters_cover_the_truth(survey, outcome):
    formula, rng = f"{outcome} ~ x + (1 | group)", np.random.default_rng(1)
    truth, new, covered = ls.fit(formula, survey), survey.iloc[::12], []
    problem = truth.design.problem
    for _ in range(40):
        effects = draw_effects(truth.estimate, rng)
        drawn = survey.assign(**{outcome: draw_outcome(problem, truth.estimate, rng, effects)})
        state = replace(truth.estimate, modes=effects)
        target = category_probabilities(problem, state, "cluster")[::12].ravel()
        table = ls.fit(formula, drawn).prediction_table(new, "cluster")
        covered.append((table["ci_low"] < target) & (target < table["ci_high"]))
    assert 0.92 < np.mean(covered) < 0.975


def test_predicted_effects_and_their_errors_have_the_closed_form(survey):
    fit = ls.fit("score ~ 1 + (1 | group)", survey, family="linear", inference="asymptotic")
    tau, table = fit.random_cov["group"].iloc[0, 0], fit.cluster_effects()
    reliability = tau / (tau + fit.residual_variance / 12)
    gaps = survey.groupby("group")["score"].mean() - fit.params["Intercept"]
    assert_allclose(table["estimate"], reliability * gaps)
    assert_allclose(table["se"], np.sqrt(tau * (1 - reliability)))


def test_by_default_they_include_the_error_of_the_coefficients():
    """Large clusters show their means exactly, so all the error is that of the grand mean."""
    rng, g = np.random.default_rng(0), np.repeat(np.arange(8), 2000)
    data = pd.DataFrame({"g": g, "y": rng.normal(size=8)[g] + 0.1 * rng.normal(size=len(g))})
    table = ls.fit("y ~ 1 + (1 | g)", data, family="linear").cluster_effects()
    error = data.groupby("g").y.mean().sem()
    assert_allclose(table["se"], error, rtol=0.05)
    assert_allclose(table["ci_high"] - table["estimate"], 2.365 * error, rtol=0.05)  # t on 7


def test_new_clusters_levels_and_gaps_get_clear_answers(wine):
    new = pd.DataFrame(
        {"temp": ["warm", None, "warm"], "contact": "no", "judge": [99, 1, None]}, index=[7, 7, 2]
    )
    predicted = wine.predict(new)
    assert list(predicted.index) == [7, 7, 2] and list(predicted.columns) == [1, 2, 3, 4, 5]
    assert list(predicted[1].isna()) == [False, True, False]
    assert predicted.equals(wine.predict(new.drop(columns="judge")))
    with pytest.raises(DataError, match=r"no cluster '?99'? of 'judge'.*population"):
        wine.predict(new, "cluster")
    assert wine.prediction_table(new.iloc[1:], "cluster").isna().all(axis=None)
    with pytest.raises(DataError, match="'hot'"):
        wine.predict(new.assign(temp="hot"))
    with pytest.raises(ModelError, match="kind must be"):
        wine.predict(new, "marginal")


def test_crossing_thresholds_give_no_negative_probability(survey):
    fit = ls.fit("rating ~ kind", survey, nominal=["x"])
    with pytest.raises(ModelError, match="out of order"):
        fit.predict(pd.DataFrame({"x": [-1e4, 1e4], "kind": "a"}))


@pytest.mark.parametrize(
    "term",
    [
        "I(x - x.mean())",
        "I(age / np.max(age))",
        "I(x / x.std()):kind",
        "C(x > x.median())",
        "I(x.rank())",
        "I(x - x.groupby(region).transform('mean'))",
        "(1 + I(x - x.mean()) | group)",
    ],
)
def test_a_term_that_reads_other_rows_is_not_repeated_on_new_data(survey, term):
    fit = ls.fit(f"passed ~ {term}", survey)
    assert len(fit.predict()) == len(survey) and str(fit.summary(profile=False))
    for ask in (lambda: fit.predict(survey.head(2)), fit.marginal_effects):
        with pytest.raises(ls.LatentScaleError, match="depends on the other rows"):
            ask()


@pytest.mark.parametrize(
    "terms",
    [
        "kind * scale(x) + poly(age, 2)",
        "cr(age, df=3, constraints='center') + C(x > 0) + log(age):kind",
        "C(age // 20 / 2) + bs(x, df=4):kind + I(kind == 'a') + I(1e9 + age)",
    ],
)
def test_other_terms_are_repeated_on_new_data(survey, terms):
    fit = ls.fit(f"rating ~ {terms}", survey)
    assert_allclose(fit.predict(survey.head(2)), fit.predict().head(2))


def test_empty_or_nested_settings_are_explained(wine, load):
    with pytest.raises(ls.LatentScaleError, match="have no rows"):
        wine.predict(load("wine").head(0))
    with pytest.raises(ls.LatentScaleError, match="flat list"):
        wine.average_predictions({"temp": [["warm", "cold"]]})

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit

import latentscale as ls
from latentscale.comparison.propensity import construct, fit_latent
from latentscale.comparison.scale_factors import FIVE, scale_factors
from latentscale.inference.variance import plain_variance

FORMULAS = ["y ~ x + (1 | g)", "y ~ x + c + m + (1 + x | g)"]


def _numbers(models):
    covariances = [one["g"].to_numpy().ravel() for one in models.random_cov]
    return np.concatenate([models.params.fillna(0).to_numpy().ravel(), *covariances])


def test_the_fixed_adjustment_does_not_depend_on_the_seed_and_the_mixed_one_does(survey):
    def two(method):
        return [ls.compare(FORMULAS, survey, method=method, seed=seed) for seed in (1, 2)]

    fixed, mixed = two("latent-fixed"), two("latent-mixed")
    np.testing.assert_allclose(*map(_numbers, fixed), atol=1e-6)
    assert not np.allclose(fixed[0].latent, fixed[1].latent)
    assert not np.allclose(*map(_numbers, mixed), atol=1e-4)


def test_the_fixed_adjustment_equals_a_regression_on_dummies(schools):
    few = schools[schools.school < 6]
    fit = ls.fit("y ~ x + m + (1 + x | school) + (1 | room)", few, link="probit", points=1)
    built = construct(fit.design.problem, fit.estimate, np.random.default_rng(0))
    left = smf.ols("e ~ m + C(room) + C(school):x", few.assign(e=built.error)).fit().resid
    np.testing.assert_allclose(built.adjusted, left / left.std(ddof=0), atol=1e-9)


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_the_raw_draw_always_agrees_and_the_best_adjusted_one_is_kept(survey, link):
    fit = ls.fit(FORMULAS[1], survey, link=link)
    built = construct(fit.design.problem, fit.estimate, np.random.default_rng(0), "mixed")
    np.testing.assert_array_equal(built.predictor + built.error > 0, survey.y == 1)
    assert len(built.agreements) == 10
    assert np.mean((built.values > 0) == survey.y) == built.agreements.max() > 0.9


@pytest.mark.parametrize("method", ["latent-fixed", "latent-mixed"])
def test_the_models_are_linear_fits_to_the_column(survey, method):
    models = ls.compare(FORMULAS, survey, method=method, variance=2)
    assert models.sign_agreement == np.mean((models.latent > 0) == survey.y)
    data = survey.assign(y=models.latent)
    for label, formula, covariance in zip(models.labels, FORMULAS, models.random_cov, strict=True):
        linear = ls.fit(formula, data, family="linear", method="ml")
        np.testing.assert_allclose(models.params[label].dropna(), linear.params, atol=1e-5)
        np.testing.assert_allclose(covariance["g"], linear.random_cov["g"], atol=1e-5)


def test_scale_factors_agree_when_the_omitted_variable_is_normal():
    rng = np.random.default_rng(0)
    a, b, m, e = rng.normal(size=(4, 40_000))
    data = pd.DataFrame({"a": a, "b": b, "m": m, "y": a - 0.5 * b + m + e > 0})
    models = ls.compare(["y ~ a + b", "y ~ a + b + m"], data, link="probit", method="latent-fixed")
    table = models.scale_factors()
    assert tuple(table.index) == FIVE
    np.testing.assert_allclose(table["Model 1"], 2**0.5, rtol=0.02)
    np.testing.assert_allclose(table["Model 2"], 1)

    sub, star = models.fits[0], models.latent.to_numpy()
    problem = sub.design.problem
    linear = fit_latent(problem, star)
    parts = linear.coefficients, linear.covariances, plain_variance(problem, linear)
    factors = scale_factors(problem, sub.estimate, *parts, star.var())
    assert [getattr(factors, name) for name in FIVE] == pytest.approx(list(table["Model 1"]))


def test_the_random_part_has_its_own_factor(survey):
    models = ls.compare(FORMULAS, survey)
    ratio = models.random_cov[0]["g"].iloc[0, 0] / models.fits[0].random_cov["g"].iloc[0, 0]
    table = models.scale_factors()["Model 1"]
    assert table["random_part"] == pytest.approx(ratio**0.5)
    assert table["g: Intercept"] == pytest.approx(ratio**0.5)


def test_the_predictor_holds_the_posterior_means():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": np.repeat(range(40), 6), "x": rng.normal(size=240)})
    data["y"] = data["x"] + 1 + 2 * rng.normal(size=40)[data["g"]] + rng.logistic(size=240) > 0
    fit = ls.fit("y ~ x + (1 | g)", data)
    fixed = fit.design.problem.x @ fit.estimate.coefficients
    u = np.linspace(-12, 12, 2001)
    signs = 2 * data["y"].to_numpy()[:, None] - 1
    likelihood = expit(signs * (fixed[:, None] + u)).reshape(40, 6, -1).prod(axis=1)
    weights = likelihood * np.exp(-(u**2) / 2 / fit.estimate.covariances[0].item())
    means = weights @ u / weights.sum(axis=1)
    built = construct(fit.design.problem, fit.estimate, rng)
    np.testing.assert_allclose(built.predictor - fixed, np.repeat(means, 6), atol=1e-3)

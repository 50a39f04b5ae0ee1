import numpy as np
import pandas as pd
import pytest

import latentscale as ls
from latentscale.inference.variance import latent_variance

SLOPES = ["y ~ x + (1 + x | g)", "y ~ x + c + m + (1 + x | g)"]


@pytest.fixture(scope="module")
def bauer() -> pd.DataFrame:
    """Bauer's example: 10,000 clusters of 1 to 10, and y* with a variance of 1."""
    rng = np.random.default_rng(2006)
    g = np.repeat(np.arange(10_000), rng.integers(1, 11, 10_000))
    x1, x2 = rng.normal(0, 0.1**0.5, (2, 10_000))[:, g] + rng.normal(0, 0.3**0.5, (2, len(g)))
    star = x1 + x2 + rng.normal(0, 0.05**0.5, 10_000)[g] + rng.normal(0, 0.15**0.5, len(g))
    return pd.DataFrame({"g": g, "x1": x1, "x2": x2, "y": (star > 0).astype(int)})


def _numbers(models):
    variances = [covariance["g"].iloc[0, 0] for covariance in models.random_cov]
    return [*models.params.loc["x1"], *variances, *models.residual_variance]


def test_bauers_population_values_are_recovered(bauer):
    formulas = ["y ~ x1 + (1 | g)", "y ~ x1 + x2 + (1 | g)"]
    naive = ls.compare(formulas, bauer, link="probit", method="naive")
    assert _numbers(naive)[:2] == pytest.approx([1.491, 2.582], rel=0.025)
    assert _numbers(naive)[2:4] == pytest.approx([1 / 3, 1 / 3], abs=0.05)
    for method in ("y-standardised", "posterior"):
        models = ls.compare(formulas, bauer, link="probit", method=method, variance=1)
        assert _numbers(models) == pytest.approx([1, 1, 0.15, 0.05, 0.45, 0.15], abs=0.015)


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_rescaled_variances_sum_to_the_chosen_variance(survey, link):
    models = ls.compare(SLOPES, survey, link=link, method="y-standardised", variance=7)
    design = survey.assign(Intercept=1.0)
    for label, covariance in zip(models.labels, models.random_cov, strict=True):
        beta, z = models.params[label].dropna(), design[["Intercept", "x"]]
        random = ((z @ covariance["g"]) * z).sum(axis=1).mean()
        fixed = (design[beta.index] @ beta).var(ddof=0)
        assert fixed + random + models.residual_variance[label] == pytest.approx(7)


def test_a_single_fit_rescales_as_it_does_in_a_comparison(survey):
    models = ls.compare(SLOPES, survey, method="y-standardised", variance=2)
    alone = ls.fit(SLOPES[0], survey).rescale(variance=2)
    np.testing.assert_allclose(models.params["Model 1"].dropna(), alone.params)
    np.testing.assert_allclose(models.bse["Model 1"].dropna(), alone.bse)


def test_standard_errors_allow_for_the_estimated_factor(survey):
    fit = ls.fit("grade ~ x + m + (1 + x | g)", survey, inference="asymptotic")
    problem, fitted = fit.design.problem, fit.estimate

    def scaled(vector):
        return vector * (3 / latent_variance(problem, fitted.with_vector(vector)).total) ** 0.5

    steps = 1e-6 * np.eye(len(fitted.vector))
    jacobian = np.array([scaled(fitted.vector + s) - scaled(fitted.vector - s) for s in steps]).T
    expected = jacobian @ fitted.vcov @ jacobian.T / 4e-12
    np.testing.assert_allclose(fit.rescale(3).estimate.vcov, expected, atol=1e-8)


def test_three_levels_rescale_to_the_chosen_variance(schools):
    few = schools[schools.school < 30]
    scaled = ls.fit("y ~ x + (1 | school/room)", few).rescale(variance=4)
    random = sum(covariance.iloc[0, 0] for covariance in scaled.random_cov.values())
    fixed = scaled.params["x"] ** 2 * few.x.var(ddof=0)
    assert fixed + random + scaled.residual_variance == pytest.approx(4)

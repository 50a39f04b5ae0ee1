import numpy as np
import pytest

import latentscale as ls
from latentscale.comparison.deviance import Deviance
from latentscale.comparison.posterior import Residuals, draw_response, posterior_residuals
from latentscale.estimators.problem import nesting

FORMULAS = ["y ~ x + c + (1 | g)", "y ~ x + c + m + kind + (1 | g)"]


def _residuals(fit):
    problem = fit.design.problem
    order = nesting(problem.factors)
    factors = [problem.factors[position] for position in order]
    z = np.hstack([factor.z for factor in factors])
    return factors, posterior_residuals(problem, fit.estimate, order, z)


@pytest.mark.parametrize(
    ("formula", "link"),
    [
        ("y ~ x + (1 | school/room)", "logit"),
        ("grade ~ x + (1 + x | room)", "probit"),
        ("y ~ x + (1 | room)", "cloglog"),
    ],
)
def test_moments_equal_those_of_rejection_sampling(schools, formula, link):
    data = schools[(schools.school < 60) & (schools.room % 8 < 2) & (schools.item < 2)]
    fit = ls.fit(formula, data, link=link)
    factors, moments = _residuals(fit)
    problem, rng, draws = fit.design.problem, np.random.default_rng(0), 400_000
    rows = np.flatnonzero(factors[-1].codes == 0)
    inner = factors[0].codes[rows] == 0

    shape = (draws, len(rows))
    errors = {"logit": rng.logistic, "probit": rng.normal, "cloglog": rng.gumbel}[link](size=shape)
    for factor, root in zip(problem.factors, fit.estimate.roots, strict=True):
        effects = rng.normal(size=(draws, factor.codes[rows].max() + 1, len(root))) @ root.T
        errors += (effects[:, factor.codes[rows]] * factor.z[rows]).sum(axis=2)
    cuts = fit.estimate.thresholds if problem.family == "ordinal" else [0]
    y = np.searchsorted(cuts, problem.x[rows] @ fit.estimate.coefficients + errors)
    kept = errors[(y == problem.y[rows]).all(axis=1)] - np.euler_gamma * (link == "cloglog")

    error = 5 * kept.std() / len(kept) ** 0.5
    assert moments.mean[rows] == pytest.approx(kept.mean(axis=0), abs=error)
    assert moments.variance[rows] == pytest.approx(kept.var(axis=0), rel=0.06)
    shared = moments.outer[rows][inner].sum(axis=0)
    total = moments.inner[0, 0, 0] + shared @ shared
    assert total == pytest.approx(kept[:, inner].sum(axis=1).var(), rel=0.06)


def test_the_expected_deviance_equals_dense_algebra(schools):
    data, rng = schools[schools.school < 3], np.random.default_rng(0)
    design = ls.data.build_design("y ~ x + (1 + x | room) + (1 + x + m | school)", data)
    factors, x, n = design.problem.factors, design.problem.x, len(data)
    same = [factor.codes[:, None] == factor.codes for factor in factors]
    mean, within, outer = rng.normal(size=n), rng.normal(size=(n, 2)), rng.normal(size=(n, 3))
    local = within @ within.T * same[0] + np.diag(rng.random(n))
    spread = local + outer @ outer.T * same[1]
    z = np.hstack([factor.z for factor in factors])
    members = [factors[0].codes == j for j in range(factors[0].n_clusters)]
    inner = np.array([z[rows].T @ local[np.ix_(rows, rows)] @ z[rows] for rows in members])
    deviance = Deviance(factors, x, np.ones(n), Residuals(mean, np.diag(spread), inner, outer))

    def variances():
        roots = [rng.normal(size=(q, q)) for q in (2, 3)]
        parts = zip(factors, roots, same, strict=True)
        dense = 1.3 * np.eye(n) + sum((f.z @ r) @ (f.z @ r).T * mask for f, r, mask in parts)
        return np.concatenate([*((r @ r.T).ravel() for r in roots), [1.3]]), dense

    (flat, v), (added, extra) = variances(), variances()
    terms, left = deviance.terms(flat, added), mean + x @ [0.5, -1]
    expected = np.linalg.slogdet(v)[1] + left @ np.linalg.solve(v, left)
    expected += np.trace(np.linalg.solve(v, spread + extra))
    combination = np.array([0.5, -1, 1])
    assert deviance.by_cluster(terms, combination).sum() == pytest.approx(expected)
    scores = x.T @ np.linalg.solve(v, left)
    np.testing.assert_allclose(deviance.scores(terms, combination).sum(axis=0), scores)
    np.testing.assert_allclose(deviance.gram(terms)[:2] @ combination, scores)


def test_draws_of_the_latent_response_have_the_integrated_moments(large_survey):
    fit = ls.fit(FORMULAS[1], large_survey[large_survey.g < 300])
    problem, moments = fit.design.problem, _residuals(fit)[1]
    star = draw_response(problem, fit.estimate, np.random.default_rng(0))
    np.testing.assert_array_equal(star > 0, problem.y == 1)
    surprise = star - problem.x @ fit.estimate.coefficients - moments.mean
    assert np.mean(surprise**2 / moments.variance) == pytest.approx(1, abs=0.1)
    sums = np.bincount(problem.factors[0].codes, surprise)
    assert np.mean(sums**2 / moments.inner[:, 0, 0]) == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize("formula", ["y ~ x + m + (1 | g)", "grade ~ x + m + (1 + x | g)"])
def test_the_full_model_and_a_copy_of_it_are_the_fit(survey, formula, link):
    models, fit = ls.compare([formula] * 2, survey, link=link), ls.fit(formula, survey, link=link)
    np.testing.assert_array_equal(models.params["Model 2"], fit.params)
    for label, covariance in zip(models.labels, models.random_cov, strict=True):
        np.testing.assert_allclose(models.params[label], fit.params, atol=1e-8)
        np.testing.assert_allclose(models.bse[label], fit.bse, rtol=1e-6)
        np.testing.assert_allclose(covariance["g"], fit.random_cov["g"], atol=1e-5)
        np.testing.assert_allclose(models.thresholds[label], fit.thresholds, atol=1e-8)
    assert models.variance_changes()["se"].max() < 1e-4


def test_there_is_no_monte_carlo_error(survey):
    one, other = (ls.compare(FORMULAS, survey, seed=seed) for seed in (1, 2))
    assert one.params.equals(other.params)
    assert one.variance_changes().equals(other.variance_changes())


def _assert_recovers(formulas, data, tolerance, **options):
    models = ls.compare(formulas, data, link="probit", **options)
    for label, formula, covariances in zip(models.labels, formulas, models.random_cov, strict=True):
        linear = ls.fit("star ~" + formula.split("~")[1], data, family="linear", method="ml")
        ours = models.params[label].dropna()
        np.testing.assert_allclose(ours, linear.params[ours.index], atol=tolerance)
        for group, covariance in covariances.items():
            np.testing.assert_allclose(covariance, linear.random_cov[group], atol=tolerance)
        assert models.residual_variance[label] == pytest.approx(linear.residual_variance, rel=0.06)
    return models


def test_random_slopes_recover_the_linear_models_of_the_true_response(large_survey):
    parts = ["x", "x + (1 | g)", "x + (1 + x || g)", "x + (1 + x | g)"]
    parts.append("x + c + m + kind + (1 + x | g)")
    models = _assert_recovers([f"grade ~ {part}" for part in parts], large_survey, 0.06)
    intercept = large_survey.star.mean() - models.params.loc["x", "Model 1"] * large_survey.x.mean()
    assert list(models.thresholds["Model 1"] + intercept) == pytest.approx([-1.2, 0, 1.2], abs=0.06)


@pytest.mark.parametrize("outcome", ["y", "grade"])
def test_three_levels_recover_the_linear_models_of_the_true_response(schools, outcome):
    parts = ["x + (1 | school)", "x + (1 | room)", "x + (1 | school) + (1 | room)"]
    parts.append("x + m + (1 | school/room)")
    models = _assert_recovers([f"{outcome} ~ {part}" for part in parts], schools, 0.08)
    effect = models.decompose("x", 2).loc["indirect"]
    assert abs(effect["estimate"] - 0.4) < 3 * effect["se"] < 0.06
    changes = models.variance_changes(2).iloc[:3]
    assert (abs(changes["change"] + 0.48**2) < 3 * changes["se"]).all()

import numpy as np
import pytest

import latentscale as ls
from latentscale.comparison.deviance import Deviance
from latentscale.comparison.posterior import draw_response, posterior_residuals

FORMULAS = ["y ~ x + c + (1 | g)", "y ~ x + c + m + kind + (1 | g)"]


@pytest.mark.parametrize(
    ("formula", "link"),
    [
        ("y ~ x + (1 | school/room)", "logit"),
        ("grade ~ x + (1 + x | room)", "probit"),
        ("y ~ x + (1 | room)", "cloglog"),
    ],
)
def test_means_equal_those_of_rejection_sampling(schools, formula, link):
    data = schools[(schools.school < 60) & (schools.room % 8 < 2) & (schools.item < 2)]
    fit = ls.fit(formula, data, link=link)
    problem, rng, draws = fit.design.problem, np.random.default_rng(0), 400_000
    rows = np.flatnonzero(min(problem.factors, key=lambda f: f.n_clusters).codes == 0)

    shape = (draws, len(rows))
    errors = {"logit": rng.logistic, "probit": rng.normal, "cloglog": rng.gumbel}[link](size=shape)
    for factor, root in zip(problem.factors, fit.estimate.roots, strict=True):
        effects = rng.normal(size=(draws, factor.codes[rows].max() + 1, len(root))) @ root.T
        errors += (effects[:, factor.codes[rows]] * factor.z[rows]).sum(axis=2)
    cuts = fit.estimate.thresholds if problem.family == "ordinal" else [0]
    y = np.searchsorted(cuts, problem.x[rows] @ fit.estimate.coefficients + errors)
    kept = errors[(y == problem.y[rows]).all(axis=1)] - np.euler_gamma * (link == "cloglog")

    error = 5 * kept.std() / len(kept) ** 0.5
    means = posterior_residuals(problem, fit.estimate).sum(axis=0)
    assert means[rows] == pytest.approx(kept.mean(axis=0), abs=error)


def test_the_deviance_equals_dense_algebra(schools):
    data, rng = schools[schools.school < 3], np.random.default_rng(0)
    design = ls.data.build_design("y ~ x + (1 + x | room) + (1 + x + m | school)", data)
    factors, x, n = design.problem.factors, design.problem.x, len(data)
    roots = [rng.normal(size=(q, q)) for q in (2, 3)]
    parts = [(f.z @ r, f.codes[:, None] == f.codes) for f, r in zip(factors, roots, strict=True)]
    v = 1.3 * np.eye(n) + sum(z @ z.T * same for z, same in parts)
    deviance = Deviance(factors, np.ones(n), 2)
    found = deviance.determinant(np.concatenate([*((r @ r.T).ravel() for r in roots), [1.3]]))
    assert found.value == pytest.approx(np.linalg.slogdet(v)[1], rel=1e-6)
    assert found.by_residual == pytest.approx(np.linalg.inv(v).trace(), rel=1e-6)
    np.testing.assert_allclose(deviance.solve(x), np.linalg.solve(v, x), atol=1e-5)


def test_a_submodel_is_the_mean_of_linear_fits_to_draws_of_the_latent_response(survey):
    models, rng = ls.compare(FORMULAS, survey), np.random.default_rng(0)
    problem, found = models.full.design.problem, []
    for _ in range(40):
        drawn = survey.assign(star=draw_response(problem, models.full.estimate, rng))
        assert ((drawn.star > 0) == (problem.y == 1)).all()
        small, large = (
            ls.fit("star" + f[1:], drawn, family="linear", method="ml") for f in FORMULAS
        )
        found.append(
            [
                (small.params - large.params)["x"],
                small.residual_variance - large.residual_variance,
                (small.random_cov["g"] - large.random_cov["g"]).iloc[0, 0],
            ]
        )
    change = -models.variance_changes().change
    ours = [models.decompose("x").estimate["indirect"], change.iloc[1], change.iloc[0]]
    assert (abs(ours - np.mean(found, axis=0)) < 3 * np.std(found, axis=0) / 40**0.5 + 0.01).all()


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
    assert models.variance_changes()["se"].max() < 3e-3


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

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from latentscale.estimators import estimate, surface
from latentscale.inference.drawing import expand
from levelled import dense_design, dense_gaussian, sample, with_extras, with_idle_outer_factor
from plain import differences


def slopes_by_roots(problem, fit, y, variances, restricted):
    """Derivatives of the dense log-likelihood by every entry of the roots."""

    def loglik(vector):
        return dense_gaussian(problem, y, fit.with_vector(vector).roots, variances, restricted)[0]

    return differences(loglik, fit.vector)[fit.coefficient_slice.stop :]


@pytest.mark.parametrize("method", ["reml", "ml"])
@pytest.mark.parametrize("crossed", [False, True])
def test_the_linear_model_maximises_the_dense_likelihood(method, crossed):
    problem = sample(terms=(2, 1), categories=None, crossed=crossed)
    fit, restricted = estimate(problem, method), method == "reml"
    variances = np.full(len(problem.y), fit.residual_variance)
    loglik, beta, vcov, v = dense_gaussian(problem, problem.y, fit.roots, variances, restricted)
    assert fit.loglik == pytest.approx(loglik, abs=1e-6)
    assert fit.coefficients == pytest.approx(beta)
    assert fit.vcov[:3, :3] == pytest.approx(vcov)
    assert fit.modes[1].ravel() == pytest.approx(v[fit.modes[0].size :] * fit.roots[1].item())
    assert abs(slopes_by_roots(problem, fit, problem.y, variances, restricted)).max() < 1e-3


def test_the_linear_surface_peaks_at_the_fit_and_has_the_right_gradient():
    problem = sample(terms=(1, 2), categories=None, crossed=True)
    fit = estimate(problem)
    likelihood = surface(problem, fit)
    assert likelihood.evaluate(likelihood.optimum).value == pytest.approx(fit.loglik)
    assert likelihood.covariances(likelihood.optimum)[1] == pytest.approx(fit.covariances[1])
    away = likelihood.optimum + 0.2
    expected = differences(lambda at: likelihood.evaluate(at).value, away)
    assert likelihood.evaluate(away).gradient == pytest.approx(expected, abs=1e-6)


def test_variances_that_dwarf_the_residual_are_found():
    problem = sample((20, 4), categories=None, sds=(300.0, 1000.0))
    fit = estimate(problem)
    assert fit.record.status == "converged"
    assert fit.residual_variance == pytest.approx(np.pi**2 / 3, rel=0.3)
    assert fit.covariances[0].item() == pytest.approx(300.0**2, rel=0.5)


@pytest.mark.parametrize("with_clusters", [False, True])
def test_an_exact_fit_is_a_failure_that_says_so(with_clusters):
    problem = sample(categories=None)
    y = problem.x @ [1.0, 2.0, 3.0] + with_clusters * np.sin(problem.factors[0].codes)
    record = estimate(replace(problem, y=y)).record
    assert record.status == "failed"
    assert "no residual variance" in record.message


@pytest.mark.parametrize("method", ["pql", "pql-ml", "mql"])
@pytest.mark.parametrize("crossed", [False, True])
def test_quasi_likelihood_is_a_fixed_point_of_the_dense_working_model(method, crossed):
    problem = sample((10, 3), size=5, categories=2, crossed=crossed, seed=1)
    fit, restricted = estimate(problem, method), method != "pql-ml"
    assert fit.record.status == "converged"
    eta = problem.x @ fit.coefficients
    if method != "mql":
        eta += dense_design(problem, [np.eye(1)] * 2) @ np.concatenate(fit.modes).ravel()
    variances = 1 / (expit(eta) * expit(-eta))
    working = eta + (problem.y - expit(eta)) * variances
    _, beta, vcov, _ = dense_gaussian(problem, working, fit.roots, variances, restricted)
    assert fit.coefficients == pytest.approx(beta, abs=1e-4)
    assert fit.vcov[:3, :3] == pytest.approx(vcov, abs=1e-4)
    assert abs(slopes_by_roots(problem, fit, working, variances, restricted)).max() < 1e-3


@pytest.mark.parametrize("method", ["pql", "pql-ml"])
def test_ordinal_pql_with_an_idle_factor_equals_that_without_it(method):
    problem = with_extras(with_idle_outer_factor(sample()))
    fit = estimate(problem, method)
    two_level = estimate(replace(problem, factors=problem.factors[:1]), method)
    assert fit.record.status == "boundary"
    assert fit.vector[:-2] == pytest.approx(two_level.vector[:-1], abs=1e-3)
    assert fit.covariances[0] == pytest.approx(two_level.covariances[0], abs=1e-3)


@pytest.mark.parametrize(("categories", "method"), [(None, "reml"), (3, "pql"), (3, "ml")])
def test_a_weight_counts_as_that_many_rows(categories, method):
    problem = sample(categories=categories)
    problem = replace(problem, weights=1.0 + np.arange(len(problem.y)) % 3)
    weighted, repeated = estimate(problem, method), estimate(expand(problem)[0], method)
    assert abs(weighted.vector) == pytest.approx(abs(repeated.vector), abs=1e-3)
    assert weighted.standard_errors == pytest.approx(repeated.standard_errors, abs=1e-3)

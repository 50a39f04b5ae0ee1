from dataclasses import replace

import numpy as np
import pytest

from latentscale.estimators import Factor, cluster_scores, estimate
from latentscale.estimators.several_factors import nested
from latentscale.estimators.several_factors.nested import NestedQuadrature
from latentscale.estimators.standard_form import StandardForm
from latentscale.estimators.starting_values import starting_values
from levelled import grid_logliks, sample, with_extras, with_idle_outer_factor
from plain import differences

SMALL = {"counts": (4, 2), "size": 4}
CASES = {
    "ordinal": sample(),
    "binary cloglog": sample(categories=2, link="cloglog", seed=2),
    "weights and nominal effects": with_extras(sample(link="probit")),
    "inner slope": sample((5, 3), terms=(2, 1), seed=1),
    "outer slope": sample((5, 3), terms=(1, 2), seed=1),
}


def rule(problem):
    return NestedQuadrature(StandardForm(problem), (0, 1), thrifty=False)


@pytest.mark.parametrize("name", CASES)
def test_the_likelihood_equals_brute_force_integration(name):
    problem = CASES[name]
    fit = estimate(problem, points=25)
    assert all(covariance.trace() > 0.05 for covariance in fit.covariances)
    step = 0.3 if "slope" in name else 0.15
    assert fit.loglik == pytest.approx(grid_logliks(problem, fit, step).sum(), abs=1e-4)


@pytest.mark.parametrize("points", [2, 3, 5])
@pytest.mark.parametrize("terms", [(1, 1), (2, 2)])
def test_the_gradient_is_that_of_the_rule_however_coarse(points, terms):
    problem = with_extras(sample(**SMALL, terms=terms))
    phi = 1.5 * starting_values(StandardForm(problem)) + 0.05
    # A new rule each time, so that no placement of the nodes is carried over.
    expected = differences(lambda at: rule(problem).evaluate(at, points).value, phi)
    tolerance = 1e-6 if points < 5 else 1e-3
    assert rule(problem).evaluate(phi, points).gradient == pytest.approx(expected, abs=tolerance)


def test_the_hessian_of_a_fine_rule_equals_differences_of_its_gradient():
    problem = with_extras(sample(**SMALL, terms=(1, 2), link="probit"))
    integrator, phi = rule(problem), starting_values(StandardForm(problem)) + 0.05
    here = integrator.evaluate(phi, 21)
    expected = differences(lambda at: integrator.evaluate(at, 21).gradient, phi)
    assert here.exact
    assert here.hessian == pytest.approx(expected, abs=5e-3)


def test_the_default_is_accurate_where_both_levels_are_far_from_normal():
    problem = sample((100, 2), size=2, sds=(2.0, 3.0), categories=2)
    default = estimate(problem)
    exact = estimate(problem, points=41, start=default)
    errors = exact.standard_errors[exact.coefficient_slice]
    assert (abs(default.coefficients - exact.coefficients) < 0.02 * errors).all()
    assert np.ravel(default.covariances) == pytest.approx(np.ravel(exact.covariances), rel=0.005)
    assert default.record.approximation == "nested adaptive Gauss-Hermite quadrature"


def test_a_few_large_clusters_of_tiny_ones_take_few_evaluations():
    problem = sample((3, 700), size=1, sds=(2.0, 1.0), categories=2, seed=2)
    pairs = np.repeat(np.arange(len(problem.y)), 2)
    rng = np.random.default_rng(0)
    y = np.where(rng.random(len(pairs)) < 0.2, 1 - problem.y[pairs], problem.y[pairs])
    factors = tuple(Factor(f.codes[pairs], f.z[pairs]) for f in problem.factors)
    record = estimate(replace(problem, y=y, x=problem.x[pairs], factors=factors)).record
    assert record.converged
    assert record.evaluations < 40


@pytest.mark.parametrize("points", [None, 3])
def test_an_outer_variance_of_zero_leaves_the_two_level_fit(points):
    problem = with_idle_outer_factor(sample(sds=(2.0, 0.0), link="cloglog"))
    fit = estimate(problem, points=points)
    two_level = estimate(replace(problem, factors=problem.factors[:1]), points=points)
    assert fit.record.status == "boundary"
    assert fit.loglik == pytest.approx(two_level.loglik, abs=1e-3)


def test_neither_the_order_of_factors_nor_the_blocks_of_work_matter(monkeypatch):
    problem = sample(terms=(2, 1))
    fit = estimate(problem, points=7)
    monkeypatch.setattr(nested, "BLOCK_ROWS", 30)
    other = estimate(replace(problem, factors=problem.factors[::-1]), points=7)
    assert other.loglik == pytest.approx(fit.loglik, abs=1e-5)
    for level in (0, 1):
        assert other.covariances[1 - level] == pytest.approx(fit.covariances[level], abs=1e-3)
        assert other.modes[1 - level] == pytest.approx(fit.modes[level], abs=1e-3)


def test_cluster_scores_are_those_of_the_brute_force_likelihood():
    problem = sample()
    fit = estimate(problem, points=17)
    scores = differences(lambda at: grid_logliks(problem, fit.with_vector(at)), fit.vector)
    influence = cluster_scores(problem, fit, problem.factors[1].codes)
    assert influence == pytest.approx(scores.T @ fit.vcov, abs=1e-3)

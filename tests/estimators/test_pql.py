from dataclasses import replace

import numpy as np
import pytest

import plain
from latentscale.estimators import estimate


@pytest.mark.parametrize("method", ["pql", "pql-ml", "mql", "pql2"])
@pytest.mark.parametrize(("categories", "link"), [(2, "logit"), (2, "cloglog"), (3, "probit")])
def test_the_estimate_is_a_fixed_point_of_the_plain_iteration(method, categories, link):
    problem = plain.sample(14, 6, categories, q=1, link=link, seed=3)
    if categories > 2:
        problem = replace(problem, nominal=np.arange(len(problem.y))[:, None] % 2.0)
    fit = estimate(problem, method)
    fixed, vcov, variance = plain.quasi_round(problem, fit, method)
    assert fit.record.status == "converged"
    assert fit.loglik is None
    assert fit.vector[:-1] == pytest.approx(fixed, abs=1e-4)
    assert fit.vcov[:-1, :-1] == pytest.approx(vcov, abs=1e-4)
    assert fit.covariances[0][0, 0] == pytest.approx(variance, abs=1e-4)


def test_each_refinement_comes_closer_to_maximum_likelihood():
    problem = plain.sample(400, 5, categories=2, q=1, sd=1.5)
    variances = [estimate(problem, m).covariances[0][0, 0] for m in ("mql", "pql", "pql2")]
    errors = np.abs(np.array(variances) - estimate(problem).covariances[0][0, 0])
    assert errors[0] > errors[1] > errors[2]


def test_large_variances_do_not_throw_the_iteration_off():
    for seed in range(15):
        assert estimate(plain.sample(40, 8, 2, sd=3, seed=seed), "pql").record.converged

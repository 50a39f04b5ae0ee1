from dataclasses import replace

import numpy as np
import pytest

import plain
from latentscale.errors import ModelError
from latentscale.estimators import estimate


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize(("q", "method"), [(0, "ml"), (1, "ml"), (1, "pql")])
@pytest.mark.parametrize("categories", [2, 4])
def test_a_dummy_that_separates_a_few_rows_is_named(link, q, method, categories):
    problem = plain.sample(q=q, categories=categories, link=link)
    dummy = np.zeros(len(problem.y))
    dummy[np.flatnonzero(problem.y == categories - 1)[:3]] = 1
    fit = estimate(replace(problem, x=np.column_stack([problem.x, dummy])), method)
    assert fit.record.status == "separated"
    assert fit.record.separating == (fit.coefficient_slice.stop - 1,)
    assert np.isnan(fit.vector).all()


@pytest.mark.parametrize("q", [0, 2])
def test_complete_separation_by_a_number(q):
    problem = plain.sample(q=q, categories=2)
    fit = estimate(replace(problem, y=(problem.x[:, 2] > 0.2).astype(np.int64)))
    assert fit.record.status == "separated"
    assert 2 in fit.record.separating


def test_a_strong_effect_with_overlap_is_not_separation():
    problem = plain.sample(100, q=0, categories=2)
    y = (problem.x[:, 1] + np.random.default_rng(0).logistic(0, 0.03, len(problem.y)) > 0) * 1
    assert estimate(replace(problem, y=y)).record.status == "converged"


@pytest.mark.parametrize("points", [None, 1, 15])
def test_an_outcome_constant_within_clusters_has_no_finite_variance(points):
    problem = plain.sample(q=1, categories=2)
    fit = estimate(replace(problem, y=problem.factors[0].codes % 2), points=points)
    assert fit.record.status == "separated"
    assert "within a cluster" in fit.record.message


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "exact"}, "Choose from"),
        ({"points": 0}, "whole number"),
        ({"points": 2.5}, "whole number"),
        ({"method": "pql", "points": 5}, "quadrature only"),
        ({"covariance": "sas"}, "valid covariance"),
        ({"adaptation": "mean"}, "points"),
    ],
)
def test_options_that_do_not_apply_are_refused(options, cause):
    with pytest.raises(ModelError, match=cause):
        estimate(plain.sample(), **options)

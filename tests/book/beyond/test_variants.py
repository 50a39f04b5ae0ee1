"""The further studies' models, each against something that does not share its code."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pydantic import ValidationError
from scipy.stats import chi2

import latentscale as ls
from latentscale.book.beyond import marginal, sparse, spurious, unequal_odds
from latentscale.book.beyond.variant import Variant
from latentscale.estimators import estimate
from latentscale.simulation.bauer_sterba import FORMULA

BINARY = {
    "clusters": 40, "cluster_size": 10, "categories": 2, "shape": "balanced",
    "probabilities": [0.5, 0.5], "random_effect_size": "medium",
    "covariance": [[1.63, 0.2], [0.2, 0.25]], "gamma10": 1.0, "gamma01": 1.0, "gamma11": 1.0,
    "x_mean": 0.1, "w_mean": -0.7,
}  # fmt: skip
ORDINAL = BINARY | {"categories": 3, "probabilities": [0.25, 0.5, 0.25]}


def drawn(condition):
    return condition.draw(np.random.default_rng(0))


def fitted(condition, sample, name):
    return pd.DataFrame(condition.fit(sample, name)).set_index("parameter")


def test_the_link_and_the_between_share_reach_the_sample():
    quiet = {"gamma10": 0, "gamma01": 0, "gamma11": 0, "covariance": [[0, 0], [0, 0]]}
    condition = Variant(**BINARY | quiet | {"clusters": 2000}, link="probit", x_between=0.5)
    frame = drawn(condition).to_frame()
    assert frame.y_star.var() == pytest.approx(1, abs=0.04)
    assert frame.groupby("cluster").X.var().mean() == pytest.approx(0.5, abs=0.02)


def test_an_estimators_rows_do_not_depend_on_the_others():
    condition = Variant(**BINARY)
    shared, own = drawn(condition), drawn(condition)
    condition.fit(shared, "logistic_pql")
    after, alone = (pd.DataFrame(condition.fit(one, "logistic_ml_7")) for one in (shared, own))
    assert list(after.estimate) == list(alone.estimate)


def test_merging_equals_a_fit_to_the_recoded_outcome():
    condition = sparse.Sparse(**BINARY | {"categories": 4, "probabilities": [0.3, 0.3, 0.3, 0.1]})
    sample = drawn(condition)
    frame = sample.to_frame()
    expected = ls.fit(FORMULA, frame.assign(y=frame.y.clip(upper=3)), points=15)
    rows = fitted(condition, sample, sparse.MERGED)
    assert list(rows.estimate[:3]) == pytest.approx(list(expected.params), abs=1e-4)
    assert list(rows.truth[-2:]) == pytest.approx(condition.model.thresholds[:2])


def test_each_split_of_the_outcome_has_its_own_effect_of_x():
    flat = {"clusters": 4000, "covariance": [[0, 0], [0, 0]]}
    sample = drawn(unequal_odds.UnequalOdds(**ORDINAL | flat, departure=0.5))
    x = sample.problem("binary").x
    for cut, truth in enumerate([0.75, 1.25]):
        split = sm.Logit(sample.y > cut, x).fit(disp=0)
        assert split.params[1] == pytest.approx(truth, abs=3 * split.bse[1])


def test_the_partial_model_and_its_test_are_those_that_users_get():
    condition = unequal_odds.UnequalOdds(**ORDINAL, departure=0.5)
    sample = drawn(condition)
    rows = fitted(condition, sample, unequal_odds.PARTIAL)
    usual, partial = (
        ls.fit(FORMULA, sample.to_frame(), nominal=nominal, points=15) for nominal in (None, ["X"])
    )
    expected = [*partial.nominal_effects.loc["X"], *partial.params]
    assert list(rows.estimate[:4]) == pytest.approx(expected, abs=1e-3)
    assert rows.p_value["departure"] == pytest.approx(partial.lr_test(usual).p_value, rel=1e-3)


def test_a_departure_that_makes_thresholds_cross_is_refused():
    with pytest.raises(ValidationError, match="thresholds cross"):
        unequal_odds.UnequalOdds(**ORDINAL, departure=2)


def test_the_linear_models_tests_equal_statsmodels():
    condition = spurious.Spurious(**ORDINAL | {"gamma11": 0.1, "covariance": [[1.6, 0], [0, 1]]})
    sample = drawn(condition)
    full, reduced = (
        sm.MixedLM.from_formula("y ~ X * W", sample.to_frame(), terms, groups="cluster").fit()
        for terms in ("~X", "~1")
    )
    rows = fitted(condition, sample, "linear_reml_psd")
    mixture = chi2.sf(2 * (full.llf - reduced.llf), [1, 2]).mean()
    assert rows.p_value["sqrt_tau11"] == pytest.approx(mixture, rel=0.01, abs=0)
    assert rows.p_value["gamma11"] == pytest.approx(full.pvalues["X:W"], abs=0.02)


def test_true_marginal_slopes_are_a_huge_samples_logistic_regression():
    condition = marginal.Marginal(**BINARY | {"clusters": 100_000, "cluster_size": 2})
    problem = drawn(condition).problem("binary")
    pooled = sm.Logit(problem.y, problem.x).fit(disp=0)
    assert list(condition.truth.values()) == pytest.approx(pooled.params[1:], abs=0.025)


def test_marginal_standard_errors_follow_from_finite_differences():
    problem = drawn(marginal.Marginal(**BINARY)).problem("binary")
    fit = estimate(problem, points=7)
    values, errors = marginal.marginalise(problem, fit)
    steps = 1e-4 * np.eye(len(fit.vector))
    moved = [marginal.marginalise(problem, fit.with_vector(fit.vector + s))[0] for s in steps]
    gradient = (np.array(moved) - values).T / 1e-4
    assert errors == pytest.approx(np.sqrt(np.diag(gradient @ fit.vcov @ gradient.T)), rel=0.01)
    without = replace(fit, roots=(0 * fit.roots[0],))
    assert marginal.marginalise(problem, without)[0] == pytest.approx(fit.coefficients, abs=1e-4)


def test_gee_and_the_model_made_marginal_estimate_the_same_thing():
    condition = marginal.Marginal(**BINARY | {"clusters": 200})
    sample = drawn(condition)
    gee, ours = (fitted(condition, sample, name) for name in ("gee", "logistic_ml"))
    assert (np.abs(gee.estimate - ours.estimate) < gee.se).all()
    assert list(ours.se) == pytest.approx(list(gee.se), rel=0.25)

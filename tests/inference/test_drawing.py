import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import latentscale as ls
from latentscale.errors import LimitError


@pytest.mark.parametrize("outcome", ["rating", "passed"])
@pytest.mark.parametrize(("new_clusters", "kind"), [(True, "population"), (False, "cluster")])
def test_draws_have_the_predicted_probabilities(survey, outcome, new_clusters, kind):
    fit = ls.fit(f"{outcome} ~ x + (1 + x | group)", survey, link="cloglog", points=3)
    draws, predicted = fit.simulate(500, new_clusters=new_clusters, seed=0), fit.predict(kind=kind)
    for category in fit.categories:
        gaps = (draws == category).mean(axis=1) - predicted[category]
        assert abs(gaps.mean()) < 0.01 and gaps.std() < 0.025


def test_draws_keep_the_labels_and_can_be_refitted(load):
    labels, data = ["vile", "poor", "fair", "good", "fine"], load("wine")
    data["rating"] = np.array(labels)[data["rating"] - 1]
    fit = ls.fit("rating ~ temp + (1 | judge)", data, order=labels)
    draws = fit.simulate(2, seed=1)
    assert draws.equals(fit.simulate(2, seed=1)) and not draws[0].equals(draws[1])
    assert ls.fit(fit.formula, data.assign(rating=draws[0])).categories == labels
    with pytest.raises(LimitError, match="fewer draws"):
        fit.simulate(10**9)


@pytest.mark.parametrize("family", ["binary", "ordinal", "linear"])
def test_residuals_are_normal_under_the_model_and_show_a_missing_square(family):
    rng = np.random.default_rng(6)
    x, g = rng.normal(size=4000), np.arange(4000) // 4
    latent = x + 0.6 * x**2 + rng.normal(size=1000)[g] + rng.normal(size=4000)
    cuts = {"binary": [0.5], "ordinal": [-0.5, 0.5, 2]}
    y = np.digitize(latent, cuts[family]) if family in cuts else latent
    data = pd.DataFrame({"y": y, "x": x, "square": x**2, "g": g})
    right, wrong = (
        ls.fit(
            f"y ~ {terms} + (1 | g)",
            data,
            family=family,
            link="probit" if family in cuts else "logit",
        ).residuals()
        for terms in ("x + square", "x")
    )
    assert stats.kstest(right, "norm").pvalue > 0.05
    assert_allclose(right.corr(data["square"]), 0, atol=0.04)
    assert wrong.corr(data["square"]) > 0.15

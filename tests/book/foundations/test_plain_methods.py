"""What the Foundations chapters teach is what the library computes."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import expit

import latentscale as ls
from latentscale.book.foundations import checks, coarsening, pql
from latentscale.book.foundations.cluster import clusters_of
from latentscale.estimators.results import linear_predictor

FORMULA = "y ~ x + (1 | g)"


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(3)
    g, x = np.repeat(range(60), 5), rng.normal(size=300)
    latent = x + rng.normal(0, 1.5, 60)[g] + rng.logistic(size=300)
    return pd.DataFrame({"y": latent > 0, "rating": np.digitize(latent, [-1, 1]), "x": x, "g": g})


@pytest.mark.parametrize("points", [1, 3, 7])
def test_the_clusters_likelihoods_multiply_to_the_fits(data, points):
    fit = ls.fit(FORMULA, data, points=points)
    assert sum(np.log(one.likelihood(points)) for one in clusters_of(fit)) == approx(fit.llf)


def test_both_rules_approach_the_exact_integral(data):
    one = clusters_of(ls.fit(FORMULA, data))[0]
    assert one.likelihood(80, adaptive=False) == approx(one.exact, rel=1e-6)
    assert one.likelihood(40) == approx(one.exact, rel=1e-8)


def test_the_librarys_pql_is_a_fixed_point_of_the_chapters_round(data):
    fit = ls.fit(FORMULA, data, method="pql")
    problem, fitted = fit.design.problem, fit.estimate
    eta = linear_predictor(problem, fitted, fitted.modes)
    p = expit(eta)
    w, codes = p * (1 - p), problem.factors[0].codes
    beta, _, variance = pql.weighted_reml(eta + (problem.y - p) / w, w, problem.x, codes)
    assert beta == approx(fit.params.to_numpy(), abs=1e-4)
    assert variance == approx(fit.random_cov["g"].iloc[0, 0], abs=1e-4)


def test_attenuation_fades_as_categories_are_added(data):
    table = coarsening.attenuation(ls.fit("rating ~ x + (1 | g)", data), [2, 50], 20, seed=0)
    means = table.pivot(index="categories", columns="share", values="mean")
    assert (means.loc[2] < 0.8).all()
    assert means.loc[50].tolist() == approx([1, 1], abs=0.1)


@pytest.mark.parametrize("stored", checks.FROM_R, ids=lambda stored: stored.case)
def test_the_quoted_figures_are_those_of_the_references(stored):
    file = Path(__file__).parents[2] / "reference" / "fits" / f"{stored.case}.json"
    case = json.loads(file.read_text(encoding="utf-8"))
    variances = {f"Variance, {name}": own["cov"][0][0] for name, own in case["random"].items()}
    values = case["fixed"] | variances | {"Log-likelihood": case["loglik"]}
    assert stored.values == approx({name: values[name] for name in stored.values}, abs=1e-6)
    assert stored.formula == case["formula"]
    assert stored.program.startswith(case["peer"])

"""The book's rule for the estimator, against `advise` in the cells of Table 7.

Each run tries yes/no answers in 25 clusters of 5. With LATENTSCALE_ALL_CELLS=1 it tries all cells.
"""

import os
from itertools import product

import pandas as pd
import pytest

import latentscale as ls
from latentscale.advice.trials import LABELS
from latentscale.book import choosing
from latentscale.book.bauer_sterba.design import CATEGORY_WEIGHTS, COVARIANCES
from latentscale.book.bauer_sterba.recommendations import SITUATIONS
from latentscale.book.findings import ML, PENALISED, PQL

CELLS = list(product(*SITUATIONS.values())) if os.environ.get("LATENTSCALE_ALL_CELLS") else []


def advised(clusters, size, variances, categories):
    (intercept, both), (_, slope) = COVARIANCES[variances]
    weights = CATEGORY_WEIGHTS[categories, "balanced" if categories == 2 else "bell"]
    return ls.advise(
        clusters=clusters,
        cluster_size=size,
        probabilities=[weight / sum(weights) for weight in weights],
        effects={"within": 1, "between": 1, "interaction": 1},
        intercept_variance=intercept,
        slope_variance=slope,
        correlation=both / (intercept * slope) ** 0.5,
        curve=[],
        replications=300,
        progress=False,
    )


@pytest.mark.parametrize(("variances", "icc"), [("small", 0.13), ("medium", 0.33), ("large", 0.72)])
def test_advise_names_the_rules_estimator_for_25_clusters_of_5(variances, icc):
    method = advised(25, 5, variances, 2).recommendation.method
    assert f"logistic_{method}" == choosing.estimator_for(25, 5, 2, icc)


@pytest.mark.parametrize("cell", CELLS, ids=str)
def test_advise_names_the_rules_estimator_or_a_near_tie(cell):
    clusters, size, _, categories = (choosing.TYPICAL[level] for level in cell)
    advice, ours = advised(clusters, size, cell[2], categories), choosing.choice_in(cell)
    ours, theirs = ours.removeprefix("logistic_"), advice.recommendation.method
    mse = advice.performance["mse"].xs("within", level="parameter")
    assert f"Faults of {LABELS[ours]}:" not in advice.recommendation.reason
    assert 1 / choosing.MARGIN < mse[ours] / mse[theirs] < choosing.MARGIN


@pytest.mark.parametrize(
    ("change", "wrong"),
    [({}, False), ({"mse": 0.2}, True), ({"relative_bias": 0.2}, True), ({"coverage": 0.8}, True)],
)
def test_the_books_check_of_the_rule_can_fail(change, wrong):
    cell = {"clusters": 200, "cluster_size": 20, "random_effect_size": "small", "categories": 5}
    measures = {"relative_bias": 0.0, "bias": 0.0, "mse": 0.1, "coverage": 0.95}
    sound = cell | measures | {f"{name}_mcse": 0.001 for name in measures}
    sound |= {"parameter": "gamma10", "truth": 1.0, "n_coverage": 500}
    rows = [sound | {"estimator": name} for name in (PQL, PENALISED)]
    chosen = choosing.assess(pd.DataFrame([*rows, sound | change | {"estimator": ML}]))
    assert chosen[["estimator", "wrong"]].to_numpy().tolist() == [[ML, wrong]]

"""The paper's own design, by which results are known to be comparable with print."""

import itertools
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from latentscale.book.findings import LINEAR, ML, PQL
from latentscale.simulation.bauer_sterba import Population

PAPER = "Bauer and Sterba (2011)"
STUDY = "bauer_sterba"
REPLICATIONS = 500

FACTORS = ["clusters", "cluster_size", "random_effect_size", "categories", "shape"]
ESTIMATORS = (LINEAR, PQL, ML)

CLUSTERS = (25, 50, 100, 200)
CLUSTER_SIZES = (5, 10, 20)
COVARIANCES = {
    "small": ((0.5, 0.03), (0.03, 0.08)),
    "medium": ((1.63, 0.2), (0.2, 0.25)),
    "large": ((8.15, 0.5), (0.5, 1.25)),
}
CATEGORY_WEIGHTS = {
    (2, "balanced"): (1, 1),
    (2, "unbalanced"): (1, 3),
    (3, "bell"): (1, 3, 2),
    (3, "skewed"): (1, 2, 3),
    (3, "polarized"): (2, 1, 3),
    (5, "bell"): (1, 3, 5, 4, 2),
    (5, "skewed"): (1, 2, 3, 4, 5),
    (5, "polarized"): (4, 2, 1, 3, 5),
    (7, "bell"): (1, 3, 5, 7, 6, 4, 2),
    (7, "skewed"): (1, 2, 3, 4, 5, 6, 7),
    (7, "polarized"): (6, 4, 2, 1, 3, 5, 7),
}
"""The ordinal ones are our reading: the paper draws them and gives no numbers."""

_SETTINGS = ("gamma10", "gamma01", "gamma11", "x_mean", "w_mean")


def paper_conditions() -> pd.DataFrame:
    """A row of `FACTORS` for each cell of the paper's design."""
    cells = itertools.product(CLUSTERS, CLUSTER_SIZES, COVARIANCES, CATEGORY_WEIGHTS)
    return pd.DataFrame([(*first, *outcome) for *first, outcome in cells], columns=FACTORS)


@cache
def paper_population(random_effect_size: str, categories: int, shape: str) -> Population:
    """The paper's data-generating model at these levels."""
    weights = CATEGORY_WEIGHTS[categories, shape]
    return Population([w / sum(weights) for w in weights], COVARIANCES[random_effect_size])


def is_in_paper(condition: Mapping[str, Any]) -> bool:
    """Whether a condition has the paper's levels, and the paper's values behind their names."""
    clusters, size, variances, categories, shape = (condition[name] for name in FACTORS)
    if not (
        clusters in CLUSTERS
        and size in CLUSTER_SIZES
        and variances in COVARIANCES
        and (categories, shape) in CATEGORY_WEIGHTS
    ):
        return False
    paper = paper_population(variances, categories, shape)
    settings = [condition[name] for name in _SETTINGS]
    return (
        condition.keys() <= {*FACTORS, *_SETTINGS, "covariance", "probabilities"}
        and settings == [*paper.coefficients, paper.x_mean, paper.w_mean]
        and np.array_equal(condition["covariance"], paper.covariance)
        and np.allclose(condition["probabilities"], paper.probabilities, rtol=0, atol=1e-4)
    )

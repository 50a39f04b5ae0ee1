"""What a linear model recovers when a known latent response is cut into few categories."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from latentscale.estimators import LINKS, estimate
from latentscale.inference import Fit
from latentscale.inference.variance import latent_variance
from latentscale.study.measures import summarise


def attenuation(truth: Fit, categories: Sequence[int], samples: int, seed: int) -> pd.DataFrame:
    """The linear model's R-squared and ICC as shares of the latent ones, by number of categories.

    y* is drawn from `truth`, an ordinal fit with a random intercept, and cut into equally
    frequent categories. Neither share depends on how the scores are scaled.
    """
    problem, fitted = truth.design.problem, truth.estimate
    (factor,), link = problem.factors, LINKS[truth.link]

    def shares(response: np.ndarray) -> dict[str, float]:
        linear = problem.as_linear(response.astype(float))
        parts = latent_variance(linear, estimate(linear))
        return {"R²": parts.marginal_r_squared, "ICC": parts.icc[0]}

    rng, rows = np.random.default_rng(seed), []
    for _ in range(samples):
        effects = rng.normal(0, fitted.covariances[0][0, 0] ** 0.5, factor.n_clusters)
        latent = problem.x @ fitted.coefficients + effects[factor.codes]
        latent += link.ppf(rng.random(len(latent)))
        whole = shares(latent)
        for count in categories:
            cut = shares(pd.qcut(latent, count, labels=False))
            rows += [(count, name, cut[name] / whole[name]) for name in whole]
    table = pd.DataFrame(rows, columns=["categories", "share", "estimate"])
    return summarise(table, ["share", "categories"])

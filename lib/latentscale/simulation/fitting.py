"""Fit a simulated sample by a named estimator, and report it as rows of a study's results."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from time import process_time
from typing import Any, NamedTuple

import numpy as np

from latentscale.errors import StudyError
from latentscale.estimators import Estimate, Family, estimate
from latentscale.inference.standardisation import residual_factor
from latentscale.simulation.bauer_sterba import (
    DISPERSIONS,
    FIXED_EFFECTS,
    Population,
    Sample,
    dispersions,
)
from latentscale.simulation.own_fits import Numbers, own_fit, with_interval
from latentscale.statuses import CONVERGED

_NAN = math.nan


@dataclass(frozen=True)
class Estimator:
    """A way to fit a sample: `method` and `options` are passed to `estimators.estimate`."""

    family: Family
    method: str
    options: Mapping[str, Any] = field(default_factory=dict)
    link: str = "logit"

    def check(self, categories: int) -> None:
        """Refuse an outcome that it cannot fit."""
        if self.family == "binary" and categories != 2:
            raise StudyError(f"{self.method} is for binary outcomes, not {categories} categories.")


ESTIMATORS = {
    # The paper's three. SAS bounds the variances at zero and leaves the covariance free.
    "linear_reml": Estimator("linear", "reml", {"covariance": "sas"}),
    "logistic_pql": Estimator("ordinal", "pql", {"covariance": "sas"}),
    "logistic_ml": Estimator("ordinal", "ml", {"points": 15}),
    # The first two again, with the covariance matrix kept valid.
    "linear_reml_psd": Estimator("linear", "reml"),
    "logistic_pql_psd": Estimator("ordinal", "pql"),
    "logistic_pql_ml": Estimator("ordinal", "pql-ml", {"covariance": "sas"}),
    "logistic_mql": Estimator("ordinal", "mql", {"covariance": "sas"}),
    "logistic_pql2": Estimator("binary", "pql2", {"covariance": "sas"}),
    "logistic_laplace": Estimator("ordinal", "ml", {"points": 1}),
    "logistic_ml_mean": Estimator("ordinal", "ml", {"points": 15, "adaptation": "mean"}),
    "logistic_ml_fixed": Estimator("ordinal", "ml", {"points": 15, "adaptation": "none"}),
    "logistic_penalised": Estimator("ordinal", "penalised", {"points": 15}),
    "probit_pql": Estimator("ordinal", "pql", {"covariance": "sas"}, "probit"),
    "probit_ml": Estimator("ordinal", "ml", {"points": 15}, "probit"),
}


class Row(NamedTuple):
    """One parameter of one fit. `pandas.DataFrame` turns a list of these into a study's results."""

    replication: int
    estimator: str
    parameter: str
    truth: float
    estimate: float
    se: float
    ci_low: float
    ci_high: float
    """With `ci_low`, the 95% Wald interval. The dispersions have none, and no `se`."""
    converged: bool
    status: str
    empty_category: bool
    """The sample lacks a category. It is fitted on those that it has, and its thresholds, which no
    longer match the population's, are missing."""
    cpu_seconds: float
    """Of the whole fit, the same in each of its rows."""


def fit_rows(
    population: Population,
    sample: Sample,
    name: str,
    replication: int,
    estimators: Mapping[str, Estimator | Callable[..., Any]] = ESTIMATORS,
) -> list[Row]:
    """Fit `sample` by the estimator called `name`, on the scale of the population's latent error.

    Linear estimates are multiplied by sqrt(variance of that error / residual variance), and have
    no thresholds. A fit under another link is rescaled by the ratio of the two errors' SDs. A
    fit that did not converge has its rows too, with its status. For an estimator that is a
    function, see `own_fits.own_fit`.
    """
    estimator, truth = estimators[name], population.truth
    if isinstance(estimator, Estimator):
        estimator.check(sample.categories)
    linear = isinstance(estimator, Estimator) and estimator.family == "linear"
    names = (*FIXED_EFFECTS, *DISPERSIONS) if linear else truth
    found: dict[str, Numbers] = dict.fromkeys(names, with_interval(_NAN))
    status, started = "failed", process_time()
    if sample.n_observed > 1 and isinstance(estimator, Estimator):
        problem = sample.problem(estimator.family, estimator.link)
        fit = estimate(problem, estimator.method, **estimator.options)
        status, (values, errors) = fit.record.status, _on_latent_scale(fit, estimator, population)
        found = dict(zip(names, map(with_interval, values, errors), strict=True))
    elif sample.n_observed > 1 and callable(estimator):
        status, own = own_fit(estimator, name, population, sample)
        found |= own
    seconds, empty = process_time() - started, sample.n_observed < sample.categories
    return [
        Row(replication, name, parameter, truth[parameter], *numbers,
            status in CONVERGED, status, empty, seconds)
        for parameter, numbers in found.items()
    ]  # fmt: skip


def _on_latent_scale(
    fit: Estimate, estimator: Estimator, population: Population
) -> tuple[list[float], list[float]]:
    """Estimates and standard errors in the order of `Population.truth`."""
    scale, layout = residual_factor(fit, population.link), fit.layout
    with np.errstate(invalid="ignore"):
        values, errors = scale * fit.vector, scale * fit.standard_errors
    slopes = slice(layout.fixed.stop - len(FIXED_EFFECTS), layout.fixed.stop)
    cuts, cut_errors = values[layout.thresholds].tolist(), errors[layout.thresholds].tolist()
    if estimator.family == "binary":
        cuts, cut_errors = [-values[layout.coefficients][0]], [errors[layout.coefficients][0]]
    elif estimator.family == "ordinal" and len(cuts) != len(population.thresholds):
        cuts = cut_errors = [_NAN] * len(population.thresholds)
    return (
        [*values[slopes].tolist(), *dispersions(scale**2 * fit.covariances[0]), *cuts],
        [*errors[slopes].tolist(), *[_NAN] * len(DISPERSIONS), *cut_errors],
    )

"""Draw a scenario's samples and fit them."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from latentscale.advice.request import Request
from latentscale.advice.scenario import Scenario
from latentscale.arrays import Floats
from latentscale.errors import LimitError
from latentscale.estimators import Problem, estimate
from latentscale.estimators.problem import is_estimable
from latentscale.inference.standardisation import residual_factor
from latentscale.statuses import CONVERGED
from latentscale.study.streams import stream
from latentscale.uncertainty.intervals import Uncertain, wald_columns

LABELS = {"linear": "Linear REML", "pql": "PQL", "ml": "ML", "penalised": "Penalised ML"}
"""The estimators compared. All but the first are values of `fit`'s `method`."""


def simulate(
    scenario: Scenario,
    request: Request,
    clusters: int,
    replications: int,
    estimators: Sequence[str],
    advance: Callable[[], None],
) -> pd.DataFrame:
    """A row per replication, estimator and parameter. Every estimator fits the same samples."""
    names, fits = list(scenario.truth), []
    for replication in range(1, replications + 1):
        problem = scenario.draw(clusters, stream(request.seed, replication, str(clusters)))
        estimable = is_estimable(problem)
        for name in estimators:
            result = _fit(scenario, problem, name, request.points) if estimable else None
            fits.append(result or ("failed", *np.full((2, len(names)), np.nan)))
        advance()
    statuses, values, errors = zip(*fits, strict=True)
    index = pd.MultiIndex.from_product(
        [[clusters], range(1, replications + 1), estimators, names],
        names=["clusters", "replication", "estimator", "parameter"],
    )
    status = np.repeat(statuses, len(names))
    return index.to_frame(index=False).assign(
        truth=np.tile(list(scenario.truth.values()), len(fits)),
        **wald_columns(Uncertain(np.concatenate(values), np.concatenate(errors)), request.alpha),
        status=status,
        converged=np.isin(status, CONVERGED),
    )


def _fit(
    scenario: Scenario, problem: Problem, name: str, points: int | None
) -> tuple[str, Floats, Floats] | None:
    """Status, estimates and standard errors in the order of `Scenario.truth`."""
    if name == "linear":
        fit = estimate(problem.as_linear(problem.y.astype(float)))
    else:
        try:
            fit = estimate(problem, name, points=None if name == "pql" else points)
        except LimitError:
            if points:
                raise
            return None  # this sample needs more nodes than the limit, so `fit` would refuse it
    scale = residual_factor(fit, scenario.link)
    places = np.r_[fit.layout.coefficients][-len(scenario.coefficients) :]
    places = places[[column in scenario.effects for column in scenario.coefficients]]
    with np.errstate(invalid="ignore"):
        spreads, errors = np.sqrt(fit.covariances[0].diagonal()), fit.standard_errors[places]
    return (
        fit.record.status,
        scale * np.concatenate([fit.vector[places], spreads]),
        scale * np.concatenate([errors, np.full(len(spreads), np.nan)]),
    )

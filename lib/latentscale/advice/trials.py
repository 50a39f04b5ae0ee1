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
from latentscale.uncertainty.sampling import Sampling

LABELS = {"linear": "Linear REML", "pql": "PQL", "ml": "ML", "penalised": "Penalised ML"}
"""The estimators compared. All but the first are values of `fit`'s `method`."""

_Result = tuple[str, Floats, Floats, Floats]
"""A status, then estimates, errors and degrees of freedom in the order of `Scenario.truth`."""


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
            fits.append(_fit(scenario, problem, name, request) if estimable else _failure(scenario))
        advance()
    statuses, *numbers = zip(*fits, strict=True)
    index = pd.MultiIndex.from_product(
        [[clusters], range(1, replications + 1), estimators, names],
        names=["clusters", "replication", "estimator", "parameter"],
    )
    status = np.repeat(statuses, len(names))
    return index.to_frame(index=False).assign(
        truth=np.tile(list(scenario.truth.values()), len(fits)),
        **wald_columns(Uncertain(*map(np.concatenate, numbers)), request.alpha),
        status=status,
        converged=np.isin(status, CONVERGED),
    )


def _failure(scenario: Scenario, status: str = "failed") -> _Result:
    blank = np.full(len(scenario.truth), np.nan)
    return status, blank, blank, blank


def _fit(scenario: Scenario, problem: Problem, name: str, request: Request) -> _Result:
    points = request.points
    if name == "linear":
        fit = estimate(problem := problem.as_linear(problem.y.astype(float)))
    else:
        try:
            fit = estimate(problem, name, points=None if name == "pql" else points)
        except LimitError:
            if points:
                raise
            return _failure(scenario)  # it needs more nodes than the limit: `fit` would refuse it
    if not fit.record.converged:
        return _failure(scenario, fit.record.status)
    scale = residual_factor(fit, scenario.link)
    places = np.r_[fit.layout.coefficients][-len(scenario.coefficients) :]
    places = places[[column in scenario.effects for column in scenario.coefficients]]
    effects = Sampling(request.inference).error_of(problem, fit)[places]
    spreads = np.sqrt(fit.covariances[0].diagonal())
    blank = np.full(len(spreads), np.nan)
    return (
        fit.record.status,
        scale * np.concatenate([effects.value, spreads]),
        scale * np.concatenate([effects.se, blank]),
        np.concatenate([effects.df, blank]),
    )

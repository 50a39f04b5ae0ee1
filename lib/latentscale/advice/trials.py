"""Draw a scenario's samples and fit them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from latentscale.advice.request import Request
from latentscale.advice.scenario import Scenario
from latentscale.arrays import Floats
from latentscale.estimators import Problem, estimate
from latentscale.estimators.problem import is_estimable
from latentscale.inference.standardisation import residual_factor
from latentscale.statuses import CONVERGED
from latentscale.study.streams import stream
from latentscale.uncertainty.delta import Uncertain
from latentscale.uncertainty.intervals import wald_columns
from latentscale.uncertainty.joint import joint_test
from latentscale.uncertainty.sampling import Sampling

LABELS = {"linear": "Linear REML", "pql": "PQL", "ml": "ML", "penalised": "Penalised ML"}
"""The estimators compared. All but the first are values of `fit`'s `method`."""


class _Result(NamedTuple):
    """One fit. The arrays are in the order of `Scenario.truth`."""

    status: str
    estimates: Floats
    errors: Floats
    df: Floats
    p_value: float = np.nan
    """Of the tested effect or term."""
    signal: float = np.nan
    """The true size of what is tested, in this fit's standard errors."""


def simulate(
    scenario: Scenario,
    request: Request,
    tested: str,
    clusters: int,
    replications: int,
    estimators: Sequence[str],
    advance: Callable[[], None],
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row per replication, estimator and parameter; and one per fit, with its test.

    Every estimator fits the same samples.
    """
    names, fits, hypothesis = list(scenario.truth), [], scenario.hypothesis(tested)
    for replication in range(1, replications + 1):
        problem = scenario.draw(clusters, stream(request.seed, replication, str(clusters)))
        estimable = is_estimable(problem)
        for name in estimators:
            fits.append(
                _fit(scenario, problem, name, request, hypothesis)
                if estimable
                else _failure(scenario)
            )
        advance()
    statuses, *numbers, p_values, signals = zip(*fits, strict=True)
    index = pd.MultiIndex.from_product(
        [[clusters], range(1, replications + 1), estimators, names],
        names=["clusters", "replication", "estimator", "parameter"],
    )
    status = np.repeat(statuses, len(names))
    rows = index.to_frame(index=False).assign(
        truth=np.tile(list(scenario.truth.values()), len(fits)),
        **wald_columns(Uncertain(*map(np.concatenate, numbers)), request.alpha),
        status=status,
        converged=np.isin(status, CONVERGED),
    )
    tests = rows.iloc[:: len(names)][["clusters", "estimator"]]
    return rows, tests.assign(significant=np.less(p_values, request.alpha), signal=signals)


def _failure(scenario: Scenario, status: str = "failed") -> _Result:
    blank = np.full(len(scenario.truth), np.nan)
    return _Result(status, blank, blank, blank)


def _fit(
    scenario: Scenario, problem: Problem, name: str, request: Request, hypothesis: Floats
) -> _Result:
    if name == "linear":
        fit = estimate(problem := problem.as_linear(problem.y.astype(float)))
    else:
        fit = estimate(problem, name, points=None if name == "pql" else request.points)
    if not fit.record.converged:
        return _failure(scenario, fit.record.status)
    scale = residual_factor(fit, scenario.link)
    places = np.r_[fit.layout.coefficients][-len(scenario.coefficients) :]
    coefficients = Sampling(request.inference).error_of(problem, fit)[places]
    effects = coefficients[[column in scenario.effects for column in scenario.coefficients]]
    tested = coefficients.dot(hypothesis) * scale
    test, truth = joint_test(tested), hypothesis @ list(scenario.coefficients.values())
    spreads = np.sqrt(np.concatenate([one.diagonal() for one in fit.covariances]))
    blank = np.full(len(spreads), np.nan)
    return _Result(
        fit.record.status,
        scale * np.concatenate([effects.value, spreads]),
        scale * np.concatenate([effects.se, blank]),
        np.concatenate([effects.df, blank]),
        *(
            (test.p_value, np.sqrt(truth @ np.linalg.solve(tested.covariance, truth)))
            if test
            else ()
        ),
    )

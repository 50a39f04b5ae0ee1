"""How uncertain a prediction for a given cluster is (Booth and Hobert, 1998).

The error of x'b + z'u has two parts: the spread of u given the data, and the sampling error of
the parameters, to which the predicted u responds. A high intercept goes with low predicted
effects, so leaving that response out would overstate the error. The covariances of the random
effects are taken as known.
"""

from dataclasses import replace

import numpy as np

from latentscale.arrays import Floats
from latentscale.estimators import LINKS
from latentscale.estimators.problem import Problem
from latentscale.estimators.results import Estimate
from latentscale.estimators.several_factors.sparse import SparseSystem
from latentscale.inference.probabilities import direction, linear_predictor, locations

_DIFFERENCE = 1e-5


def random_part_error(problem: Problem, estimate: Estimate, rows: Problem) -> tuple[Floats, Floats]:
    """For m `rows` in the clusters of `problem`, the error of the predicted z'u.

    Returns
    -------
    variance : (m,) given the data and the parameters.
    response : (m, len(vector)) derivatives by the parameters.
    """
    n, m = len(problem.x), len(rows.x)
    # With the new rows in the system at no weight, it yields their variances whatever their
    # combination of clusters.
    system = SparseSystem(
        [
            replace(old, codes=np.append(old.codes, new.codes), z=np.vstack([old.z, new.z]))
            for old, new in zip(problem.factors, rows.factors, strict=True)
        ]
    )
    system.set_roots(estimate.roots)
    information, by_parameter = _score_derivatives(problem, estimate)
    system.factorise(np.pad(information, (0, m)))
    response = system.solve(system.collect(np.pad(by_parameter, ((0, m), (0, 0)))))
    return system.leverages()[0][n:], system.design[n:] @ response


def _score_derivatives(problem: Problem, estimate: Estimate) -> tuple[Floats, Floats]:
    """(n,) minus the derivative of each row's score by eta, and (n, P) those by the parameters."""
    eta = linear_predictor(problem, estimate, estimate.modes)
    below, above = (_scores(problem, estimate, eta + h) for h in (-_DIFFERENCE, _DIFFERENCE))
    information = np.maximum(below - above, 0) / (2 * _DIFFERENCE)
    by_parameter = np.zeros((len(eta), len(estimate.vcov)))
    by_parameter[:, estimate.coefficient_slice] = -information[:, None] * problem.x
    cuts = estimate.thresholds.size
    for cut, step in enumerate(_DIFFERENCE * np.eye(cuts)):
        below, above = (
            _scores(problem, replace(estimate, thresholds=estimate.thresholds + h), eta)
            for h in (-step, step)
        )
        by_parameter[:, cut] = (above - below) / (2 * _DIFFERENCE)
        if problem.nominal is not None:
            own = slice(cuts + cut, estimate.coefficient_slice.start, cuts)
            by_parameter[:, own] = -by_parameter[:, [cut]] * problem.nominal
    return information, by_parameter


def _scores(problem: Problem, estimate: Estimate, eta: Floats) -> Floats:
    """(n,) derivative of each row's log-likelihood by its linear predictor."""
    if problem.family == "linear":
        return problem.frequencies * (problem.y - eta) / estimate.residual_variance
    ends = np.pad(
        locations(problem, estimate, eta), ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf)
    )
    rows, y = np.arange(len(eta)), problem.y.astype(np.int64)
    interval = 1 - y if problem.family == "binary" else y
    _, upper, lower = LINKS[problem.link].interval(ends[rows, interval + 1], ends[rows, interval])
    return direction(problem) * problem.frequencies * (upper - lower)

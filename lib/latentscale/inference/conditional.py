"""How uncertain a prediction for a given cluster is (Booth and Hobert, 1998).

The error of x'b + z'u has two parts: the spread of u given the data, and the sampling error of
the parameters, to which the predicted u responds. A high intercept goes with low predicted
effects, so leaving that response out would overstate the error. The covariances of the random
effects are taken as known here: see `excess_variance`.
"""

from dataclasses import replace

import numpy as np

from latentscale.arrays import Floats
from latentscale.estimators import LINKS, Estimate, Problem
from latentscale.estimators.results import error_sds, linear_predictor
from latentscale.estimators.several_factors.sparse import SparseSystem
from latentscale.inference.parameters import Parameters
from latentscale.inference.probabilities import by_parameters, locations
from latentscale.uncertainty.predicted_effects import excess_variance


def cluster_error(fit: Parameters, rows: Problem) -> tuple[Floats, Floats]:
    """`random_part_error` and, under small-sample inference, what the variances' own error adds."""
    variance, response = random_part_error(fit.design.problem, fit.estimate, rows)
    if fit.sampling.small_sample and fit.estimate.layout.fixed.stop:
        variance = variance + excess_variance(fit.design.problem, fit.estimate, rows)
    return variance, response


def random_part_error(problem: Problem, estimate: Estimate, rows: Problem) -> tuple[Floats, Floats]:
    """For m `rows` in the clusters of `problem`, the error of the predicted z'u.

    Returns its (m,) variance given the data and the parameters, and its (m, len(vector))
    derivatives by the parameters.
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
    weights = problem.likelihood_weights
    if problem.is_linear:
        information = weights / estimate.residual_variance / error_sds(problem, estimate) ** 2
        by_cuts, by_log_sd = None, (-2 * information * (problem.y - eta))[:, None]
    else:
        cuts = locations(problem, estimate, eta)
        ends = np.pad(cuts, ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))
        rows, y = np.arange(len(eta)), problem.mirrored(problem.y)
        sds, own = error_sds(problem, estimate), np.array([ends[rows, y + 1], ends[rows, y]])
        of_log, slopes = weights * LINKS[problem.link].cut_derivatives(*own / sds) / sds
        slopes /= sds
        stretch = of_log.sum(axis=0) - (np.nan_to_num(own, posinf=0, neginf=0) * slopes).sum(axis=0)
        by_log_sd = problem.sign * stretch[:, None]
        information, by_ends = np.maximum(slopes.sum(axis=0), 0), np.zeros_like(ends)
        by_ends[rows, y + 1], by_ends[rows, y] = slopes
        by_cuts = by_ends[:, None, 1:-1]
    by_parameter = by_parameters(
        problem, estimate.layout, -information[:, None], by_cuts, by_log_sd
    )
    return information, by_parameter[:, 0]

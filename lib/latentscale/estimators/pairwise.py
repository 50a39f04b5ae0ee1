"""The weighted likelihood of pairs of rows (Rao, Verret and Hidiroglou, 2013).

Weights inside a cluster's integral bias a fit when the cluster has few rows. Here every two rows of
a cluster, and every row alone, are a cluster of their own with the weight

    w_j w_i|j w_k|j,

which is one over their chance of being sampled if rows are drawn independently. No weight is left
inside an integral, so the sum estimates the population's whatever the clusters' sizes.
"""

from dataclasses import replace

import numpy as np

from latentscale.arrays import Floats, Ints
from latentscale.estimators.problem import Factor, Problem
from latentscale.estimators.results import Estimate, linear_predictor
from latentscale.estimators.several_factors.laplace import SparseLaplace
from latentscale.estimators.several_factors.sparse import SparseSystem
from latentscale.estimators.standard_form import StandardForm


def in_pairs(problem: Problem) -> tuple[Problem, Ints]:
    """The problem whose likelihood is the pairwise one, and the source of each of its rows."""
    assert problem.pair_weights is not None
    (factor,), within = problem.factors, problem.pair_weights / problem.pair_weights.mean()
    order = np.argsort(factor.codes, kind="stable")
    later = np.cumsum(np.bincount(factor.codes))[factor.codes[order]] - np.arange(len(order)) - 1
    first = np.repeat(np.arange(len(order)), later)
    second = first + 1 + np.arange(len(first)) - np.repeat(np.cumsum(later) - later, later)
    rows = np.append(order, order[np.column_stack([first, second])])
    codes = np.append(np.arange(len(order)), len(order) + np.arange(len(first)).repeat(2))
    weights = np.append(within[order], within[order[first]] * within[order[second]])
    if factor.weights is not None:
        weights *= factor.weights[factor.codes[np.append(order, order[first])]]
    weights *= len(order) / weights.sum()
    once = np.append(problem.average_weights[order], np.zeros(2 * len(first)))  # for averages
    return on_pairs(problem, rows, Factor(codes, np.empty(0), weights=weights), once), rows


def on_pairs(problem: Problem, rows: Ints, pairs: Factor, averaging: Floats | None) -> Problem:
    """A model on these rows, with the clusters of `pairs` and these `population_weights`."""
    taken = replace(problem, pair_weights=None, sampling_weights=None).take(rows)
    factors = tuple(replace(f, codes=pairs.codes, weights=pairs.weights) for f in taken.factors)
    return replace(taken, factors=factors, population_weights=averaging)


def with_own_clusters(problem: Problem, fitted: Estimate) -> Estimate:
    """A fit of the pairs, with the predicted effects of the problem's own clusters."""
    form = StandardForm(problem)
    if not fitted.record.converged:
        return form.failure(fitted.record)
    if problem.is_linear:
        system, weights = SparseSystem(problem.factors), problem.likelihood_weights
        system.set_roots(fitted.roots)
        system.factorise(weights := weights / fitted.residual_variance)
        pull = system.collect(weights * (problem.y - linear_predictor(problem, fitted)))
        modes, spreads, _ = system.random_effects(system.solve(pull))
        return replace(fitted, modes=tuple(modes), mode_covariances=tuple(spreads))
    effects = SparseLaplace(form).conditional_modes(phi := form.locate(fitted))
    own = form.estimate(phi, np.eye(len(phi)), effects, loglik=None, record=fitted.record)
    return replace(fitted, modes=own.modes, mode_covariances=own.mode_covariances)

"""The linear mixed model that agrees with a fit to second order, at its predicted random effects.

A row whose log-probability has the slope s and the curvature W in eta acts as a normal observation

    z'u + s / W,   with the variance 1 / W,

of its random part. Such a model is cheap, and has a restricted likelihood. That differs from the
full one by -1/2 log|X' inverse(V) X|, which is the adjustment of Cox and Reid (1987). The weights
are held still. If they followed the estimates, which all grow with the variance, every row-level
term would seem to cost the variance a degree of freedom.

X holds the terms that *locate* a row: the coefficients' columns, and each shift that all the
thresholds make together. A linear fit is its own approximation.
"""

from collections.abc import Iterator
from copy import copy
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from latentscale.arrays import Floats
from latentscale.estimators.clusters import sort_by_cluster, take
from latentscale.estimators.gaussian import CholeskyRule, GaussianLikelihood
from latentscale.estimators.kernels.gaussian import cluster_sums
from latentscale.estimators.newton import INFEASIBLE, Ascent, Evaluation, exact_hessian, maximise
from latentscale.estimators.results import Estimate, linear_predictor
from latentscale.estimators.several_factors.gaussian import SparseGaussian
from latentscale.estimators.several_factors.sparse import SparseSystem
from latentscale.estimators.several_factors.weighted import system_for
from latentscale.estimators.standard_form import StandardForm

_LEAST_CURVATURE = 1e-6  # keeps s / W finite in a row that the fit finds all but impossible
_NONE_WITHIN = 1e-10  # share of a column's sum of squares


class Stratum(NamedTuple):
    """The fixed terms that one random term can imitate, as cluster-level ones do an intercept."""

    directions: Floats
    """(p, k) combinations of the design's columns."""
    clusters: int
    terms: int
    """The random terms of the same factor."""


class NormalApproximation:
    """The approximation to `fitted`. Its parameters theta are the entries of the form's roots.

    Those of a linear model are relative to the residual SD.
    """

    design: Floats
    """(p, n) X."""
    weights: Floats
    """(n,) W."""
    response: Floats
    """(n,) less the fixed part."""
    scores: Floats
    """(n,) each row's weighted s by the problem's own eta; for a binary or ordinal model."""

    def __init__(self, form: StandardForm, fitted: Estimate) -> None:
        self.form, problem = form, form.problem
        self.linear, phi = problem.is_linear, form.locate(fitted)
        _, w, x, self.weights, _ = form.rows
        self.design, self.theta = np.vstack([w, x]), phi[form.layout.random]
        fixed_part = linear_predictor(problem, fitted)
        if self.linear:
            self.response = problem.y - fixed_part
            self.theta = self.theta / fitted.residual_variance**0.5
            return
        random_part = problem.sign * (linear_predictor(problem, fitted, fitted.modes) - fixed_part)
        precisions = form.precisions(phi)
        upper, lower = (cut - precisions * random_part for cut in form.bounds(phi)[:2])
        (by_upper, by_lower), slopes = form.link.cut_derivatives(upper, lower)
        curvature = np.maximum(slopes.sum(axis=0), _LEAST_CURVATURE)
        self.response = random_part - (by_upper + by_lower) / curvature / precisions
        self.weights = self.weights * curvature * precisions**2
        self.scores = problem.sign * self.weights * (self.response - random_part)

    @property
    def embedding(self) -> Floats:
        """(n_fixed, p) the change in phi's fixed part that each column of X stands for."""
        layout, shifts = self.form.layout, len(self.form.rows.w)
        matrix = np.zeros((self.form.n_fixed, len(self.design)))
        for column, cuts in enumerate([layout.thresholds, *layout.nominal][:shifts]):
            matrix[cuts, column] = -1.0
        matrix[layout.coefficients, shifts:] = np.eye(len(self.design) - shifts)
        return matrix

    def freedom(self, restricted: bool) -> float | None:
        """The residual degrees of freedom, or None where the residual variance is known."""
        return self.weights.sum() - len(self.design) * restricted if self.linear else None

    def peak(self, restricted: bool, start: Floats) -> Ascent:
        """Climb the full or the restricted likelihood. The Hessian at the end is exact."""
        likelihood = self._likelihood(restricted)
        if len(self.form.z) > 1:  # where a Hessian costs an evaluation per parameter
            start = maximise(
                likelihood.evaluate, start, tolerance=0.01, max_size=likelihood.largest
            ).point
        objective = partial(exact_hessian, likelihood.evaluate)
        return maximise(objective, start, max_size=likelihood.largest)

    def solve(self, restricted: bool, theta: Floats) -> tuple[Floats, Floats]:
        """X's coefficients, less the fit's, and a (p, p) square root of their covariance."""
        solution = self._likelihood(restricted).solve(theta)
        return solution.coefficients, self._sd(restricted, solution) * solution.root

    def residual_sd(self, restricted: bool, theta: Floats) -> float:
        """The SD to which theta is relative."""
        return self._sd(restricted, self.linear and self._likelihood(restricted).solve(theta))

    def _sd(self, restricted: bool, solution: Any) -> float:
        freedom = self.freedom(restricted)
        return 1.0 if freedom is None else (solution.squares / freedom) ** 0.5

    def restriction(self, phi: Floats) -> Evaluation:
        """What a restricted likelihood adds to the full one, for a binary or ordinal model."""
        own = self.form.layout.random
        value, by_theta, bend, _ = self._reduced.restriction(phi[own])
        if not np.isfinite(value):
            return INFEASIBLE
        gradient, hessian = np.zeros(len(phi)), np.zeros((len(phi), len(phi)))
        gradient[own] = by_theta
        if bend is None:
            return Evaluation(value, gradient)
        hessian[own, own] = bend
        return Evaluation(value, gradient, hessian)

    def precision_times(self, columns: Floats) -> Floats:
        """inverse(V) times (n, k) columns at the fit, with the residual variance taken as 1.

        Rows are multiplied by their clusters' weights, if they have any.
        """
        problem = self.form.problem
        weights = self.weights * problem.overall_weights / problem.likelihood_weights
        weighted = weights[:, None] * columns
        if not self.form.z:
            return weighted
        system = system_for(problem.factors).of(self.form)
        system.set_roots(self.form.roots(self.theta))
        system.factorise(weights)
        absorbed = system.design @ system.solve(system.collect(weighted))
        return weighted - weights[:, None] * absorbed

    def strata(self) -> Iterator[Stratum]:
        """For each random term, the columns that are its multiple within every cluster."""
        shares = self.form.shares
        total = (self.design * shares) @ self.design.T
        whitener = np.linalg.inv(np.linalg.cholesky(total))
        for factor, terms in zip(self.form.problem.factors, self.form.z, strict=True):
            order, starts = sort_by_cluster(factor.codes)
            columns = take(np.vstack([terms, self.design]), order)
            sums = cluster_sums(starts, take(terms * shares, order), columns)
            for term, own in enumerate(sums):
                between = whitener @ own[len(terms) :] / np.sqrt(np.maximum(own[term], 1e-300))
                explained, directions = np.linalg.eigh(between @ between.T)
                imitated = whitener.T @ directions[:, explained > 1 - _NONE_WITHIN]
                yield Stratum(imitated, len(starts) - 1, len(terms))

    def _likelihood(self, restricted: bool) -> Any:
        likelihood = copy(self._reduced)
        likelihood.restricted, likelihood.freedom = restricted, self.freedom(restricted)
        return likelihood

    @cached_property
    def _reduced(self) -> GaussianLikelihood | SparseGaussian:
        form, columns = self.form, np.vstack([self.design, self.response])
        cross = columns * self.weights
        total = cross @ columns.T
        if len(form.z) > 1:
            system = SparseSystem.of(form, solves=len(columns))
            return SparseGaussian(form, system, self.weights, cross.T, total, False, None)
        codes, z, free = form.single_factor()
        order, starts = sort_by_cluster(codes)
        sums = cluster_sums(
            starts, take(z, order), take(np.vstack([z * self.weights, cross]), order)
        )
        return GaussianLikelihood(sums, total, CholeskyRule(free, len(z)), False, None)

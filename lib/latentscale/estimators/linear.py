"""The linear mixed model, by REML or ML, for any grouping factors."""

from functools import cached_property
from typing import Any

import numpy as np

from latentscale.arrays import Floats
from latentscale.estimators.gaussian import cluster_likelihoods
from latentscale.estimators.ml import Surface
from latentscale.estimators.newton import Evaluation, higher
from latentscale.estimators.problem import Problem
from latentscale.estimators.results import Estimate, Record
from latentscale.estimators.several_factors.gaussian import sparse_likelihoods
from latentscale.estimators.standard_form import RandomEffects, StandardForm
from latentscale.statuses import Status

_SAME_PEAK = 1e-3
"""A climb to a variance of zero, where the likelihood is flat, can end this far below the peak."""
_FEW_CLUSTERS, _FEW_VARIANCES, _FEW_ROWS = (
    24,
    6,
    300,
)  # with more, other starts cost much for nothing


class LinearModel:
    """A linear problem's designs, prepared once so that any response is fitted quickly.

    The climb is over theta, the random effects' covariances relative to the residual variance.
    That variance and the coefficients are profiled out.
    """

    def __init__(self, problem: Problem, covariance: str = "psd", lower: bool = False) -> None:
        self._psd = covariance == "psd"
        self.form = form = StandardForm(problem, rotate=self._psd, lower=lower)
        several = len(problem.factors) > 1
        self._of = sparse_likelihoods(form) if several else cluster_likelihoods(form, covariance)

    @cached_property
    def _other_starts(self) -> list[Floats]:
        """With few clusters, each random term can have a peak at which it explains them alone."""
        problem, count = self.form.problem, self.form.size - self.form.n_fixed
        sizes = [np.bincount(factor.codes, self.form.shares) for factor in problem.factors]
        few = any(1 / (own @ own) < _FEW_CLUSTERS for own in sizes)
        if not (self._psd and few and 1 < count <= _FEW_VARIANCES) or (
            sizes[1:] and len(problem.y) > _FEW_ROWS
        ):
            return []
        alone = np.eye(count) + 0.01
        return [*alone, *(alone[0] + sign * one for one in alone[1:] for sign in (1, -1))]

    def _likelihood(self, y: Floats, reml: bool) -> tuple[Any, Floats, float]:
        """The likelihood of the least-squares residuals; their coefficients; and its constant."""
        x, weights = self.form.rows.x, self.form.shares
        least_squares = x @ (weights * y)
        residuals = y - least_squares @ x
        if weights @ residuals**2 < 1e-26 * (weights @ y**2):
            residuals[:] = 0.0  # nothing but rounding error is left
        freedom = self.form.total - len(x) * reml
        constant = -0.5 * freedom * np.log(2 * np.pi)
        if reml:  # the restricted likelihood is that of the problem's own design
            constant += np.log(np.abs(self.form.fixed_map.diagonal())).sum()
        return self._of(residuals, reml, freedom), least_squares, constant

    def fit(self, y: Floats, reml: bool = True) -> Estimate:
        """Fit the response `y`, given in the problem's order of rows."""
        form, method = self.form, "reml" if reml else "ml"
        if form.problem.frequencies.sum() <= form.n_fixed:
            return form.failure(Record("failed", "there are no more rows than columns", method))
        likelihood, least_squares, constant = self._likelihood(np.asarray(y, float), reml)
        ascent = likelihood.climb()
        if self._psd and (end := form.off_ridge(ascent.point)) is not None:
            ascent = higher(ascent, likelihood.climb(end))
        # Clusters of very unequal size can give the likelihood a second, higher peak at zero.
        at_zero = likelihood.evaluate(np.zeros_like(ascent.point))
        if ascent.converged and at_zero.value > ascent.evaluation.value + _SAME_PEAK:
            ascent = likelihood.climb(np.zeros_like(ascent.point))
        for start in self._other_starts:
            other = likelihood.climb(start)
            if other.converged and other.evaluation.value > ascent.evaluation.value + _SAME_PEAK:
                ascent = other
        theta, value, message = ascent.point, ascent.evaluation.value, ascent.message
        solution = likelihood.solve(theta)

        status: Status = "boundary" if likelihood.on_boundary(theta) else "converged"
        if not (ascent.converged and solution and solution.squares > 0):
            status = "failed"
            if not np.isfinite(value) or np.abs(theta).max(initial=0) > likelihood.largest**0.5:
                message = "the model fits the outcome exactly, leaving no residual variance"
        record = Record(
            status, message, method, "exact", None,
            ascent.iterations, ascent.evaluations, ascent.remaining_step,
        )  # fmt: skip
        if not record.converged:
            return form.failure(record)
        variance = solution.squares / likelihood.freedom
        roots = [variance**0.5 * root for root in likelihood.roots(theta)]
        modes, *spreads = likelihood.random_effects(solution)
        return form.estimate(
            form.pack(least_squares + solution.coefficients, roots),
            variance * solution.root @ solution.root.T,
            RandomEffects(modes, *(part and [variance * one for one in part] for part in spreads)),
            loglik=value + constant,
            record=record,
            residual_variance=variance,
        )

    def surface(self, estimate: Estimate, reml: bool) -> Surface:
        """The likelihood of the roots and of the log of the residual SD, in units of that SD."""
        form, sd = self.form, estimate.residual_variance**0.5
        likelihood, _, constant = self._likelihood(np.asarray(form.problem.y, float), reml)

        def evaluate(phi: Floats) -> Evaluation:
            shrink = np.exp(-np.clip(phi[-1], -50, 50))
            theta, variance = shrink * phi[:-1], (sd / shrink) ** 2
            value, gradient, hessian, _ = part = likelihood.evaluate(theta, variance)
            if not np.isfinite(value):
                return part
            solution = likelihood.solve(theta)
            squares = solution.squares / variance
            jacobian = np.block([[shrink * np.eye(len(theta)), -theta[:, None]], [0 * theta, 1.0]])
            if hessian is not None:
                cross = likelihood.squares_gradient(theta, solution) / variance
                hessian = np.block([[hessian, cross[:, None]], [cross, -2.0 * squares]])
                bend = np.zeros_like(hessian)
                bend[-1] = np.append(-shrink * gradient, theta @ gradient / 2)
                hessian = jacobian.T @ hessian @ jacobian + bend + bend.T
            gradient = np.append(gradient, squares - likelihood.freedom) @ jacobian
            return Evaluation(value + constant, gradient, hessian)

        own, to_vector = form.layout.random, sd * form.vector_map
        roots = (np.pad(to_vector[:, own], ((0, 0), (0, 1)))[at] for at in estimate.layout.roots)
        optimum = np.append(form.locate(estimate)[own] / sd, 0.0)
        return Surface(optimum, evaluate, tuple(roots), likelihood.largest)

"""The linear mixed model with one grouping factor or none, by REML or ML."""

import numpy as np

from latentscale.arrays import Floats
from latentscale.estimators.clusters import sort_by_cluster, take
from latentscale.estimators.gaussian import RULES, GaussianLikelihood
from latentscale.estimators.kernels.gaussian import cluster_sums
from latentscale.estimators.ml import Surface
from latentscale.estimators.newton import Evaluation, maximise
from latentscale.estimators.problem import Problem
from latentscale.estimators.results import Estimate, Record, Status
from latentscale.estimators.standard_form import StandardForm

# Relative to the residual SD. Unlike a latent scale, a linear one can have almost no residual.
_LARGEST_SD = 1e6


class LinearModel:
    """A linear problem's designs, reduced once so that any response is fitted quickly."""

    def __init__(self, problem: Problem, covariance: str = "psd") -> None:
        self.form = form = StandardForm(problem, rotate=covariance == "psd")
        n = len(form.rows.y)
        if problem.factors:
            codes, z, free = problem.factors[0].codes, form.z[0], form.free[0]
        else:
            codes, z, free = np.zeros(n, np.int64), np.empty((0, n)), np.empty((2, 0), np.int64)
        self.rule = RULES[covariance](free, len(z))
        self._order, self._starts = sort_by_cluster(codes)
        self._weights = form.rows.weights[self._order]
        self._count = self._weights.sum()
        self._x, z = take(form.rows.x, self._order), take(z, self._order)
        self._weighted_z = z * self._weights
        self._design_sums = cluster_sums(self._starts, self._weighted_z, np.vstack([z, self._x]))

    def _likelihood(self, y: Floats, reml: bool) -> tuple[GaussianLikelihood, Floats, float]:
        """The likelihood of the least-squares residuals; their coefficients; and its constant."""
        y, p = y[self._order], len(self._x)
        least_squares = self._x @ (self._weights * y) / self._count
        residual = y - least_squares @ self._x
        total = self._count * np.eye(p + 1)
        total[p, p] = self._weights @ residual**2
        if total[p, p] < 1e-26 * (self._weights @ y**2):
            total[p, p] = residual[:] = 0.0  # nothing but rounding error is left
        response_sums = cluster_sums(self._starts, self._weighted_z, residual[None])
        sums = np.concatenate([self._design_sums, response_sums], axis=1)
        freedom = self._count - p * reml
        constant = -0.5 * freedom * np.log(2 * np.pi)
        if reml:  # the restricted likelihood is that of the problem's own design
            constant += np.log(np.abs(self.form.fixed_map.diagonal())).sum()
        return GaussianLikelihood(sums, total, self.rule, reml, freedom), least_squares, constant

    def fit(self, y: Floats, reml: bool = True) -> Estimate:
        """Fit the response `y`, given in the problem's order of rows."""
        form, rule, method = self.form, self.rule, "reml" if reml else "ml"
        if self._count <= len(self._x):
            return form.failure(Record("failed", "there are no more rows than columns", method))
        likelihood, least_squares, constant = self._likelihood(np.asarray(y, float), reml)
        start = rule.parameters(np.diag([0.5] + [0.25] * 3)[: rule.q, : rule.q])
        largest = _LARGEST_SD if rule.lower is None else _LARGEST_SD**2
        ascent = maximise(likelihood.evaluate, start, lower=rule.lower, max_size=largest)
        solution = likelihood.solve(ascent.point)
        assert likelihood.freedom is not None
        variance = solution.squares / likelihood.freedom

        status: Status = "boundary" if rule.on_boundary(ascent.point) else "converged"
        message = ascent.message
        if not (ascent.converged and np.isfinite(solution.log_determinant) and variance > 0):
            status = "failed"
            if ascent.iterations == 0 or np.abs(ascent.point).max() > largest**0.5:
                message = "the model fits the outcome exactly, leaving no residual variance"
        record = Record(
            status, message, method, "exact", None,
            ascent.iterations, ascent.evaluations, ascent.remaining_step,
        )  # fmt: skip
        if not record.converged:
            return form.failure(record)
        factors = len(form.z)
        root = variance**0.5 * rule.root(ascent.point)
        return form.estimate(
            form.pack(least_squares + solution.coefficients, [root] * factors),
            variance * solution.root @ solution.root.T,
            [solution.modes.T] * factors,
            [variance * solution.mode_covariances] * factors,
            loglik=ascent.evaluation.value + constant,
            record=record,
            residual_variance=variance,
            covariances=[variance * solution.covariance] * factors,
        )

    def surface(self, estimate: Estimate) -> Surface:
        """The likelihood of L, relative to the residual SD, and of that SD's logarithm."""
        form = self.form
        reml = estimate.record.method == "reml"
        likelihood, _, constant = self._likelihood(np.asarray(form.problem.y, float), reml)
        sd, freedom = estimate.residual_variance**0.5, likelihood.freedom
        assert freedom is not None

        def evaluate(phi: Floats) -> Evaluation:
            theta, variance = phi[:-1], (sd * np.exp(phi[-1])) ** 2
            part = likelihood.evaluate(theta, variance)
            if part.hessian is None:
                return part
            solution = likelihood.solve(theta)
            residuals = solution.loads[:, -1]
            pull = (residuals @ residuals.T).ravel() / variance
            cross = -self.rule.chain(theta, pull, np.zeros((pull.size, pull.size)))[0]
            squares = solution.squares / variance
            hessian = np.block([[part.hessian, cross[:, None]], [cross, -2.0 * squares]])
            gradient = np.append(part.gradient, squares - freedom)
            return Evaluation(part.value + constant, gradient, hessian)

        return Surface(
            np.append(form.locate(estimate)[form.n_fixed :] / sd, 0.0),
            evaluate,
            lambda phi: form.covariances(phi[:-1] * sd * np.exp(phi[-1])),
        )

"""The linear mixed model with several grouping factors, by REML or ML."""

from dataclasses import replace
from functools import partial

import numpy as np

from latentscale.arrays import Floats
from latentscale.estimators.ml import Surface
from latentscale.estimators.newton import Evaluation, exact_hessian, maximise
from latentscale.estimators.problem import Problem
from latentscale.estimators.results import Estimate, Record, Status
from latentscale.estimators.several_factors.gaussian import SparseGaussian
from latentscale.estimators.several_factors.sparse import SparseSystem
from latentscale.estimators.standard_form import StandardForm

# Relative to the residual SD. Beyond this the residual sum of squares is lost to rounding.
_LARGEST_SD = 1e5


class SparseLinearModel:
    """A linear problem's designs, analysed once so that any response is fitted quickly."""

    def __init__(self, problem: Problem) -> None:
        self.form = StandardForm(problem)
        self.system = SparseSystem.of(self.form)

    def _likelihood(self, y: Floats, reml: bool) -> tuple[SparseGaussian, Floats, float]:
        """The likelihood of the least-squares residuals; their coefficients; and its constant."""
        form, x, weights = self.form, self.form.rows.x, self.form.rows.weights
        least_squares = x @ (weights * y) / weights.sum()
        columns = np.vstack([x, y - least_squares @ x])
        if weights @ columns[-1] ** 2 < 1e-26 * (weights @ y**2):
            columns[-1] = 0.0  # nothing but rounding error is left
        cross = (columns * weights).T
        freedom = weights.sum() - len(x) * reml
        own_design = np.log(np.abs(form.fixed_map.diagonal())).sum() if reml else 0.0
        return (
            SparseGaussian(form, self.system, weights, cross, columns @ cross, reml, freedom),
            least_squares,
            own_design - 0.5 * freedom * np.log(2 * np.pi),
        )

    def fit(self, y: Floats, reml: bool = True) -> Estimate:
        """Fit the response `y`, given in the problem's order of rows."""
        form, system = self.form, self.system
        record = Record("failed", "there are no more rows than columns", "reml" if reml else "ml")
        if form.rows.weights.sum() <= form.n_fixed:
            return form.failure(record)
        likelihood, least_squares, constant = self._likelihood(np.asarray(y, float), reml)
        start = form.pack(np.empty(0), [0.5 * np.eye(len(z)) for z in form.z])
        rough = maximise(likelihood.evaluate, start, tolerance=0.3, max_size=_LARGEST_SD)
        # Secant updates cannot tell a maximum from the saddle at a variance of zero.
        with_differences = partial(exact_hessian, likelihood.evaluate)
        ascent = maximise(with_differences, rough.point, max_size=_LARGEST_SD, max_iterations=50)
        record = replace(
            record,
            message=ascent.message,
            iterations=rough.iterations + ascent.iterations,
            evaluations=rough.evaluations + ascent.evaluations * (1 + len(start)),
            remaining_step=ascent.remaining_step,
        )
        if not ascent.converged or (solution := likelihood.solve(ascent.point)) is None:
            if not np.isfinite(ascent.evaluation.value) or np.abs(ascent.point).max() > 1e3:
                message = "the model fits the outcome exactly, leaving no residual variance"
                record = replace(record, message=message)
            return form.failure(record)

        assert likelihood.freedom is not None
        variance = solution.squares / likelihood.freedom
        status: Status = "boundary" if form.on_boundary(ascent.point) else "converged"
        return form.estimate(
            np.concatenate([least_squares + solution.coefficients, variance**0.5 * ascent.point]),
            variance * solution.root @ solution.root.T,
            system.random_effects(solution.effects),
            [variance * block for block in system.cluster_covariances()],
            loglik=ascent.evaluation.value + constant,
            record=replace(record, status=status),
            residual_variance=variance,
        )

    def surface(self, estimate: Estimate) -> Surface:
        """The likelihood of every L, relative to the residual SD, and of that SD's logarithm."""
        form, sd = self.form, estimate.residual_variance**0.5
        y, reml = np.asarray(form.problem.y, float), estimate.record.method == "reml"
        likelihood, _, constant = self._likelihood(y, reml)

        def evaluate(phi: Floats) -> Evaluation:
            variance = (sd * np.exp(phi[-1])) ** 2
            part, solution = likelihood.evaluate(phi[:-1], variance), likelihood.solve(phi[:-1])
            if solution is None or likelihood.freedom is None:
                return part
            by_scale = solution.squares / variance - likelihood.freedom
            return Evaluation(part.value + constant, np.append(part.gradient, by_scale))

        return Surface(
            np.append(form.locate(estimate)[form.n_fixed :] / sd, 0.0),
            evaluate,
            lambda phi: form.covariances(phi[:-1] * sd * np.exp(phi[-1])),
        )

"""Linear submodels of the latent response where quadrature cannot give its moments.

With y* = x'beta + r, a submodel leaves e + r, where e is the part of x'beta that it omits. Given
the outcome, r has the mean m, by expectation propagation. Its square is taken as the full model
implies it, F, which is what it averages. So a submodel with the covariance V minimises

    log|V| + trace(V^-1 F) + e' V^-1 (e + 2 m),

and the full model returns its own fit. The errors are as in `submodels`: one from the full
model's parameters, and one from the sample of each factor's clusters.
"""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from latentscale.arrays import Floats
from latentscale.comparison.common_scale import (
    Regression,
    ScaledModel,
    from_linear,
    linear_coefficients,
)
from latentscale.comparison.embedding import embed, fixed_basis
from latentscale.comparison.random_part import Variances
from latentscale.comparison.sparse_deviance import SparseDeviance
from latentscale.comparison.submodels import Submodel, nearest_valid
from latentscale.errors import ConvergenceError
from latentscale.estimators import Estimate, Factor, Problem
from latentscale.estimators.newton import INFEASIBLE, Evaluation, difference_hessian, maximise
from latentscale.estimators.several_factors.propagation import posterior_means
from latentscale.estimators.standard_form import ZERO_SD
from latentscale.estimators.whitening import whitening
from latentscale.uncertainty.delta import Quantity, known, stack
from latentscale.uncertainty.sampling import Sampling

_SLIGHT = 1e-5  # the trace is the slope of log|V + t F| at t = 0, taken over this much
_STEP = 1e-3  # of differences, along directions that change V by about its own size
_TOLERANCE = 0.01


class _Solved(NamedTuple):
    """A submodel at given variances, with its coefficients at their best."""

    deviance: float
    parts: list[Floats]
    """Of the deviance's gradient, laid out as `SparseDeviance.squares` are."""
    determinant_gradient: Floats
    solved: Floats
    """(n, p + 1) inverse(V) [x, m]."""
    gram: Floats
    projection: Floats
    left: Floats
    """As in `submodels`."""

    @property
    def gradient(self) -> Floats:
        return np.concatenate([part.sum(axis=0) for part in self.parts])


class ImpliedResponse:
    """y* under the full `problem`, as `LatentResponse` is. `anchor` is `fitted` with its errors."""

    def __init__(
        self, problem: Problem, sampling: Sampling, anchor: ScaledModel, fitted: Estimate
    ) -> None:
        self.problem, self.units, self.anchor = problem, sampling.units(problem), anchor
        self.beta = linear_coefficients(problem, anchor.coefficients)
        self.basis, self.weights = fixed_basis(problem), problem.likelihood_weights
        self.order, p = range(len(problem.factors)), len(self.basis.loadings)
        factors = [
            replace(f, z=f.z @ whitening(f.z, self.basis.share, f.blocks)) for f in problem.factors
        ]
        self.deviance = SparseDeviance(factors, self.weights, solves=p + 1)
        self.sides = self.units.sides()

        full = Variances(problem, problem, self.order, embed(problem, problem, self.basis))
        covariances, residual = full.whitened(anchor.covariances), fitted.residual_variance
        values = full.pack([nearest_valid(one.value) for one in covariances], residual)
        self.implied = stack([*covariances, known(0.0)]).at(values)

        random, scores = posterior_means(problem, fitted)
        self.columns = np.column_stack([self.basis.columns, random + residual * scores])
        self.response = np.append(self.basis.loadings @ self.beta.value, 1.0)
        here = self._at(np.eye(p), values)
        orthogonal = np.append(-here.projection[:, -1], 1.0)
        self.columns[:, -1] = self.columns @ orthogonal
        offset_error = self._error_of_fit(np.eye(p), here, orthogonal)
        self.mean_error = self.beta.dot(self.basis.loadings) - offset_error

    def submodel(self, problem: Problem, *, keep_residuals: bool) -> Submodel:
        """As `LatentResponse.submodel`."""
        embedding = embed(problem, self.problem, self.basis)
        structure = Variances(problem, self.problem, self.order, embedding)
        span, triangle = np.linalg.qr(embedding.fixed)
        covariances, residual = self._maximise(span, structure)
        directions = structure.directions(covariances, residual)
        variances = structure.pack(covariances, residual)
        here = self._at(span, variances)

        # Differences about a point just inside the boundary, so that every G stays valid.
        inside = variances + 2 * _STEP * structure.inwards(covariances, residual)
        rises = []
        for step in _STEP * directions:
            ends = (self._at(span, inside + step), self._at(span, inside - step))
            up, down = (
                [one.gradient, one.determinant_gradient, one.gram @ one.left, one.projection]
                for one in ends
            )
            rises.append([(a - b) / (2 * _STEP) for a, b in zip(up, down, strict=True)])
        bends, by_implied, by_mean, turning = map(np.array, zip(*rises, strict=True))
        score = self._error_of_gradient(here, directions) + self.implied.dot(by_implied)
        score += self.mean_error.dot(2 * by_mean[:, :-1])
        curvature = (bends @ directions.T + directions @ bends.T) / 2
        error = score.dot(-np.linalg.pinv(curvature, rtol=1e-9))

        back = np.linalg.inv(triangle)
        error_of = partial(self._regression_error, span, back, here, turning, error)
        matrix = back @ here.projection[:, :-1]
        regression = Regression(matrix @ self.basis.loadings, error_of)
        coefficients = regression(self.beta)
        if keep_residuals or not embedding.same_random:
            coefficients = self.mean_error.dot(matrix) + error_of(self.beta.value, 1.0)
            coefficients = coefficients.at(back @ here.projection @ self.response)
        model = from_linear(
            problem, self.units, coefficients, self.anchor.thresholds,
            structure.reported(covariances, residual, error), (error[-1] * residual).at(residual),
        )  # fmt: skip
        interior = all(np.linalg.eigvalsh(one)[0] > residual * ZERO_SD**2 for one in covariances)
        return Submodel(model, regression, interior)

    def _regression_error(
        self,
        span: Floats,
        back: Floats,
        here: _Solved,
        turning: Floats,
        variance_error: Quantity,
        coefficients: Floats,
        residuals: float = 0.0,
    ) -> Quantity:
        """As in `LatentResponse`."""
        response = np.append(self.basis.loadings @ coefficients, residuals)
        left = response - np.append(span @ (here.projection @ response), 0.0)
        through_variances = variance_error.dot((turning @ response).T)
        return (self._error_of_fit(span, here, left) + through_variances).dot(back)

    def _at(self, span: Floats, variances: Floats) -> _Solved:
        deviance = self.deviance
        wider = deviance.determinant(variances + _SLIGHT * self.implied.value)
        own = deviance.determinant(variances)
        solved = deviance.solve(self.columns)
        gram = (self.columns.T * self.weights) @ solved
        projection = np.linalg.solve(span.T @ gram[:-1, :-1] @ span, span.T @ gram[:-1])
        left = self.response - np.append(span @ (projection @ self.response), 0.0)

        def with_trace(near: Any, far: Any) -> Any:
            return near + (far - near) / _SLIGHT

        by_residual = with_trace(own.by_residual, wider.by_residual) * self.basis.share[:, None]
        expected = [*map(with_trace, own.by_cluster, wider.by_cluster), by_residual]
        found = zip(deviance.squares(solved @ left), deviance.squares(solved[:, -1]), strict=True)
        parts = [one - both + alone for one, (both, alone) in zip(expected, found, strict=True)]
        value = with_trace(own.value, wider.value) + left @ gram @ left - gram[-1, -1]
        return _Solved(value, parts, own.gradient, solved, gram, projection, left)

    def _maximise(self, span: Floats, structure: Variances) -> tuple[list[Floats], float]:
        """The whitened covariances and the residual variance at the maximum."""
        unit = self.implied.value[-1]

        def variances(point: Floats) -> Floats:
            return unit * structure.pack(structure.covariances(point[:-1]), point[-1] ** 2)

        def evaluate(point: Floats) -> Evaluation:
            if not point[-1] > 1e-3:
                return INFEASIBLE
            here = self._at(span, variances(point))
            # The variances are quadratic in the point, so these differences are exact.
            slopes = [variances(point + one) - variances(point - one) for one in np.eye(len(point))]
            return Evaluation(-here.deviance / 2, -(np.array(slopes) @ here.gradient) / 4)

        start = np.append(structure.start(self.deviance.unpack(self.implied.value / unit)), 1.0)
        hessian = difference_hessian(evaluate, start, evaluate(start).gradient, _STEP)
        ascent = maximise(evaluate, start, hessian=hessian, tolerance=_TOLERANCE)
        if not ascent.remaining_step < 10 * _TOLERANCE:  # rounding can stall the last steps
            raise ConvergenceError(f"A linear model of y* has no maximum: {ascent.message}.")
        roots = np.where(np.abs(ascent.point) < 10 * ZERO_SD, 0.0, ascent.point)[:-1]
        return [unit * one for one in structure.covariances(roots)], unit * ascent.point[-1] ** 2

    def _error_of_fit(self, span: Floats, here: _Solved, left: Floats) -> Quantity:
        """The error of generalised least squares that leaves this combination of [x, m].

        Of crossed factors, each answers for its clusters' means of the columns. What varies within
        clusters goes to those that have random slopes, or else to the one with the most clusters.
        """
        inverse, rest = (
            np.linalg.inv(span.T @ here.gram[:-1, :-1] @ span),
            self.basis.columns @ span,
        )
        ones = self.weights * (here.solved[:, :-1] @ (self.basis.share @ self.basis.columns))
        residuals, means = self.weights * (here.solved @ left), []
        for (clusters,) in (side.clusterings for side in self.sides):
            totals = clusters.sum(self.weights[:, None] * rest)
            means.append((totals / clusters.sum(self.weights)[:, None])[clusters.codes])
            rest = rest - means[-1]
        sloped = {f.n_clusters for f in self.problem.factors if np.ptp(f.z, axis=0).any()}
        within = sloped & {side.count for side in self.sides} or {self.sides[-1].count}
        error = known(np.zeros(len(inverse)))
        for side, between in zip(self.sides, means, strict=True):
            (clusters,), part = side.clusterings, between + rest * (side.count in within)
            pulls = clusters.sum(ones[:, None] * between)
            leverage = np.vecdot(pulls @ inverse, pulls) / np.maximum(clusters.sum(ones), 1e-300)
            error += side.error_of_sum(clusters.sum(residuals[:, None] * part) @ inverse, leverage)
        return error

    def _error_of_gradient(self, here: _Solved, directions: Floats) -> Quantity:
        """The error of the deviance's slopes, each part summed in the least units that hold it."""
        sums = [np.zeros((int(side.count), len(directions))) for side in self.sides]
        ends = np.cumsum([part.shape[1] for part in here.parts])
        rows = Factor(np.arange(len(self.weights)), self.columns[:, :0])
        for factor, part, own in zip(
            [*self.problem.factors, rows],
            here.parts,
            np.split(directions, ends, axis=1),
            strict=False,
        ):
            holders = [
                (total, factor.within(side.clusterings[0].codes))
                for total, side in zip(sums, self.sides, strict=True)
            ]
            total, owners = next((t, o) for t, o in reversed(holders) if o is not None)
            np.add.at(total, owners, part @ own.T)
        errors = (side.error_of_sum(total) for side, total in zip(self.sides, sums, strict=True))
        return sum(errors, known(np.zeros(len(directions))))

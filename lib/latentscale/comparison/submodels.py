"""Linear mixed submodels of the latent response, with errors that need no refitting.

With y* = x'beta + r, a submodel leaves e + r, where e is the part of x'beta that it omits. Given
the outcome, r has the mean m. Its square is taken as the full model implies it, F, which is what it
averages. So a submodel with the covariance V minimises

    log|V| + trace(V^-1 F) + e' V^-1 (e + 2 m),

and the full model returns its own fit. Where y* was constructed, r is m itself and F is m m'.

The estimates are thus a function of the full model's parameters and of the sample of clusters.
Differentiating the estimating equations gives an error from each.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from latentscale.arrays import Floats
from latentscale.comparison.common_scale import (
    Regression,
    ScaledModel,
    from_linear,
    linear_coefficients,
)
from latentscale.comparison.deviance import Deviance
from latentscale.comparison.embedding import embed, fixed_basis
from latentscale.comparison.random_part import Variances
from latentscale.errors import ConvergenceError
from latentscale.estimators import Factor, Problem
from latentscale.estimators.newton import (
    INFEASIBLE,
    Evaluation,
    difference_hessian,
    invert_information,
    maximise,
)
from latentscale.estimators.standard_form import ZERO_SD
from latentscale.estimators.whitening import whitening
from latentscale.uncertainty.delta import Quantity, known, stack
from latentscale.uncertainty.regression import RegressionError
from latentscale.uncertainty.sandwich import Units

_ROUNDING = 1e-9
_SLIGHT = 1e-5  # the trace is the slope of log|V + t F| at t = 0, taken over this share of V
_STEP = 1e-3  # of differences, along directions that change V by about its own size
_TOLERANCE, _STALLED = 0.02, 0.2  # in standard errors; rounding can stall the last steps


class Submodel(NamedTuple):
    """A fitted submodel; `interior` says that no variance is on its boundary."""

    model: ScaledModel
    regression: Regression
    interior: bool


class _Solved(NamedTuple):
    """A submodel at given variances, with its coefficients at their best."""

    deviance: float
    gradient: Floats
    parts: list[Floats]
    """Of the gradient under F, laid out as `Deviance.squares` are."""
    determinant_gradient: Floats
    solved: Floats
    """(n, p + 1) inverse(V) [x, m]."""
    gram: Floats
    projection: Floats
    """(p_sub, p + 1) the regression of each of those on the submodel's span."""
    left: Floats
    """(p + 1,) their combination that the regression leaves of y*."""


class LatentResponse:
    """y* under the full `problem`, ready for its submodels.

    `anchor` is the full model's parameters, with their errors, and `mean` is m. It is `observed` if
    y* was constructed. Errors from the `units` are `corrected` for their leverage or not.
    """

    def __init__(
        self,
        problem: Problem,
        units: Units,
        anchor: ScaledModel,
        mean: Floats,
        *,
        observed: bool,
        corrected: bool,
    ) -> None:
        self.problem, self.units, self.anchor = problem, units, anchor
        self.observed, self.corrected = observed, corrected
        self.beta = linear_coefficients(problem, anchor.coefficients)
        self.basis, self.weights = fixed_basis(problem), problem.overall_weights
        factors = [
            replace(f, z=f.z @ whitening(f.z, self.basis.share, f.blocks)) for f in problem.factors
        ]
        whole = np.eye(len(self.basis.loadings))
        self.deviance = Deviance(factors, self.weights, solves=len(whole) + 1)
        full = Variances(problem, problem, embed(problem, problem, self.basis))
        covariances, residual = full.whitened(anchor.covariances), anchor.variance.residual.value
        values = full.pack([_nearest_valid(one.value) for one in covariances], float(residual))
        self.implied = stack([*covariances, known(0.0)]).at(values)
        self.columns = np.column_stack([self.basis.columns, mean])
        self.response = np.append(self.basis.loadings @ self.beta.value, 1.0)
        # m is moved along the fixed design, until the full model returns beta exactly.
        here = self._at(whole, values)
        orthogonal = np.append(-here.projection[:, -1], 1.0)
        self.columns[:, -1] = self.columns @ orthogonal
        offset_error = self._error_of_fit(whole, here)(self.weights * (here.solved @ orthogonal))
        self.mean_error = self.beta.dot(self.basis.loadings) - offset_error

    def submodel(self, problem: Problem) -> Submodel:
        """Fit a submodel by ML.

        Unless y* is `observed`, one with the full model's random part takes r as orthogonal to the
        fixed design under its own V too. Its coefficients are then exactly the full model's plus
        each omitted term's part.
        """
        embedding = embed(problem, self.problem, self.basis)
        structure = Variances(problem, self.problem, embedding)
        span, triangle = np.linalg.qr(embedding.fixed)
        covariances, residual = self._maximise(span, structure)
        directions = structure.directions(covariances, residual)
        variances = structure.pack(covariances, residual)
        here = self._at(span, variances)
        # Differences about a point just inside the boundary, so that every G stays valid.
        inside = variances + 2 * _STEP * structure.inwards(covariances, residual)
        rises = []
        for step in _STEP * directions:
            ends = (self._at(span, inside + sign * step, here) for sign in (1, -1))
            up, down = (
                [_total(one.parts), one.determinant_gradient, one.gram @ one.left, one.projection]
                for one in ends
            )
            rises.append([(a - b) / (2 * _STEP) for a, b in zip(up, down, strict=True)])
        bends, by_implied, by_mean, turning = map(np.array, zip(*rises, strict=True))
        score = self._error_of_gradient(here, directions) + self.implied.dot(by_implied)
        score += self.mean_error.dot(2 * by_mean[:, :-1])
        curvature = (bends @ directions.T + directions @ bends.T) / 2
        error = score.dot(-np.linalg.pinv(curvature, rtol=1e-9))

        back = np.linalg.inv(triangle)
        error_of = partial(
            self._regression_error, span, back, here, self._error_of_fit(span, here), turning, error
        )
        matrix = back @ here.projection[:, :-1]
        regression = Regression(matrix @ self.basis.loadings, error_of)
        coefficients = regression(self.beta)
        if self.observed or not embedding.same_random:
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
        error_of_fit: RegressionError,
        turning: Floats,
        variance_error: Quantity,
        coefficients: Floats,
        residuals: float = 0.0,
    ) -> Quantity:
        """The error of generalised least squares of a sum of the full model's columns, and of m.

        It comes from the clusters' scores, and from the submodel's V through `turning`.
        """
        response = np.append(self.basis.loadings @ coefficients, residuals)
        left = response - np.append(span @ (here.projection @ response), 0.0)
        through_variances = variance_error.dot((turning @ response).T)
        return (error_of_fit(self.weights * (here.solved @ left)) + through_variances).dot(back)

    def _at(
        self, span: Floats, variances: Floats, near: _Solved | None = None, errors: bool = True
    ) -> _Solved:
        """For differences, m keeps the regression that it has `near`, since it moves with F.

        An observed y* needs the implied variances only for the `errors`, which use no deviance.
        """
        deviance = self.deviance
        own = deviance.determinant(variances)
        solved = deviance.solve(self.columns)
        gram = (self.columns.T * self.weights) @ solved
        projection = np.linalg.solve(span.T @ gram[:-1, :-1] @ span, span.T @ gram[:-1])
        left = self.response - np.append(span @ (projection @ self.response), 0.0)
        if self.observed and not errors:
            slope = own.gradient - _total(deviance.squares(solved @ left))
            value = own.value + left @ gram @ left
            return _Solved(value, slope, [], own.gradient, solved, gram, projection, left)

        # t is small beside V even for the cluster in which F is the largest part of it.
        pairs = zip(own.by_cluster, deviance.unpack(implied := self.implied.value), strict=True)
        t = _SLIGHT / (1 + max((part @ covariance.ravel()).max() for part, covariance in pairs))
        wider = deviance.determinant(variances + t * implied)
        pairs = zip(own.by_cluster, wider.by_cluster, strict=True)
        by_residual = own.by_residual + (wider.by_residual - own.by_residual) / t
        expected = [one + (other - one) / t for one, other in pairs]
        expected.append(by_residual * self.weights[:, None] / self.weights.sum())
        held = np.append(span @ (projection - near.projection)[:, -1], 0.0) if near else 0.0
        squares, of_mean = deviance.squares(solved @ (left + held)), deviance.squares(solved[:, -1])
        parts = [a - b + c for a, b, c in zip(expected, squares, of_mean, strict=True)]
        value = own.value + left @ gram @ left + own.gradient @ implied - gram[-1, -1]
        return _Solved(value, _total(parts), parts, own.gradient, solved, gram, projection, left)

    def _maximise(self, span: Floats, structure: Variances) -> tuple[list[Floats], float]:
        """The whitened covariances and the residual variance at the maximum."""
        unit = self.implied.value[-1]

        def variances(point: Floats) -> Floats:
            return unit * structure.pack(structure.covariances(point[:-1]), point[-1] ** 2)

        def evaluate(point: Floats) -> Evaluation:
            if not point[-1] > 1e-3:
                return INFEASIBLE
            here = self._at(span, variances(point), errors=False)
            # The variances are quadratic in the point, so these differences are exact.
            slopes = [variances(point + one) - variances(point - one) for one in np.eye(len(point))]
            return Evaluation(-here.deviance / 2, -(np.array(slopes) @ here.gradient) / 4)

        start = np.append(structure.start(self.deviance.unpack(self.implied.value / unit)), 1.0)
        hessian = difference_hessian(evaluate, start, evaluate(start).gradient, _STEP)
        ascent = maximise(evaluate, start, hessian=hessian, tolerance=_TOLERANCE)
        if not ascent.remaining_step < _STALLED:
            raise ConvergenceError(f"A linear model of y* has no maximum: {ascent.message}.")
        # Closer in, rounding hides the gains from a line search, but not from the gradient.
        point, inverse = ascent.point, invert_information(np.asarray(ascent.evaluation.hessian))
        for _ in range(2):
            step = inverse @ (gradient := evaluate(point).gradient)
            point = point + step * (step @ gradient < _TOLERANCE**2)
            if np.abs(step).max() < _ROUNDING:
                break
        roots = np.where(np.abs(point) < 10 * ZERO_SD, 0.0, point)[:-1]
        return [unit * one for one in structure.covariances(roots)], unit * point[-1] ** 2

    def _error_of_fit(self, span: Floats, here: _Solved) -> RegressionError:
        weighted = self.weights[:, None] * (here.solved[:, :-1] @ span)
        columns = self.basis.columns @ span
        return RegressionError(self.units, columns, weighted, corrected=self.corrected)

    def _error_of_gradient(self, here: _Solved, directions: Floats) -> Quantity:
        """The error of the deviance's slopes, each part summed in the least units that hold it."""
        clusterings = self.units.clusterings
        sums = [np.zeros((clusters.count, len(directions))) for clusters in clusterings]
        factors = [*self.problem.factors, Factor(np.arange(len(self.weights)), self.columns[:, :0])]
        slopes = np.split(directions, np.cumsum([part.shape[1] for part in here.parts]), axis=1)
        for factor, part, own in zip(factors, here.parts, slopes, strict=False):
            holders = zip(sums, (factor.within(one.codes) for one in clusterings), strict=True)
            total, owners = [(t, o) for t, o in holders if o is not None][-1]
            np.add.at(total, owners, part @ own.T)
        return self.units.error_of_sum(sums)


def _total(parts: list[Floats]) -> Floats:
    return np.concatenate([part.sum(axis=0) for part in parts])


def _nearest_valid(covariance: Floats) -> Floats:
    """The covariance without its negative eigenvalues."""
    sizes, directions = np.linalg.eigh(covariance)
    return covariance if sizes[0] >= 0 else (directions * np.maximum(sizes, 0)) @ directions.T

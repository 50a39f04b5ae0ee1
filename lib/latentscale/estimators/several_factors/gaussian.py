"""The normal likelihood of several factors' covariances, for the linear model and for PQL."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from latentscale.arrays import Floats
from latentscale.estimators.kernels.matrices import inverse_root
from latentscale.estimators.newton import INFEASIBLE, Ascent, Evaluation, exact_hessian, maximise
from latentscale.estimators.several_factors.sparse import SparseSystem
from latentscale.estimators.several_factors.weighted import system_for
from latentscale.estimators.standard_form import RandomEffects, StandardForm


class SparseLeastSquares(NamedTuple):
    """Generalised least squares at one set of roots, with the residual variance taken as 1."""

    root: Floats
    """(p, p) with root @ root.T the covariance of the coefficients."""
    coefficients: Floats
    squares: float
    solved: Floats
    """(Q, p + 1) the inverse of H times A'W[X y]."""

    @property
    def effects(self) -> Floats:
        """(Q,) the predicted standardised random effects."""
        return self.solved @ np.append(-self.coefficients, 1.0)


class SparseGaussian:
    """The likelihood of every L, relative to the residual SD, with beta profiled out.

    `weights`, `cross` and `total` are the (n,) diagonal of W, (n, p + 1) W[X y] and [X y]'W[X y].
    The last two arguments are as in `GaussianLikelihood`.
    """

    largest = 1e5
    """Beyond this theta, the residual sum of squares is lost to rounding."""

    def __init__(
        self,
        form: StandardForm,
        system: SparseSystem,
        weights: Floats,
        cross: Floats,
        total: Floats,
        restricted: bool,
        freedom: float | None,
    ) -> None:
        self.form, self.system = form, system
        self._weights, self._cross, self._total = weights, np.ascontiguousarray(cross), total
        self.restricted, self.freedom = restricted, freedom
        self.roots, self.on_boundary = form.roots, form.on_boundary

    def climb(self, start: Floats | None = None) -> Ascent:
        if start is None:
            start = self.form.pack(np.empty(0), [0.5 * np.eye(len(z)) for z in self.form.z])
        rough = maximise(self.evaluate, start, tolerance=0.3, max_size=self.largest)
        if rough.converged and self.system.calibrate():
            rough = maximise(
                self.evaluate, rough.point, hessian=rough.evaluation.hessian, tolerance=0.03
            )
            self.system.calibrate()
        # Secant updates cannot tell a maximum from the saddle at a variance of zero.
        with_differences = partial(exact_hessian, self.evaluate)
        ascent = maximise(with_differences, rough.point, max_size=self.largest, max_iterations=50)
        return ascent._replace(
            iterations=rough.iterations + ascent.iterations,
            evaluations=rough.evaluations + ascent.evaluations * (1 + len(start)),
        )

    def random_effects(self, solution: SparseLeastSquares) -> RandomEffects:
        return self.system.random_effects(solution.effects)

    def solve(self, theta: Floats) -> SparseLeastSquares | None:
        """Eliminate the random effects, and leave the system factorised. None if that fails."""
        self.system.set_roots(self.form.roots(theta))
        self.system.factorise(self._weights)
        collected = self.system.collect(self._cross)
        solved = self.system.solve(collected)
        reduced = self._total - collected.T @ solved
        root = np.empty((len(reduced) - 1,) * 2)
        if not inverse_root(reduced[:-1, :-1].copy(), root):
            return None
        whitened = reduced[-1, :-1] @ root
        return SparseLeastSquares(
            root, root @ whitened, reduced[-1, -1] - whitened @ whitened, solved
        )

    def evaluate(self, theta: Floats, variance: float | None = None) -> Evaluation:
        """The log-likelihood less its constant; at `variance`, or with that profiled out too."""
        system = self.system
        if (solution := self.solve(theta)) is None:
            return INFEASIBLE
        if variance is None:
            variance = 1.0 if self.freedom is None else solution.squares / self.freedom
        if not variance > 0:
            return INFEASIBLE
        deviance = system.log_determinant() + solution.squares / variance
        deviance += (self.freedom or 0.0) * np.log(variance)

        # The sum of squares and REML's determinant have derivatives of one form: a row's residual
        # times its predicted effects. REML adds them up over the whitened columns of X as well.
        columns = np.append(-solution.coefficients, 1.0)[:, None] / variance**0.5
        if self.restricted:
            deviance -= 2.0 * np.log(solution.root.diagonal()).sum()
            columns = np.hstack([columns, np.pad(solution.root, ((0, 1), (0, 0)))])
        by_loading = (
            self._by_loading(solution, columns) - self._weights[:, None] * system.leverages()[1]
        )
        return Evaluation(
            -0.5 * deviance, self.form.pack(np.empty(0), system.root_gradients(by_loading))
        )

    def restriction(self, theta: Floats) -> Evaluation:
        """The restricted log-likelihood less the full one, for a residual variance of 1."""
        if (solution := self.solve(theta)) is None:
            return INFEASIBLE
        by_root = self.system.root_gradients(
            self._by_loading(solution, np.pad(solution.root, ((0, 1), (0, 0))))
        )
        return Evaluation(
            np.log(solution.root.diagonal()).sum(), self.form.pack(np.empty(0), by_root)
        )

    def _by_loading(self, solution: SparseLeastSquares, columns: Floats) -> Floats:
        """(n, s) derivatives of minus half the sums of squares of [X y] @ columns."""
        effects = solution.solved @ columns
        residuals = self._cross @ columns - self._weights[:, None] * (self.system.design @ effects)
        own = (effects.take(term, axis=0) for term in self.system.columns.T)
        return np.column_stack([np.einsum("ic,ic->i", residuals, one) for one in own])


def sparse_likelihoods(form: StandardForm) -> Callable[..., SparseGaussian]:
    """Analyse a linear model's designs once, to give the likelihood of any residuals quickly."""
    system = system_for(form.problem.factors).of(form, solves=form.n_fixed + 1)
    weights = np.asarray(form.problem.overall_weights, float)

    def likelihood(residuals: Floats, restricted: bool, freedom: float) -> SparseGaussian:
        columns = np.vstack([form.rows.x, residuals])
        cross = (columns * weights).T
        return SparseGaussian(form, system, weights, cross, columns @ cross, restricted, freedom)

    return likelihood

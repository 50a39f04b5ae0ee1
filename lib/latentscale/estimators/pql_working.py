"""The working linear models of quasi-likelihood, with one grouping factor or with several."""

from functools import partial
from math import isfinite

import numpy as np

from latentscale.arrays import Floats
from latentscale.estimators.clusters import sort_by_cluster, take, take_rows
from latentscale.estimators.gaussian import RULES, CholeskyRule, GaussianLikelihood, LeastSquares
from latentscale.estimators.kernels.gaussian import cluster_sums, random_part
from latentscale.estimators.newton import Ascent, exact_hessian, maximise
from latentscale.estimators.pql import ROUGH, Round
from latentscale.estimators.several_factors.gaussian import SparseGaussian
from latentscale.estimators.several_factors.sparse import SparseSystem
from latentscale.estimators.standard_form import RandomEffects, StandardForm


class ClusterWorkingModels:
    """`WorkingModels` that are reduced to sums per cluster, under either boundary rule."""

    _last: LeastSquares

    def __init__(self, form: StandardForm, restricted: bool, covariance: str) -> None:
        codes, z, free = form.single_factor()
        order, self._starts = sort_by_cluster(codes)
        self.rows = take_rows(form.rows, order)
        self._z, self._codes = take(z, order), codes[order]
        self._form, self._restricted = form, restricted
        self._rule = RULES[covariance](free, len(z))

    def parameters(self, phi: Floats) -> Floats:
        return self._rule.parameters(self._form.roots(phi)[0])

    def roots(self, theta: Floats) -> list[Floats]:
        return [self._rule.root(theta)]

    def fit(
        self, weight: Floats, cross: Floats, total: Floats, theta: Floats, hold: bool
    ) -> Round | None:
        sums = cluster_sums(self._starts, self._z, np.concatenate([weight * self._z, cross]))
        working = GaussianLikelihood(sums, total, self._rule, self._restricted, None)
        evaluations, final = 0, True
        if self._rule.lower is not None:  # an extrapolated start may lie past a bound
            theta = np.maximum(theta, self._rule.lower)
        if not hold:
            ascent = self._improve(working, theta)
            evaluations, final = ascent.evaluations, ascent.converged
            theta = ascent.point if final else theta
        solution = working.solve(theta)
        if not (final := final and isfinite(solution.log_determinant)):
            theta = self._best_valid(working, theta)
            solution = working.solve(theta)
        if not isfinite(solution.log_determinant):
            return None
        self._working, self._last = working, solution
        part = random_part(self._starts, self._z, solution.covariance, solution.loads)
        return Round(theta, solution.coefficients, solution.root, part, evaluations, final)

    def _improve(self, working: GaussianLikelihood, theta: Floats) -> Ascent:
        rule = self._rule
        climb = partial(maximise, working.evaluate, theta, lower=rule.lower, max_iterations=12)
        ascent = climb(tolerance=ROUGH)
        if rule.lower is None or ascent.remaining_step < 0.05 or not rule.on_boundary(ascent.point):
            return ascent
        return climb(tolerance=0.01)  # among indefinite matrices, an unchecked step is not safe

    def _best_valid(self, working: GaussianLikelihood, theta: Floats) -> Floats:
        """The best theta with a valid covariance.

        An indefinite G can make V nearly singular, where the likelihood rises without limit. An
        early working model may lead there though the last one does not.
        """
        rule = self._rule
        working.rule = valid = CholeskyRule(rule.free, rule.q)
        ascent = maximise(working.evaluate, valid.parameters(rule.root(theta)))
        working.rule = rule
        return rule.parameters(valid.root(ascent.point))

    def spread(self) -> Floats:
        covariances = self._last.mode_covariances[self._codes]
        return np.einsum("di,ide,ei->i", self._z, covariances, self._z)

    def random_effects(self) -> RandomEffects:
        return self._working.random_effects(self._last)


class SparseWorkingModels:
    """`WorkingModels` that are fitted by a sparse factorisation."""

    _effects: Floats

    def __init__(self, form: StandardForm, restricted: bool) -> None:
        self.rows = form.rows
        self._form, self._restricted, self._system = form, restricted, SparseSystem.of(form)

    def parameters(self, phi: Floats) -> Floats:
        return phi[self._form.layout.random]

    def roots(self, theta: Floats) -> list[Floats]:
        return self._form.roots(theta)

    def fit(
        self, weight: Floats, cross: Floats, total: Floats, theta: Floats, hold: bool
    ) -> Round | None:
        if np.isnan(weight).any():
            return None
        working = SparseGaussian(
            self._form, self._system, weight, cross.T, total, self._restricted, None
        )
        evaluations, final = 0, True
        if not hold:
            ascent = maximise(partial(exact_hessian, working.evaluate), theta, tolerance=ROUGH)
            theta, final = ascent.point, ascent.converged
            evaluations = ascent.evaluations * (1 + len(theta))
        if (solution := working.solve(theta)) is None:
            return None
        self._effects = solution.effects
        random_part = self._system.design @ solution.effects
        return Round(theta, solution.coefficients, solution.root, random_part, evaluations, final)

    def spread(self) -> Floats:
        return self._system.leverages()[0]

    def random_effects(self) -> RandomEffects:
        return self._system.random_effects(self._effects)

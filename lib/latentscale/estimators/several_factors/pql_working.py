"""The working linear models of quasi-likelihood, with several grouping factors."""

from functools import partial

import numpy as np

from latentscale.arrays import Floats
from latentscale.estimators.newton import exact_hessian, maximise
from latentscale.estimators.pql import ROUGH, Round
from latentscale.estimators.several_factors.gaussian import SparseGaussian
from latentscale.estimators.several_factors.sparse import SparseSystem
from latentscale.estimators.standard_form import RandomEffects, StandardForm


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

"""The Laplace approximation over the random effects of all factors at once.

With h(v) = sum of weight log P - v'v / 2, the approximation is h - log|H| / 2 at the mode of h,
where H = I + A' diag(weight kappa) A is the curvature there.
"""

from typing import NamedTuple

import numpy as np

from latentscale.arrays import Floats
from latentscale.estimators.kernels import intervals
from latentscale.estimators.kernels.rows import add_fixed_scores, fixed_bounds
from latentscale.estimators.newton import INFEASIBLE, Evaluation
from latentscale.estimators.several_factors.sparse import SparseSystem
from latentscale.estimators.standard_form import RandomEffects, StandardForm

_MODE_TOLERANCE = 1e-12  # on the mean step, in posterior SDs
_MAX_STEPS = 200
_HOPELESS = -1e100  # a log-likelihood at which its derivatives overflow
_SLOW = 1e-3  # a squared step that shrinks by less than this calls for a new factorisation


class _Mode(NamedTuple):
    """h at one v, and the rows' `cut_derivatives` there."""

    v: Floats
    value: float
    by_cut: Floats

    @property
    def scores(self) -> Floats:
        return -self.by_cut[0].sum(axis=0)

    @property
    def curvatures(self) -> Floats:
        return np.maximum(self.by_cut[1].sum(axis=0), 0.0)


class SparseLaplace:
    """An `Integrator` for any number of factors, nested or crossed. It has one point."""

    def __init__(self, form: StandardForm) -> None:
        self.form = form
        self.dimensions = sum(len(z) for z in form.z)
        self.system = SparseSystem.of(form)
        self._mode = np.zeros(self.system.size)

    def _at(self, upper: Floats, lower: Floats, v: Floats) -> _Mode:
        link, weights, shift = (
            self.form.link.kernel_code,
            self.form.rows.weights,
            self.system.design @ v,
        )
        table = np.empty((intervals.TABLE_ROWS, len(shift)))
        table[intervals.UPPER], table[intervals.LOWER] = upper - shift, lower - shift
        intervals.evaluate(link, table, len(shift))
        value = intervals.log_likelihood(table, weights) - 0.5 * float(v @ v)
        value = value if _HOPELESS < value < np.inf else -np.inf
        return _Mode(v, value, intervals.cut_derivatives(link, table, weights))

    def _find_mode(self, phi: Floats) -> _Mode | None:
        """Climb h from the last mode, and leave H factorised at the top.

        Factorising is the dear part, so old factors serve for as long as the steps shrink fast.
        """
        system = self.system
        upper, lower, ordered = fixed_bounds(self.form.rows, phi)
        if not ordered:
            return None
        system.set_roots(self.form.roots(phi))
        here, last = self._at(upper, lower, self._mode), np.inf
        self._mode = np.zeros(system.size)  # where the next search starts if this one fails
        if here.value == -np.inf and (here := self._at(upper, lower, self._mode)).value == -np.inf:
            return None
        for _ in range(_MAX_STEPS):
            gradient = system.collect(here.scores) - here.v
            step = system.solve(gradient)
            if not gradient @ step < _SLOW * last:
                system.factorise(here.curvatures)
                step = system.solve(gradient)
            promised = gradient @ step
            # At the level of rounding error, the steps stop shrinking.
            if promised < _MODE_TOLERANCE**2 * system.size or last / 2 < promised < 1e-12:
                system.factorise(here.curvatures)
                self._mode = here.v
                return here
            if not np.isfinite(promised):
                break
            last, floor = float(promised), here.value - 1e-10 * (1.0 + abs(here.value))
            while not (there := self._at(upper, lower, here.v + step)).value >= floor:
                step, last = step / 2, 0.0
                if not np.abs(step).max() > 1e-14:
                    return None
            here = there
        system.factorise(np.zeros(len(upper)))
        return None

    def evaluate(self, phi: Floats, points: int = 1) -> Evaluation:
        """The approximation and its exact gradient.

        log|H| moves with the loadings, with each row's kappa, and with the mode. One solve, for
        the `adjoint`, carries the mode's part back to the rows.
        """
        if (mode := self._find_mode(phi)) is None:
            return INFEASIBLE
        system, rows = self.system, self.form.rows
        of_log, of_score, of_kappa = mode.by_cut
        leverages, spread = system.leverages()
        adjoint = system.solve(system.collect(0.5 * leverages * of_kappa.sum(axis=0)))
        by_cut = of_log - 0.5 * leverages * of_kappa + (system.design @ adjoint) * of_score
        by_loading = (
            mode.scores[:, None] * adjoint[system.columns]
            - by_cut.sum(axis=0)[:, None] * mode.v[system.columns]
            - mode.curvatures[:, None] * spread
        )
        by_fixed = np.zeros((1, self.form.n_fixed))
        all_rows = np.array([0, len(leverages)], np.uint64)
        add_fixed_scores(rows, all_rows, by_cut[0], by_cut[1], by_fixed)
        gradient = self.form.pack(by_fixed[0], system.root_gradients(by_loading))
        return Evaluation(mode.value - 0.5 * system.log_determinant(), gradient)

    def conditional_modes(self, phi: Floats) -> RandomEffects:
        mode = self._find_mode(phi)
        assert mode is not None
        return self.system.random_effects(mode.v)

    def describe(self, points: int) -> str:
        return "Laplace approximation"

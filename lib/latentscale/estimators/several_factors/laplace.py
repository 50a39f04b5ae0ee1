"""The Laplace approximation over the random effects of all factors at once.

With h(v) = sum of weight log P - v'v / 2, the approximation is h - log|H| / 2 at the mode of h,
where H = I + A' diag(weight kappa) A is the curvature there.
"""

from typing import NamedTuple

import numpy as np

from latentscale.arrays import Floats
from latentscale.estimators.kernels import intervals
from latentscale.estimators.newton import Evaluation
from latentscale.estimators.several_factors.by_row import ByRow, as_evaluation
from latentscale.estimators.several_factors.sparse import SparseSystem
from latentscale.estimators.standard_form import RandomEffects, StandardForm

_MODE_TOLERANCE = 1e-12  # on the mean step, in posterior SDs
_MAX_STEPS = 200
_HOPELESS = -1e100  # a log-likelihood at which its derivatives overflow


class Mode(NamedTuple):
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
        self.system = SparseSystem.of(form, solves=2)
        self._mode, self._adjoint = np.zeros((2, self.system.size))
        self._warm = False

    def _at(self, upper: Floats, lower: Floats, v: Floats) -> Mode:
        link, weights, shift = (
            self.form.link.kernel_code,
            self.form.rows.weights,
            self.system.design @ v,
        )
        table = np.empty((intervals.TABLE_ROWS, len(shift)))
        table[intervals.UPPER], table[intervals.LOWER] = upper - shift, lower - shift
        intervals.evaluate(link, table, len(shift))
        value = intervals.log_likelihood(table, weights) - 0.5 * float(v @ v)
        by_cut = intervals.cut_derivatives(link, table, weights)
        # Far in the tail of cloglog, the derivatives overflow before the value does.
        usable = _HOPELESS < value < np.inf and np.isfinite(by_cut[:2]).all()
        return Mode(v, value if usable else -np.inf, by_cut)

    def find_mode(self, phi: Floats) -> Mode | None:
        """Climb h from the last mode, and leave H factorised at the peak.

        The first step is taken with the factor that was left there.
        """
        system = self.system
        upper, lower, ordered = self.form.bounds(phi)
        if not ordered:
            return None
        system.set_roots(self.form.roots(phi), self.form.precisions(phi))
        here, last = self._at(upper, lower, self._mode), np.inf
        self._mode = np.zeros(system.size)  # where the next search starts if this one fails
        if here.value == -np.inf and (here := self._at(upper, lower, self._mode)).value == -np.inf:
            return None
        stale, self._warm = self._warm, False
        for _ in range(_MAX_STEPS):
            gradient = system.collect(here.scores) - here.v
            if not stale:
                system.factorise(here.curvatures)
            # A Newton step need be no more exact than its own error, which is about its square.
            size = _mean_size(gradient)
            step = system.solve(gradient, min(0.1, max(size, 0.1 * _MODE_TOLERANCE / size)))
            promised = gradient @ step
            # At the level of rounding error, the steps stop shrinking.
            arrived = promised < _MODE_TOLERANCE**2 * system.size or last / 2 < promised < 1e-12
            if arrived and not stale:
                self._mode, self._warm = here.v, True
                return here
            stale = False
            if not np.isfinite(promised):
                break
            last, floor = float(promised), here.value - 1e-10 * (1.0 + abs(here.value))
            while not (there := self._at(upper, lower, here.v + step)).value >= floor:
                step, last = step / 2, 0.0
                if not np.abs(step).max() > 1e-14:
                    return None
            here = there
        return None

    def evaluate(self, phi: Floats, points: int = 1) -> Evaluation:
        return as_evaluation(self.form, phi, self.by_row(phi))

    def by_row(self, phi: Floats) -> ByRow | None:
        """The approximation and its exact gradient.

        log|H| moves with the loadings, with each row's kappa, and with the mode. One solve, for
        the `adjoint`, carries the mode's part back to the rows.
        """
        if (mode := self.find_mode(phi)) is None:
            return None
        system = self.system
        of_log, of_score, of_kappa = mode.by_cut
        leverages, spread = system.leverages()
        adjoint = self._solve_adjoint(0.5 * leverages * of_kappa.sum(axis=0), mode)
        by_cut = of_log - 0.5 * leverages * of_kappa + (system.design @ adjoint) * of_score
        by_loading = (
            mode.scores[:, None] * adjoint[system.columns]
            - by_cut.sum(axis=0)[:, None] * mode.v[system.columns]
            - mode.curvatures[:, None] * spread
        )
        return ByRow(mode.value - 0.5 * system.log_determinant(), by_cut, by_loading)

    def _solve_adjoint(self, rows: Floats, mode: Mode) -> Floats:
        """inverse(H) A' rows, as a change from the last such solution."""
        system, last = self.system, self._adjoint
        residual = system.collect(rows - mode.curvatures * (system.design @ last)) - last
        adjoint = last + system.solve(
            residual, min(0.1, 100 * _MODE_TOLERANCE / _mean_size(residual))
        )
        self._adjoint = np.where(np.abs(adjoint) < 1e3, adjoint, 0.0)
        return adjoint

    def calibrate(self) -> bool:
        return self.system.calibrate()

    def conditional_modes(self, phi: Floats) -> RandomEffects:
        mode = self.find_mode(phi)
        assert mode is not None
        return self.system.random_effects(mode.v)

    def describe(self, points: int) -> str:
        return "Laplace approximation"


def _mean_size(vector: Floats) -> float:
    return max(float(vector @ vector / len(vector)) ** 0.5, 1e-300)

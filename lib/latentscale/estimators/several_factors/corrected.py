"""Maximum likelihood for any structure, by expectation propagation and its correction.

The correction is costly and small, and has no gradient of its own. So it enters the climb as a
linear term, which is found again until the peak stays put.
"""

from collections.abc import Iterator

import numpy as np

from latentscale.arrays import Floats
from latentscale.estimators.ml import LAST_SHARE, Climb
from latentscale.estimators.newton import (
    INFEASIBLE,
    Ascent,
    Evaluation,
    Objective,
    difference_hessian,
    invert_information,
    maximise,
)
from latentscale.estimators.results import PROPAGATION, Estimate
from latentscale.estimators.several_factors.by_row import as_evaluation
from latentscale.estimators.several_factors.correction import Correction
from latentscale.estimators.several_factors.linear_term import LinearTerm
from latentscale.estimators.several_factors.propagation import Propagation
from latentscale.estimators.standard_form import RandomEffects, StandardForm
from latentscale.estimators.starting_values import starting_values

VARIANCE_SHARE = 0.03
"""The default promises estimates within `LAST_SHARE` of a standard error of the exact integral's
or, in a sample so large that this is less, variances within this share."""

# Against exact integrals, the corrected estimates were off by up to this share of the way that the
# correction moved them, times the root of its share that is not in its largest term.
_LEFT_OVER = 0.5

_POINTS = (8, 16, 32, 64)
_SETTLED = 0.05  # in standard errors
_TOLERANCE = 0.03
_WEAK = 0.06  # a correction that moves the variances by less has no bend that an error would show
_SMALL_SD = 0.3
_MAX_ROUNDS = 12
_PROBE = 0.03  # the share by which a part of phi grows, to show the correction's bend
_WIDTH = 1e-3  # of differences, which must stand well above the error of the sites


class CorrectedPropagation:
    """An `Integrator` for any factors. Its points are those of the correction."""

    linear_term: LinearTerm | None = None

    def __init__(self, form: StandardForm) -> None:
        self.form, self.propagation = form, Propagation(form)
        self.dimensions = self.propagation.laplace.dimensions

    def evaluate(self, phi: Floats, points: int = 0) -> Evaluation:
        here = as_evaluation(self.form, phi, self.propagation.by_row(phi))
        if self.linear_term is None or here is INFEASIBLE:
            return here
        extra = self.linear_term(phi)
        return Evaluation(here.value + extra.value, here.gradient + extra.gradient)

    def settle(self, phi: Floats) -> bool:
        """Take the sites all the way, as the middle of differences needs."""
        return self.propagation.by_row(phi, share=0.0) is not None

    def calibrate(self) -> bool:
        return self.propagation.system.calibrate()

    def conditional_modes(self, phi: Floats) -> RandomEffects:
        return self.propagation.laplace.conditional_modes(phi)

    def describe(self, points: int) -> str:
        return PROPAGATION


def fit_corrected(
    form: StandardForm,
    points: int | None,
    method: str = "ml",
    term: Objective | None = None,
    *,
    start: Floats | None = None,
) -> Estimate:
    """As `fit_ml`. Without `points`, a fit fails unless its error is seen to be small."""
    climb = _CorrectedClimb(form, CorrectedPropagation(form), method, term)
    climb.to(points or _POINTS[0], starting_values(form) if start is None else start, _TOLERANCE)
    if climb.last.converged:
        climb.correct(promise=points is None)
    return climb.estimate()


class _CorrectedClimb(Climb):
    integrator: CorrectedPropagation

    def ascend(
        self, phi: Floats, tolerance: float, most: int, hessian: Floats | None = None
    ) -> Ascent:
        hessian = self._with_differences(phi).hessian if hessian is None else hessian
        return super().ascend(phi, tolerance, most, hessian)

    def _with_differences(self, phi: Floats) -> Evaluation:
        if not self.integrator.settle(phi) or not np.isfinite((here := self.objective(phi)).value):
            return INFEASIBLE
        return here._replace(hessian=difference_hessian(self.objective, phi, here.gradient, _WIDTH))

    def correct(self, promise: bool) -> None:
        """Go from the peak of the approximation to that of the corrected likelihood."""
        integrator, strong = self.integrator, False
        self._correction = Correction(integrator.propagation)
        for _ in range(_MAX_ROUNDS):
            self.objective(phi := self.last.point)
            if integrator.calibrate():
                self.objective(phi)
            with np.errstate(invalid="ignore"):  # the climb then fails
                terms, settled = self._refine(phi) if promise else (None, True)
                linear_term = self._linearised(phi)
            if strong:
                linear_term = linear_term.bent([self._linearised(one) for one in self._probes(phi)])
            integrator.linear_term = (
                linear_term if terms is None else linear_term._replace(value=terms.sum())
            )
            self.resume(_TOLERANCE)
            if not self.last.converged:
                return
            # Its slope is off by about four times the share that a variance then moves.
            errors, share = self._lengths(self.last.point - phi)
            if errors * min(4 * share, 1) < _SETTLED and (strong or share < _WEAK):
                break
            strong = strong or share >= _WEAK
        else:
            settled = False
        self.last = maximise(self._with_differences, self.last.point, tolerance=_TOLERANCE)
        if terms is not None and self.last.converged and not (settled and self._is_close(terms)):
            self.refuse(
                "the clusters are so small and so unlike that the estimates need a large "
                "correction, which is in doubt"
            )

    def _linearised(self, phi: Floats) -> LinearTerm:
        return LinearTerm.touching(
            self.form, phi, lambda at: self._correction.terms(at, self.points).sum()
        )

    def _probes(self, phi: Floats) -> Iterator[Floats]:
        """phi with its fixed part, and then each root, a little larger. The sites follow."""
        for part in (np.r_[self.form.layout.fixed], *self.form.layout.roots):
            probe = phi.copy()
            probe[part] *= 1 + _PROBE
            self.objective(probe)
            yield probe

    def _refine(self, phi: Floats) -> tuple[Floats, bool]:
        """Add points until twice as many change little. Return the finer terms, and if they do."""
        terms = self._correction.terms(phi, self.points)
        slack = 0.2 if self._correction.is_random else 0.02  # random errors do not pull one way
        for finer in _POINTS[_POINTS.index(self.points) + 1 :]:
            coarse, terms = terms, self._correction.terms(phi, finer)
            if abs(terms.sum() - coarse.sum()) < slack + 0.02 * abs(terms.sum()):
                return terms, True
            self.points = min(finer, _POINTS[-2])
        return terms, False

    def _lengths(self, move: Floats) -> tuple[float, float]:
        """A move from the last peak, in standard errors and as a share of the variances."""
        hessian, own = self.last.evaluation.hessian, self.form.layout.random
        assert hessian is not None
        size = max(np.linalg.norm(self.last.point[own]), _SMALL_SD)
        return float(abs(move @ hessian @ move)) ** 0.5, float(2 * np.linalg.norm(move[own]) / size)

    def _is_close(self, terms: Floats) -> bool:
        """Whether what the correction is likely to have left keeps the default's promise."""
        hessian, linear_term, sizes = (
            self.last.evaluation.hessian,
            self.integrator.linear_term,
            np.abs(terms),
        )
        assert hessian is not None and linear_term is not None
        move = invert_information(hessian) @ linear_term(self.last.point).gradient
        left = _LEFT_OVER * np.sqrt(1 - sizes.max() / sizes.sum()) if sizes.any() else 0.0
        errors, share = self._lengths(left * move)
        return errors < LAST_SHARE or share < VARIANCE_SHARE

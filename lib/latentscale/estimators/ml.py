"""Maximum likelihood for binary and ordinal models, whatever integrates the random effects out."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from typing import Protocol

import numpy as np

from latentscale import limits
from latentscale.arrays import Floats
from latentscale.errors import LimitError
from latentscale.estimators.diagnosis import RUNAWAY_SD, diagnose, random_spread
from latentscale.estimators.newton import (
    TOLERANCE,
    Ascent,
    Evaluation,
    Objective,
    added,
    exact_hessian,
    higher,
    invert_information,
    maximise,
)
from latentscale.estimators.results import Estimate, Record
from latentscale.estimators.standard_form import RandomEffects, StandardForm
from latentscale.estimators.starting_values import starting_values

POINT_COUNTS = (5, 7, 11, 17, 25, 37, 55, 83, 125, 187)
"""The numbers of points that the default tries. Five is the fewest at which Louis's Hessian is
of use in large clusters."""

# The default's promise, against the exact integral. A rule is accepted when its estimates are
# within `_MARGIN` of the promise of those of the rule below, which is the less accurate of the two.
ERROR_SHARE = 0.02
VARIANCE_SHARE = 0.005
VARIANCE_FLOOR = 0.001
_MARGIN = 0.5

LAST_SHARE = 0.2
"""Where the rules run out short of that promise, the last two must be this close, in standard
errors. That happens to large variances, whose own errors are far above `VARIANCE_SHARE`."""

_WARM_UP_TOLERANCE = 0.02
_ITERATIONS, _RULE_ITERATIONS = 200, 60
_HARD_SPREAD = 1.5  # from this ratio to the latent error's SD, a coarse rule is rough


class Integrator(Protocol):
    """The marginal log-likelihood of a form's phi."""

    dimensions: int
    """A row is evaluated at points ** dimensions nodes."""

    def evaluate(self, phi: Floats, points: int) -> Evaluation:
        """The approximate log-likelihood, with the exact gradient of that approximation."""

    def calibrate(self) -> bool:
        """Make `evaluate` exact where it was last called. False if that changes nothing."""

    def conditional_modes(self, phi: Floats) -> RandomEffects:
        """The random effects at phi."""

    def describe(self, points: int) -> str:
        """The approximation, in plain words."""


@dataclass(frozen=True)
class Surface:
    """A fitted model's log-likelihood, for profiling.

    Attributes
    ----------
    optimum : array
        The estimates, as parameters of order 1.
    evaluate : callable
        The log-likelihood and its derivatives; the Hessian may be approximate or None.
    roots : tuple of (q, q, size) arrays
        They take the parameters to each factor's lower triangular root, in the problem's units.
    largest : float
        A parameter of a root that is past this is as good as infinite.
    hessian : array or None
        A guess at the Hessian at the `optimum`, for an `evaluate` that gives none.
    """

    optimum: Floats
    evaluate: Objective
    roots: tuple[Floats, ...]
    largest: float
    hessian: Floats | None = None

    def covariances(self, phi: Floats) -> tuple[Floats, ...]:
        """Each factor's covariance at given parameters, in the problem's units."""
        return tuple((root @ phi) @ (root @ phi).T for root in self.roots)


def check_nodes(points: int, dimensions: int) -> None:
    """Refuse a rule that is past the limits."""
    if points > limits.MAX_POINTS or points**dimensions > limits.MAX_NODES:
        most = min(limits.MAX_POINTS, int(limits.MAX_NODES ** (1 / max(dimensions, 1)) + 1e-9))
        raise LimitError(
            f"{points} points for each of {dimensions} random terms are past the limit of "
            f"{limits.MAX_POINTS} points and {limits.MAX_NODES:,} nodes. "
            f"Use points={most} or fewer."
        )


def fit_ml(
    form: StandardForm,
    integrator: Integrator,
    points: int | None,
    method: str = "ml",
    term: Objective | None = None,
    *,
    start: Floats | None = None,
) -> Estimate:
    """Maximise with `points` per dimension, or with as many as the default accuracy needs.

    A `method` other than "ml" adds its `term` to the likelihood.
    """
    if points is not None:
        check_nodes(points, integrator.dimensions)
    climb = Climb(form, integrator, method, term)
    phi = starting_values(form) if start is None else start
    if integrator.dimensions == 0:
        climb.to(1, phi)
    elif points is None:
        climb.until_accurate(phi)
    else:
        coarse = POINT_COUNTS[1] if integrator.dimensions <= 2 else POINT_COUNTS[0]
        if start is None and points > coarse + 2:
            warm = climb.to(coarse, phi, _WARM_UP_TOLERANCE)
            phi = warm.point if warm.converged else phi
        climb.to(points, phi)
        while climb.last.converged and integrator.calibrate():
            climb.resume()
    climb.polish()
    return climb.estimate()


class Climb:
    """One fit's successive ascents. `last` is the latest, made with `points` points."""

    last: Ascent
    points: int

    def __init__(
        self, form: StandardForm, integrator: Integrator, method: str, term: Objective | None
    ) -> None:
        self.form, self.integrator, self.method, self.term = form, integrator, method, term
        self.iterations = self.evaluations = 0
        self.rough = False

    def objective(self, phi: Floats) -> Evaluation:
        def likelihood(phi: Floats) -> Evaluation:
            self.evaluations += 1
            return self.integrator.evaluate(phi, self.points)

        return (added(likelihood, self.term) if self.term else likelihood)(phi)

    def ascend(
        self, phi: Floats, tolerance: float, most: int, hessian: Floats | None = None
    ) -> Ascent:
        ascent = maximise(
            self.objective, phi, hessian=hessian, tolerance=tolerance, max_iterations=most
        )
        self.iterations += ascent.iterations
        return ascent

    def to(
        self, points: int, phi: Floats, tolerance: float = TOLERANCE, most: int = _ITERATIONS
    ) -> Ascent:
        self.points = points
        self.last = self.ascend(phi, tolerance, most)
        if self.last.converged and (end := self.form.off_ridge(self.last.point)) is not None:
            self.last = higher(self.last, self.ascend(end, tolerance, most))
        return self.last

    def resume(self, tolerance: float = TOLERANCE) -> None:
        """Climb on from the last peak, after a small change in the objective."""
        last = self.last
        self.last = self.ascend(last.point, tolerance, _ITERATIONS, last.evaluation.hessian)

    def refuse(self, cause: str) -> None:
        """Give up a peak whose accuracy is in doubt."""
        message = (
            f"{cause}, so their accuracy cannot be promised. "
            f"Give points={self.points} or another number to accept an approximation"
        )
        self.last = self.last._replace(converged=False, message=message)

    def until_accurate(self, start: Floats) -> None:
        """Take finer rules until one more changes nothing that matters."""
        below: Ascent | None = None
        phi, failures = start, 0
        check_nodes(POINT_COUNTS[0], self.integrator.dimensions)
        counts = [k for k in POINT_COUNTS if k**self.integrator.dimensions <= limits.MAX_NODES]
        for points, above in zip_longest(counts, counts[1:]):
            if above is None and below and self.last is below and self._far_from(below, points):
                break  # the costliest rule, and it could agree with the one below only by chance
            ascent = self.to(points, phi, 10 * TOLERANCE, _RULE_ITERATIONS)
            spread = random_spread(self.form, ascent.point)
            if spread > RUNAWAY_SD and points > POINT_COUNTS[2]:
                return
            if not ascent.converged:
                # A coarse rule can lack a maximum where the integral has one. A large variance
                # can need many more points, which are worth trying where they are cheap.
                hard = _HARD_SPREAD < spread < RUNAWAY_SD and self.integrator.dimensions <= 2
                if (failures := failures + 1) >= 3 and not hard:
                    return
                phi = ascent.point if spread < RUNAWAY_SD and ascent.iterations else start
            elif below is not None and (
                (agreed := self._agree(below, ascent)) or (above is None and _near(below, ascent))
            ):
                self.rough = not agreed
                # One more rule is a cheaper way to an exact Hessian than differences are.
                if not ascent.evaluation.exact and above is not None:
                    self.to(above, ascent.point)
                elif ascent.remaining_step > TOLERANCE:
                    self.to(points, ascent.point)
                return
            else:
                below, phi = ascent, ascent.point
        if self.last.converged:
            self.refuse(
                f"the estimates still change at {self.points} quadrature points, the most that "
                "the default tries within the node limit"
            )

    def _far_from(self, below: Ascent, points: int) -> bool:
        """Whether a finer rule moves the log-likelihood at the estimates of `below` by over 1."""
        self.points = points
        return abs(self.objective(below.point).value - below.evaluation.value) > 1

    def _agree(self, below: Ascent, above: Ascent) -> bool:
        form, hessian = self.form, above.evaluation.hessian
        assert hessian is not None
        moved = above.point - below.point
        fixed = form.vector_map[form.layout.fixed]
        errors = np.sqrt(np.abs(np.vecdot(fixed @ invert_information(hessian), fixed)))
        if (abs(fixed @ moved) > _MARGIN * ERROR_SHARE * errors).any():
            return False
        # In standard form too, so that small units do not hide a variance under the floor.
        old, new = (
            (*form.covariances(point), *(root @ root.T for root in form.roots(point)))
            for point in (below.point, above.point)
        )
        for before, after in zip(old, new, strict=True):
            sds = np.sqrt(after.diagonal())
            allowed = np.maximum(VARIANCE_SHARE * np.outer(sds, sds), VARIANCE_FLOOR)
            if (abs(after - before) > _MARGIN * allowed).any():
                return False
        # Two coarse rules can agree on the estimates by chance, but hardly on this as well.
        change = abs(above.evaluation.value - below.evaluation.value)
        return change < 0.01 + 1e-5 * abs(above.evaluation.value)

    def polish(self) -> None:
        """Where the Hessian is inexact, get it from differences of the exact gradient."""
        if not self.last.converged or self.last.evaluation.exact:
            return
        with_differences = partial(exact_hessian, self.objective)
        self.last = maximise(with_differences, self.last.point, max_iterations=20)
        self.iterations += self.last.iterations

    def estimate(self) -> Estimate:
        form, last = self.form, self.last
        phi, hessian = last.point, last.evaluation.hessian
        record = Record(
            "converged" if last.converged else "failed",
            last.message,
            self.method,
            self.integrator.describe(self.points),
            self.points if self.integrator.dimensions else None,
            self.iterations,
            self.evaluations,
            last.remaining_step,
            rough=self.rough,
        )
        vcov = invert_information(hessian) if last.converged and hessian is not None else None
        if self.method != "penalised":
            record = diagnose(form, phi, vcov, record)
        if vcov is None or not record.converged:
            return form.failure(record)
        if form.on_boundary(phi):
            record = replace(record, status="boundary")
        loglik = last.evaluation.value - (self.term(phi).value if self.term else 0)
        effects = self.integrator.conditional_modes(phi)
        return form.estimate(phi, vcov, effects, loglik=loglik, record=record)


def _near(below: Ascent, above: Ascent) -> bool:
    """Whether two rules are within `LAST_SHARE` of a standard error, and of a log-likelihood."""
    moved, (value, _, hessian, _) = above.point - below.point, above.evaluation
    assert hessian is not None
    distance = abs(moved @ hessian @ moved) ** 0.5
    return bool(distance < LAST_SHARE and abs(value - below.evaluation.value) < LAST_SHARE)

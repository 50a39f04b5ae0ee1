"""Profile-likelihood intervals for the SDs and correlations of the random effects.

A limit is the value c of a quantity g at which the likelihood, maximised with g held at c, lies
z^2 / 2 below its top. The surface's parameters are not SDs or correlations, so g is held by a
spring: the point that maximises

    loglik - stiffness / 2 * (g - anchor)^2

lies exactly on the profile, and the spring's pull there is the profile's slope. That gives a
Newton step for c, and a limit usually costs two short climbs.

Each g is a distance from the edge of the parameter space: an SD, or the angle between two random
terms, measured from a correlation of 1 for the upper limit and of -1 for the lower.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from latentscale.arrays import Bools, Floats
from latentscale.estimators import Estimate, Problem, Surface, surface
from latentscale.estimators.differences import differentiate
from latentscale.estimators.newton import Evaluation, difference_hessian, maximise
from latentscale.uncertainty.intervals import critical_value

_Square = Callable[[Floats], float]  # g^2, which is smooth at the edge, where g is not

_STIFFNESS = 20.0  # relative to the profile's own curvature
_TOLERANCE = 0.03  # in z; one more Newton step follows for nothing
_CLIMB_TOLERANCE = 0.03  # in standard errors
_BEND = 2.0  # the most pull, relative to that expected, that counts in the Hessian
_EDGE = 0.15  # in standard errors: as near to the edge as the spring is sure to bring g
_MAX_CLIMBS = 15
_MAX_FAILURES = 3
_MAX_STEPS = 40
_SLIGHT = 1.0
_NUDGE = 0.05  # off the boundary, where the gradient shows no way out
_DIFFERENCE = 1e-4


def profile_limits(
    problem: Problem, estimate: Estimate, alpha: float, *, restricted: bool
) -> tuple[Floats, ...]:
    """(q, q, 2) limits for each factor: SDs on the diagonal and correlations below it.

    A limit that was not found is NaN, as is every entry that the model does not estimate.
    """
    profiler = _Profiler(
        _at_top(surface(problem, estimate, restricted=restricted)), critical_value(alpha)
    )
    return tuple(profiler.limits(index, f.free) for index, f in enumerate(problem.factors))


def _at_top(surface: Surface) -> Surface:
    return replace(surface, optimum=maximise(surface.evaluate, surface.optimum).point)


@dataclass(frozen=True)
class _Point:
    """A point of a profile: g, the root of twice the drop, and that root's slope in g."""

    phi: Floats
    value: float
    root: float
    slope: float


class _Profiler:
    def __init__(self, surface: Surface, z: float) -> None:
        self.surface = surface
        self.z = z
        optimum = self.surface.optimum
        self.top = self.surface.evaluate(optimum)
        self._last = optimum, self.top
        hessian = self.top.hessian
        if hessian is None:
            hessian = difference_hessian(self.surface.evaluate, optimum, self.top.gradient)
        self.hessian = hessian

    def limits(self, factor: int, free: Bools) -> Floats:
        limits = np.full((*free.shape, 2), np.nan)
        for term in range(len(free)):
            square = partial(self._variance, factor, term)
            limits[term, term] = [self._limit(square, side, np.inf) for side in (-1, 1)]
        for first, second in zip(*np.nonzero(np.tril(free, -1)), strict=True):
            for end, sign in enumerate((-1, 1)):
                # A term whose SD may be zero may have any correlation.
                angle = 0.0
                if limits[first, first, 0] != 0 and limits[second, second, 0] != 0:
                    square = partial(self._squared_angle, factor, first, second, sign)
                    angle = self._limit(square, -1, np.pi)
                limits[first, second, end] = sign * np.cos(angle)
        return limits

    def _variance(self, factor: int, term: int, phi: Floats) -> float:
        return float(self.surface.covariances(phi)[factor][term, term])

    def _squared_angle(self, factor: int, i: int, j: int, sign: int, phi: Floats) -> float:
        g = self.surface.covariances(phi)[factor]
        sine = np.sqrt(max(g[i, i] * g[j, j] - g[i, j] ** 2, 0))
        return float(np.arctan2(sine, sign * g[i, j]) ** 2)

    def _evaluate(self, phi: Floats) -> Evaluation:
        """The surface at `phi`. A climb starts where the one before it ended, so that is kept."""
        if not np.array_equal(phi, self._last[0]):
            self._last = phi.copy(), self.surface.evaluate(phi)
        return self._last[1]

    def _limit(self, square: _Square, side: int, largest: float) -> float:
        """The limit for g below (`side` -1) or above (1) its estimate."""
        optimum = self.surface.optimum
        spring = _Spring(square, optimum)
        estimate = np.sqrt(square(optimum))
        start = optimum + _NUDGE * spring.direction
        scale = min(spring.standard_error(start, self.hessian), largest / 6)
        if side < 0 and estimate < 1e-3 * scale:
            return 0.0
        if min(estimate, largest - estimate) > scale / 2:
            start, self._last = optimum, (optimum, self.top)
        inside, outside = estimate, np.nan
        target, pull = estimate + side * self.z * scale, self.z / scale
        failures = 0
        for _ in range(_MAX_CLIMBS):
            target = max(target, 0.0)
            point = self._climb(spring, start, target, side * pull, _STIFFNESS / scale**2)
            if point is None:
                if (failures := failures + 1) == _MAX_FAILURES:
                    break
                target = (inside + target) / 2
                continue
            step = (self.z - point.root) / point.slope if point.slope > 0 else np.inf
            at_edge = side < 0 and point.value < _EDGE * scale
            # The profile flattens towards the edge, where a small gap in z is a long step in g.
            close = abs(point.root - self.z) < _TOLERANCE and abs(step) < _EDGE * scale
            if close or (at_edge and step > 0):
                return max(point.value + side * step, 0.0)
            if point.root < self.z:
                inside = point.value
                if side * (outside - inside) < _EDGE * scale:
                    outside = np.nan  # it may have been a lesser local maximum
            else:
                outside = point.value
            reach = 2 * max(abs(point.value - estimate), scale)
            target = point.value + side * np.clip(step, -reach, reach)
            pull = self.z * max(point.slope, 0.0)
            if not np.isnan(outside) and (target - inside) * (outside - target) <= 0:
                target = (inside + outside) / 2
            if not at_edge:
                start = point.phi
            if point.root > 0.5:
                scale = min(abs(point.value - estimate) / point.root, largest / 6)
        return np.nan

    def _climb(
        self, spring: "_Spring", start: Floats, target: float, expected: float, stiffness: float
    ) -> _Point | None:
        """The point of the profile near g = `target`, or None if it is not found.

        The anchor lies past the target by as much as the `expected` pull will stretch the spring.
        """
        anchor = max(target + expected / stiffness, 0.0)
        greatest = _BEND * self.z * np.sqrt(stiffness / _STIFFNESS)

        def held(phi: Floats) -> Evaluation:
            free = self._evaluate(phi)
            if not np.isfinite(free.value):
                return free
            g, gradient, hessian = spring.derivatives(phi)
            pull = stiffness * (g - anchor)
            # Far from the anchor the whole pull would swamp the curvature that matters.
            bend = np.clip(pull, -greatest, greatest) * hessian
            curvature = self.hessian if free.hessian is None else free.hessian
            return Evaluation(
                free.value - pull * (g - anchor) / 2,
                free.gradient - pull * gradient,
                _without_slight_saddles(
                    curvature - stiffness * np.outer(gradient, gradient) - bend
                ),
                exact=free.exact and free.hessian is not None,
            )

        ascent = maximise(held, start, tolerance=_CLIMB_TOLERANCE, max_iterations=_MAX_STEPS)
        if not (ascent.converged or ascent.remaining_step < _CLIMB_TOLERANCE):
            return None
        value = np.sqrt(spring.square(ascent.point))
        drop = self.top.value - ascent.evaluation.value - stiffness * (value - anchor) ** 2 / 2
        root = np.sqrt(2 * max(drop, 1e-12))
        slope = stiffness * (anchor - value) / root
        return _Point(ascent.point, value, root, np.copysign(1, expected) * slope)


def _without_slight_saddles(hessian: Floats) -> Floats:
    """Turn over any upward curvature so slight that it may be the Hessian's own error."""
    if not np.isfinite(hessian).all():
        return hessian
    values, axes = np.linalg.eigh(hessian)
    return (axes * np.where(values < _SLIGHT, -np.abs(values), values)) @ axes.T


class _Spring:
    """The quantity g, with its derivatives in the few parameters on which it depends."""

    def __init__(self, square: _Square, optimum: Floats) -> None:
        self.square = square
        # Unequal steps, so that no term moves in a way that leaves g as it was.
        steps = np.where(optimum < 0, -1, 1) * (1 + np.arange(len(optimum)) % 3 / 3)
        away = optimum + _NUDGE * steps
        here = square(away)
        moved = np.array([square(away + unit) != here for unit in _NUDGE * np.eye(len(away))])
        self.active = np.flatnonzero(moved)
        self.direction = steps * moved

    def derivatives(self, phi: Floats) -> tuple[float, Floats, Floats]:
        """g with its gradient and Hessian, from central differences of g^2."""
        axes = np.eye(len(phi))[self.active]
        middle, gradient, hessian = differentiate(
            lambda move: self.square(phi + move @ axes), len(axes), _DIFFERENCE
        )
        gradient, hessian = gradient @ axes, axes.T @ hessian @ axes
        g = np.sqrt(max(middle, 1e-100))
        gradient /= 2 * g
        return g, gradient, (hessian / 2 - np.outer(gradient, gradient)) / g

    def standard_error(self, phi: Floats, hessian: Floats) -> float:
        """A rough standard error of g, finite even where the surface is flat."""
        _, gradient, _ = self.derivatives(phi)
        curvatures, axes = np.linalg.eigh(-hessian)
        return float(np.sqrt(np.sum((gradient @ axes) ** 2 / np.maximum(curvatures, 1))))

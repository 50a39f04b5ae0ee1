"""Profile-likelihood intervals for the SDs and correlations of the random effects.

A limit is the value at which the likelihood, maximised with the quantity held there, lies z^2 / 2
below its peak. With the terms in question put first, the covariance has the triangular root

    R11 = SD_1,   R21 = SD_2 cos(angle),   R22 = SD_2 sin(angle),   correlation = cos(angle).

So holding an SD or an angle keeps the parameters on a plane. The likelihood's slope off that plane
is the profile's, which gives a Newton step, and a limit usually costs two or three short climbs.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space

from latentscale.arrays import Floats
from latentscale.estimators import Estimate, Problem, Surface, surface
from latentscale.estimators.newton import Evaluation, difference_hessian, maximise
from latentscale.estimators.problem import cluster_weights
from latentscale.progress import tracked
from latentscale.uncertainty.delta import Quantity
from latentscale.uncertainty.intervals import critical_value

_TOLERANCE = 0.02  # in z; one more Newton step follows for nothing
_CLIMB_TOLERANCE = 0.02  # in standard errors, per eight parameters where there are more
_MAX_CLIMBS = 25
_MAX_STEPS = 30
_NUDGE = 0.05  # off a variance of zero, where the gradient shows no way out


def profile_limits(
    problem: Problem,
    estimate: Estimate,
    alpha: float,
    *,
    restricted: bool,
    by_design: Sequence[Quantity] | None = None,
) -> tuple[Floats, ...]:
    """(q, q, 2) limits for each factor: SDs on the diagonal and correlations below it.

    An SD that the likelihood does not bound has an infinite limit. Entries that the model does not
    estimate are NaN. `by_design` is a survey's covariances with their errors: z then grows by the
    root of the design effect, which is at least that of the clusters' weights.
    """

    @cache
    def profiler(factor: int, order: tuple[int, ...]) -> _Profiler:
        if factor and order == tuple(sorted(order)):
            return profiler(0, tuple(range(len(estimate.roots[0]))))
        model = _reordered(problem, estimate, factor, list(order))
        return _Profiler(surface(*model, restricted=restricted), critical_value(alpha))

    def with_first(factor: int, *terms: int) -> _Profiler:
        return profiler(factor, tuple(dict.fromkeys([*terms, *range(len(estimate.roots[factor]))])))

    if restricted and with_first(0).runs_away:
        limits = profile_limits(problem, estimate, alpha, restricted=False, by_design=by_design)
        for one in limits:
            np.fill_diagonal(one[:, :, 1], np.inf)
        return limits

    limits = tuple(np.full((*root.shape, 2), np.nan) for root in estimate.roots)
    free = [
        (at, *pair)
        for at, factor in enumerate(problem.factors)
        for pair in np.argwhere(factor.free).tolist()
    ]
    free.sort(key=lambda entry: entry[1] != entry[2])
    for at, later, earlier in tracked(free, "Profiling the variance components", len(free)):
        own, design = limits[at], _Design()
        if by_design:
            design = _design(by_design[at], later, earlier, cluster_weights(problem.factors)[at])
        if later == earlier:
            own[later, later] = with_first(at, later).sd_limits(at, design)
        elif own[later, later, 0] > 0 and own[earlier, earlier, 0] > 0:
            own[later, earlier] = with_first(at, earlier, later).correlation_limits(at, design)
        else:
            own[later, earlier] = -1, 1  # a term whose SD may be zero may have any correlation
    for at, own in enumerate(limits):
        # The restricted likelihood's interval can lie above ML's estimate.
        sds = np.linalg.norm(estimate.roots[at], axis=1)
        np.fill_diagonal(own[:, :, 0], np.minimum(own[:, :, 0].diagonal(), sds))
    return limits


class _Design(NamedTuple):
    """A design-based error of an SD or an angle, and the least that it is of the model's."""

    error: float = 0.0
    least: float = 1.0


def _design(covariance: Quantity, i: int, j: int, weights: Floats) -> _Design:
    with np.errstate(all="ignore"):
        error = (covariance[i, i] ** 0.5).se
        if i != j:
            r = covariance[i, j] / (covariance[i, i] * covariance[j, j]) ** 0.5
            error = r.se / np.sqrt(1 - r.value**2) * (abs(r.value) < 0.999)
    kish = (len(weights) * weights @ weights) ** 0.5 / weights.sum()
    return _Design(float(np.nan_to_num(error, posinf=0)), kish)


def _reordered(
    problem: Problem, estimate: Estimate, at: int, order: list[int]
) -> tuple[Problem, Estimate]:
    """The same model with one factor's terms in another order."""
    factors, roots, modes = list(problem.factors), list(estimate.roots), list(estimate.modes)
    blocks = factors[at].blocks
    factors[at] = replace(
        factors[at], z=factors[at].z[:, order], blocks=blocks and tuple(blocks[k] for k in order)
    )
    roots[at], modes[at] = roots[at][order], modes[at][:, order]
    entries, own = np.arange(estimate.layout.size), estimate.layout.roots[at]
    entries[own] = own[order]
    vcov = estimate.vcov[np.ix_(entries, entries)]
    return (
        replace(problem, factors=tuple(factors)),
        replace(estimate, roots=tuple(roots), modes=tuple(modes), vcov=vcov),
    )


class _Plane(NamedTuple):
    """The parameters phi with normal @ phi = offset, and how that moves with the quantity held."""

    normal: Floats
    offset: float
    turn: Floats
    rise: float

    def speed(self, phi: Floats) -> float:
        """How fast phi must move along the normal to stay on the plane."""
        return self.rise - float(self.turn @ phi)


class _Point(NamedTuple):
    """A point of a profile, with the root of twice its drop and that root's slope."""

    phi: Floats
    hessian: Floats
    root: float = 0.0
    slope: float = 0.0


class _Profiler:
    """The limits of each factor's first SD and first correlation, on one surface."""

    def __init__(self, surface: Surface, z: float) -> None:
        self.surface, self.z = surface, z
        self._tolerance = _CLIMB_TOLERANCE * np.clip(len(surface.optimum) / 8, 1, 10)
        entries = [root[a, a] for root in surface.roots for a in range(len(root))]
        self._diagonal = np.abs(entries).argmax(axis=1)
        start = surface.evaluate(surface.optimum)
        hessian = surface.hessian if start.hessian is None else start.hessian
        if hessian is None:
            hessian = difference_hessian(surface.evaluate, surface.optimum, start.gradient)
        peak = maximise(
            surface.evaluate, self._nudged(surface.optimum), hessian=hessian,
            tolerance=self._tolerance / 4, max_iterations=_MAX_STEPS,
        )  # fmt: skip
        self.runs_away = np.abs(peak.point[self._diagonal]).max() > surface.largest
        self.height = max(peak.evaluation.value, start.value)
        self.peak = _Point(
            peak.point if peak.evaluation.value > start.value else surface.optimum, hessian
        )

    def sd_limits(self, factor: int, design: _Design) -> Floats:
        row = self._signed(self.surface.roots[factor][0, 0])
        unit = np.linalg.norm(row)

        def plane(sd: float) -> _Plane:
            return _Plane(row / unit, sd, 0 * row, 1.0)

        estimate, largest = float(row @ self.peak.phi / unit), self.surface.largest
        design = design._replace(error=design.error / float(unit))
        low, high = (self._limit(plane, estimate, end, design) for end in (0.0, largest))
        return unit * np.array([low, np.inf if high == largest else high])

    def correlation_limits(self, factor: int, design: _Design) -> Floats:
        root = self.surface.roots[factor]
        along = root[1, 0] * np.copysign(1, root[0, 0] @ self.peak.phi)
        across = self._signed(root[1, 1])

        def plane(angle: float) -> _Plane:
            sine, cosine = np.sin(angle), np.cos(angle)
            return _Plane(sine * along - cosine * across, 0.0, cosine * along + sine * across, 0.0)

        estimate = np.arctan2(across @ self.peak.phi, along @ self.peak.phi)
        return np.cos([self._limit(plane, estimate, end, design) for end in (np.pi, 0.0)])

    def _signed(self, row: Floats) -> Floats:
        return row * np.copysign(1, row @ self.peak.phi)

    def _nudged(self, phi: Floats) -> Floats:
        own, moved = phi[self._diagonal], phi.copy()
        moved[self._diagonal] = np.copysign(np.maximum(np.abs(own), _NUDGE), own)
        return moved

    def _limit(
        self, plane: Callable[[float], _Plane], estimate: float, end: float, design: _Design
    ) -> float:
        """The limit between the estimate and an `end` of the quantity's range."""
        side, room, first = np.sign(end - estimate), abs(end - estimate), plane(estimate)
        spread = float(_flexibility(self.peak.hessian) @ first.normal @ first.normal)
        error: float = spread**0.5 / max(abs(first.speed(self.peak.phi)), 1e-300)
        z, error = self.z * max(design.least, design.error / error), min(error, max(estimate, 0.5))
        if room < 1e-3 * error:
            return end
        # These are distances from the estimate.
        inside, outside, distance, start = 0.0, np.inf, min(z * error, room), self.peak
        for _ in range(_MAX_CLIMBS):
            point = self._climb(plane(estimate + side * distance), start)
            if point.root < z:
                if distance == room:
                    return end
                inside, start = distance, point
            else:
                outside = distance
            step = (z - point.root) / (side * point.slope) if side * point.slope > 0 else np.inf
            # The profile flattens towards an end, where a small gap in z is a long step.
            if abs(point.root - z) < _TOLERANCE and abs(step) < 0.02 * distance:
                return estimate + side * min(distance + step, room)
            if outside - inside < 1e-3 * inside:
                break
            if point.root < 1.5 * z:
                start = point
            distance = min(distance + min(step, 2 * distance), room)
            if not inside < distance < outside:
                distance = (inside + min(outside, room)) / 2
        return estimate + side * distance

    def _climb(self, plane: _Plane, start: _Point) -> _Point:
        """The peak of the likelihood on a plane, from the peak of a plane nearby."""
        normal, axes = plane.normal, null_space(plane.normal[None])
        phi, last = self._nudged(start.phi), (start.phi, Evaluation(-np.inf, 0 * start.phi))

        def held(free: Floats) -> Evaluation:
            nonlocal last
            here = self.surface.evaluate(point := origin + axes @ free)
            if not np.isfinite(here.value):
                return here
            last = point, here
            hessian = None if here.hessian is None else axes.T @ here.hessian @ axes
            return Evaluation(here.value, here.gradient @ axes, hessian, here.exact)

        # The other parameters follow as the curvature predicts, unless that is a step too far.
        for way in (_flexibility(start.hessian) @ normal, normal):
            origin = phi + way * (plane.offset - normal @ phi) / (normal @ way)
            ascent = maximise(
                held, np.zeros(axes.shape[1]), hessian=axes.T @ start.hessian @ axes,
                tolerance=self._tolerance, max_iterations=_MAX_STEPS,
            )  # fmt: skip
            if np.isfinite(ascent.evaluation.value):
                break
        peak, (near, there) = origin + axes @ ascent.point, last
        hessian = start.hessian if there.hessian is None else there.hessian
        pull = (there.gradient + hessian @ (peak - near)) @ normal / (normal @ normal)
        root = np.sqrt(2 * max(self.height - ascent.evaluation.value, 1e-12))
        return _Point(peak, hessian, root, -pull * plane.speed(peak) / root)


def _flexibility(hessian: Floats) -> Floats:
    """The inverse of the curvature, which stays finite where the surface is flat."""
    curvatures, axes = np.linalg.eigh(-np.nan_to_num(hessian))
    return axes / np.maximum(curvatures, 1e-2) @ axes.T

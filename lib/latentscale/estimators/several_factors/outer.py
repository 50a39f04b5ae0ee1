"""The outer integrals of a three-level model.

Given an outer cluster's standardised effects v, its inner clusters are independent, so

    h(v) = sum over inner clusters of log(their integral, given v) - v'v / 2

comes from the two-level rule, whose nodes are adapted anew at every v. The outer nodes follow
the mode and curvature of h itself. The joint mode of inner and outer effects would be cheaper,
but with many small inner clusters it lies several posterior SDs from the mass.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from latentscale.arrays import Floats
from latentscale.estimators.differences import from_stencil, stencil
from latentscale.estimators.kernels.quadrature import rule_derivatives
from latentscale.estimators.ml import POINT_COUNTS
from latentscale.estimators.ordinal_likelihood import Part, gauss_hermite
from latentscale.estimators.several_factors.inner import InnerBlock
from latentscale.estimators.standard_form import StandardForm

_WIDTH = 0.02  # of the differences of h, in prior SDs
_PILOT_POINTS = 7  # inner points that are enough to place the outer nodes
_MAX_STEPS = 60

# The nodes are placed afresh when a parameter takes a longer step than the first, or has strayed
# further than the second. In between they move to first order, which keeps the rule smooth.
# Both are divided by the root of the largest cluster's size.
_LONG_STEP, _STRAY = 0.05, 0.25

_ENOUGH = 1e-5  # a thrifty outer rule gains no more points once its coarseness is below this


class _ZeroLikelihoodError(Exception):
    """Some integral cannot be evaluated at these parameters."""


@cache
def _stencil(q: int) -> tuple[Floats, Floats, Floats]:
    """Offsets (S, q), and weights for central first (q, S) and second (q, q, S) differences."""
    return _WIDTH * stencil(q), *from_stencil(np.eye(len(stencil(q))), q, _WIDTH)


class _Height(NamedTuple):
    """h of each outer cluster, with its derivatives by phi and then v."""

    values: Floats
    gradients: Floats
    hessians: Floats
    coarseness: float


class _Placement(NamedTuple):
    """The mode (K, q) and curvature (K, q, q) of h at `phi`, with their derivatives by phi."""

    phi: Floats
    centres: Floats
    curvatures: Floats
    centres_by_phi: Floats
    curvatures_by_phi: Floats

    def at(self, phi: Floats) -> tuple[Floats, Floats]:
        """The centres and scales that put the nodes at v = centre + scale @ node."""
        curvatures = self.curvatures + self.curvatures_by_phi @ (phi - self.phi)
        scales = np.linalg.inv(np.linalg.cholesky(curvatures)).transpose(0, 2, 1).copy()
        return self.centres + self.centres_by_phi @ (phi - self.phi), scales


class OuterBlock:
    """Some whole outer clusters.

    The mode and curvature of h come from differences of its values. The same differences of its
    exact gradient say how they move with phi, with no need for third derivatives of h.

    `levels` are the positions of the inner and the outer factor. `thrifty` uses fewer outer points
    than asked for where they are already as good as exact: an outer cluster has more data than an
    inner one, so its posterior is much nearer to normal.
    """

    def __init__(
        self,
        form: StandardForm,
        levels: tuple[int, int],
        inner: InnerBlock,
        weights: Floats,
        thrifty: bool,
    ) -> None:
        self.form, self.levels, self.inner, self.thrifty = form, levels, inner, thrifty
        self.weights = weights
        fixed, q = form.n_fixed, len(inner.outer_z)
        # Which of the inner block's derivatives each entry of (phi, u) takes, and times which of
        # (1, v): the outer L's entry (d, e) acts through u_d, times v_e.
        count, (d, e) = inner.free.shape[1], form.free[levels[1]]
        own = {
            levels[0]: [fixed + q + np.arange(count), np.zeros(count, np.int64)],
            levels[1]: [fixed + d, 1 + e],
        }
        self._source, self._multiplier = np.hstack(
            [[np.arange(fixed), [0] * fixed], own[0], own[1], [fixed + np.arange(q), [0] * q]]
        ).astype(np.int64)
        sizes = np.add.reduceat(inner.rows.weights, inner.starts[inner.groups[:-1]].astype(int))
        self._sharpness = sizes.max() ** 0.5
        self._placement: _Placement | None = None
        self._phi, self._points = np.zeros(form.size), 0
        self._outer_points, self._coarseness = 0, 0.0

    def _height(self, v: Floats, points: int) -> _Height:
        fixed = self._phi[self.form.layout.fixed]
        inner_root, outer_root = self._roots
        given = self.inner.given(v @ outer_root.T, fixed, inner_root, points)
        if given is None:
            raise _ZeroLikelihoodError
        times = np.column_stack([np.ones(len(v)), v])[:, self._multiplier]
        gradients = given.gradients[:, self._source] * times
        hessians = given.hessians[:, self._source[:, None], self._source]
        hessians *= times[:, :, None] * times[:, None, :]

        size = self.form.size  # from here on, derivatives by u become derivatives by v
        gradients[:, size:] = gradients[:, size:] @ outer_root - v
        hessians[:, :, size:] = hessians[:, :, size:] @ outer_root
        hessians[:, size:] = outer_root.T @ hessians[:, size:]
        hessians[:, size:, size:] -= np.eye(len(outer_root))
        entries = np.flatnonzero(self._multiplier)
        partners = size - 1 + self._multiplier[entries]
        hessians[:, entries, partners] += given.gradients[:, self._source[entries]]
        hessians[:, partners, entries] = hessians[:, entries, partners]
        return _Height(
            given.values - 0.5 * (v * v).sum(axis=1), gradients, hessians, given.coarseness
        )

    def _place(self, points: int) -> _Placement:
        """Find the modes of h by Newton steps, halving those that overshoot."""
        centres = np.zeros((len(self.inner.groups) - 1, len(self.inner.outer_z)))
        if (old := self._placement) is not None:
            centres = old.centres + np.clip(old.centres_by_phi @ (self._phi - old.phi), -1.0, 1.0)
        offsets, first, second = _stencil(centres.shape[1])
        # In posterior SDs. The coarser the rule, the more it feels a misplaced centre.
        tolerance = np.clip(_ENOUGH / max(self._coarseness, _ENOUGH), 1e-4, 0.2)
        tolerance = tolerance if points >= POINT_COUNTS[0] else 1e-7
        steps, floor = np.zeros_like(centres), np.full(len(centres), -np.inf)
        for _ in range(_MAX_STEPS):
            around = [self._height(centres + offset, points)[:2] for offset in offsets]
            values, slopes = (np.stack(part, axis=1) for part in zip(*around, strict=True))
            by_phi, by_v = np.split(slopes, [self.form.size], axis=2)
            gradients, curvatures = values @ first.T, -np.einsum("des,ks->kde", second, values)
            if not np.isfinite(curvatures).all():
                break
            # The exact h has a curvature of at least 1, but a very coarse inner rule can ripple.
            shortfall = np.maximum(0.5 - np.linalg.eigvalsh(curvatures)[:, :1, None], 0.0)
            curvatures += shortfall * np.eye(centres.shape[1])
            newton = np.linalg.solve(curvatures, gradients[:, :, None])[:, :, 0]
            promised = (gradients * newton).sum(axis=1)
            overshot = values[:, 0] < floor
            if promised.max() < tolerance**2:
                drift = -np.linalg.solve(first @ by_v, first @ by_phi)
                bending = -np.einsum("des,ksp->kdep", second, by_phi + by_v @ drift)
                curvatures -= np.einsum("des,ksc,kc->kde", second, by_v, newton)
                return _Placement(self._phi, centres + newton, curvatures, drift, bending)
            newton /= np.maximum(1.0, np.abs(newton).max(axis=1, keepdims=True) / 2)
            steps = np.where(overshot[:, None], steps / 2, newton)
            centres += np.where(overshot[:, None], -steps, steps)
            floor = np.where(overshot, floor, values[:, 0] + np.minimum(0.1 * promised, 0.1) - 0.01)
        raise _ZeroLikelihoodError

    def _sum_nodes(self, placed: _Placement, points: int) -> Part:
        """The rule with its exact gradient and Louis's Hessian.

        Louis's identity is applied with v measured from the moving centre. With v held still, its
        two terms nearly cancel in a large cluster, and the inner rule's error swamps the rest.
        """
        centres, scales = placed.at(self._phi)
        count, q = centres.shape
        nodes, log_weights = gauss_hermite(self._outer_points, q)
        log_weights = log_weights + 0.5 * (nodes**2).sum(axis=0)
        peak, total, inner_coarseness = np.full(count, -np.inf), np.zeros(count), np.zeros(count)
        size = self.form.size
        score, square = np.zeros((count, size + q)), np.zeros((count, size + q, size + q))
        moments = np.zeros((count, 2 * q, 1 + q))
        sums = (total, inner_coarseness, score, square, moments)
        for node, log_weight in zip(nodes.T, log_weights, strict=True):
            h = self._height(centres + scales @ node, points)
            last, peak = peak, np.maximum(peak, h.values + log_weight)
            weight, shrink = np.exp(h.values + log_weight - peak), np.exp(last - peak)
            for running in sums:
                np.multiply(running.T, shrink, out=running.T)
            total += weight
            inner_coarseness += weight * h.coarseness
            weighted = weight[:, None] * h.gradients
            score += weighted
            square += (
                weight[:, None, None] * h.hessians + weighted[:, :, None] * h.gradients[:, None]
            )
            moments[:, :q] += weighted[:, size:, None] * np.append(1.0, node)
        for running in sums[1:]:
            np.divide(running.T, total, out=running.T)

        by_centre, by_curvature, self._coarseness = rule_derivatives(scales, moments)
        drift = placed.centres_by_phi
        scores = (
            score[:, :size]
            + np.einsum("kd,kdp->kp", by_centre, drift)
            + np.einsum("kde,kdep->kp", by_curvature, placed.curvatures_by_phi)
        )
        square -= score[:, :, None] * score[:, None, :]
        half = square[:, :, :size] + square[:, :, size:] @ drift
        half *= self.weights[:, None, None]
        hessian = half[:, :size].sum(axis=0) + np.einsum("kdp,kdr->pr", drift, half[:, size:])
        value = self.weights @ (peak + np.log(total) + np.log(scales.diagonal(0, 1, 2)).sum(axis=1))
        return Part(
            value,
            self.weights[:, None] * scores,
            hessian,
            self._coarseness + inner_coarseness.mean(),
        )

    def evaluate(self, phi: Floats, points: int) -> Part | None:
        """The block's share, with a row of scores per outer cluster; None at zero likelihood."""
        stale, same_rule = self._is_stale(phi, points), points == self._points
        self._phi, self._points = phi.copy(), points
        roots = self.form.roots(phi)
        self._roots = [roots[level] for level in self.levels]
        try:
            if stale or self._placement is None:
                self._placement = self._place(min(points, _PILOT_POINTS))
            elif same_rule:
                return self._sum_nodes(self._placement, points)
            return self._sum_enough_nodes(self._placement, points)
        except (_ZeroLikelihoodError, np.linalg.LinAlgError):
            self._placement = None
            return None

    def _is_stale(self, phi: Floats, points: int) -> bool:
        """Whether to place the nodes afresh. A rule of very few points feels any misplacement."""
        if self._placement is None or points < POINT_COUNTS[0]:
            return True
        return (
            min(points, _PILOT_POINTS) != min(self._points, _PILOT_POINTS)
            or self._sharpness * np.abs(phi - self._phi).max() > _LONG_STEP
            or self._sharpness * np.abs(phi - self._placement.phi).max() > _STRAY
        )

    def _sum_enough_nodes(self, placed: _Placement, points: int) -> Part:
        """Choose the number of outer points, at most `points`, and apply that rule."""
        if self.thrifty:
            fewest = self._outer_points + (self._coarseness > _ENOUGH)
            for count in (count for count in POINT_COUNTS if fewest <= count < points):
                self._outer_points = count
                share = self._sum_nodes(placed, points)
                if self._coarseness <= _ENOUGH:
                    return share
        self._outer_points = points
        return self._sum_nodes(placed, points)

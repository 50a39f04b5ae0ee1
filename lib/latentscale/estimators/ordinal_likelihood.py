"""The likelihood of a binary or ordinal model with one grouping factor or none.

Row i of cluster j has the predictor eta = x'beta + z'L v, with v standard normal, and

    P_ij(v) = F(threshold_y - eta) - F(threshold_(y - 1) - eta),
    log-likelihood = sum over j of log integral of prod_i P_ij(v)^weight phi(v) dv.

Adaptive Gauss-Hermite quadrature takes each integral as a sum over the nodes v = centre + C node,
where the centre is the integrand's mode and C C' the inverse of its curvature there. The loops are
in `kernels.modes` and `kernels.quadrature`.
"""

from collections.abc import Sequence
from functools import cache, reduce
from itertools import product
from math import isfinite
from typing import NamedTuple

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from latentscale.arrays import Floats, Ints
from latentscale.estimators.clusters import cut_into_blocks, sort_by_cluster, take, take_rows
from latentscale.estimators.kernels.intervals import TABLE_ROWS, log_likelihood
from latentscale.estimators.kernels.lanes import WIDTH
from latentscale.estimators.kernels.matrices import column_sums
from latentscale.estimators.kernels.modes import adaptation_derivatives, find_modes
from latentscale.estimators.kernels.quadrature import (
    Rule,
    add_complete_hessian,
    integrate,
    rule_derivatives,
)
from latentscale.estimators.kernels.rows import (
    Rows,
    Starts,
    add_fixed_scores,
    add_root_scores,
    fixed_bounds,
)
from latentscale.estimators.ml import POINT_COUNTS
from latentscale.estimators.newton import INFEASIBLE, Evaluation
from latentscale.estimators.standard_form import RandomEffects, StandardForm
from latentscale.estimators.threads import map_in_threads

BLOCK_ROWS = 6000
"""Whole clusters are worked on in blocks of about this many rows: the unit of a thread's work,
and small enough to stay in cache."""

# Far in the tail of cloglog, a search can fail for its start or for rounding. It gets a second try.
_MODE_TOLERANCES = (1e-10, 1e-5)

# Below this coarseness (see `rule_derivatives`), standard errors from Louis's Hessian are usually
# within 0.3% of those from the Hessian of the rule itself.
_FINE = 1e-3


@cache
def gauss_hermite(points: int, dimensions: int) -> tuple[Floats, Floats]:
    """Nodes (dimensions, Q) and log weights (Q,) of the product rule for a standard normal."""
    nodes, weights = hermegauss(points)
    grid = np.array(list(product(range(points), repeat=dimensions)), dtype=np.int64).T
    return np.ascontiguousarray(nodes[grid]), np.log(weights / weights.sum())[grid].sum(axis=0)


@cache
def movable_rule(points: int, dimensions: int) -> Rule:
    """The same rule, as the kernels take it."""
    nodes, log_weights = gauss_hermite(points, dimensions)
    padding = -len(log_weights) % WIDTH
    log_weights = np.append(log_weights + 0.5 * (nodes**2).sum(axis=0), [-np.inf] * padding)
    axis = np.pad(hermegauss(points)[0], (0, -points % WIDTH))
    return Rule(np.pad(nodes, ((0, 0), (0, padding))), log_weights, axis, points)


class Part(NamedTuple):
    """One block's share of the likelihood, with a row of `scores` per cluster."""

    loglik: float
    scores: Floats
    hessian: Floats | None
    coarseness: float = 0.0


def summed(parts: Sequence[Part], points: int) -> Evaluation:
    """The likelihood from every block's share. Its Hessian is exact if the rule is fine enough."""
    if not parts:
        return INFEASIBLE
    hessians = [part.hessian for part in parts if part.hessian is not None]
    return Evaluation(
        sum(part.loglik for part in parts),
        reduce(np.add, [column_sums(part.scores) for part in parts]),
        reduce(np.add, hessians) if hessians else None,
        exact=points >= POINT_COUNTS[0]
        and sum(part.coarseness for part in parts) < _FINE * len(parts),
    )


class Block:
    """Some whole clusters, and where their nodes lie: v = centre + scale @ node."""

    def __init__(
        self,
        link: int,
        rows: Rows,
        z: Floats,
        starts: Starts,
        free: Ints,
        weights: Floats | None = None,
    ) -> None:
        self.link, self.rows, self.z, self.starts, self.free = link, rows, z, starts, free
        clusters, q = len(starts) - 1, len(z)
        self.weights, self._weighted = (
            np.ones(clusters) if weights is None else weights,
            weights is not None,
        )
        self.centres = np.zeros((clusters, q))
        self.scales = np.tile(np.eye(q), (clusters, 1, 1))

    def adapt(self, upper: Floats, lower: Floats, loadings: Floats) -> Floats | None:
        """Move the nodes to the modes, from where they were. Return the table of intervals."""
        table = np.empty((TABLE_ROWS, len(upper)))
        for tolerance in _MODE_TOLERANCES:
            if find_modes(
                self.link, self.starts, upper, lower, loadings, self.rows.weights,
                tolerance, self.centres, self.scales, table,
            ):  # fmt: skip
                return table
            self.centres[:] = 0.0
        return None

    def sum_nodes(
        self, upper: Floats, lower: Floats, loadings: Floats, root: Floats, points: int
    ) -> tuple[Part, Floats]:
        """The rule with its nodes held still, and each cluster's moments over the nodes."""
        loglik, scores, hessian, row_moments, moments = integrate(
            self.link, self.rows, self.starts, self.weights, self.z, upper, lower, loadings, root,
            self.free, self.centres, self.scales, movable_rule(points, len(loadings)),
        )  # fmt: skip
        add_complete_hessian(self.rows, self.z, self.free, len(loadings), row_moments, hessian)
        return Part(loglik, scores, hessian), moments

    def evaluate(self, phi: Floats, root: Floats, points: int, adaptive: bool) -> Part | None:
        """The block's share, or None where the likelihood is zero."""
        upper, lower, ordered = fixed_bounds(self.rows, phi)
        loadings = root.T @ self.z
        if not ordered:
            return None
        if not adaptive:
            return self.sum_nodes(upper, lower, loadings, root, points)[0]
        if (table := self.adapt(upper, lower, loadings)) is None:
            return None

        clusters, q = self.centres.shape
        if points == 1:
            by_row = (
                np.repeat(self.weights, np.diff(self.starts).astype(int)) if self._weighted else 1.0
            )
            own = np.log(self.scales.diagonal(axis1=1, axis2=2)) - 0.5 * self.centres**2
            loglik = log_likelihood(table, by_row * self.rows.weights) + (self.weights @ own).sum()
            part = Part(loglik, np.zeros((clusters, len(phi))), None)
            moments = np.zeros((clusters, 2 * q, 1 + q))
        else:
            part, moments = self.sum_nodes(upper, lower, loadings, root, points)

        by_centre, by_curvature, coarseness = rule_derivatives(self.scales, moments)
        by_upper, by_lower, by_loadings = adaptation_derivatives(
            self.link, self.starts, loadings, self.rows.weights, table, self.centres, self.scales,
            by_centre, by_curvature, float(points == 1),
        )  # fmt: skip
        add_fixed_scores(self.rows, self.starts, by_upper, by_lower, part.scores)
        add_root_scores(self.starts, self.z, self.free, by_loadings, part.scores)
        scores = self.weights[:, None] * part.scores if self._weighted else part.scores
        return Part(part.loglik, scores, part.hessian, coarseness)

    def move_to_modes(self, phi: Floats, root: Floats) -> None:
        self.adapt(*fixed_bounds(self.rows, phi)[:2], root.T @ self.z)


class Quadrature:
    """An `Integrator` whose nodes follow each cluster's posterior mode and curvature.

    Without random effects, `codes` gives the clusters by which to sum the scores.
    """

    def __init__(self, form: StandardForm, codes: Ints | None = None) -> None:
        self.form = form
        own, z, free = form.single_factor()
        n, codes = len(own), own if form.z else codes
        self.dimensions = len(z)
        self.adaptive = self.dimensions > 0
        order, starts = sort_by_cluster(np.arange(n) // 1000 if codes is None else codes)
        self.blocks, weights = [], form.problem.factors[0].weights if form.z else None
        for first, last, index in cut_into_blocks(order, starts, n / BLOCK_ROWS):
            rows, offsets = take_rows(form.rows, index), starts[first : last + 1] - starts[first]
            own_weights = None if weights is None else weights[first:last]
            block = Block(form.link.kernel_code, rows, take(z, index), offsets, free, own_weights)
            self.blocks.append(self._prepared(block, index))

    def _prepared(self, block: Block, index: Ints | slice) -> Block:
        """The block of the form's rows at `index`, as this kind of likelihood needs it."""
        return block

    def root(self, phi: Floats) -> Floats:
        return self.form.roots(phi)[0] if self.form.z else np.empty((0, 0))

    def parts(self, phi: Floats, points: int) -> list[Part]:
        """Every block's share, or none at all where the likelihood is zero."""
        root = self.root(phi)
        parts = map_in_threads(lambda b: b.evaluate(phi, root, points, self.adaptive), self.blocks)
        valid = [part for part in parts if part is not None and isfinite(part.loglik)]
        return valid if len(valid) == len(parts) else []

    def evaluate(self, phi: Floats, points: int) -> Evaluation:
        total = summed(self.parts(phi, points), points)
        return total if self.adaptive else total._replace(exact=True)

    def calibrate(self) -> bool:
        return False

    def conditional_modes(self, phi: Floats) -> RandomEffects:
        if not self.form.z:
            return RandomEffects([], [])
        root = self.root(phi)
        for block in self.blocks:
            block.move_to_modes(phi, root)
        modes = np.concatenate([block.centres for block in self.blocks]) @ root.T
        scales = root @ np.concatenate([block.scales for block in self.blocks])
        return RandomEffects([modes], [scales @ scales.transpose(0, 2, 1)])

    def describe(self, points: int) -> str:
        if self.dimensions == 0:
            return "exact"
        return "Laplace approximation" if points == 1 else "adaptive Gauss-Hermite quadrature"

"""Gauss-Hermite sums over each cluster's random effects, with their score and Hessian.

With u = L v, the entries of L act as regression coefficients on z_d v_e. By Louis's identity
the score is the posterior mean of the complete-data score, and the Hessian is the posterior mean
of the complete-data Hessian plus the posterior covariance of the complete-data score.

The node index is last in every array, and the loops take `WIDTH` nodes at a time.
"""

from typing import NamedTuple

import numpy as np

from latentscale.arrays import Floats, Ints
from latentscale.estimators.kernels.compile import inline, kernel, lean_subroutine, subroutine
from latentscale.estimators.kernels.elementary import EXP_FLOOR, exp, larger
from latentscale.estimators.kernels.lanes import WIDTH, load, repeat, store, total, where
from latentscale.estimators.kernels.rows import Rows, Starts
from latentscale.estimators.kernels.tiles import (
    LOG_SCALE,
    MANTISSA,
    TILE_FIELDS,
    WORK_ROWS,
    Given,
    add_eta_scores,
    dot_products,
    fill,
    write_moments,
)

# Rows times nodes held at once. A cluster with more is evaluated twice, tile by tile: once for
# the posterior and the scores, and once for the second derivatives.
_TILE = 250_000


class Rule(NamedTuple):
    """A product rule, padded with nodes of no weight to a multiple of `WIDTH`."""

    nodes: Floats
    """(q, Q)"""
    log_weights: Floats
    """(Q,) with the normal density divided out."""
    axis: Floats
    """The `points` nodes in one dimension, also padded."""
    points: int


@subroutine
def _aligned(rows: int, columns: int) -> Floats:
    """An empty array that starts on a cache line."""
    space = np.empty(rows * columns + 8)
    skip = -(np.int64(space.ctypes.data) // 8) % 8
    return space[skip : skip + rows * columns].reshape(rows, columns)


@inline
def _place_nodes(
    j: int, centres: Floats, scales: Floats, rule: Rule, v: Floats, work: Floats
) -> None:
    """Write cluster j's v = centre + C node, and start its likelihood at the prior's weights."""
    nodes, log_weights, _, _ = rule
    for k in range(0, len(log_weights), WIDTH):
        log_prior = load(log_weights, (k,))
        for d in range(len(v)):
            value = repeat(centres[j, d])
            for e in range(len(v)):
                value += scales[j, d, e] * load(nodes, (e, k))
            store(v, (d, k), value)
            log_prior -= 0.5 * value * value
        store(work, (MANTISSA, k), repeat(1.0))
        store(work, (LOG_SCALE, k), log_prior)


@inline
def _weigh_nodes(work: Floats, v: Floats, basis: Floats) -> float:
    """Write the `basis` of `write_moments`, and return the log of the summed likelihood."""
    q, nodes = v.shape
    peaks, sums = repeat(-np.inf), repeat(0.0)
    for k in range(0, nodes, WIDTH):
        peaks = larger(peaks, load(work, (LOG_SCALE, k)))
    store(basis, (0, 0), peaks)
    peak = -np.inf
    for k in range(WIDTH):
        peak = larger(peak, basis[0, k])
    for k in range(0, nodes, WIDTH):
        # Under cloglog, a node far below the floor has a score large enough to outweigh it.
        below = load(work, (LOG_SCALE, k)) - peak
        weight = where(below < EXP_FLOOR, 0.0, load(work, (MANTISSA, k)) * exp(below))
        store(basis, (0, k), weight)
        sums += weight
    whole = total(sums)
    for k in range(0, nodes, WIDTH):
        posterior = load(basis, (0, k)) * (1.0 / whole)
        store(basis, (0, k), posterior)
        for e in range(q):
            weighted = posterior * load(v, (e, k))
            store(basis, (1 + e, k), weighted)
            for f in range(e + 1):
                store(basis, (1 + q + e * (e + 1) // 2 + f, k), weighted * load(v, (f, k)))
    return peak + np.log(whole)


@lean_subroutine
def _score_moments(
    node_scores: Floats,
    free: Ints,
    weight: float,
    v: Floats,
    basis: Floats,
    centred: Floats,
    spare: Floats,
    sums: Floats,
    score: Floats,
    hessian: Floats,
) -> None:
    """Write the posterior mean of the score, and add its covariance, times `weight`."""
    q, nodes = v.shape
    fixed = len(score) - free.shape[1]
    for a in range(len(score)):
        row, e = (a, 0) if a < fixed else (fixed + free[0, a - fixed], free[1, a - fixed])
        mean = repeat(0.0)
        for k in range(0, nodes, WIDTH):
            value = load(node_scores, (row, k))
            if a >= fixed:
                value *= load(v, (e, k))
            store(centred, (a, k), value)
            mean += value * load(basis, (0, k))
        score[a] = middle = total(mean)
        if q > 0:
            for k in range(0, nodes, WIDTH):
                value = load(centred, (a, k)) - middle
                store(centred, (a, k), value)
                store(spare, (0, k), value * load(basis, (0, k)))
            dot_products(spare, 0, centred, a + 1, sums)
            for b in range(a + 1):
                hessian[a, b] += weight * sums[b]


@lean_subroutine
def _node_moments(
    node_scores: Floats,
    root: Floats,
    v: Floats,
    nodes: Floats,
    basis: Floats,
    spare: Floats,
    sums: Floats,
    moments: Floats,
) -> None:
    """Write E[(grad h, v) (1, node)'], of shape (2 q, 1 + q), with grad h = L' score_u - v."""
    q, count = v.shape
    fixed = len(node_scores) - len(root)
    for a in range(2 * q):
        e, mean = a % q, repeat(0.0)
        for k in range(0, count, WIDTH):
            value = load(v, (e, k))
            if a < q:
                value = -value
                for d in range(len(root)):
                    value += root[d, e] * load(node_scores, (fixed + d, k))
            value *= load(basis, (0, k))
            store(spare, (0, k), value)
            mean += value
        moments[a, 0] = total(mean)
        dot_products(spare, 0, nodes, q, sums)
        for d in range(q):
            moments[a, 1 + d] = sums[d]


@kernel
def integrate(
    link: int,
    rows: Rows,
    starts: Starts,
    weights: Floats,
    z: Floats,
    upper: Floats,
    lower: Floats,
    loadings: Floats,
    root: Floats,
    free: Ints,
    centres: Floats,
    scales: Floats,
    rule: Rule,
) -> tuple[float, Floats, Floats, Floats, Floats]:
    """Sum over clusters of log sum_k exp(log_weight_k + h(v_k)) |C|, at v_k = centre + C node_k.

    Parameters
    ----------
    weights : (J,) array
        Multiply each cluster's log-likelihood and Hessian, but not its score.
    z, loadings : array
        The random design (r, n), and L'z (q, n).
    root, free : array
        L (r, q), and the rows and columns (2, T) of its estimated entries.
    centres, scales : array
        (J, q) and triangular (J, q, q).

    Returns
    -------
    The log-likelihood; each cluster's score (J, P + T); the lower triangle of the summed
    covariances of the score; the rows' moments, for `add_complete_hessian`; and the clusters'
    moments (J, 2 q, 1 + q) of `_node_moments`. Derivatives hold the nodes still.
    """
    nodes, _, axis, points = rule
    q, count = nodes.shape
    clusters, fixed = len(centres), rows.cuts * len(rows.w) + len(rows.x)
    size = fixed + free.shape[1]
    scores, hessian = np.empty((clusters, size)), np.zeros((size, size))
    pairs = q * (q + 1) // 2
    row_moments = np.zeros((3 + 2 * q + pairs, len(upper)))
    cluster_moments = np.empty((clusters, 2 * q, 1 + q))
    design = np.empty((len(rows.x) + len(z), len(upper)))
    for a in range(len(design)):
        for i in range(len(upper)):
            column = rows.x[a, i] if a < len(rows.x) else z[a - len(rows.x), i]
            design[a, i] = rows.weights[i] * column

    most = 1
    for j in range(clusters):
        most = max(most, min(int(np.int64(starts[j + 1] - starts[j])), _TILE // count))
    tile = _aligned(TILE_FIELDS * most, count).reshape(TILE_FIELDS, most, count)
    v, basis = _aligned(q, count), _aligned(1 + q + pairs, count)
    work, sums = _aligned(WORK_ROWS, count), np.empty(max(size, len(basis)) + 2)
    node_scores, centred = _aligned(fixed + len(z), count), _aligned(size, count)
    odds, loglik = _aligned(3, count + WIDTH), 0.0
    for j in range(clusters):
        start, stop = int(np.int64(starts[j])), int(np.int64(starts[j + 1]))
        _place_nodes(j, centres, scales, rule, v, work)
        given = Given(upper, lower, loadings, v, centres[j], scales[j], axis, points, odds)
        node_scores.fill(0.0)
        for first in range(start, stop, most):
            height = min(most, stop - first)
            fill(link, first, height, rows, given, tile, work, node_scores)
            add_eta_scores(first, height, design, tile, node_scores)
        determinant = 1.0
        for d in range(q):
            determinant *= scales[j, d, d]
        loglik += weights[j] * (_weigh_nodes(work, v, basis) + np.log(determinant))

        _score_moments(
            node_scores, free, weights[j], v, basis, centred, work, sums, scores[j], hessian
        )
        _node_moments(node_scores, root, v, nodes, basis, work, sums, cluster_moments[j])
        for first in range(start, stop, most):
            height = min(most, stop - first)
            if stop - start > most:
                fill(link, first, height, rows, given, tile, work, node_scores)
            write_moments(first, height, rows, q, basis, tile, sums, row_moments)
        for a in range(0 if weights[j] == 1.0 else len(row_moments)):
            for i in range(start, stop):
                row_moments[a, i] *= weights[j]
    return loglik, scores, hessian, row_moments, cluster_moments


@kernel
def add_complete_hessian(
    rows: Rows, z: Floats, free: Ints, q: int, moments: Floats, hessian: Floats
) -> None:
    """Add the posterior mean of the complete-data Hessian to a lower triangle, and mirror it."""
    y, w, x, _, cuts = rows
    m, n = w.shape
    p, base = len(x), cuts * m
    for j in range(m):
        for k in range(m):
            for i in range(n):
                above, below = min(y[i], cuts - 1) * m, max(y[i] - 1, 0) * m
                both = w[j, i] * w[k, i]
                hessian[above + j, above + k] += both * moments[0, i]
                hessian[below + j, below + k] += both * moments[1, i]
                hessian[above + j, below + k] += both * moments[2, i]

    by_upper, by_lower = np.empty(n), np.empty(n)
    for a in range(p + free.shape[1]):
        if a < p:
            for i in range(n):
                by_upper[i] = -(moments[0, i] + moments[2, i]) * x[a, i]
                by_lower[i] = -(moments[1, i] + moments[2, i]) * x[a, i]
        else:
            d, e = free[0, a - p], free[1, a - p]
            for i in range(n):
                by_upper[i] = moments[3 + e, i] * z[d, i]
                by_lower[i] = moments[3 + q + e, i] * z[d, i]
            for b in range(p, a + 1):
                other, f = free[0, b - p], free[1, b - p]
                pair, total = 3 + 2 * q + max(e, f) * (max(e, f) + 1) // 2 + min(e, f), 0.0
                for i in range(n):
                    total += moments[pair, i] * z[d, i] * z[other, i]
                hessian[base + a, base + b] += total
        for j in range(m):
            for i in range(n):
                hessian[base + a, min(y[i], cuts - 1) * m + j] += by_upper[i] * w[j, i]
                hessian[base + a, max(y[i] - 1, 0) * m + j] += by_lower[i] * w[j, i]
        for b in range(min(a + 1, p)):
            total = 0.0
            for i in range(n):
                total += (by_upper[i] + by_lower[i]) * x[b, i]
            hessian[base + a, base + b] -= total

    for a in range(len(hessian)):
        for b in range(a):
            hessian[b, a] = hessian[a, b]


@kernel
def rule_derivatives(scales: Floats, moments: Floats) -> tuple[Floats, Floats, float]:
    """Derivatives of each cluster's rule by its centre and by the curvature H that scales it.

    They are E[grad h] and -C sym(N) C', where N = I + E[node (C' grad h)'] and sym copies half
    of the lower triangle to both. An exact rule has E[grad h] = 0 and N = 0, so the third value,
    the root mean square of N and C' E[grad h], says how coarse the rule is.
    """
    clusters, q, _ = scales.shape
    by_centre, by_curvature = np.empty((clusters, q)), np.zeros((clusters, q, q))
    squares = 0.0
    for j in range(clusters):
        for e in range(q):
            by_centre[j, e] = moments[j, e, 0]
            drift = 0.0
            for c in range(q):
                drift += scales[j, c, e] * moments[j, c, 0]
            squares += drift * drift
            for d in range(e, q):
                entry = 1.0 if d == e else 0.0
                for c in range(q):
                    entry += scales[j, c, e] * moments[j, c, 1 + d]
                squares += entry * entry
                entry *= 0.25 if d == e else 0.5
                for a in range(q):
                    for b in range(q):
                        by_curvature[j, a, b] -= entry * (
                            scales[j, a, d] * scales[j, b, e] + scales[j, a, e] * scales[j, b, d]
                        )
    return by_centre, by_curvature, np.sqrt(squares / clusters)

"""A *tile* is some rows of one cluster at all of its nodes. These kernels fill one and sum it.

A filled tile, of shape (TILE_FIELDS, rows, Q), holds these derivatives of each row's log P, where
a and b are its upper and lower cut:

    SCORE               by eta
    CURVE_A, CURVE_B    by (a, eta) and by (b, eta); only for a cut that is finite
    BOTH                by (a, b); only where both are
"""

from typing import NamedTuple

import numpy as np

from latentscale.arrays import Floats
from latentscale.estimators.kernels.compile import inline, lean_subroutine
from latentscale.estimators.kernels.elementary import exp, log, split
from latentscale.estimators.kernels.intervals import LOGIT, SAFE_PRODUCT, between, one_sided
from latentscale.estimators.kernels.lanes import WIDTH, Lanes, load, repeat, store, total
from latentscale.estimators.kernels.rows import Rows

SCORE, CURVE_A, CURVE_B, BOTH = range(4)
TILE_FIELDS = 4
MANTISSA, LOG_SCALE, _FACTOR, _RATIO_A, _RATIO_B = range(5)
WORK_ROWS = 5

_LOGIT_REACH = 70.0  # SAFE_PRODUCT probabilities with log odds within this do not underflow


class Given(NamedTuple):
    """The rows' cuts (n,) and loadings (q, n), and the cluster's nodes."""

    upper: Floats
    lower: Floats
    loadings: Floats
    v: Floats
    """(q, Q) the nodes, centre + scale @ node, of a product rule whose last term moves fastest."""
    centre: Floats
    scale: Floats
    axis: Floats
    """The `points` nodes of the rule in one dimension, padded to a multiple of `WIDTH`."""
    points: int
    odds: Floats
    """(3, Q + WIDTH) room for `_fill_logit_row`."""


@inline
def _add(array: Floats, row: int, k: int, value: Lanes) -> None:
    store(array, (row, k), load(array, (row, k)) + value)


@inline
def dot_products(left: Floats, row: int, right: Floats, count: int, sums: Floats) -> None:
    """sums[a] = left[row] @ right[a] for a < count. `sums` needs room for two more."""
    for a in range(0, count, 3):  # three sums share each load, and do not wait for each other
        b, c = min(a + 1, count - 1), min(a + 2, count - 1)
        one = two = three = repeat(0.0)
        for k in range(0, left.shape[1], WIDTH):
            value = load(left, (row, k))
            one += value * load(right, (a, k))
            two += value * load(right, (b, k))
            three += value * load(right, (c, k))
        sums[a], sums[a + 1], sums[a + 2] = total(one), total(two), total(three)


@inline
def _shift(loadings: Floats, i: int, v: Floats, k: int) -> Lanes:
    """Row i's z'u at the nodes from k."""
    shift = repeat(0.0)
    for d in range(len(v)):
        shift += loadings[d, i] * load(v, (d, k))
    return shift


@inline
def _fill_row(
    link: int, r: int, i: int, weight: float, given: Given, tile: Floats, work: Floats
) -> None:
    """Write row i of the data to row r of the tile, and its P and ratios to `work`."""
    a, b, loadings, v = given.upper[i], given.lower[i], given.loadings, given.v
    if a - b < np.inf:
        for k in range(0, v.shape[1], WIDTH):
            shift = _shift(loadings, i, v, k)
            mantissa, scale, ratio_a, ratio_b, bend_a, bend_b = between(link, a - shift, b - shift)
            score = ratio_b - ratio_a
            store(tile, (SCORE, r, k), score)
            store(tile, (CURVE_A, r, k), -ratio_a * (bend_a + score))
            store(tile, (CURVE_B, r, k), ratio_b * (bend_b + score))
            store(tile, (BOTH, r, k), ratio_a * ratio_b)
            store(work, (_RATIO_A, k), ratio_a)
            store(work, (_RATIO_B, k), ratio_b)
            store(work, (_FACTOR, k), mantissa)
            _add(work, LOG_SCALE, k, weight * scale)
        return
    end, sign, side = (a, -1.0, 0) if a < np.inf else (b, 1.0, 1)
    for k in range(0, v.shape[1], WIDTH):
        mantissa, scale, ratio, bend = one_sided(link, end - _shift(loadings, i, v, k), side == 0)
        score = sign * ratio
        store(tile, (SCORE, r, k), score)
        store(tile, (CURVE_A + side, r, k), score * (bend + score))
        store(work, (_RATIO_A + side, k), ratio)
        store(work, (_FACTOR, k), mantissa)
        _add(work, LOG_SCALE, k, weight * scale)


@inline
def _odds(i: int, given: Given, end: float, sign: float) -> int:
    """Write exp(sign (z'u - end)) at every node to a row of `given.odds`, and return that row.

    On a product rule it is an outer product, with one exponential per point and term. The result
    is -1 if the exponent may pass `_LOGIT_REACH`.
    """
    q, points, odds = len(given.v), given.points, given.odds
    middle = -end
    for d in range(q):
        middle += given.loadings[d, i] * given.centre[d]
    reach, row, length = abs(middle), 0, 1
    for e in range(q - 1, -1, -1):
        slope = 0.0
        for d in range(q):
            slope += sign * given.loadings[d, i] * given.scale[d, e]
        reach += abs(slope * given.axis[0])
        if not reach < _LOGIT_REACH:
            return -1
        target, offset = (row, sign * middle) if e == q - 1 else (2, 0.0)
        for k in range(0, points, WIDTH):
            store(odds, (target, k), exp(offset + slope * load(given.axis, (k,))))
        if e < q - 1:
            for point in range(points):  # what runs over the end of one, the next overwrites
                for k in range(0, length, WIDTH):
                    store(
                        odds, (1 - row, point * length + k), odds[2, point] * load(odds, (row, k))
                    )
            row = 1 - row
        length *= points
    store(odds, (row, length), repeat(1.0))  # the padding
    return row


@inline
def _fill_logit_row(r: int, i: int, given: Given, tile: Floats, work: Floats) -> bool:
    """`_fill_row` from t = exp(z'u - a), with one division; False for a row too far in a tail.

    With h = exp(b - a), 1 - F(a) is t / (1 + t), F(b) is h / (h + t), and
    P = F(a) (1 - F(b)) (1 - h). A row with only a lower cut is the mirror image of h = 0.
    """
    a, b, v = given.upper[i], given.lower[i], given.v
    end, sign, side = (a, 1.0, 0) if a < np.inf else (b, -1.0, 1)
    gap = a - b
    row = -1 if len(v) == 0 or _LOGIT_REACH < gap < np.inf else _odds(i, given, end, sign)
    if row < 0:
        return False
    if gap == np.inf:
        for k in range(0, v.shape[1], WIDTH):
            t = load(given.odds, (row, k))
            inside = 1.0 / (1.0 + t)
            store(tile, (SCORE, r, k), -sign * (t * inside))
            store(tile, (CURVE_A + side, r, k), t * inside * inside)
            store(work, (_RATIO_A + side, k), t * inside)
            store(work, (_FACTOR, k), inside)
        return True
    h = exp(-gap)
    by_gap = h / (1.0 - h)
    for k in range(0, v.shape[1], WIDTH):
        t = load(given.odds, (row, k))
        shared = 1.0 / ((1.0 + t) * (h + t))
        above, below = t * (h + t) * shared, h * (1.0 + t) * shared
        store(tile, (SCORE, r, k), below - above)
        store(tile, (CURVE_A, r, k), above * (1.0 - above))
        store(tile, (CURVE_B, r, k), below * (1.0 - below))
        store(tile, (BOTH, r, k), repeat(by_gap * (1.0 + by_gap)))
        store(work, (_RATIO_A, k), above + by_gap)
        store(work, (_RATIO_B, k), below + by_gap)
        store(work, (_FACTOR, k), (1.0 - h) * t * shared)
    return True


@lean_subroutine
def fill(
    link: int, first: int, count: int, rows: Rows, given: Given, tile: Floats, work: Floats,
    node_scores: Floats,
) -> None:  # fmt: skip
    """Fill the tile with `count` rows from `first`, and add their scores by each cut's tau.

    The rows' probabilities are multiplied into the likelihood at each node, which `work`, of
    shape (WORK_ROWS, Q), holds as MANTISSA exp(LOG_SCALE).
    """
    y, w, _, weights, cuts = rows
    m, nodes = len(w), work.shape[1]
    for r in range(count):
        i = first + r
        weight = weights[i]
        if not (link == LOGIT and _fill_logit_row(r, i, given, tile, work)):
            _fill_row(link, r, i, weight, given, tile, work)
        for side in range(int(y[i] == cuts), 1 + int(y[i] > 0)):
            for j in range(m):
                at, value = (y[i] - side) * m + j, (1 - 2 * side) * weight * w[j, i]
                for k in range(0, nodes, WIDTH):
                    _add(node_scores, at, k, value * load(work, (_RATIO_A + side, k)))
        if weight == 1.0:
            for k in range(0, nodes, WIDTH):
                store(work, (MANTISSA, k), load(work, (MANTISSA, k)) * load(work, (_FACTOR, k)))
        else:
            for k in range(0, nodes, WIDTH):
                _add(work, LOG_SCALE, k, weight * log(load(work, (_FACTOR, k))))
        if (r + 1) % SAFE_PRODUCT == 0 or r + 1 == count:
            for k in range(0, nodes, WIDTH):
                mantissa, scale = split(load(work, (MANTISSA, k)))
                store(work, (MANTISSA, k), mantissa)
                _add(work, LOG_SCALE, k, scale)


@lean_subroutine
def add_eta_scores(
    first: int, count: int, design: Floats, tile: Floats, node_scores: Floats
) -> None:
    """Add the scores by the coefficients of `design`, which are the last rows of `node_scores`."""
    columns, base = len(design), len(node_scores) - len(design)
    for a in range(0, columns, 3):
        b, c = min(a + 1, columns - 1), min(a + 2, columns - 1)
        for k in range(0, node_scores.shape[1], WIDTH):
            one = two = three = repeat(0.0)
            for r in range(count):
                score, i = load(tile, (SCORE, r, k)), np.uint64(first + r)
                one += design[a, i] * score
                two += design[b, i] * score
                three += design[c, i] * score
            _add(node_scores, base + a, k, one)
            if b > a:
                _add(node_scores, base + b, k, two)
            if c > b:
                _add(node_scores, base + c, k, three)


@lean_subroutine
def write_moments(
    first: int,
    count: int,
    rows: Rows,
    q: int,
    basis: Floats,
    tile: Floats,
    sums: Floats,
    moments: Floats,
) -> None:
    """Write the tile's rows of `moments`, which start at zero.

    Parameters
    ----------
    basis : array
        (1 + q + q (q + 1) / 2, Q) the posterior weights times 1, times each v_e, and times each v_e
        v_f with f <= e.
    moments : array
        (2 + q + len(basis), n) posterior means of second derivatives of log P: by (a, a), (b, b)
        and (a, b); by (a, eta) and by (b, eta) times each v_e; and by (eta, eta) times each v_e
        v_f.
    """
    y, _, _, weights, cuts = rows
    for r in range(count):
        i = first + r
        weight, both = weights[i], 0.0
        if 0 < y[i] < cuts:
            dot_products(tile[BOTH], r, basis, 1, sums)
            both = sums[0]
            moments[2, i] = weight * both
        for side in range(int(y[i] == cuts), 1 + int(y[i] > 0)):
            dot_products(tile[CURVE_A + side], r, basis, len(basis), sums)
            moments[side, i] = -weight * (sums[0] + both)
            for e in range(q):
                moments[3 + side * q + e, i] = weight * sums[1 + e]
            for pair in range(1 + q, len(basis)):
                moments[2 + q + pair, i] -= weight * sums[pair]

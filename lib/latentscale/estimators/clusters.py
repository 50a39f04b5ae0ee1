"""Rows put in order of their cluster, and sums within clusters."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy import sparse

from latentscale.arrays import Floats, Ints
from latentscale.estimators.kernels.rows import Rows, Starts


def sort_by_cluster(codes: Ints) -> tuple[Ints | slice, Starts]:
    """The order of rows that makes each cluster contiguous, and where each then starts (J + 1)."""
    starts = np.concatenate([[0], np.cumsum(np.bincount(codes))]).astype(np.uint64)
    if (codes[1:] >= codes[:-1]).all():
        return slice(0, len(codes)), starts
    return np.argsort(codes, kind="stable"), starts


def cut_into_blocks(
    order: Ints | slice, starts: Starts, count: float
) -> Iterator[tuple[int, int, Ints | slice]]:
    """About `count` equal runs of whole clusters: the first, the one after the last, the rows."""
    blocks = math.ceil(count)
    edges = starts.searchsorted(np.arange(blocks + 1) * int(starts[-1]) / blocks)
    for first, last in pairwise(dict.fromkeys(edges.tolist())):
        span = slice(int(starts[first]), int(starts[last]))
        yield first, last, span if isinstance(order, slice) else order[span]


def take(array: Floats, index: Ints | slice) -> Floats:
    """Columns of an array whose last index is the row, in the layout that kernels need."""
    if isinstance(index, slice):
        return np.ascontiguousarray(array[..., index])
    return array.take(index, axis=-1)


def take_rows(rows: Rows, index: Ints | slice) -> Rows:
    """A selection of rows."""
    y, w, x, weights, cuts = rows
    return Rows(y[index], take(w, index), take(x, index), weights[index], cuts)


class Clusters:
    """Sums over the rows of each cluster. `codes` (n,) run from 0, in any order."""

    def __init__(self, codes: Ints) -> None:
        n = len(codes)
        self.codes, self.count = codes, int(codes.max()) + 1
        self._members = sparse.csc_array((np.ones(n), codes, np.arange(n + 1)), (self.count, n))

    def sum(self, values: Floats) -> Floats:
        """(J, ...) from (n, ...)."""
        sums = self._members @ values.reshape(len(values), -1)
        return sums.reshape(self.count, *values.shape[1:])

    def products(self, left: Floats, right: Floats) -> Floats:
        """(J, a, b) left'right within each cluster, from (n, a) and (n, b)."""
        return np.stack([self.sum(column[:, None] * right) for column in left.T], axis=1)

"""The layout in which kernels take a binary or ordinal model's rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from latentscale.arrays import Floats, Ints
from latentscale.estimators.kernels.compile import kernel

# Unsigned, because numba then needs no test for a negative index, and row loops vectorise.
Starts = NDArray[np.uint64]


class Rows(NamedTuple):
    """n rows, with the row index last in every array so that loops over rows vectorise.

    Cut c of a row lies at w'tau_c - x'beta, and category c between cuts c - 1 and c. The fixed
    parameters are tau_0, tau_1, ... (m each), then beta. A binary model has m = 0: its one cut
    lies at -x'beta.
    """

    y: Ints
    """(n,) categories, 0 to `cuts`."""
    w: Floats
    """(m, n)"""
    x: Floats
    """(p, n)"""
    weights: Floats
    """(n,)"""
    cuts: int


@kernel
def fixed_bounds(rows: Rows, phi: Floats) -> tuple[Floats, Floats, bool]:
    """Each row's upper and lower cut without random effects, and whether all are in order."""
    y, w, x, _, cuts = rows
    m, n = w.shape
    upper, lower = np.zeros(n), np.empty(n)
    for j in range(len(x)):
        coefficient = phi[cuts * m + j]
        for i in range(n):
            upper[i] -= coefficient * x[j, i]
    for i in range(n):
        lower[i] = upper[i] - (np.inf if y[i] == 0 else 0.0)
        upper[i] += np.inf if y[i] == cuts else 0.0
    for j in range(m):
        for i in range(n):
            upper[i] += phi[min(y[i], cuts - 1) * m + j] * w[j, i]
            lower[i] += phi[max(y[i] - 1, 0) * m + j] * w[j, i]
    in_order = 0
    for i in range(n):
        in_order += upper[i] > lower[i]
    return upper, lower, in_order == n


@kernel
def add_fixed_scores(
    rows: Rows, starts: Starts, by_upper: Floats, by_lower: Floats, scores: Floats
) -> None:
    """Chain derivatives by each row's cuts to the fixed parameters, per cluster: (J, >= P)."""
    y, w, x, _, cuts = rows
    m = len(w)
    for cluster in range(len(starts) - 1):
        for j in range(m):
            for i in range(starts[cluster], starts[cluster + 1]):
                scores[cluster, min(y[i], cuts - 1) * m + j] += by_upper[i] * w[j, i]
                scores[cluster, max(y[i] - 1, 0) * m + j] += by_lower[i] * w[j, i]
        for j in range(len(x)):
            total = 0.0
            for i in range(starts[cluster], starts[cluster + 1]):
                total += (by_upper[i] + by_lower[i]) * x[j, i]
            scores[cluster, cuts * m + j] -= total


@kernel
def add_root_scores(
    starts: Starts, z: Floats, free: Ints, by_loadings: Floats, scores: Floats
) -> None:
    """Chain derivatives by the loadings L'z to the entries of L, the last columns of `scores`."""
    count = free.shape[1]
    for t in range(count):
        d, e = free[0, t], free[1, t]
        for cluster in range(len(starts) - 1):
            total = 0.0
            for i in range(starts[cluster], starts[cluster + 1]):
                total += z[d, i] * by_loadings[e, i]
            scores[cluster, scores.shape[1] - count + t] += total

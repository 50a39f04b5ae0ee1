"""Each cluster's posterior mode and curvature, and how they move with the parameters.

With u = L v and v standard normal, a row loads on v through zeta = L'z. A cluster's log
posterior, up to a constant, and its curvature are

    h(v) = sum of weight log P(a - zeta'v, b - zeta'v) - v'v / 2,
    H(v) = I + sum of weight kappa zeta zeta'.
"""

import numpy as np

from latentscale.arrays import Floats
from latentscale.estimators.kernels.compile import kernel
from latentscale.estimators.kernels.elementary import larger
from latentscale.estimators.kernels.intervals import (
    LOWER,
    RATIO_A,
    RATIO_B,
    UPPER,
    curvature_slopes,
    evaluate,
    slopes,
)
from latentscale.estimators.kernels.matrices import inverse_root, solve_with_root
from latentscale.estimators.kernels.rows import Starts

_MAX_STEPS = 200


@kernel
def find_modes(
    link: int,
    starts: Starts,
    upper: Floats,
    lower: Floats,
    loadings: Floats,
    weights: Floats,
    tolerance: float,
    modes: Floats,
    scales: Floats,
    table: Floats,
) -> bool:
    """Climb every cluster's h by damped Newton steps; False if one does not arrive.

    All clusters step together, so that the link is evaluated on long vectors even where the
    clusters are small. A step that overshoots badly is halved.

    Parameters
    ----------
    loadings : (q, n) array
        Zeta.
    tolerance : float
        A cluster stops when its next step is shorter, in posterior SDs.
    modes : (J, q) array
        The starts, overwritten with the modes.
    scales : (J, q, q) array
        Receives the upper triangular C with C C' = inverse(H).
    table : (TABLE_ROWS, n) array
        Is left evaluated at the modes.
    """
    q, n = loadings.shape
    clusters = len(modes)
    steps, promised = np.zeros((clusters, q)), np.zeros(clusters)
    climbing = np.ones(clusters, np.bool_)
    gradient, curvature = np.empty(q), np.empty((q, q))
    step, scale = np.empty(q), np.empty((q, q))
    score, kappa, shift = np.empty(n), np.empty(n), np.empty(n)
    for _ in range(_MAX_STEPS):
        for j in range(clusters):
            if climbing[j]:
                for d in range(q):
                    mode = modes[j, d]
                    for i in range(starts[j], starts[j + 1]):
                        shift[i] = (shift[i] if d else 0.0) + loadings[d, i] * mode
        for i in range(n):
            table[UPPER, i] = upper[i] - shift[i]
            table[LOWER, i] = lower[i] - shift[i]
        evaluate(link, table, n)
        for i in range(n):
            s, s_a, s_b = slopes(table, i)
            score[i] = weights[i] * s
            kappa[i] = weights[i] * larger(s_a + s_b, 0.0)

        arrived = True
        for j in range(clusters):
            if not climbing[j]:
                continue
            slope = 0.0
            for d in range(q):
                total = -modes[j, d]
                for i in range(starts[j], starts[j + 1]):
                    total += score[i] * loadings[d, i]
                gradient[d] = total
                slope += total * steps[j, d]
                for e in range(d + 1):
                    total = 1.0 if d == e else 0.0
                    for i in range(starts[j], starts[j + 1]):
                        total += kappa[i] * loadings[d, i] * loadings[e, i]
                    curvature[d, e] = total
            if not slope >= -0.5 * promised[j]:
                promised[j] *= 0.5
                for d in range(q):
                    steps[j, d] *= 0.5
                    modes[j, d] -= steps[j, d]
            else:
                if not inverse_root(curvature, scale):
                    return False
                promised[j] = solve_with_root(scale, gradient, step)
                climbing[j] = not promised[j] < tolerance * tolerance
                for d in range(q):
                    if climbing[j]:
                        steps[j, d] = step[d]
                        modes[j, d] += step[d]
                    for e in range(q):
                        scales[j, d, e] = scale[d, e]
            arrived &= not climbing[j]
        if arrived:
            return True
    return False


@kernel
def adaptation_derivatives(
    link: int,
    starts: Starts,
    loadings: Floats,
    weights: Floats,
    table: Floats,
    modes: Floats,
    scales: Floats,
    by_mode: Floats,
    by_curvature: Floats,
    direct: float,
) -> tuple[Floats, Floats, Floats]:
    """Chain a derivative by the mode and by H back to each row's cuts and loadings.

    The mode moves as dv = inverse(H) d(grad h), and H moves with kappa, zeta and the mode. This
    is what separates the gradient of an adaptive rule from that of the integral.

    Parameters
    ----------
    by_mode, by_curvature : array
        (J, q) and symmetric (J, q, q) derivatives of the objective.
    direct : float
        1 adds the derivative of h at the mode, which completes the Laplace gradient.

    Returns
    -------
    The derivatives by the upper cuts (n,), the lower cuts (n,) and the loadings (q, n).
    """
    q, n = loadings.shape
    score, s_upper, s_lower = np.empty(n), np.empty(n), np.empty(n)
    by_upper, by_lower, by_loadings = np.empty(n), np.empty(n), np.zeros((q, n))
    for i in range(n):
        score[i], s_upper[i], s_lower[i] = slopes(table, i)
    for i in range(n):
        by_upper[i], by_lower[i] = curvature_slopes(link, table, i)

    by_kappa, by_score = np.zeros(n), np.zeros(n)
    pull, adjoint, scale = np.empty(q), np.empty(q), np.empty((q, q))
    adjoints = np.empty((len(modes), q))
    for j in range(len(modes)):
        for d in range(q):
            for e in range(q):
                scale[d, e] = scales[j, d, e]
                entry = by_curvature[j, d, e]
                for i in range(starts[j], starts[j + 1]):
                    by_loadings[d, i] += entry * loadings[e, i]
            for i in range(starts[j], starts[j + 1]):
                by_kappa[i] += by_loadings[d, i] * loadings[d, i]
        for d in range(q):
            total = by_mode[j, d]
            for i in range(starts[j], starts[j + 1]):
                total -= weights[i] * by_kappa[i] * (by_upper[i] + by_lower[i]) * loadings[d, i]
            pull[d] = total
        solve_with_root(scale, pull, adjoint)
        for d in range(q):
            adjoints[j, d] = entry = adjoint[d]
            for i in range(starts[j], starts[j + 1]):
                by_score[i] += entry * loadings[d, i]

    for i in range(n):
        by_upper[i] = weights[i] * (
            by_kappa[i] * by_upper[i] + by_score[i] * s_upper[i] + direct * table[RATIO_A, i]
        )
    for i in range(n):
        by_lower[i] = weights[i] * (
            by_kappa[i] * by_lower[i] + by_score[i] * s_lower[i] - direct * table[RATIO_B, i]
        )
    for j in range(len(modes)):
        for d in range(q):
            mode, entry = modes[j, d], adjoints[j, d]
            for i in range(starts[j], starts[j + 1]):
                through_h = 2.0 * (s_upper[i] + s_lower[i]) * by_loadings[d, i] + score[i] * entry
                by_loadings[d, i] = weights[i] * through_h - (by_upper[i] + by_lower[i]) * mode
    return by_upper, by_lower, by_loadings

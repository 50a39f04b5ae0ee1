"""PQL's working variate and its weights, for any number of categories.

About the current predictor eta, a binary y with mean mu = F(eta) becomes the working variate

    z = eta + (y - mu) / F'(eta),   with the weight W = F'(eta)^2 / (mu (1 - mu)),

which follows a linear mixed model. Second-order PQL subtracts Var(z'u) F''(eta) / (2 F'(eta)).
Where F' underflows z is infinite, so `linearise` never forms it: that model needs only W and W z.

An ordinal row has one such variate per cut, for the event Y <= c. Their weight matrix is the
multinomial Fisher information, the sum over categories of P times the outer product of that
category's score. A score touches only its two cuts, so the matrix is tridiagonal and is not stored.
"""

import numpy as np

from latentscale.arrays import Floats
from latentscale.estimators.kernels.compile import kernel
from latentscale.estimators.kernels.elementary import exp
from latentscale.estimators.kernels.intervals import (
    BEND_A,
    BEND_B,
    LOG_SCALE,
    LOWER,
    MANTISSA,
    RATIO_A,
    RATIO_B,
    TABLE_ROWS,
    UPPER,
    evaluate,
)
from latentscale.estimators.kernels.matrices import cross_products
from latentscale.estimators.kernels.rows import Rows


@kernel
def linearise(
    link: int, rows: Rows, phi: Floats, random_part: Floats, spread: Floats
) -> tuple[Floats, Floats, Floats]:
    """Linearise about the fixed parameters `phi` (P,) and each row's z'u.

    The working response r is the working variate less its fixed part, so that the working model
    estimates the change in `phi`. W r is the sum over categories of `response` times their scores.
    M is the design of the fixed parameters, 1 the direction of eta, and `spread` (n,) the variance
    of z'u about `random_part`.

    Returns
    -------
    1'W1 per row (n,), NaN where cuts are out of order; 1'W[M r] per row (P + 1, n); and the sum
    of [M r]'W[M r] (P + 1, P + 1), less r'Wr, on which no estimate depends.
    """
    y, w, x, weights, cuts = rows
    m, n = w.shape
    p, base = len(x), cuts * m
    size = base + p
    eta = random_part.copy()
    for j in range(p):
        coefficient = phi[base + j]
        for i in range(n):
            eta[i] += coefficient * x[j, i]

    weight, cross, total = np.zeros(n), np.zeros((size + 1, n)), np.zeros((size + 1, size + 1))
    table, mass, response = np.empty((TABLE_ROWS, n)), np.empty(n), np.empty(n)
    table[UPPER].fill(-np.inf)
    for c in range(cuts + 1):
        for i in range(n):
            table[LOWER, i] = table[UPPER, i]
            table[UPPER, i] = np.inf if c == cuts else -eta[i]
        for j in range(m if c < cuts else 0):
            coefficient = phi[c * m + j]
            for i in range(n):
                table[UPPER, i] += coefficient * w[j, i]
        evaluate(link, table, n)
        for i in range(n):
            mass[i] = weights[i] * table[MANTISSA, i] * exp(table[LOG_SCALE, i])
        for i in range(n):
            ratio_a, ratio_b = table[RATIO_A, i], table[RATIO_B, i]
            bend = ratio_a * table[BEND_A, i] - ratio_b * table[BEND_B, i]
            expected = (ratio_b - ratio_a) * random_part[i] - 0.5 * spread[i] * bend
            response[i] = (weights[i] if y[i] == c else 0.0) + mass[i] * expected
        for i in range(n):
            s = table[RATIO_B, i] - table[RATIO_A, i]
            weight[i] += mass[i] * s * s if mass[i] > 0 else np.nan
            cross[size, i] += response[i] * s

        for cut in range(max(c - 1, 0), min(c + 1, cuts)):
            side, sign = (RATIO_A, 1.0) if cut == c else (RATIO_B, -1.0)
            for j in range(m):
                at, summed = cut * m + j, 0.0
                for i in range(n):
                    score = sign * table[side, i] * w[j, i]
                    cross[at, i] += mass[i] * score * (table[RATIO_B, i] - table[RATIO_A, i])
                    summed += response[i] * score
                total[size, at] += summed
                for other in range(max(c - 1, 0), cut + 1):
                    other_side = RATIO_A if other == c else RATIO_B
                    for k in range(m):
                        both = 0.0
                        for i in range(n):
                            both += (
                                mass[i] * table[side, i] * w[j, i] * table[other_side, i] * w[k, i]
                            )
                        total[at, other * m + k] += both if other == cut else -both

    for j in range(p):
        for i in range(n):
            cross[base + j, i] = weight[i] * x[j, i]
    with_x = cross_products(x, cross)
    for j in range(p):
        total[size, base + j] = with_x[j, size]
        for a in range(base + j + 1):
            total[base + j, a] = with_x[j, a]
    for a in range(size + 1):
        for b in range(a):
            total[b, a] = total[a, b]
    return weight, cross, total

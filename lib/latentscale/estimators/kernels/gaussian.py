"""The linear mixed model with one grouping factor, from per-cluster sums.

A cluster enters only through Z'WZ and Z'W[X y], so an evaluation costs a q-by-q factorisation
per cluster, whatever the number of rows. The cluster index is last in every array, so that all
clusters are factorised at once in vectorised loops.
"""

import numpy as np

from latentscale.arrays import Floats
from latentscale.estimators.kernels.compile import kernel, subroutine
from latentscale.estimators.kernels.elementary import split
from latentscale.estimators.kernels.matrices import cross_products, inverse_root, solve_with_root
from latentscale.estimators.kernels.rows import Starts

_RANK_TOLERANCE = 1e-11  # a pivot this small beside its diagonal entry is rounding error


@kernel
def cluster_sums(starts: Starts, left: Floats, right: Floats) -> Floats:
    """left (a, n) times right (b, n) transposed, within each cluster: (a, b, J)."""
    sums = np.empty((len(left), len(right), len(starts) - 1))
    for a in range(len(left)):
        for b in range(len(right)):
            for j in range(len(starts) - 1):
                total = 0.0
                for i in range(starts[j], starts[j + 1]):
                    total += left[a, i] * right[b, i]
                sums[a, b, j] = total
    return sums


@kernel
def random_part(starts: Starts, z: Floats, covariance: Floats, loads: Floats) -> Floats:
    """Each row's z'u at the predicted effects, from the `loads` of `solve_clusters`."""
    part = np.zeros(z.shape[1])
    for j in range(len(starts) - 1):
        for d in range(len(z)):
            effect = 0.0
            for e in range(len(z)):
                effect += covariance[d, e] * loads[e, -1, j]
            for i in range(starts[j], starts[j + 1]):
                part[i] += effect * z[d, i]
    return part


@subroutine
def _eliminate(matrix: Floats) -> bool:
    """Replace [A B], of shape (q, q + r, J), with [U inverse(U')B], where U'U = A.

    A row with no pivot becomes zero, which suits a singular A whose range holds B. The result
    says whether every A was positive definite.
    """
    q, width, clusters = matrix.shape
    inverse, floor = np.empty(clusters), np.empty(clusters)
    pivots = 0
    for d in range(q):
        for j in range(clusters):
            floor[j] = _RANK_TOLERANCE * abs(matrix[d, d, j])
        for e in range(d):
            for c in range(d, width):
                for j in range(clusters):
                    matrix[d, c, j] -= matrix[e, d, j] * matrix[e, c, j]
        for j in range(clusters):
            pivots += matrix[d, d, j] > floor[j]
            inverse[j] = 1.0 / np.sqrt(matrix[d, d, j]) if matrix[d, d, j] > floor[j] else 0.0
        for c in range(width):
            for j in range(clusters):
                matrix[d, c, j] = matrix[d, c, j] * inverse[j] if c >= d else 0.0
    return pivots == q * clusters


@subroutine
def _add_products(sums: Floats, first: int, sign: float, total: Floats) -> None:
    """Add sign B'B, summed over clusters, where B is the columns of `sums` from `first`."""
    for d in range(len(sums)):
        block = sums[d, first:]
        products = cross_products(block, block)
        for a in range(len(total)):
            for b in range(len(total)):
                total[a, b] += sign * products[a, b]


@kernel
def reduce_clusters(sums: Floats, total: Floats) -> None:
    """Split the data into what each cluster's Z spans and the rest, in place.

    `sums`, Z'W[Z X y] of shape (q, q + p + 1, J), becomes [R B] with R'R = Z'WZ and
    R'B = Z'W[X y]. `total`, [X y]'W[X y], loses the sum of B'B.
    """
    _eliminate(sums)
    _add_products(sums, len(sums), -1.0, total)


@kernel
def solve_clusters(
    reduced: Floats, within: Floats, weights: Floats, covariance: Floats
) -> tuple[float, Floats, Floats, Floats, Floats]:
    """Generalised least squares under V = inverse(W) + Z G Z', through I + R G R'.

    G may be indefinite, as long as V is positive definite. The clusters' `weights` (J,) multiply
    their determinants; their roots have multiplied B already.

    Returns
    -------
    The sum of log|I + R G R'|, NaN if V is not positive definite; the triangular C with
    C C' = inverse(X' inverse(V) X); beta followed by the residual sum of squares;
    Z' inverse(V) Z (q, q, J); and Z' inverse(V) [X C, y - X beta] (q, p + 1, J).
    """
    q, width, clusters = reduced.shape
    p = width - q - 1
    root, solution = np.zeros((p, p)), np.zeros(p + 1)
    precision, loads = np.zeros((q, q, clusters)), np.zeros((q, p + 1, clusters))
    system = np.zeros((q, q + width, clusters))
    for a in range(q):
        for b in range(a, q):
            for d in range(a, q):
                for e in range(b, q):
                    entry = covariance[d, e]
                    for j in range(clusters):
                        system[a, b, j] += entry * reduced[a, d, j] * reduced[b, e, j]
        for j in range(clusters):
            system[a, a, j] += 1.0
        for c in range(width):
            for j in range(clusters):
                system[a, q + c, j] = reduced[a, c, j]
    total, gram = within.copy(), np.empty((p, p))
    valid = _eliminate(system)
    _add_products(system, 2 * q, 1.0, total)
    for a in range(p):
        for b in range(p):
            gram[a, b] = total[a, b]
    if not (valid and inverse_root(gram, root)):
        return np.nan, root, solution, precision, loads
    solution[p] = total[p, p] - solve_with_root(root, total[p], solution)

    log_scale, product = 0.0, 1.0
    column = np.empty(clusters)
    for d in range(q):
        for j in range(clusters):
            if weights[j] == 1.0:
                product, scale = split(product * system[d, d, j])
            else:
                scale = weights[j] * np.log(system[d, d, j])
            log_scale += scale
        for c in range(p + 1):
            for j in range(clusters):
                column[j] = system[d, 2 * q + p, j] if c == p else 0.0
            for b in range(min(c + 1, p)):
                entry = -solution[b] if c == p else root[b, c]
                for j in range(clusters):
                    column[j] += entry * system[d, 2 * q + b, j]
            for a in range(q):
                for j in range(clusters):
                    loads[a, c, j] += system[d, q + a, j] * column[j]
        for a in range(q):
            for b in range(q):
                for j in range(clusters):
                    precision[a, b, j] += system[d, q + a, j] * system[d, q + b, j]
    return 2.0 * (log_scale + np.log(product)), root, solution, precision, loads


@subroutine
def covariance_derivatives(
    precision: Floats,
    loads: Floats,
    by_cluster: Floats,
    restricted: float,
    inverse_variance: float,
    profiled: float,
) -> tuple[Floats, Floats]:
    """Gradient (q^2,) and Hessian (q^2, q^2) of the log-likelihood by the entries of G.

    With A = `precision`, D = `loads` and N = D diag(restricted, ..., inverse_variance) D' per
    cluster, the gradient is the sum of (N - A) / 2. The Hessian, in symmetric directions E and
    E*, is the sum of tr(A E A E*) / 2 - tr(E A E* N), plus what beta and the residual variance
    add by moving with G: half the weighted inner product of sum D'E D and sum D'E* D.

    `restricted` is 1 for REML and 0 for ML. `profiled` is 1 / degrees of freedom where the residual
    variance is profiled out, and else 0. `by_cluster` are the weights of `solve_clusters`.
    """
    q, width, clusters = loads.shape
    p = width - 1
    excess = np.empty((q * q, clusters))
    gradient = np.zeros(q * q)
    for a in range(q):
        for b in range(q):
            at = a * q + b
            for j in range(clusters):
                excess[at, j] = 0.5 * by_cluster[j] * precision[a, b, j]
            for c in range(width):
                weight = inverse_variance if c == p else restricted
                for j in range(clusters):
                    excess[at, j] -= weight * loads[a, c, j] * loads[b, c, j]
            total = 0.0
            for j in range(clusters):
                total += excess[at, j] + 0.5 * by_cluster[j] * precision[a, b, j]
            gradient[at] = -0.5 * total
    traces = cross_products(precision.reshape(q * q, clusters), excess)
    flat = loads.reshape(q * width, clusters)
    moves = cross_products(flat, flat)

    hessian = np.empty((q * q, q * q))
    weights = (restricted, inverse_variance, profiled * inverse_variance * inverse_variance)
    for one in range(q * q):
        a, b = divmod(one, q)
        for other in range(q * q):
            d, e = divmod(other, q)
            total = 0.0
            for u in range(width):
                for v in range(width):
                    product = (
                        moves[a * width + u, b * width + v] * moves[d * width + u, e * width + v]
                    )
                    total += weights[int(u == p) + int(v == p)] * product
            hessian[one, other] = traces[b * q + d, e * q + a] + 0.5 * total
    return gradient, hessian

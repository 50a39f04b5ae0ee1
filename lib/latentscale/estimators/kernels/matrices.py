"""Linear algebra on matrices so small that a call to LAPACK would cost more than the work."""

import numpy as np

from latentscale.arrays import Floats
from latentscale.estimators.kernels.compile import kernel, lean_kernel, lean_subroutine, subroutine


@lean_kernel
def inverse_root(matrix: Floats, root: Floats) -> bool:
    """Write the upper triangular C with C C' = inverse(matrix); False unless positive definite.

    C is the transposed inverse of the Cholesky factor. Only the lower triangle of `matrix` is
    read, and it is overwritten with that factor.
    """
    size = len(root)
    for j in range(size):
        for i in range(j, size):
            total = matrix[i, j]
            for k in range(j):
                total -= matrix[i, k] * matrix[j, k]
            if i > j:
                matrix[i, j] = total * root[j, j]
                root[i, j] = 0.0
            elif total > 0:
                matrix[j, j] = np.sqrt(total)
                root[j, j] = 1.0 / matrix[j, j]
            else:
                return False
        for i in range(j):
            total = 0.0
            for k in range(i, j):
                total -= root[i, k] * matrix[j, k]
            root[i, j] = total * root[j, j]
    return True


@lean_subroutine
def solve_with_root(root: Floats, vector: Floats, solution: Floats) -> float:
    """Write C C' vector, for upper triangular C, and return vector' C C' vector."""
    size = len(root)
    quadratic = 0.0
    for j in range(size):
        total = 0.0
        for i in range(j + 1):
            total += root[i, j] * vector[i]
        solution[j] = total
        quadratic += total * total
    for i in range(size):
        total = 0.0
        for j in range(i, size):
            total += root[i, j] * solution[j]
        solution[i] = total
    return quadratic


@lean_kernel
def solve_in_place(system: Floats) -> float:
    """Turn [A B] into [I inverse(A) B] by elimination with pivoting, and return |A|."""
    size, width = system.shape
    determinant = 1.0
    for j in range(size):
        best = j
        for i in range(j + 1, size):
            best = i if abs(system[i, j]) > abs(system[best, j]) else best
        pivot = system[best, j]
        determinant *= pivot if best == j else -pivot
        for k in range(j, width):
            system[best, k], system[j, k] = system[j, k], system[best, k] / pivot
        for i in range(size):
            factor = 0.0 if i == j else system[i, j]
            for k in range(j, width):
                system[i, k] -= factor * system[j, k]
    return determinant


@lean_kernel
def invert_triangle(matrix: Floats, inverse: Floats) -> bool:
    """Write the inverse of the upper triangle, with its rows' signs set to make the diagonal
    positive. False if some pivot is only rounding error beside its column."""
    for j in range(len(matrix)):
        for i in range(j + 1):
            if not abs(matrix[j, j]) > 1e-13 * abs(matrix[i, j]):
                return False
        inverse[j, j] = 1.0 / abs(matrix[j, j])
        for i in range(j - 1, -1, -1):
            total = 0.0
            for k in range(i + 1, j + 1):
                total -= matrix[i, k] * inverse[k, j]
            inverse[i, j] = total / matrix[i, i]
    return True


@subroutine
def cross_products(left: Floats, right: Floats) -> Floats:
    """left @ right.T, for a few long rows."""
    products = np.empty((len(left), len(right)))
    for a in range(len(left)):
        for b in range(len(right)):
            total = 0.0
            for i in range(left.shape[1]):
                total += left[a, i] * right[b, i]
            products[a, b] = total
    return products


@lean_kernel
def largest(vector: Floats) -> float:
    """The largest absolute entry: 0 if there is none, and NaN if any is."""
    size, invalid = 0.0, 0
    for entry in vector:
        size = abs(entry) if abs(entry) > size else size
        invalid += np.isnan(entry)
    return np.nan if invalid else size


@kernel
def newton_step(gradient: Floats, hessian: Floats, step: Floats) -> float:
    """Write the step to a quadratic's maximum, and return its length in standard errors.

    That is -1 unless the Hessian is negative definite.
    """
    size = len(step)
    information, root = np.empty((size, size)), np.empty((size, size))
    for a in range(size):
        for b in range(a + 1):
            information[a, b] = -hessian[a, b]
    if not inverse_root(information, root):
        return -1.0
    return np.sqrt(solve_with_root(root, gradient, step))


@kernel
def least_mixture(vectors: Floats) -> Floats:
    """The weights, summing to 1, of the shortest mixture of the rows."""
    count = len(vectors)
    gram, root = cross_products(vectors, vectors), np.empty((count, count))
    ones, weights = np.empty(count), np.empty(count)
    for a in range(count):
        gram[a, a], ones[a] = gram[a, a] * (1 + 1e-10) + 1e-200, 1.0
    inverse_root(gram, root)
    whole = solve_with_root(root, ones, weights)
    for a in range(count):
        weights[a] /= whole
    return weights


@kernel
def column_sums(matrix: Floats) -> Floats:
    """matrix.sum(axis=0), which NumPy is slow at for many short rows."""
    sums = np.zeros(matrix.shape[1])
    for i in range(len(matrix)):
        for j in range(len(sums)):
            sums[j] += matrix[i, j]
    return sums

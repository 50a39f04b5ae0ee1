"""A cheap stand-in for a Cholesky factor whose dense part is large.

The incomplete factor costs as much as a pass over the rows, where the whole one costs the cube of
the crossed effects. It preconditions conjugate gradients, which solve exactly. What it leaves out
of log|H| is small and smooth, so that is measured near the estimates and taken as linear in H.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from latentscale.arrays import Floats, Ints
from latentscale.estimators.several_factors.cholesky import SparseCholesky

_MAX_ITERATIONS = 300

# What is left out of log|H|, over the crossed effects' information on their variance. It is about
# the relative error of that information, if taken from the incomplete factor.
_LARGEST_DEFECT = 0.03


class IncompleteFactor:
    """It has the methods of `SparseCholesky`, and is exact at the H of the last `calibrate`.

    The matrix is given by its entries at `rows` and `columns`, in both triangles. `crossed` are
    the positions among them of the crossed effects' diagonal.
    """

    log_determinant: float

    def __init__(
        self, rough: SparseCholesky, whole: SparseCholesky, rows: Ints, columns: Ints, crossed: Ints
    ) -> None:
        self._rough, self.whole, self._crossed = rough, whole, crossed
        self._matrix = sparse.csr_array((np.arange(len(rows)), (rows, columns)))
        self._sorted = self._matrix.data
        self._preconditioner = LinearOperator(self._matrix.shape, rough.solve, dtype=float)
        self._calibrated, self._slopes, self._defect = np.zeros(len(rows)), np.zeros(len(rows)), 0.0

    def factorise(self, entries: Floats) -> None:
        self._entries, self._matrix.data = entries, entries[self._sorted]
        self._rough.factorise(entries)
        defect = self._defect + float(self._slopes @ (entries - self._calibrated))
        self.log_determinant = self._rough.log_determinant + defect

    def solve(self, right: Floats, tolerance: float) -> Floats:
        """The inverse times a vector or a matrix, to a `tolerance` in the relative residual."""
        if right.ndim > 1:
            return np.column_stack([self.solve(column, tolerance) for column in right.T])
        solved, failed = cg(
            self._matrix, right, rtol=tolerance, maxiter=_MAX_ITERATIONS, M=self._preconditioner
        )
        if failed:
            self.whole.factorise(self._entries)
            return self.whole.solve(right)
        return solved

    def inverse(self) -> Floats:
        return self._rough.inverse() + self._slopes

    @property
    def is_calibrated(self) -> bool:
        """Whether H is within about a standard error of where it was calibrated."""
        moved = np.linalg.norm(self._entries - self._calibrated) / np.linalg.norm(self._entries)
        return bool(moved < len(self._crossed) ** -0.5)

    def calibrate(self) -> bool:
        """Measure the defect at the present H, and say whether it is small enough to go on."""
        self.whole.factorise(self._entries)
        inverse = self.whole.inverse()
        self._calibrated, self._slopes = self._entries, inverse - self._rough.inverse()
        self.log_determinant = self.whole.log_determinant
        self._defect = self.log_determinant - self._rough.log_determinant
        information = np.square(1.0 - inverse[self._crossed]).sum()
        return abs(self._defect) <= _LARGEST_DEFECT * max(information, 1.0)

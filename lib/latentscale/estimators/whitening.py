"""Orthonormal versions of a design, so that nothing depends on its columns' units or origins."""

import numpy as np
from scipy.linalg import lapack

from latentscale.arrays import Floats
from latentscale.errors import ModelError
from latentscale.estimators.kernels.matrices import invert_triangle


def whitening(design: Floats, shares: Floats, blocks: tuple[int, ...] | None = None) -> Floats:
    """The upper triangular T for which design @ T has orthogonal columns of mean square 1.

    The rows count by their `shares`, which sum to 1. Columns of different `blocks` are not mixed.
    """
    width = design.shape[1]
    result = np.zeros((width, width))
    if blocks is not None:
        for block in set(blocks):
            own = np.flatnonzero(np.array(blocks) == block)
            result[np.ix_(own, own)] = whitening(design[:, own], shares)
    elif width:
        # LAPACK is called directly: on a small design, NumPy's wrappers take longer than it does.
        weighted = np.multiply(design.T, np.sqrt(shares), order="C").T
        triangle = lapack.dgeqrf(weighted, overwrite_a=True)[0][:width].copy()
        if len(triangle) < width or not invert_triangle(triangle, result):
            raise ModelError("The design has a column that is constant or collinear with others.")
    return result

"""What it means for a term to have no effect, however the factors are coded."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import qr

from latentscale.arrays import Floats
from latentscale.data.design import Design
from latentscale.data.matrices import sum_coded


def term_effects(design: Design) -> dict[str, Floats]:
    """Per term, the rows that take `Estimate.vector` to its effects (the type III hypothesis).

    They are the coefficients that it would have if every factor's contrasts summed to zero.
    """
    layout, coding = design.problem.layout, design.coding
    units = np.eye(layout.size)
    cuts = len(design.threshold_names) if design.nominal_columns else 1
    coefficients = np.zeros((cuts, len(coding.names), layout.size))
    for name, unit in zip(design.columns, units[layout.coefficients], strict=True):
        coefficients[:, coding.names.index(name)] = unit
    for name, positions in zip(design.nominal_columns, layout.nominal, strict=True):
        coefficients[:, coding.names.index(name)] = units[positions]
    rows = sum_coded(coding, design.cases.columns, len(design.positions))
    return {
        term: independent_rows(rows[term] @ coefficients)
        for term in (*design.terms, *design.nominal_terms)
    }


def independent_rows(blocks: Floats | Sequence[Floats]) -> Floats:
    """The rows of the blocks, without those that follow from the others."""
    rows = np.vstack(list(blocks))
    triangle, order = qr(rows.T, mode="r", pivoting=True)
    return rows[np.sort(order[: np.count_nonzero(np.abs(triangle.diagonal()) > 1e-6)])]

"""The method of Karlson, Holm and Breen (2012), without refitting.

A submodel that also holds the least-squares residuals of the omitted predictors is the full model
in other coordinates. So its coefficients are b1 + T b2, where T regresses the omitted columns on
the kept ones, and their variance is that of the full model's estimates plus that of T.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from latentscale.arrays import Floats
from latentscale.comparison.common_scale import (
    CommonScale,
    Regression,
    ScaledModel,
    from_linear,
    linear_coefficients,
)
from latentscale.comparison.embedding import Basis, embed, fixed_basis, symmetric_mask
from latentscale.comparison.grouping import Units
from latentscale.estimators import Problem
from latentscale.uncertainty.delta import Quantity


def solve_khb(
    problems: Sequence[Problem], full: ScaledModel, units: Units, regular: bool
) -> CommonScale:
    """The submodels of `full`, the last problem's fit. They keep its random effects' variances."""
    basis = fixed_basis(problems[-1])
    embeddings = [embed(problem, problems[-1], basis) for problem in problems[:-1]]
    beta = linear_coefficients(problems[-1], full)
    centre = basis.loadings @ beta.value
    spans = [np.linalg.qr(embedding.fixed)[0] for embedding in embeddings]
    omitted = np.column_stack([centre - span @ (centre @ span) for span in spans])
    shared = np.linalg.qr(omitted)[0]

    models, regressions = [], []
    for problem, embedding, left in zip(problems, embeddings, omitted.T, strict=False):
        error = partial(_regression_error, basis, embedding.fixed, units, shared)
        regression = Regression(_projection(embedding.fixed) @ basis.loadings, error)
        covariances = [
            full.covariances[host].between(np.linalg.pinv(mapping)) * symmetric_mask(factor)
            for factor, host, mapping in zip(
                problem.factors, embedding.hosts, embedding.random, strict=True
            )
        ]
        squares = left @ left
        residual = full.residual + beta.dot(2 * left @ basis.loadings).at(squares)
        residual += units.error(((basis.columns @ left) ** 2 - squares) / units.weights.sum())
        models.append(
            from_linear(problem, units, regression(beta), full.thresholds, covariances, residual)
        )
        regressions.append(regression)
    models.append(full)
    return CommonScale(tuple(models), tuple(models), tuple(regressions), units.count, regular)


def _projection(design: Floats) -> Floats:
    span, triangle = np.linalg.qr(design)
    return np.linalg.solve(triangle, span.T)


def _regression_error(
    basis: Basis, design: Floats, units: Units, shared: Floats, coefficients: Floats
) -> Quantity:
    """The error of least squares of a sum of the full model's columns on a submodel's `design`.

    With clusters it is cluster-robust. Without, it is the classical s^2 (X'X)^-1; the responses
    of different submodels correlate through `shared`, an orthonormal basis of what they omit.
    """
    projection, response = _projection(design), basis.loadings @ coefficients
    left, count = response - design @ (projection @ response), units.weights.sum()
    if units.clusterings:
        return units.error(basis.columns * (basis.columns @ left / count)[:, None]).dot(projection)
    within = left @ shared
    sizes = np.append(within, np.linalg.norm(left - shared @ within))
    loads = np.kron(sizes, projection) / np.sqrt(count - len(projection))
    return Quantity(np.zeros(len(projection)), {"mediators": loads})

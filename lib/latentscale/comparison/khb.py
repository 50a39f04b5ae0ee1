"""The method of Karlson, Holm and Breen (2012), without refitting.

A submodel that also holds the least-squares residuals of the omitted predictors X2 is the full
model in other coordinates. So its coefficients on the kept predictors X1 are

    b1 + T b2,   with T = inverse(X1'X1) X1'X2,

and their variance is that of the full model's estimates b plus that of T.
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
from latentscale.comparison.embedding import Basis, embed, fixed_basis
from latentscale.estimators import Problem
from latentscale.uncertainty.delta import Quantity, Source
from latentscale.uncertainty.sandwich import Units


def solve_khb(
    problems: Sequence[Problem], full: ScaledModel, units: Units, regular: bool
) -> CommonScale:
    """The submodels of `full`, the last problem's fit. They keep its random effects' variances."""
    basis = fixed_basis(problems[-1])
    embeddings = [embed(problem, problems[-1], basis) for problem in problems[:-1]]
    beta = linear_coefficients(problems[-1], full.coefficients)
    centre = basis.loadings @ beta.value
    spans = [np.linalg.qr(embedding.fixed)[0] for embedding in embeddings]
    omitted = np.column_stack([centre - span @ (centre @ span) for span in spans])
    shared = np.linalg.qr(omitted)[0]

    models, regressions = [], []
    for problem, embedding, left in zip(problems, embeddings, omitted.T, strict=False):
        error = partial(_regression_error, basis, embedding.fixed, units, shared)
        regression = Regression(_projection(embedding.fixed) @ basis.loadings, error)  # [I T]
        coefficients = regression(beta)  # b1 + T b2
        covariances = [
            full.covariances[host].between(np.linalg.pinv(mapping)) * (factor.free | factor.free.T)
            for factor, host, mapping in zip(
                problem.factors, embedding.hosts, embedding.random, strict=True
            )
        ]
        squares = left @ left
        residual = full.variance.residual + beta.dot(2 * left @ basis.loadings).at(squares)
        residual += units.error_of_mean((basis.columns @ left) ** 2 - squares)
        models.append(
            from_linear(problem, units, coefficients, full.thresholds, covariances, residual)
        )
        regressions.append(regression)
    models.append(full)
    return CommonScale(tuple(models), tuple(models), tuple(regressions), regular)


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
    left, count = response - design @ (projection @ response), units.frequencies.sum()
    if units.clusterings:
        return units.error_of_mean(basis.columns * (basis.columns @ left)[:, None]).dot(projection)
    within = left @ shared
    sizes = np.append(within, np.linalg.norm(left - shared @ within))
    loads = np.kron(sizes, projection) / np.sqrt(count - len(projection))
    return Quantity(np.zeros(len(projection)), {Source("mediators"): loads})

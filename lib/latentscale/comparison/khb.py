"""The method of Karlson, Holm and Breen (2012), without refitting.

A submodel that also holds the least-squares residuals of the omitted predictors X2 is the full
model in other coordinates. So its coefficients on the kept predictors X1 are

    b1 + T b2,   with T = inverse(X1'X1) X1'X2,

and their variance is that of the full model's estimates b plus that of T.
"""

from collections.abc import Callable, Sequence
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
from latentscale.uncertainty.regression import RegressionError
from latentscale.uncertainty.sampling import Sampling
from latentscale.uncertainty.sandwich import Units


def solve_khb(
    problems: Sequence[Problem], full: ScaledModel, units: Units, sampling: Sampling, regular: bool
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
    for problem, embedding, span, left in zip(problems, embeddings, spans, omitted.T, strict=False):
        error: Callable[[Floats], Quantity]
        if units.clusterings:
            weighted = (columns := basis.columns @ span) * basis.share[:, None]
            sandwich = RegressionError(
                units, columns, weighted, corrected=sampling.corrected, ordinary=True
            )
            error = partial(_robust_error, basis, embedding.fixed, sandwich)
        elif sampling.robust:
            error = partial(_robust_error, basis, embedding.fixed, units)
        else:
            error = partial(_classical_error, basis, embedding.fixed, units.count, shared)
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
    return CommonScale(tuple(models), tuple(models), tuple(regressions), regular, units)


def _projection(design: Floats) -> Floats:
    span, triangle = np.linalg.qr(design)
    return np.linalg.solve(triangle, span.T)


def _left(basis: Basis, design: Floats, coefficients: Floats) -> Floats:
    """What least squares on a submodel's `design` leaves of a sum of the full model's columns."""
    response = basis.loadings @ coefficients
    return response - design @ (_projection(design) @ response)


def _classical_error(
    basis: Basis, design: Floats, count: float, shared: Floats, coefficients: Floats
) -> Quantity:
    """The error of that regression, s^2 (X'X)^-1.

    The responses of different submodels correlate through `shared`, an orthonormal basis of what
    they omit.
    """
    projection, left = _projection(design), _left(basis, design, coefficients)
    within = left @ shared
    sizes = np.append(within, np.linalg.norm(left - shared @ within))
    loads = np.kron(sizes, projection) / np.sqrt(count - len(projection))
    return Quantity(np.zeros(len(projection)), {Source("mediators"): loads})


def _robust_error(
    basis: Basis, design: Floats, error: RegressionError | Units, coefficients: Floats
) -> Quantity:
    """The sandwich error of that regression, over clusters or over the rows' own `Units`."""
    span, triangle = np.linalg.qr(design)
    residuals = basis.columns @ _left(basis, design, coefficients)
    if isinstance(error, Units):  # the columns are orthonormal, so a coefficient is a mean
        return error.error_of_mean(basis.columns @ span * residuals[:, None]).dot(
            np.linalg.inv(triangle)
        )
    return error(basis.share * residuals).dot(np.linalg.inv(triangle))

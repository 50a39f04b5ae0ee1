"""Veilahti's (2017) factors that carry a binary submodel onto the full model's latent scale."""

from dataclasses import dataclass

import numpy as np

from latentscale.arrays import Floats
from latentscale.estimators import Estimate, Problem
from latentscale.inference.variance import LatentVariance, plain_variance

FIVE = (
    "fitted_variance_ratio",
    "error_sd",
    "y_standardisation",
    "sum_of_norms",
    "weighted_average",
)
"""The factors of the paper's Table 2, in its order."""


@dataclass(frozen=True)
class ScaleFactors:
    """Each is a ratio of the linear submodel of y* to the binary submodel; NaN if undefined."""

    fitted_variance_ratio: float
    """Of the SDs of the fixed parts (equation 9)."""
    error_sd: float
    """Of the residual SDs (equation 8)."""
    y_standardisation: float
    """Of the total SDs (equation 6)."""
    sum_of_norms: float
    """Of the sums of the slopes' absolute values."""
    weighted_average: float
    """Mean of the slopes' own ratios, weighted by the linear slopes' absolute values. The paper
    does not give its weights."""
    random_part: float
    """Of the SDs of the random parts."""
    random_terms: tuple[Floats, ...]
    """Per factor, (q,) of each random term's SDs."""


def scale_factors(
    problem: Problem,
    fitted: Estimate,
    coefficients: Floats,
    covariances: tuple[Floats, ...],
    linear: LatentVariance[float],
    total_variance: float,
) -> ScaleFactors:
    """The factors of one submodel, from its fit to y and the numbers of its linear fit to y*."""
    binary = plain_variance(problem, fitted)
    varying = np.ptp(problem.x, axis=0) > 0
    linear_slopes, slopes = coefficients[varying], fitted.coefficients[varying]
    sizes = np.abs(linear_slopes)
    fixed = linear.fixed if varying.any() else np.nan
    return ScaleFactors(
        fitted_variance_ratio=float(np.sqrt(_ratio(fixed, binary.fixed))),
        error_sd=float(np.sqrt(linear.residual / binary.residual)),
        y_standardisation=float(np.sqrt(total_variance / binary.total)),
        sum_of_norms=float(_ratio(sizes.sum(), np.abs(slopes).sum())),
        weighted_average=float(_ratio(sizes @ _ratio(linear_slopes, slopes), sizes.sum())),
        random_part=float(np.sqrt(_ratio(sum(linear.random), sum(binary.random)))),
        random_terms=tuple(
            np.sqrt(_ratio(np.diag(ours), np.diag(theirs)))
            for ours, theirs in zip(covariances, fitted.covariances, strict=True)
        ),
    )


def _ratio(numerator: Floats | float, denominator: Floats | float) -> Floats:
    return np.asarray(numerator / np.where(np.equal(denominator, 0), np.nan, denominator))

"""Random terms whose variances the data cannot tell from something else in the model."""

from collections.abc import Sequence

import numpy as np

from latentscale.arrays import Floats
from latentscale.errors import ModelError
from latentscale.estimators import Factor, Problem
from latentscale.messages import listing

_ALL = 1 - 1e-9
"""A share that is the whole, but for rounding."""


def check_covariances(
    factor: Factor, terms: Sequence[str], name: str, weights: Floats | None
) -> None:
    """Refuse random terms that can stand in for each other, or for the residual.

    A cluster's rows, or their latent responses, have the covariance Z G Z' + s I. The parameters
    are identified if the matrices that they multiply are linearly independent, which shows in the
    traces of their products. Those need only each cluster's Z'Z.
    """
    if len(terms) == 1:
        return
    codes, counts = factor.codes, np.ones(len(factor.z)) if weights is None else weights
    slopes = [term for term in terms if term != "Intercept"]
    constant = [
        term for term in slopes if factor.within(factor.z[:, terms.index(term)]) is not None
    ]
    largest = np.bincount(codes, counts).max()
    if not constant and largest > len(terms):  # Z G Z' cannot have the rank of I
        return
    # Terms that may correlate can be rotated freely, and orthogonal ones keep the rank clear.
    blocks, z = np.array(factor.blocks or [0] * len(terms)), factor.z * np.sqrt(counts)[:, None]
    for block in set(blocks):
        z[:, blocks == block] = np.linalg.qr(z[:, blocks == block])[0]
    sums = np.array([[np.bincount(codes, a * b) for a in z.T] for b in z.T])
    d, e = (index[:, None] for index in np.nonzero(factor.free))
    traces = (sums[d, d.T] * sums[e, e.T] + sums[d, e.T] * sums[e, d.T]).sum(axis=-1) / 2
    if constant and np.linalg.matrix_rank(traces, rtol=1e-13, hermitian=True) < len(traces):
        raise ModelError(
            f"{listing(constant)} does not vary within the clusters of {name!r}, so its random "
            "slope cannot be told from the other random terms. Remove it from the random part."
        )
    with_residual = sums[d, e].sum(axis=-1).ravel()
    imitated = with_residual @ np.linalg.lstsq(traces, with_residual)[0] / counts.sum()
    if imitated > _ALL:
        raise ModelError(
            f"With at most {largest:g} rows in a cluster of {name!r}, the random slope of "
            f"{listing(slopes)} cannot be told from the residual. Keep fewer random terms, as in "
            f"(1 | {name})."
        )


def check_not_fixed(problem: Problem, factor: Factor, terms: Sequence[str], name: str) -> None:
    """Refuse a random term if the fixed effects can already give every cluster its own value."""
    nominal = () if problem.nominal is None else (problem.nominal,)
    if factor.n_clusters > 1 + sum(one.shape[1] for one in (problem.x, *nominal)):
        return
    basis = np.linalg.qr(np.hstack([problem.linear_design, *nominal]))[0]
    for term, column in zip(terms, factor.z.T, strict=True):
        spanned = sum((np.bincount(factor.codes, column * one) ** 2).sum() for one in basis.T)
        if spanned > _ALL * (column @ column):
            raise ModelError(
                f"The fixed terms already give each of the {factor.n_clusters} clusters of "
                f"{name!r} its own effect, so the random term {term} has no variance left to "
                "estimate. Remove it, or the fixed terms that tell those clusters apart."
            )

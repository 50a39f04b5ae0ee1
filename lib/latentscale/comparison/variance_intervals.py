"""Intervals for the variances of models that derive from the full one, and for their changes."""

import numpy as np
from scipy.special import chdtri

from latentscale.arrays import Floats
from latentscale.comparison.analysis import Analysis
from latentscale.comparison.embedding import Basis, fixed_basis
from latentscale.estimators.clusters import Clusters
from latentscale.estimators.problem import cluster_weights
from latentscale.uncertainty.delta import Quantity, Uncertain, square_root
from latentscale.uncertainty.intervals import Square, critical_value, square_limits, wald_limits


def submodel_limits(analysis: Analysis, at: int, alpha: float) -> list[Floats] | None:
    """What `profile_limits` gives for a fit: of SDs on the diagonal, and else of correlations."""
    if not analysis.full.can_profile:
        return None
    model, problem, found = analysis.solution.models[at], analysis.problems[at], []
    basis, residual = fixed_basis(problem), float(model.variance.residual.value)
    rows, robust = problem.frequencies.sum(), analysis.full.sampling.robust
    levels = zip(problem.factors, model.covariances, cluster_weights(problem.factors), strict=True)
    for factor, covariance, weights in levels:
        count, df = _freedom(basis, Clusters(factor.codes), weights)
        noise = residual * count / rows * np.linalg.inv(factor.z.T * basis.share @ factor.z)
        limits = np.full((*covariance.value.shape, 2), np.nan)
        for i, j in np.argwhere(factor.free):
            if i == j:
                own = _variance_limits(
                    covariance[i, i], noise[i, i], count, df, alpha, robust=robust
                )
                limits[i, i] = np.sqrt(own)
            elif min(covariance.value[[i, j], [i, j]]) > 1e-8 * residual:
                r = covariance[i, j] / (covariance[i, i] * covariance[j, j]) ** 0.5
                if abs(r.value) < 0.999:
                    z = r.through(np.arctanh(r.value), 1 / (1 - r.value**2))  # Fisher's
                    limits[i, j] = np.tanh(wald_limits(Uncertain(z.value, z.se, df), alpha))
        found.append(limits)
    return found


def residual_limits(analysis: Analysis, at: int, alpha: float) -> tuple[float, float]:
    """Those of a model's residual variance, which is the last one's and a square."""
    own, last = (analysis.solution.models[k].variance.residual for k in (at, -1))
    if own.se < 1e-9:
        return np.nan, np.nan
    if last.se > 1e-9:  # as the scale is estimated
        low, high = wald_limits(own, alpha)
        return float(low), float(high)
    square = squares(analysis, (at, len(analysis.designs) - 1))["Residual variance"]
    low, high = last.value - np.array(square_limits(last - own, square, alpha))[::-1]
    return low, high


def _variance_limits(
    one: Quantity, noise: float, count: float, df: float, alpha: float, *, robust: bool
) -> Floats:
    """A variance is a mean square between `count` clusters, less at least their rows' `noise`.

    The mean square is a chi-square on `df`. A robust error may have fewer, which widens the limits.
    """
    square = max(one.se * np.sqrt(count / 2), one.value + noise)
    wider = critical_value(alpha, min(df, float(one.df)) if robust else df) / critical_value(
        alpha, df
    )
    ratios = (df / chdtri(df, np.array([alpha / 2, 1 - alpha / 2]))) ** wider
    # ML's variance is too small by df / count, but unequal weights may have made up for that.
    ratios *= [1 if robust else count / df, count / df]
    return np.maximum(one.value + square * (ratios - 1), 0)


def squares(analysis: Analysis, pair: tuple[int, int]) -> dict[str, Square]:
    """For each component, the square that the larger model's added terms make of its change."""
    found = [_squares_in(one, pair) for one in analysis.sets]
    return {name: Square(*np.mean([own[name] for own in found], axis=0)) for name in found[0]}


def _squares_in(analysis: Analysis, pair: tuple[int, int]) -> dict[str, Square]:
    (smaller, larger), model = (
        (analysis.designs[k] for k in pair),
        analysis.solution.models[pair[1]],
    )
    basis, beta, factors = fixed_basis(smaller.problem), model.coefficients, larger.problem.factors
    # What the smaller model omits, and then its errors.
    omitted = larger.problem.x @ np.column_stack([beta.value, square_root(beta.covariance)])
    within = omitted = omitted - basis.columns @ basis.express(omitted)

    def bend(columns: Floats) -> float:
        squares = (columns[:, 1:].T * basis.share) @ columns[:, 1:]
        return float(np.linalg.eigvalsh(squares).max(initial=0))

    found = {"Latent R-squared": Square(bend(omitted) / float(model.variance.total.value))}
    levels = zip(larger.groups, factors, cluster_weights(factors), strict=True)
    for group, factor, weights in sorted(levels, key=lambda level: len(level[2])):
        terms, clusters = Basis(factor.z, basis.share), Clusters(factor.codes)
        weighted = terms.columns * (basis.share * larger.problem.frequencies.sum())[:, None]
        squares = clusters.products(weighted, terms.columns) + np.eye(len(group.terms))  # a ridge
        effects = np.linalg.solve(squares, clusters.products(weighted, within))[factor.codes]
        count, df = _freedom(basis, clusters, weights)
        for term, own in zip(group.terms, np.moveaxis(terms.inverse @ effects, 1, 0), strict=True):
            between = basis.share @ own[:, 0] ** 2
            found[f"{group.name}: var({term})"] = Square(-bend(own), between, count, df)
        within = within - np.einsum("nq,nqp->np", terms.columns, effects)
    return found | {
        "Residual variance": Square(-bend(omitted if analysis.method == "khb" else within))
    }


def _freedom(basis: Basis, clusters: Clusters, weights: Floats) -> tuple[float, float]:
    """The effective number of clusters, and the degrees of freedom that a `basis` leaves them."""
    sums, count = (
        clusters.sum(basis.share[:, None] * basis.columns),
        weights.sum() ** 2 / (weights @ weights),
    )
    used = np.mean(np.square(sums).sum(axis=1) / clusters.sum(basis.share))
    return count, max(count * (1 - used), 1)

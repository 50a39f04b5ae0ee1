"""Veilahti's (2017) construction of a latent propensity from a fitted model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from latentscale.arrays import Floats
from latentscale.comparison import latent
from latentscale.comparison.embedding import innermost_first
from latentscale.comparison.posterior import posterior_residuals
from latentscale.errors import ModelError
from latentscale.estimators import LINKS, Estimate, Problem, estimate
from latentscale.estimators.clusters import Clusters
from latentscale.estimators.linear import LinearModel
from latentscale.estimators.results import linear_predictor

Adjustment = Literal["fixed", "mixed"]

_NAME = "Veilahti's construction"
_ABSORBED = 1e-10  # share of a column's squares below which nothing of it is left


@dataclass(frozen=True)
class Propensity:
    """The steps of the best draw, each of shape (n,)."""

    predictor: Floats
    """The fitted linear predictor, with the predicted random effects."""
    quantile: Floats
    """q, uniform on the part of (0, 1) that agrees with the outcome."""
    error: Floats
    """e*, the link's quantile at q."""
    adjusted: Floats
    """What a regression on the full model leaves of e*, at the link's variance."""
    agreements: Floats
    """(draws,) for each draw, the share of rows whose y* lies in their own category."""

    @property
    def values(self) -> Floats:
        """y*."""
        return self.predictor + self.adjusted

    @property
    def agreement(self) -> float:
        return float(self.agreements.max())


def construct(
    problem: Problem,
    fitted: Estimate,
    rng: np.random.Generator,
    adjustment: Adjustment = "fixed",
    draws: int = 10,
    predictor: Floats | None = None,
) -> Propensity:
    """Construct y* for an unweighted problem, keeping the draw that agrees best with y.

    `adjustment` says how the contexts enter the regression that the drawn error is freed of.
    `predictor` takes the place of `fitted_predictor`.
    """
    if problem.weights is not None:
        raise ModelError("The construction draws one value per observation: expand the weights.")
    if predictor is None:
        predictor = fitted_predictor(problem, fitted)
    adjust = adjuster(problem, adjustment)
    agreements, best = np.zeros(draws), None
    for draw, error in zip(
        range(draws), latent.error_draws(problem, fitted, predictor, rng), strict=False
    ):
        adjusted = adjust(error)
        agreements[draw] = agreement(problem, fitted, predictor + adjusted)
        if agreements.argmax() == draw:
            best = error, adjusted
    assert best is not None
    quantile = LINKS[problem.link].cdf(
        latent.error_sign(problem) * (best[0] + latent.error_mean(problem))
    )
    return Propensity(predictor, quantile, *best, agreements)


def fitted_predictor(problem: Problem, fitted: Estimate) -> Floats:
    """(n,) x'beta + z'u, with the predictions of u that the fit balances against x.

    Maximum likelihood balances their posterior means, and quasi-likelihood their modes.
    """
    if fitted.loglik is None or not problem.factors:
        return linear_predictor(problem, fitted, fitted.modes)
    return linear_predictor(problem, fitted) + posterior_residuals(problem, fitted)[0]


def adjuster(problem: Problem, adjustment: Adjustment) -> Callable[[Floats], Floats]:
    """From a drawn error to what the full model leaves of it, at the link's variance."""
    mixed = adjustment == "mixed" and problem.factors
    residual_of = _mixed_residuals(problem) if mixed else _fixed_residuals(problem)

    def adjust(error: Floats) -> Floats:
        residual = residual_of(error)
        if not residual @ residual > _ABSORBED * (error @ error):
            raise ModelError(
                f"The {adjustment} adjustment leaves no residual: the clusters have too few rows "
                'for their random terms. Use method="posterior".'
            )
        return residual * np.sqrt(LINKS[problem.link].variance / np.mean(residual**2))

    return adjust


def agreement(problem: Problem, fitted: Estimate, response: Floats) -> float:
    """The share of rows whose y* lies in their own category: sign agreement, if binary."""
    cuts = latent.cut_points(problem, fitted) - latent.error_mean(problem)
    y = problem.y.astype(np.int64)
    return float(np.mean((cuts[y] < response) & (response <= cuts[y + 1])))


def fit_latent(problem: Problem, response: Floats) -> Estimate:
    """The linear ML fit of y* on a submodel's terms; for an ordinal one, the intercept is first."""
    return estimate(problem.as_linear(response), "ml")


def _fixed_residuals(problem: Problem) -> Callable[[Floats], Floats]:
    """Least squares on the fixed design and on each context's own random terms.

    Contexts are absorbed one factor at a time and cluster by cluster, with no dummy matrix.
    """
    levels: list[tuple[Clusters, Floats]] = []

    def absorb(columns: Floats) -> Floats:
        for clusters, basis in levels:
            loads = clusters.products(basis, columns)
            columns = columns - np.einsum("nq,nqk->nk", basis, loads[clusters.codes])
        return columns

    for position in innermost_first(problem.factors, _NAME):
        factor = problem.factors[position]
        clusters = Clusters(factor.codes)
        for column in np.linalg.qr(factor.z)[0].T[:, :, None]:  # Gram-Schmidt in every cluster
            left = absorb(column)
            squares = clusters.sum(left**2)
            squares[squares <= _ABSORBED * clusters.sum(column**2)] = np.inf
            levels.append((clusters, left / np.sqrt(squares)[factor.codes]))

    within = absorb(np.linalg.qr(problem.linear_design)[0])
    squares, directions = np.linalg.eigh(within.T @ within)
    kept = squares > _ABSORBED
    basis = within @ (directions[:, kept] / np.sqrt(squares[kept]))

    def residuals(error: Floats) -> Floats:
        left = absorb(error[:, None])[:, 0]
        return left - basis @ (left @ basis)

    return residuals


def _mixed_residuals(problem: Problem) -> Callable[[Floats], Floats]:
    """What the full linear mixed model leaves, with its random effects at their modes."""
    linear = problem.as_linear(np.zeros(len(problem.y)))
    model = LinearModel(linear)

    def residuals(error: Floats) -> Floats:
        fitted = model.fit(error, reml=False)
        return error - linear_predictor(linear, fitted, fitted.modes)

    return residuals

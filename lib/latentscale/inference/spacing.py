"""How much more the clusters differ in the spacing of their thresholds than the model allows.

A row's scores for the thresholds, less the part that shifts them all, speak of their spacing. If
the model is right, the sum of those scores over a cluster varies as much as its rows' squares add
up to. Any excess inflates a test of proportional odds, by as much as the term tested varies
between clusters. The correction is that of Rao and Scott (1984), to second order.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from latentscale.arrays import Floats
from latentscale.estimators import LINKS, Estimate, Problem
from latentscale.estimators.clusters import Clusters
from latentscale.estimators.results import linear_predictor
from latentscale.estimators.whitening import whitening

_TINY = 1e-300


class Reference(NamedTuple):
    """A statistic, over its degrees of freedom and the `design_effect`, has this F distribution."""

    design_effect: float
    numerator: float
    denominator: float


class _Scores(NamedTuple):
    """One factor's clusters, whose scores have unit variance in all if the model is right."""

    clusters: Clusters
    sums: Floats
    """(J, K - 1)."""
    shares: Floats
    """(J,) each cluster's share of that variance."""


class Spacings:
    """The scores for the spacing of an ordinal fit's K thresholds, by cluster."""

    def __init__(self, problem: Problem, fitted: Estimate) -> None:
        self.problem, self.fitted = problem, fitted

    def reference(self, columns: Floats) -> Reference:
        """For the test that (n, d) columns have one effect at all thresholds."""
        weights = self.problem.frequencies / self.problem.frequencies.sum()
        centred = columns - weights @ columns
        term = weights[:, None] * centred @ whitening(centred, weights)
        plain = np.ones((columns.shape[1], self.problem.n_thresholds - 1))
        # The clusters of an inner factor show the outer ones' differences too, so one is chosen.
        effects, unsteadiness = max(
            (_effects(scores, weights, term) for scores in self._scores),
            key=lambda found: (found[0].sum(), found[1]),
            default=(plain, 0.0),
        )
        numerator = effects.sum() ** 2 / np.square(effects).sum()
        denominator = numerator / len(effects) / unsteadiness if unsteadiness > 1e-9 else np.inf
        return Reference(effects.mean(), numerator, denominator)

    @cached_property
    def _scores(self) -> list[_Scores]:
        problem, fitted = self.problem, self.fitted
        cuts = fitted.thresholds - linear_predictor(problem, fitted, fitted.modes)[:, None]
        if problem.nominal is not None:
            cuts -= problem.nominal @ fitted.nominal
        ends = np.pad(cuts, ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))
        rows, y = np.arange(len(cuts)), problem.y.astype(np.int64)
        by_end = np.zeros((2, *ends.shape))
        derivatives = LINKS[problem.link].cut_derivatives(ends[rows, y + 1], ends[rows, y])
        by_end[:, rows, y + 1], by_end[:, rows, y] = derivatives.swapaxes(0, 1)
        scores, slopes = by_end[:, :, 1:-1]

        found, weights = [], problem.frequencies[:, None]
        for factor in problem.factors:
            clusters = Clusters(factor.codes)
            shift = clusters.sum(weights * slopes)
            shift /= np.maximum(shift.sum(axis=1, keepdims=True), _TINY)
            own = (scores - scores.sum(axis=1, keepdims=True) * shift[factor.codes])[:, 1:]
            own = own @ whitening(own, problem.frequencies)
            shares = clusters.sum(weights * own**2).mean(axis=1)
            found.append(_Scores(clusters, clusters.sum(weights * own), shares))
        return found


def _effects(scores: _Scores, weights: Floats, term: Floats) -> tuple[Floats, float]:
    """The (d, K - 1) design effects, and the reciprocal of their degrees of freedom."""
    sizes, sums = scores.clusters.sum(weights), scores.clusters.sum(term)
    means, precisions = sums / sizes[:, None], np.sqrt(sizes)[:, None]
    # What the term itself explains of the clusters' spacings is its signal, and not their noise.
    between, directions = np.linalg.eigh(sums.T @ means)
    design = np.column_stack([np.ones(len(sizes)), means @ directions[:, between > 0.5]])
    basis = np.linalg.qr(design * precisions)[0]
    residuals = scores.sums / precisions
    residuals -= basis @ (basis.T @ residuals)
    room = 1 - np.vecdot(basis, basis)
    excess = np.linalg.eigvalsh(residuals.T @ residuals) / (room @ (scores.shares / sizes)) - 1
    reach = np.linalg.eigvalsh(sums.T @ sums)[:, None] * room.sum() / (room @ sizes)
    effects = np.maximum(1 + reach * excess, np.minimum(1 + excess, 1))
    effects /= min(effects.mean(), 1)
    estimated = min((reach * (1 + excess)).mean() / effects.mean(), 1)
    return effects, estimated**2 / room.sum()

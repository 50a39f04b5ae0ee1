"""The distribution of the latent response given the data: its mean, and a draw from it.

A linear mixed model's likelihood is quadratic in y*, so its average over any number of draws of y*
given y needs only moments of r = y* - x'beta. The mean is integrated: the errors in closed form,
and the random effects u = root @ v as the fit integrated them.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy.special import softmax

from latentscale.arrays import Floats
from latentscale.comparison.latent import (
    error_bounds,
    error_draws,
    error_mean,
    error_sign,
    truncated_mean,
)
from latentscale.estimators import LINKS, Estimate, Problem
from latentscale.estimators.clusters import Clusters
from latentscale.estimators.ordinal_likelihood import gauss_hermite
from latentscale.estimators.problem import nesting
from latentscale.estimators.several_factors.propagation import posterior_means

_POINTS = {1: (7, 25), 2: (5, 9), 3: (4, 5), 4: (3, 4)}
"""The fewest and the most points per dimension, by the number of random terms."""
_SWEEPS = 100


def posterior_residuals(problem: Problem, fitted: Estimate) -> Floats:
    """(2, n) the means, given y, of each row's random part z'u and of its latent error.

    They are by quadrature if the fit was. Otherwise they are by expectation propagation, with the
    error's mean taken as its variance times its score, which is exact for the probit link.
    """
    if not fitted.record.by_quadrature:
        random, scores = posterior_means(problem, fitted)
        return np.array([random, fitted.residual_variance * scores])
    rows, order = _Rows(problem, fitted), nesting(problem.factors) or ()
    inner, curvature = rows.levels[order[0]], rows.curvature()
    spread = np.linalg.inv(inner.information(curvature))
    root = np.linalg.cholesky(spread)
    if len(order) == 1:
        return rows.integrate(inner, inner.modes, root, np.zeros(len(problem.y)))[1]
    outer, factor = rows.levels[order[1]], problem.factors[order[0]]
    outers = Clusters(owners := np.asarray(factor.within(outer.clusters.codes)))
    copies = np.ones(len(owners)) if factor.weights is None else factor.weights
    coupling = inner.clusters.products(curvature[:, None] * inner.design, outer.design)
    pull = spread @ coupling
    information = outer.information(curvature * copies[factor.codes])
    information -= outers.sum(copies[:, None, None] * coupling.mT @ pull)
    outer_root = np.linalg.cholesky(np.linalg.inv(information))
    logs, means = [], []
    for node, log_weight in outer.nodes():
        step = outer_root @ node
        v, centre = outer.modes + step, inner.modes - np.matvec(pull, step[owners])
        likelihood, mean = rows.integrate(inner, centre, root, outer.effect(v))
        logs.append(log_weight + outers.sum(copies * likelihood) - 0.5 * np.vecdot(v, v))
        means.append(mean)
    return np.einsum("kn,kpn->pn", softmax(logs, axis=0)[:, outer.clusters.codes], means)


def draw_response(problem: Problem, fitted: Estimate, rng: np.random.Generator) -> Floats:
    """(n,) one draw of y* given y, for any grouping factors.

    The random effects come from a Metropolis chain that starts in the normal approximation to
    their posterior, and the errors from their exact distribution given those.
    """
    rows = _Rows(problem, fitted)
    curvature = rows.curvature()
    roots = [np.linalg.cholesky(np.linalg.inv(one.information(curvature))) for one in rows.levels]

    def step(root: Floats) -> Floats:
        return np.matvec(root, rng.standard_normal(root.shape[:2]))

    effects = [level.modes + step(root) for level, root in zip(rows.levels, roots, strict=True)]
    offset = sum(map(_Level.effect, rows.levels, effects), np.zeros(len(problem.y)))
    current = rows.log_probability(offset)
    for _, (level, root, v) in product(
        range(_SWEEPS), zip(rows.levels, roots, effects, strict=True)
    ):
        move = step(root) * 2.4 / np.sqrt(v.shape[1])
        change = level.effect(move)
        proposed = rows.log_probability(offset + change)
        gain = level.clusters.sum(proposed - current) - np.vecdot(move, v + move / 2)
        accepted = gain > -rng.exponential(size=len(v))
        v[accepted] += move[accepted]
        moved = accepted[level.clusters.codes]
        offset[moved] += change[moved]
        current[moved] = proposed[moved]
    predictor = rows.eta + offset
    return predictor + next(error_draws(problem, fitted, predictor, rng))


class _Level:
    """One factor, with its random effects as standard normal v."""

    def __init__(self, problem: Problem, fitted: Estimate, position: int) -> None:
        factor, root = problem.factors[position], fitted.roots[position]
        sizes = np.sqrt(np.mean(factor.z**2, axis=0))
        self.clusters, self.design = Clusters(factor.codes), factor.z @ root
        inverse = np.linalg.pinv(sizes[:, None] * root, rtol=1e-9) * sizes
        self.modes = fitted.modes[position] @ inverse.T
        self._points = fitted.record.points or 0

    def effect(self, v: Floats) -> Floats:
        """(n,) z'u from (J, q)."""
        return np.einsum("nq,nq->n", self.design, v.take(self.clusters.codes, axis=0))

    def information(self, curvature: Floats) -> Floats:
        """(J, q, q) of the posterior of v, given the other factors."""
        own = self.clusters.products(curvature[:, None] * self.design, self.design)
        return own + np.eye(self.design.shape[1])

    def nodes(self) -> Iterator[tuple[Floats, float]]:
        """Gauss-Hermite nodes, and the logs of their weights over the normal density."""
        terms = self.design.shape[1]
        nodes, log_weights = gauss_hermite(
            int(np.clip(self._points, *_POINTS.get(terms, (2, 3)))), terms
        )
        return zip(nodes.T, log_weights + (nodes**2).sum(axis=0) / 2, strict=True)


class _Rows:
    """The rows' probabilities and errors, as functions of their random part, `offset`."""

    def __init__(self, problem: Problem, fitted: Estimate) -> None:
        self.link, self.weights = LINKS[problem.link], problem.likelihood_weights
        self.sign, self.centre = error_sign(problem), error_mean(problem)
        self.eta = problem.x @ fitted.coefficients
        self.lower, self.upper = error_bounds(problem, fitted, self.eta)
        self.levels = [_Level(problem, fitted, f) for f in range(len(problem.factors))]

    def bounds(self, offset: Floats) -> tuple[Floats, Floats]:
        return self.lower - self.sign * offset, self.upper - self.sign * offset

    def log_probability(self, offset: Floats) -> Floats:
        lower, upper = self.bounds(offset)
        return self.weights * self.link.interval(upper, lower)[0]

    def curvature(self) -> Floats:
        """(n,) minus the second derivative of `log_probability` at the modes."""
        at = sum((level.effect(level.modes) for level in self.levels), np.zeros(len(self.eta)))
        lower, upper = self.bounds(at)
        return self.weights * np.maximum(self.link.score_slopes(upper, lower).sum(axis=0), 0.0)

    def integrate(
        self, level: _Level, centre: Floats, root: Floats, offset: Floats
    ) -> tuple[Floats, Floats]:
        """Integrate one factor out, with nodes around `centre`.

        Returns each cluster's log-likelihood, but for a constant, and the (2, n) means.
        """
        effects, logs = [], []
        for node, log_weight in level.nodes():
            v = centre + root @ node
            likelihood = level.clusters.sum(self.log_probability(offset + level.effect(v)))
            logs.append(log_weight + likelihood - 0.5 * np.vecdot(v, v))
            effects.append(v)
        likelihood, means = np.logaddexp.reduce(logs, axis=0), np.zeros((2, len(offset)))
        for v, share in zip(effects, np.exp(logs - likelihood), strict=True):
            random = offset + level.effect(v)
            error = self.sign * truncated_mean(self.link, *self.bounds(random)) - self.centre
            means += share[level.clusters.codes] * np.array([random, error])
        return likelihood, means

"""The distribution of the latent response given the data: its moments, and a draw from it.

A linear mixed model's likelihood is quadratic in y*, so its average over any number of draws of
y* given y needs only the posterior mean and covariance of r = y* - x'beta. These are integrated:
the errors in closed form, and the random effects u = root @ v by adaptive quadrature.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import log_softmax

from latentscale.arrays import Floats
from latentscale.comparison.latent import (
    error_bounds,
    error_draws,
    error_mean,
    error_sign,
    truncated_moments,
)
from latentscale.estimators import LINKS, Estimate, Problem
from latentscale.estimators.clusters import Clusters
from latentscale.estimators.ordinal_likelihood import gauss_hermite

_POINTS = {1: (7, 25), 2: (5, 9), 3: (4, 5), 4: (3, 4)}
"""The fewest and the most points per dimension, by the number of random terms."""

_SWEEPS = 100


@dataclass(frozen=True)
class Residuals:
    """Moments of r. Z holds the random terms of all factors, innermost first."""

    mean: Floats
    variance: Floats
    inner: Floats | None
    """(J, Q, Q) Cov(Z'r) in each innermost cluster, given the outer random effects."""
    outer: Floats
    """(n, K) columns whose products within an outer cluster give the rest of Cov(r)."""


def observed_residuals(values: Floats) -> Residuals:
    """The moments of an r that is known."""
    return Residuals(values, np.zeros_like(values), None, np.empty((len(values), 0)))


def posterior_residuals(
    problem: Problem, fitted: Estimate, order: tuple[int, ...], z: Floats
) -> Residuals:
    """The moments of r given y, for one factor or two nested ones; `z` is (n, Q)."""
    rows = _Rows(problem, fitted)
    inner = rows.levels[order[0]]
    curvature = rows.curvature()
    spread = np.linalg.inv(inner.information(curvature))
    root = np.linalg.cholesky(spread)
    if len(order) == 1:
        return rows.integrate(inner, inner.modes, root, np.zeros(len(z)), z)[1]

    outer = rows.levels[order[1]]
    owners = problem.factors[order[0]].within(outer.clusters.codes)
    assert owners is not None
    outers = Clusters(owners)
    coupling = inner.clusters.products(curvature[:, None] * inner.design, outer.design)
    pull = spread @ coupling
    information = outer.information(curvature) - outers.sum(coupling.mT @ pull)
    outer_root = np.linalg.cholesky(np.linalg.inv(information))

    logs, parts = [], []
    for node, log_weight in outer.nodes():
        step = outer_root @ node
        v, centre = outer.modes + step, inner.modes - np.matvec(pull, step[owners])
        likelihood, part = rows.integrate(inner, centre, root, outer.effect(v), z)
        logs.append(log_weight + outers.sum(likelihood) - 0.5 * np.vecdot(v, v))
        parts.append(part)
    shares = np.exp(log_softmax(logs, axis=0))
    by_row = shares[:, outer.clusters.codes]
    means = np.array([part.mean for part in parts])
    mean = (by_row * means).sum(axis=0)
    columns = np.sqrt(by_row) * (means - mean)
    variance = (by_row * [part.variance for part in parts] + columns**2).sum(axis=0)
    covariance = (shares[:, owners, None, None] * [part.inner for part in parts]).sum(axis=0)
    return Residuals(mean, variance, covariance, columns.T)


def mean_random_part(problem: Problem, fitted: Estimate) -> Floats:
    """(n,) the mean of z'u given y, for one factor."""
    rows = _Rows(problem, fitted)
    (level,), no_offset = rows.levels, np.zeros(len(problem.y))
    root = np.linalg.cholesky(np.linalg.inv(level.information(rows.curvature())))
    _, effects, shares = rows.weigh(level, level.modes, root, no_offset)
    return level.effect(np.einsum("kj,kjq->jq", shares, effects))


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
        nodes, log_weights = gauss_hermite(int(np.clip(self._points, *_POINTS[terms])), terms)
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

    def weigh(
        self, level: _Level, centre: Floats, root: Floats, offset: Floats
    ) -> tuple[Floats, list[Floats], Floats]:
        """Each cluster's log-likelihood but for a constant, and its v and share at each node."""
        effects, logs = [], []
        for node, log_weight in level.nodes():
            v = centre + root @ node
            likelihood = level.clusters.sum(self.log_probability(offset + level.effect(v)))
            logs.append(log_weight + likelihood - 0.5 * np.vecdot(v, v))
            effects.append(v)
        likelihood = np.logaddexp.reduce(logs, axis=0)
        return likelihood, effects, np.exp(logs - likelihood)

    def integrate(
        self, level: _Level, centre: Floats, root: Floats, offset: Floats, z: Floats
    ) -> tuple[Floats, Residuals]:
        """Integrate one factor out, with nodes around `centre`.

        Returns each cluster's log-likelihood, but for a constant, and the moments of r.
        """
        clusters, (likelihood, effects, shares) = (
            level.clusters,
            self.weigh(level, centre, root, offset),
        )
        weighted = self.weights[:, None] * z
        first, second, within = np.zeros((3, len(z)))
        products = np.zeros((clusters.count, z.shape[1], z.shape[1]))
        for v, share in zip(effects, shares, strict=True):
            random, by_row = offset + level.effect(v), share[clusters.codes]
            error, variance = truncated_moments(self.link, *self.bounds(random))
            mean = random + self.sign * error - self.centre
            first += by_row * mean
            second += by_row * mean**2
            within += by_row * variance
            sums = clusters.sum(weighted * mean[:, None])
            products += share[:, None, None] * sums[:, :, None] * sums[:, None]
        sums = clusters.sum(weighted * first[:, None])
        products += clusters.products(weighted, within[:, None] * z)
        products -= sums[:, :, None] * sums[:, None]
        return likelihood, Residuals(first, second - first**2 + within, products, z[:, :0])

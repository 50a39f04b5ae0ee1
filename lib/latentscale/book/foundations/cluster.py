"""One cluster's likelihood under a random-intercept logit model, by each kind of rule."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from numpy.typing import ArrayLike
from scipy import integrate, optimize
from scipy.special import expit

from latentscale.arrays import Floats
from latentscale.inference import Fit


@dataclass(frozen=True)
class Cluster:
    """Binary outcomes `y` with P(y = 1) = expit(eta + u), where u is normal with SD `sd`."""

    y: Floats
    eta: Floats
    sd: float

    def prior(self, u: ArrayLike) -> Floats:
        return np.exp(-0.5 * np.square(u) / self.sd**2) / (self.sd * np.sqrt(2 * np.pi))

    def integrand(self, u: ArrayLike) -> Floats:
        """P(y | u) p(u), which is the posterior of u times the likelihood."""
        signed = (2 * self.y - 1) * np.add.outer(u, self.eta)
        return expit(signed).prod(axis=-1) * self.prior(u)

    @cached_property
    def mode(self) -> float:
        def score(u: float) -> float:
            return (self.y - expit(self.eta + u)).sum() - u / self.sd**2

        reach = len(self.y) * self.sd**2
        return optimize.brentq(score, -reach, reach)

    @property
    def spread(self) -> float:
        """The SD of the normal curve that bends as the posterior does at its mode."""
        p = expit(self.eta + self.mode)
        return float((p @ (1 - p) + self.sd**-2) ** -0.5)

    def rule(self, points: int, adaptive: bool) -> tuple[Floats, Floats]:
        """Nodes, and the weights that multiply the integrand there."""
        centre, scale = (self.mode, self.spread) if adaptive else (0.0, self.sd)
        nodes, weights = hermegauss(points)
        return centre + scale * nodes, scale * weights * np.exp(nodes**2 / 2)

    def likelihood(self, points: int, adaptive: bool = True) -> float:
        nodes, weights = self.rule(points, adaptive)
        return float(weights @ self.integrand(nodes))

    @cached_property
    def exact(self) -> float:
        """The likelihood by scipy's general integrator, which uses neither rule."""
        reach = 12 * self.sd
        limits = self.mode - reach, self.mode + reach
        return integrate.quad(self.integrand, *limits, points=[self.mode], epsabs=0, epsrel=1e-12)[
            0
        ]


def clusters_of(fit: Fit) -> list[Cluster]:
    """The clusters of a binary logit fit with a random intercept, at its estimates."""
    problem, fitted = fit.design.problem, fit.estimate
    codes, eta = problem.factors[0].codes, problem.x @ fitted.coefficients
    y, sd = problem.y.astype(float), fitted.covariances[0][0, 0] ** 0.5
    return [Cluster(y[codes == code], eta[codes == code], sd) for code in np.unique(codes)]

"""The two-level model of Bauer and Sterba (2011), with an ordinal outcome.

    y* = gamma10 X + gamma01 W + gamma11 X W + u0 + u1 X + error

X varies by row and W by cluster; both are normal with variance 1. The outcome counts the
thresholds that y* exceeds, and the thresholds give the categories their marginal probabilities.

Examples
--------
>>> population = Population(probabilities=[0.2, 0.5, 0.3])
>>> sample = population.draw(clusters=50, cluster_size=10, rng=1)
>>> list(sample.to_frame())
['cluster', 'X', 'W', 'y', 'y_star']
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import gammaincinv

from latentscale.arrays import Floats, Ints
from latentscale.errors import ModelError
from latentscale.estimators import LINKS, Factor, Family, Problem
from latentscale.estimators.links import link_named
from latentscale.simulation import check_size
from latentscale.simulation.categories import check_probabilities, normal_grid, thresholds_for

FIXED_EFFECTS = ("gamma10", "gamma01", "gamma11")
"""The coefficients of X, W and X:W."""

DISPERSIONS = ("sqrt_tau00", "sqrt_tau11", "tau10")
"""The SDs of the random intercept and slope, and their covariance."""

FORMULA = "y ~ X * W + (1 + X | cluster)"
"""The model that generated `Sample.to_frame()`, for `latentscale.fit`."""

MAX_SIZE_CV = 2.0

_SHAPES = (-4.0, 14.0)  # the logarithms of the most and the least skewed gamma's shape


@dataclass(frozen=True)
class Sample:
    """One data set, row by row. `y` runs from 0 to `categories` - 1, and may skip some."""

    cluster: Ints
    x: Floats
    w: Floats
    y: Ints
    y_star: Floats
    categories: int

    @cached_property
    def _observed(self) -> np.ndarray:
        return np.bincount(self.y, minlength=self.categories) > 0

    @property
    def n_observed(self) -> int:
        """How many of the categories have a row."""
        return int(self._observed.sum())

    def problem(self, family: Family = "ordinal", link: str = "logit") -> Problem:
        """The generating model's terms as arrays: X, W and X:W, after any intercept.

        The linear family takes the categories' numbers as scores. The others take the
        categories that the sample has.
        """
        fixed, factors = self._design
        if family == "linear":
            return Problem(family, self.y + 1.0, fixed, factors)
        codes = (np.cumsum(self._observed) - 1)[self.y]
        if family == "binary":
            return Problem(family, codes, fixed, factors, link)
        return Problem(family, codes, fixed[:, 1:].copy(), factors, link)

    @cached_property
    def _design(self) -> tuple[Floats, tuple[Factor]]:
        fixed = np.column_stack([np.ones(len(self.x)), self.x, self.w, self.x * self.w])
        return fixed, (Factor(self.cluster, fixed[:, :2].copy()),)

    def to_frame(self) -> pd.DataFrame:
        """The sample as a table, with clusters and categories numbered from 1."""
        columns = {"cluster": self.cluster + 1, "X": self.x, "W": self.w, "y": self.y + 1}
        return pd.DataFrame({**columns, "y_star": self.y_star})


@dataclass(frozen=True)
class Population:
    """The model's parameters. The defaults are the paper's, with medium variances.

    Attributes
    ----------
    probabilities : list of float
        Marginal probability of each category, low to high.
    covariance : list of lists
        (2, 2) of the random intercept and slope; it may be singular.
    coefficients : list of float
        Of X, W and X:W.
    link : str
        Names the error's distribution, so that P(Y <= c) = F(threshold_c - eta).
    x_between : float
        The share of X's variance that lies between clusters.
    size_cv : float
        Makes the clusters unequal: the SD of their sizes over their mean. The sizes are 1 plus
        quantiles of a gamma distribution, rounded so as to keep the mean.
    """

    probabilities: Sequence[float] = (0.5, 0.5)
    covariance: Sequence[Sequence[float]] = ((1.63, 0.20), (0.20, 0.25))
    coefficients: Sequence[float] = (1.0, 1.0, 1.0)
    link: str = "logit"
    x_mean: float = 0.1
    w_mean: float = -0.7
    x_between: float = 0.0
    size_cv: float = 0.0

    def __post_init__(self) -> None:
        check_probabilities(self.probabilities)
        check_covariance(self.covariance)
        if len(self.coefficients) != len(FIXED_EFFECTS):
            raise ModelError("There must be three coefficients: of X, W and X:W.")
        if not np.isfinite([*self.coefficients, self.x_mean, self.w_mean]).all():
            raise ModelError("The coefficients and the predictors' means must be finite.")
        link_named(self.link)
        if not 0 <= self.x_between <= 1:
            raise ModelError(f"x_between is a share from 0 to 1, not {self.x_between}.")
        if not 0 <= self.size_cv <= MAX_SIZE_CV:
            raise ModelError(f"size_cv runs from 0 to {MAX_SIZE_CV:g}, not {self.size_cv}.")

    @cached_property
    def thresholds(self) -> Floats:
        """The quantiles of y* at the cumulative `probabilities`."""
        numbers = (self.probabilities, self.covariance, self.coefficients)
        plain = (tuple(np.ravel(one).tolist()) for one in numbers)
        return _thresholds(*plain, self.link, self.x_mean, self.w_mean).copy()

    @cached_property
    def truth(self) -> dict[str, float]:
        """The values of `FIXED_EFFECTS`, `DISPERSIONS`, then `threshold1` and on."""
        values = (*self.coefficients, *dispersions(np.array(self.covariance)), *self.thresholds)
        cuts = (f"threshold{c}" for c in range(1, len(self.probabilities)))
        return dict(zip((*FIXED_EFFECTS, *DISPERSIONS, *cuts), map(float, values), strict=True))

    def icc(self, x: float | None = None) -> float:
        """The latent residual intraclass correlation at `x`, by default at the mean of X."""
        between = _random_variance(self.covariance, np.array(self.x_mean if x is None else x))
        return float(between / (between + LINKS[self.link].variance))

    def draw(
        self,
        clusters: int,
        cluster_size: int | Sequence[int] | Ints,
        rng: np.random.Generator | int | None = None,
    ) -> Sample:
        """Draw a sample. `cluster_size` is the mean, or one per cluster; `rng` may be a seed."""
        cluster = _memberships(clusters, cluster_size, self.size_cv)
        rng = np.random.default_rng(rng)
        by_cluster = rng.standard_normal((clusters, 4))
        intercept, slope = (by_cluster[:, :2] @ _root(self.covariance).T)[cluster].T
        w = (self.w_mean + by_cluster[:, 2])[cluster]
        x = (self.x_mean + np.sqrt(self.x_between) * by_cluster[:, 3])[cluster]
        x += np.sqrt(1 - self.x_between) * rng.standard_normal(len(cluster))
        gamma10, gamma01, gamma11 = self.coefficients
        eta = intercept + gamma01 * w + (gamma10 + gamma11 * w + slope) * x
        y_star = eta + LINKS[self.link].ppf(rng.random(len(cluster)))
        y = np.searchsorted(self.thresholds, y_star).astype(np.int64)
        return Sample(cluster, x, w, y, y_star, len(self.probabilities))


@lru_cache(maxsize=256)  # the conditions of a study share a few populations
def _thresholds(
    probabilities: tuple[float, ...],
    covariance: tuple[float, ...],
    coefficients: tuple[float, ...],
    link: str,
    x_mean: float,
    w_mean: float,
) -> Floats:
    """Given X, eta is normal, so P(y* <= t) is an integral over two standard normals.

    The trapezoid rule converges geometrically on it, also where Gauss-Hermite nodes are too sparse
    for the link.
    """
    grid, weights = normal_grid(7.0, 201)
    x = x_mean + grid
    gamma10, gamma01, gamma11 = coefficients
    slope_of_w = gamma01 + gamma11 * x
    mean = gamma10 * x + slope_of_w * w_mean
    sd = np.sqrt(slope_of_w**2 + _random_variance(covariance, x))
    eta = mean[:, None] + sd[:, None] * grid
    cdf, reach = LINKS[link].cdf, np.abs(eta).max()
    return thresholds_for(probabilities, lambda t: weights @ cdf(t - eta) @ weights, reach)


def _root(covariance: Sequence[Any]) -> Floats:
    """The Cholesky factor, written out so that a singular covariance has one too."""
    tau00, tau10, _, tau11 = np.ravel(covariance)
    shared = tau10 / np.sqrt(tau00) if tau00 > 0 else 0.0
    return np.array([[np.sqrt(tau00), 0.0], [shared, np.sqrt(max(tau11 - shared**2, 0.0))]])


def _random_variance(covariance: Sequence[Any], x: Floats) -> Floats:
    """Var(u0 + u1 x)."""
    root = _root(covariance)
    return (root[0, 0] + root[1, 0] * x) ** 2 + (root[1, 1] * x) ** 2


def dispersions(covariance: Floats) -> tuple[float, float, float]:
    """The `DISPERSIONS` of a (2, 2) covariance."""
    intercept, slope = np.sqrt(np.maximum(covariance.diagonal(), 0.0))
    return intercept, slope, covariance[1, 0]


def check_covariance(covariance: Sequence[Sequence[float]]) -> None:
    """Raise unless this is the covariance matrix of a random intercept and slope."""
    if [np.size(row) for row in covariance] != [2, 2] or not np.isfinite(covariance).all():
        raise ModelError("The covariance must be [[tau00, tau10], [tau10, tau11]].")
    (tau00, upper), (tau10, tau11) = covariance
    if upper != tau10:
        raise ModelError(f"The covariance matrix is not symmetric: {upper} and {tau10}.")
    if min(tau00, tau11) < 0:
        raise ModelError("The covariance matrix has a negative variance.")
    if tau10**2 > tau00 * tau11 * (1 + 1e-12):
        raise ModelError("The covariance matrix implies a correlation beyond 1 or -1.")


def _memberships(clusters: int, cluster_size: int | Sequence[int] | Ints, size_cv: float) -> Ints:
    sizes = np.asarray(cluster_size)
    if not isinstance(clusters, int | np.integer) or clusters < 1:
        raise ModelError(f"clusters must be a positive whole number, not {clusters!r}.")
    if sizes.dtype.kind not in "iu" or sizes.shape not in ((), (clusters,)) or sizes.min() < 1:
        raise ModelError("cluster_size must be a positive whole number, or one per cluster.")
    check_size(clusters, sizes.mean())
    if size_cv and sizes.ndim:
        raise ModelError("With size_cv, cluster_size is the mean: give one number.")
    if size_cv:
        sizes = unequal_sizes(clusters, int(sizes), size_cv)
    return np.repeat(np.arange(clusters, dtype=np.int64), sizes)


@lru_cache(maxsize=64)
def unequal_sizes(clusters: int, mean: int, size_cv: float) -> Ints:
    """Each cluster has one row, and the others are shared out with the SD that is asked for."""
    levels, spare = (np.arange(clusters) + 0.5) / clusters, clusters * (mean - 1)

    def shares(log_shape: float) -> Floats:
        quantiles = gammaincinv(np.exp(log_shape), levels)
        return spare * quantiles / quantiles.sum()

    def excess(log_shape: float) -> float:
        return shares(log_shape).std() - size_cv * mean

    if excess(_SHAPES[0]) < 0:
        raise ModelError(f"{clusters} clusters with a mean size of {mean} cannot vary that much.")
    log_shape = brentq(excess, *_SHAPES) if excess(_SHAPES[1]) < 0 else _SHAPES[1]
    return 1 + np.diff(np.rint(shares(log_shape).cumsum()), prepend=0).astype(np.int64)

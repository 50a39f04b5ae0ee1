"""Power against the number of clusters, and the number that reaches a target."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pandas as pd

from latentscale.advice.request import FEWEST_CLUSTERS
from latentscale.estimators import Problem, estimate
from latentscale.uncertainty.delta import from_covariance

_FURTHER_SIZES = 4
_FURTHEST_MULTIPLE = 4

_quantile = NormalDist().inv_cdf


@dataclass(frozen=True)
class Requirement:
    """The number of clusters that gives the target power."""

    clusters: int
    mcse: float
    """Its Monte Carlo error; NaN when it is extrapolated."""
    extrapolated: bool
    """The simulated curve does not cross the target, so the number comes from the normal
    approximation and should be confirmed by simulating there."""
    probit: tuple[float, float] | None = None
    """The curve behind the number: the probit of power is a + b sqrt(clusters), for these a, b."""


def approximate_clusters(clusters: int, signal: float, target: float, alpha: float) -> float:
    """Clusters needed if the standard error falls as one over the root of their number.

    `signal` is the effect over its standard error with `clusters` clusters.
    """
    return clusters * ((_quantile(target) - _quantile(alpha / 2)) / max(abs(signal), 1e-9)) ** 2


def curve_sizes(clusters: int, needed: float) -> list[int]:
    """Numbers of clusters to simulate, spread around the planned and the needed number."""
    low = max(FEWEST_CLUSTERS, 0.6 * min(clusters, needed))
    high = min(max(1.25 * clusters, 1.5 * needed), _FURTHEST_MULTIPLE * clusters)
    return sorted({round(size) for size in np.geomspace(low, high, _FURTHER_SIZES)})


def power_curve(tests: pd.DataFrame, by: Sequence[str] = ("clusters",)) -> pd.DataFrame:
    """Power from one row per sample, with `significant` false for a failed fit."""
    groups = tests.groupby(list(by))["significant"]
    curve = pd.DataFrame({"power": groups.mean(), "samples": groups.size()})
    curve.insert(1, "power_mcse", np.sqrt(curve.power * (1 - curve.power) / curve.samples))
    return curve


def requirement(
    tests: pd.DataFrame, effect: float, target: float, alpha: float
) -> Requirement | None:
    """Where the power curve crosses `target`. None without an effect or without any fit.

    The probit of a Wald test's power is close to linear in the root of the number of clusters,
    so a probit regression of the tests' results on that root smooths the simulated points.
    """
    fitted = tests.dropna(subset="se")
    if effect == 0 or fitted.empty:
        return None
    power = power_curve(tests).power
    if power.min() <= target <= power.max() and (crossing := _crossing(tests, target)):
        return crossing
    nearest = (power[fitted.clusters.unique()] - target).abs().idxmin()
    signal = effect / fitted.se[fitted.clusters == nearest].median()
    needed = math.ceil(approximate_clusters(int(nearest), signal, target, alpha))
    if power.max() < target:
        needed = max(needed, int(power.index.max()) + 1)
    elif power.min() > target:
        needed = min(needed, int(power.index.min()))
    return Requirement(max(needed, FEWEST_CLUSTERS), math.nan, extrapolated=True)


def _crossing(tests: pd.DataFrame, target: float) -> Requirement | None:
    if tests.significant.nunique() < 2 or tests.clusters.nunique() < 2:
        return None
    x = np.column_stack([np.ones(len(tests)), np.sqrt(tests.clusters)])
    fit = estimate(Problem("binary", tests.significant.to_numpy(np.int64), x, link="probit"))
    intercept, slope = fit.coefficients
    if not fit.record.converged or slope <= 0 or intercept >= _quantile(target):
        return None
    root = (_quantile(target) - intercept) / slope
    error = from_covariance(fit.vector, fit.vcov).dot(-2 * root / slope * np.array([1.0, root]))
    return Requirement(math.ceil(root**2), float(error.se), False, (float(intercept), float(slope)))

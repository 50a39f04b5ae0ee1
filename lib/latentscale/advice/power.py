"""Power against the number of clusters, and the number that reaches a target."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pandas as pd
from scipy.special import chdtri, chndtrinc

from latentscale.advice.request import FEWEST_CLUSTERS
from latentscale.estimators import Problem, estimate
from latentscale.study.evidence import rate_error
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
    reachable: bool = True
    """False if a crossed factor's own few clusters hold the power below the target for good.
    `clusters` is then the most that were simulated."""


def signal_needed(count: int, target: float, alpha: float) -> float:
    """The size, in standard errors, at which a test of `count` coefficients has a given power."""
    return math.sqrt(chndtrinc(chdtri(count, alpha), count, 1 - target))


def approximate_clusters(clusters: int, signal: float, needed: float) -> float:
    """Clusters that raise a `signal` to the one `needed`, if it grows as their number's root."""
    return clusters * (needed / max(signal, 1e-9)) ** 2


def curve_sizes(clusters: int, needed: float) -> list[int]:
    """Numbers of clusters to simulate, spread around the planned and the needed number."""
    low = max(FEWEST_CLUSTERS, 0.6 * min(clusters, needed))
    high = min(max(1.25 * clusters, 1.5 * needed), _FURTHEST_MULTIPLE * clusters)
    return sorted({round(size) for size in np.geomspace(low, high, _FURTHER_SIZES)})


def power_curve(tests: pd.DataFrame, by: Sequence[str] = ("clusters",)) -> pd.DataFrame:
    """Power from one row per sample, with `significant` false for a failed fit."""
    groups = tests.groupby(list(by))["significant"]
    curve = pd.DataFrame({"power": groups.mean(), "samples": groups.size()})
    curve.insert(1, "power_mcse", rate_error(curve.power, curve.samples))
    return curve


def requirement(
    tests: pd.DataFrame, signal: float, target: float, crossed: bool
) -> Requirement | None:
    """Where the power curve crosses `target`. None without an effect or without any fit.

    The probit of a Wald test's power is close to linear in the root of the number of clusters,
    so a probit regression of the tests' results on that root smooths the simulated points.
    `signal` is the `signal_needed`.
    """
    fitted = tests.dropna(subset="signal")
    if not fitted.signal.any():
        return None
    power = power_curve(tests).power
    if power.min() <= target <= power.max() and (crossing := _crossing(tests, target)):
        return crossing
    signals = fitted.groupby("clusters").signal.median()
    nearest = int((power[signals.index] - target).abs().idxmin())
    clusters = approximate_clusters(nearest, signals[nearest], signal)
    if crossed and len(signals) > 1:  # the other factors leave a variance that does not fall
        falling, floor = np.polyfit(1 / signals.index, signals**-2, 1)
        if floor >= signal**-2 and power.max() < target:
            return Requirement(int(power.index.max()), math.nan, True, reachable=False)
        clusters = falling / (signal**-2 - floor) if 0 < floor < signal**-2 else clusters
    needed = math.ceil(clusters)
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

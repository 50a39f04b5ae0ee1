"""Fit a simulated sample by a reader's own function."""

import math
from collections.abc import Callable, Mapping
from inspect import signature
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from latentscale.errors import ConvergenceError, StudyError
from latentscale.inference.standardisation import residual_factor
from latentscale.messages import unknown
from latentscale.simulation.bauer_sterba import FIXED_EFFECTS, Population, Sample
from latentscale.uncertainty.intervals import critical_value

Numbers = tuple[float, float, float, float]
"""An estimate, its standard error, and the ends of its 95% interval."""

_Z95 = float(critical_value(0.05))
_TERMS = dict(zip(("X", "W", "X:W"), FIXED_EFFECTS, strict=True)) | {"W:X": "gamma11"}


def with_interval(value: float, se: float = math.nan, *limits: float) -> Numbers:
    """With the Wald interval, unless its `limits` are given."""
    low, high = limits or (value - _Z95 * se, value + _Z95 * se)
    return value, se, low, high


def own_fit(
    function: Callable[..., Any], name: str, population: Population, sample: Sample
) -> tuple[str, dict[str, Numbers]]:
    """A status, and the numbers of each parameter that the function estimates.

    The function takes `Sample.to_frame()` and, if it has such an argument, a generator `rng`. It
    returns a result of `latentscale.fit`, which is put on the population's scale, or a dict from
    names such as "gamma10" to an estimate, to (estimate, se), or to (estimate, se, low, high). Its
    fit has failed if it returns None, or raises `ConvergenceError` or `LinAlgError`.
    """
    extra = {}
    if "rng" in signature(function).parameters:  # the sample is itself from a seeded stream
        extra["rng"] = np.random.default_rng([*sample.x[:8].view(np.uint64), *name.encode()])
    try:
        result = function(sample.to_frame(), **extra)
    except (ConvergenceError, np.linalg.LinAlgError):
        result = None
    if result is None:
        return "failed", {}
    if hasattr(result, "random_cov"):
        return result.record.status, _of_fit(result, population)
    if not isinstance(result, Mapping | pd.Series):
        raise StudyError(f"{name} must return a fit or a dict, not a {type(result).__name__}.")
    found = {}
    for key, given in result.items():
        if (parameter := _TERMS.get(key, key)) not in population.truth:
            raise StudyError(f"{name} returned an {unknown('parameter', key, population.truth)}")
        numbers = [given] if isinstance(given, Real) else list(given)
        if len(numbers) not in (1, 2, 4):
            raise StudyError(f"{name} must give {key} one, two or four numbers.")
        found[parameter] = with_interval(*map(float, numbers))
    return "converged" if any(math.isfinite(one[0]) for one in found.values()) else "failed", found


def _of_fit(fit: Any, population: Population) -> dict[str, Numbers]:
    """The coefficients and the dispersions that the fit has, with its own intervals."""
    scale = residual_factor(fit.estimate, population.link)
    table = scale * pd.concat([fit.params, fit.bse, fit.conf_int()], axis=1)
    found = {_TERMS[term]: tuple(row) for term, row in table.iterrows() if term in _TERMS}
    covariance = scale**2 * fit.random_cov.get("cluster", pd.DataFrame())
    for parameter, term in (("sqrt_tau00", "Intercept"), ("sqrt_tau11", "X")):
        if term in covariance:
            found[parameter] = with_interval(max(covariance.at[term, term], 0.0) ** 0.5)
    if {"Intercept", "X"} <= set(covariance):
        found["tau10"] = with_interval(covariance.at["X", "Intercept"])
    return found

"""Each cluster's own slope: the fixed effects' part, and its random effect."""

from dataclasses import replace

import numpy as np
import pandas as pd

from latentscale.arrays import Floats
from latentscale.errors import ModelError
from latentscale.estimators import Problem
from latentscale.estimators.clusters import Clusters
from latentscale.estimators.results import linear_predictor
from latentscale.inference.about import About, latent_unit
from latentscale.inference.conditional import cluster_error
from latentscale.inference.counterfactual import levels_of
from latentscale.inference.parameters import Parameters
from latentscale.inference.prediction import encode
from latentscale.inference.tables import group_position
from latentscale.uncertainty.delta import Quantity, Source, Uncertain
from latentscale.uncertainty.intervals import interval_columns, wald_limits
from latentscale.uncertainty.scale_unit import unit_of

_STEP = 1e-5  # of a predictor's SD


def cluster_slopes(
    fit: Parameters, variable: str, group: str | None = None, alpha: float = 0.05
) -> pd.DataFrame:
    """The effect of a predictor that has a random slope, in each cluster, with its interval.

    It is on the coefficients' scale, and averaged over the cluster's own rows, so it includes any
    interaction, and the random slopes of the clusters around it. A factor gets each level's
    contrast with the first. The errors are those of the coefficients and random effects together.
    """
    design, at = fit.design, group_position(fit, group)
    levels, grouping = levels_of(design, variable), design.groups[at]
    if not any(variable in coding.variables for coding in grouping.codings):
        raise ModelError(f"{variable!r} has no random slope in {grouping.name!r}.")
    if any(variable in design.reads[term] for term in design.nominal_terms):
        raise ModelError(f"{variable!r} has an effect at each threshold, and so no single slope.")

    def slopes(one: Parameters) -> Uncertain:
        if levels:
            found = [_slopes(one, at, variable, levels[0], level, 1.0) for level in levels[1:]]
        else:
            values = one.design.frame[variable].to_numpy()
            step = _STEP * values.std()  # splines and roots may be undefined past the fitted range
            low, high = np.clip([values - step, values + step], values.min(), values.max())
            found = [_slopes(one, at, variable, low, high, high - low)]
        return Uncertain(*np.array(found).transpose(1, 2, 0).reshape(3, -1))

    contrasts = [f"{level} - {levels[0]}" for level in levels[1:]] if levels else ["slope"]
    names = [grouping.name, f"effect of {variable}"]
    index = pd.MultiIndex.from_product([grouping.levels, contrasts], names=names)
    pooled = fit._pooled(slopes)
    table = pd.DataFrame(interval_columns(pooled, wald_limits(pooled, alpha)), index=index)
    about = About.of(fit, "Each cluster's effect", latent_unit(fit), alpha=alpha, first=True)
    return about.on(table)


def _slopes(
    fit: Parameters, at: int, variable: str, low: object, high: object, step: Floats | float
) -> Uncertain:
    """The mean change in each cluster's linear predictor, over the `step` from `low` to `high`."""
    problem, estimate, frame = fit.design.problem, fit.estimate, fit.design.frame
    below, above = (
        encode(fit.design, frame.assign(**{variable: value}), "population")[0]
        for value in (low, high)
    )
    codes = problem.factors[at].codes
    clusters, first = Clusters(codes), np.unique(codes, return_index=True)[1]
    shares = problem.average_shares / clusters.sum(problem.average_shares)[codes] / step

    def change(before: Floats, after: Floats) -> Floats:
        return clusters.sum((after - before) * shares[:, None])

    factors = [
        replace(own, codes=fitted.codes[first], z=change(own.z, other.z))
        for fitted, own, other in zip(problem.factors, below.factors, above.factors, strict=True)
    ]
    for number, fitted in enumerate(problem.factors):
        if problem.factors[at].within(fitted.codes) is None:  # it is crossed, or lies inside
            factors[number] = replace(factors[number], z=0 * factors[number].z)
    rows: Problem = replace(below.take(first), x=change(below.x, above.x), factors=tuple(factors))
    variance, gradient = cluster_error(fit, rows)
    gradient[:, estimate.layout.coefficients] += rows.x
    own = Quantity(variance * 0, {Source("effects"): np.sqrt(variance)[:, None]})
    error = own + unit_of(fit._vector)[0].dot(gradient)
    return Uncertain(linear_predictor(rows, estimate, estimate.modes), error.se, error.df)

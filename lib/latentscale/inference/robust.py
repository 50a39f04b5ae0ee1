"""A fit with cluster-robust standard errors."""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from latentscale.arrays import Ints
from latentscale.data.columns import clean_column
from latentscale.data.design import Design
from latentscale.errors import DataError, ModelError
from latentscale.inference.parameters import Parameters

_Fit = TypeVar("_Fit", bound=Parameters)


def robust(fit: _Fit, cluster: Any = None) -> _Fit:
    """This fit with cluster-robust standard errors, in every table and Wald test.

    `cluster` is the name of a variable in the formula, or any column of the data, as in
    `robust(data["school"])`. By default it is the outermost grouping factor or, if there is
    none, each observation. It needs a linear fit or one by "ml".

    Small-sample inference corrects each cluster's score for its leverage (CR2), and takes Bell
    and McCaffrey's (2002) degrees of freedom. Asymptotic inference multiplies the sandwich by
    J / (J - 1) for J clusters, which is too small when there are fewer than about 50.
    """
    design, estimate = fit.design, fit.estimate
    problem = design.problem
    if design.survey:
        raise ModelError("A survey's errors are robust already. Name their clusters in its psu=.")
    if not problem.is_linear and estimate.record.method != "ml":
        raise ModelError(
            f"A fit by method={estimate.record.method!r} has no robust standard errors. "
            "Refit with method='ml'."
        )
    if cluster is None and not design.groups:
        return _with_clusters(fit, "each observation", None)
    name, codes = _clusters(design, cluster)
    if (count := int(codes.max()) + 1) < 2:
        raise DataError(f"Robust standard errors need several clusters; {name} has one.")
    for group, factor in zip(design.groups, problem.factors, strict=True):
        if factor.within(codes) is None:
            raise ModelError(
                f"Some clusters of {group.name!r} span several of {name}. Robust standard "
                "errors need clusters that hold the clusters of every random effect whole, "
                "which crossed factors rarely allow."
            )
    return _with_clusters(fit, f"{name} ({count:,} clusters)", codes)


def _with_clusters(fit: _Fit, name: str, codes: Ints | None) -> _Fit:
    fit = replace(fit, sampling=replace(fit.sampling, robust=True, codes=codes), clustered_by=name)
    _ = fit._vector  # a fit that has no sandwich is refused now, and not at its first table
    return fit


def _clusters(design: Design, cluster: Any) -> tuple[str, Ints]:
    """The name of the clusters, and each fitted row's."""
    factors = {g.name: f for g, f in zip(design.groups, design.problem.factors, strict=True)}
    if cluster is None:
        cluster = min(factors, key=lambda name: factors[name].n_clusters)
    if isinstance(cluster, str):
        if cluster in factors:
            return cluster, factors[cluster].codes
        if cluster not in design.variables:
            raise ModelError(
                f"{cluster!r} is not in the formula, and a fit keeps no other column. "
                f"Pass the column itself: robust(data[{cluster!r}])."
            )
        values = design.frame[cluster]
    else:
        values = _fitted_rows(design, cluster)
    name = "the given clusters" if values.name is None else str(values.name)
    codes = pd.factorize(clean_column(values, name, "group", ()))[0]
    if absent := int((codes < 0).sum()):
        raise DataError(f"{name} is missing in {absent:,} of the fitted rows. Drop them and refit.")
    return name, codes.astype(np.int64)


def _fitted_rows(design: Design, column: Any) -> pd.Series:
    """A column of the data that were given to `fit`, in the rows that it used."""
    index, positions = design.cases.index, design.positions
    if isinstance(column, pd.Series):
        if len(column) > positions[-1] and column.index[positions].equals(index):
            return column.iloc[positions]
        if column.index.equals(index):
            return column
        if column.index.is_unique and index.is_unique and index.isin(column.index).all():
            return column.loc[index]
    elif np.ndim(column) == 1 and len(column) == len(positions) == positions[-1] + 1:
        return pd.Series(column)
    raise DataError(
        "The clusters do not line up with the fitted rows. Pass a column of the same data frame, "
        "as in robust(data['school'])."
    )

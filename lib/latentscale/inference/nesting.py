"""Whether one model is a special case of another, judged by their columns and not their names."""

from dataclasses import replace

import numpy as np

from latentscale.arrays import Bools, Floats
from latentscale.data.design import Design
from latentscale.errors import ModelError
from latentscale.estimators import Factor, Problem
from latentscale.inference.prediction import encode
from latentscale.messages import listing

_NEGLIGIBLE = 1e-7


def check_nested(small: Design, large: Design) -> int:
    """Refuse designs on the same rows that are not nested; count the random terms added."""
    inner, outer = _on_rows_of(small, large), large.problem
    constant = np.ones((len(outer.y), int(outer.has_thresholds)))
    by_threshold = constant if outer.nominal is None else np.hstack([constant, outer.nominal])
    lacking = np.compress(
        ~_express(inner.x, np.hstack([by_threshold, outer.x]))[1], small.columns
    ).tolist()
    if inner.nominal is not None:
        spanned = _express(inner.nominal, by_threshold)[1]
        lacking += [f"nominal {name}" for name in np.compress(~spanned, small.nominal_columns)]
    if inner.scale is not None:
        ones = np.ones((len(outer.y), 1))  # as the origin of a scale is of no account
        within = ones if outer.scale is None else np.hstack([ones, outer.scale])
        lacking += [
            f"scale {name}"
            for name in np.compress(~_express(inner.scale, within)[1], small.scale_columns)
        ]
    lacking += [
        f"({' + '.join(group.terms)} | {group.name})"
        for group, factor in zip(small.groups, inner.factors, strict=True)
        if not any(_contains(other, factor) for other in outer.factors)
    ]
    if lacking:
        raise _not_nested(small, large, lacking)
    return sum(f.z.shape[1] for f in outer.factors) - sum(f.z.shape[1] for f in inner.factors)


def dropped_effects(small: Design, large: Design) -> Floats:
    """(d, p) the combinations of the larger model's coefficients that the smaller sets to zero."""
    outer = large.problem
    sizes = np.linalg.norm(outer.linear_design, axis=0)
    kept = np.linalg.lstsq(outer.linear_design / sizes, _on_rows_of(small, large).linear_design)[0]
    rows = np.linalg.qr(kept, mode="complete")[0][:, kept.shape[1] :].T * sizes
    return rows[:, int(outer.has_thresholds) :]


def _not_nested(small: Design, large: Design, lacking: list[str]) -> ModelError:
    return ModelError(
        f"The models are not nested: {small.formula} has {listing(lacking)}, which "
        f"{large.formula} lacks. Compare them by AIC or BIC."
    )


def _on_rows_of(small: Design, large: Design) -> Problem:
    """The smaller model's arrays, with the rows in the larger model's order."""
    shared = [name for name in small.variables if name in large.variables]
    if all(np.array_equal(small.frame[name], large.frame[name]) for name in shared):
        return small.problem
    needed = [*small.predictors, *(name for group in small.groups for name in group.variables)]
    if lacking := [name for name in needed if name not in shared]:
        raise _not_nested(small, large, lacking)
    return replace(encode(small, large.frame, "cluster")[0], y=large.problem.y)


def _express(columns: Floats, basis: Floats) -> tuple[Bools, Bools]:
    """Which of the basis (rows) each column draws on, and whether the basis spans the column."""
    columns, basis = (matrix / np.linalg.norm(matrix, axis=0) for matrix in (columns, basis))
    weights = np.linalg.lstsq(basis, columns)[0]
    left = np.linalg.norm(columns - basis @ weights, axis=0)
    return np.abs(weights) > _NEGLIGIBLE, left < _NEGLIGIBLE


def _contains(outer: Factor, inner: Factor) -> bool:
    """Whether the clusters are the same, and `outer` allows every covariance that `inner` does."""
    if not inner.same_clusters(outer):
        return False
    draws_on, spanned = _express(inner.z, outer.z)
    needed = draws_on @ (inner.free | inner.free.T) @ draws_on.T
    return bool(spanned.all() and outer.free[np.tril(needed)].all())

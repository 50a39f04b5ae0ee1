"""Grouping factors: their clusters and their random terms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from latentscale import limits
from latentscale.arrays import Floats, Ints
from latentscale.data.bases import State
from latentscale.data.columns import Column, to_numbers
from latentscale.data.formula import RandomPart
from latentscale.data.identification import check_covariances
from latentscale.data.matrices import Coding, check_rank, code_terms
from latentscale.errors import DataError, LimitError, ModelError
from latentscale.estimators import Factor
from latentscale.messages import listing, plain

UNSEEN = -1
"""The code of a cluster that the fitted data did not have."""


@dataclass(frozen=True)
class Grouping:
    """The names that go with one `Factor` of a `Problem`."""

    name: str
    """`school`, or `school:class` for the inner factor of `school/class`."""
    variables: tuple[str, ...]
    """The columns that identify a cluster."""
    terms: tuple[str, ...]
    """Names of the columns of z, such as `Intercept` and `temp[T.warm]`."""
    keys: tuple[pd.Index, ...]
    """Per variable, its value in each cluster."""
    codings: tuple[Coding, ...]

    @property
    def levels(self) -> pd.Index:
        """The clusters' labels, in the order of their codes."""
        if len(self.keys) == 1:
            return self.keys[0].rename(self.name)
        labels = [":".join(map(str, key)) for key in zip(*self.keys, strict=True)]
        return pd.Index(labels, name=self.name)

    def z(self, columns: Mapping[str, Column], n_rows: int) -> Floats:
        """(n, q) random design of other rows."""
        return np.hstack([coding.matrix(columns, n_rows) for coding in self.codings])

    def codes(self, columns: Mapping[str, Column]) -> Ints:
        """(n,) cluster of other rows, or `UNSEEN`."""
        return match_clusters([columns[name] for name in self.variables], self.keys)


def match_clusters(columns: Sequence[Column], keys: Sequence[pd.Index]) -> Ints:
    """(n,) each row's cluster among those that have these `keys`, or `UNSEEN`."""
    known, given = [], []
    for column, key in zip(columns, keys, strict=True):
        levels = key.unique()
        known.append(levels.get_indexer(key))
        given.append(match_levels(column, levels))
    found = pd.MultiIndex.from_arrays(known).get_indexer(pd.MultiIndex.from_arrays(given))
    return found.astype(np.int64)


def match_levels(values: Column, levels: pd.Index) -> Ints:
    """Each value's position among the levels, or -1. The number 7 and the text "7" match."""
    index, seen = pd.factorize(values)
    positions = {str(plain(level)): at for at, level in enumerate(levels.tolist())}
    found = np.array([positions.get(str(plain(value)), -1) for value in seen.tolist()] + [-1])
    if levels.dtype.kind in "iuf" and isinstance(values, pd.Categorical):
        again = levels.astype(float).get_indexer_for(to_numbers(seen[found[:-1] < 0]))
        found[:-1][found[:-1] < 0] = again if levels.astype(float).is_unique else -1
    return found[index]


def code_groups(
    parts: Sequence[RandomPart],
    columns: Mapping[str, Column],
    n_rows: int,
    weights: Floats | None,
    state: State,
) -> list[tuple[Grouping, Factor]]:
    """One factor per distinct group. Its separate parts become uncorrelated blocks."""
    by_group: dict[frozenset[str], list[RandomPart]] = {}
    for part in parts:
        by_group.setdefault(frozenset(part.group), []).append(part)
    coded = [_code_group(own, columns, n_rows, weights, state) for own in by_group.values()]
    for (first, one), (second, other) in combinations(coded, 2):
        if set(first.terms) & set(second.terms) and one.same_clusters(other):
            raise DataError(
                f"{first.name!r} and {second.name!r} group the rows in the same way, so their "
                "variances cannot be told apart. Keep one of them."
            )
    return coded


def _code_group(
    parts: Sequence[RandomPart],
    columns: Mapping[str, Column],
    n_rows: int,
    weights: Floats | None,
    state: State,
) -> tuple[Grouping, Factor]:
    variables = parts[0].group
    name = ":".join(variables)
    codes, keys = clusters_of([columns[variable] for variable in variables])
    if len(keys[0]) == 1:
        raise DataError(
            f"The group {name!r} has only one cluster in the rows used, so there is no variance "
            "between clusters to estimate. Remove its random part."
        )
    if len(keys[0]) == (n_rows if weights is None else weights.sum()):
        raise DataError(
            f"Every cluster of {name!r} has one row, so their variance cannot be told from the "
            "residual's. Remove its random part, or group by a coarser column."
        )

    codings, matrices = zip(
        *(code_terms(part.terms, columns, n_rows, state) for part in parts), strict=True
    )
    terms = tuple(term for coding in codings for term in coding.names)
    if len(terms) > limits.MAX_RANDOM_TERMS:
        raise LimitError(
            f"The group {name!r} has {len(terms)} random terms ({listing(terms, 6)}), and the "
            f"limit is {limits.MAX_RANDOM_TERMS}. Keep the slopes that matter most; for a factor "
            f"f, (1 | {name}/f) needs only one variance more."
        )
    if repeated := [term for at, term in enumerate(terms) if term in terms[:at]]:
        raise ModelError(
            f"The group {name!r} has the random term {repeated[0]} twice. A slope without an "
            f"intercept is written (0 + x | {name})."
        )
    z = np.hstack(matrices) if len(matrices) > 1 else matrices[0]
    if slopes := [at for at, term in enumerate(terms) if term != "Intercept"]:
        check_rank(
            z[:, slopes],
            [f"({terms[at]} | {name})" for at in slopes],
            constant="the random intercept" if len(slopes) < len(terms) else None,
        )

    blocks: list[int] = []
    for part, coding in zip(parts, codings, strict=True):
        start, width = len(blocks), len(coding.names)
        blocks += range(start, start + width) if part.independent else [start] * width
    factor = Factor(codes, z, tuple(blocks) if any(blocks) else None)
    check_covariances(factor, terms, name, weights)
    return Grouping(name, variables, terms, keys, codings), factor


def clusters_of(columns: Sequence[Column]) -> tuple[Ints, tuple[pd.Index, ...]]:
    """Number the combinations that occur, in sorted order."""
    codes, levels = _factorise(columns[0])
    keys = [levels]
    for column in columns[1:]:
        inner, levels = _factorise(column)
        codes, pairs = pd.factorize(codes * len(levels) + inner, sort=True)
        keys = [*(key[pairs // len(levels)] for key in keys), levels[pairs % len(levels)]]
    return codes.astype(np.int64, copy=False), tuple(keys)


def _factorise(column: Column) -> tuple[Ints, pd.Index]:
    codes, levels = pd.factorize(column, sort=True)
    levels = np.asarray(levels)
    if levels.dtype.kind == "f" and (levels % 1 == 0).all() and np.abs(levels).max() < 2**53:
        levels = levels.astype(np.int64)
    return codes, pd.Index(levels)

"""The parts of a predictor: `between(x, g)`, its cluster's mean, and `within(x, g)`, the rest.

Each is a column of its own, under the name that it has in the formula. So a marginal effect of one
part holds the other still.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from latentscale.arrays import Floats
from latentscale.data.columns import Column
from latentscale.data.expressions import QUOTED
from latentscale.data.groups import clusters_of, match_clusters
from latentscale.errors import DataError, ModelError

_ROUNDING = 1e-6  # of a variable's SD, under which a part of it does not vary
_NAME = r"\s*(`[^`]+`|[\w.]+)\s*"
_CALL = re.compile(rf"{QUOTED.pattern}|(?<![\w.])(within|between)\((?:{_NAME}(?:,{_NAME})?\))?")


class PartOf(NamedTuple):
    """One such term. `group` is None where it is the model's only grouping factor."""

    kind: str
    variable: str
    group: str | None


@dataclass(frozen=True)
class FittedPart:
    """A part, with the means of the clusters that were fitted."""

    kind: str
    variable: str
    group: tuple[str, ...]
    """The columns that identify a cluster."""
    keys: tuple[pd.Index, ...]
    means: Floats

    def values(self, values: Column, clusters: Sequence[Column]) -> Floats:
        """For any rows. A cluster that was not fitted takes the mean of its own among them."""
        own, found = np.asarray(values, float), match_clusters(clusters, self.keys)
        fresh = pd.Series(own).groupby(list(clusters), observed=True).transform("mean")
        means = np.where(found < 0, fresh, self.means[found])
        return means if self.kind == "between" else own - means


def with_parts_quoted(text: str, found: dict[str, PartOf]) -> str:
    """`text` with each part as a back-quoted column. Their names are added to `found`."""

    def quoted(call: re.Match[str]) -> str:
        kind, variable, group = (part and part.strip("`") for part in call.groups())
        if not kind:
            return call[0]
        if not variable:
            raise ModelError(
                f"Write {kind}(x, group) with two columns. Make any other x a column first."
            )
        name = f"{kind}({', '.join(filter(None, (variable, group)))})"
        found[name] = PartOf(kind, variable, group)
        return f"`{name}`"

    return _CALL.sub(quoted, text)


def group_of(name: str, part: PartOf, groups: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    """The columns of a part's clusters, in a model with these grouping factors.

    Where the model nests the named column, as school/room does, they are the model's own clusters.
    """
    if not part.group:
        if len(set(groups)) != 1:
            raise ModelError(
                f"Name the clusters of {name}, as in {part.kind}({part.variable}, school)."
            )
        return groups[0]
    known = set(map(frozenset, groups))
    nested = [
        group
        for group in groups
        if part.group in group and (part.group == group[-1] or set(group) - {part.group} in known)
    ]
    return min(nested, key=len, default=(part.group,))


def fit_part(
    part: PartOf, group: tuple[str, ...], columns: Mapping[str, Column], weights: Floats
) -> FittedPart:
    """The part's weighted means, over the rows that the model uses."""
    if isinstance(values := columns[part.variable], pd.Categorical):
        raise DataError(
            f"{part.kind}() needs numbers, and {part.variable!r} has labels. Code it as 0 and 1."
        )
    codes, keys = clusters_of([columns[name] for name in group])
    means = np.bincount(codes, weights * values) / np.bincount(codes, weights)
    own = means[codes] if part.kind == "between" else values - means[codes]
    if own.std() <= _ROUNDING * values.std():
        raise DataError(
            f"{part.variable!r} does not vary {part.kind} the clusters of {':'.join(group)!r}, "
            f"so it has no {part.kind}() part. Use {part.variable} itself."
        )
    return FittedPart(part.kind, part.variable, group, keys, means)

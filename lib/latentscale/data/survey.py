"""A survey's columns as the weights of a model, and as units within strata."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd

from latentscale.arrays import Bools, Floats, Ints
from latentscale.data.cases import get_series
from latentscale.data.columns import as_list, clean_column
from latentscale.data.groups import Grouping
from latentscale.data.missing import MissingCodes
from latentscale.data.weighting import SCALINGS, Weighted, weighted
from latentscale.errors import DataError, ModelError
from latentscale.estimators import Problem
from latentscale.estimators.clusters import Clusters
from latentscale.estimators.problem import nesting
from latentscale.messages import listing, plain
from latentscale.options import Survey

_ROUNDING = 1e-6  # by which a cluster's weight may differ between its rows
_WITHIN = {
    "size": "scaled to each cluster's size",
    "effective": "scaled to each cluster's effective size",
    "none": "not scaled",
    "pairs": "given to pairs of rows, as they go with the outcome in small clusters",
}


@dataclass(frozen=True)
class SurveyDesign:
    """A `Survey`, with the units of the rows that were used."""

    survey: Survey
    units: Ints
    """(n,) each row's primary sampling unit."""
    strata: Ints
    """The stratum of each of those, and then of the units that have no row left."""
    shares: dict[str, bool]
    """By grouping factor that was given no weights, whether the rows' have a part for it."""
    scaling: str | None
    """As in `Weighted`; None if there are no weights within clusters."""
    by_unit: bool
    """Whether some term varies mostly between units, as a random effect or a country's GDP does."""

    @property
    def description(self) -> str:
        """The design in a line."""
        survey, parts = self.survey, []
        if survey.weights:
            parts.append(f"rows weighted by {survey.weights}")
        parts += [
            f"{group} by {column}" for group, column in (survey.cluster_weights or {}).items()
        ]
        parts += [
            f"{group} by the part of {survey.weights} that its rows share"
            if shared
            else f"clusters of {group} count equally"
            for group, shared in self.shares.items()
        ]
        if self.scaling:
            parts.append(f"weights within clusters {_WITHIN[self.scaling]}")
        strata = f" in {self.strata.max() + 1:,} strata" * bool(survey.strata)
        count = self.units.max() + 1
        used = f", {count:,} with rows" * bool(count < len(self.strata))
        parts.append(f"{len(self.strata):,} primary sampling units{strata}{used}")
        return "; ".join(parts + [f"only where {survey.subset}"] * bool(survey.subset))


class SurveyColumns:
    """A survey's columns in all the rows of the data. `wanted` marks those that are to be used."""

    def __init__(self, survey: Survey, data: pd.DataFrame, missing: MissingCodes) -> None:
        _check(survey)
        self._survey, self._data, self._missing = survey, data, missing
        self._of_clusters = dict(survey.cluster_weights or {})
        names = filter(None, (survey.weights, *self._of_clusters.values()))
        self._weights = {name: self._numbers(name) for name in names}
        self.wanted: Bools = np.ones(len(data), dtype=bool)
        for name, values in self._weights.items():
            if (values < 0).any() or np.isinf(values).any():
                wrong = values[(values < 0) | np.isinf(values)][0]
                raise DataError(f"The weights {name!r} have {wrong:g}. A weight is zero or more.")
            self.wanted &= values != 0
        if survey.subset:
            chosen = self._numbers(survey.subset)
            if not np.isin(np.nan_to_num(chosen), (0, 1)).all():
                raise DataError(f"The subset {survey.subset!r} must be true or false, or 1 or 0.")
            self.wanted &= chosen == 1
        if not self.wanted.any():
            raise DataError("No row is in the subset and has a weight above zero.")

    def design(self, rows: Ints, groups: Sequence[Grouping], model: Weighted) -> SurveyDesign:
        """The units of the `rows` used by a model with these groups."""
        survey, factors = self._survey, model.problem.factors
        if nesting(factors) is None:
            raise ModelError("survey= needs nested grouping factors, and these are crossed.")
        clusterings = [group.variables for group in groups] or [
            self._variables(name) for name in self._of_clusters
        ]
        if groups and (unknown := self._of_clusters.keys() - {group.name for group in groups}):
            raise ModelError(
                f"cluster_weights names {listing(sorted(unknown))}, but the grouping factors are "
                f"{listing(group.name for group in groups)}."
            )
        choices = [
            self._codes(names, rows)
            for names in ([as_list(survey.psu)] if survey.psu else clusterings)
        ]
        units = min(choices, key=np.max, default=np.arange(len(self._data)))
        strata = self._codes(as_list(survey.strata), rows) if survey.strata else 0 * self.wanted
        sampled = np.flatnonzero((units >= 0) & (strata >= 0))
        order = np.append(rows, sampled)  # so that the units with rows come first
        codes, keys = pd.factorize(units[order] * (strata.max() + 1) + strata[order])
        labels, of_unit, sizes = np.unique(
            keys % (strata.max() + 1), return_inverse=True, return_counts=True
        )
        if sizes.min() < 2:
            lonely = np.isin(strata, labels[sizes < 2])
            where = "The sample"
            if survey.strata:
                found = self._data.loc[lonely, as_list(survey.strata)].drop_duplicates().to_numpy()
                names = [
                    ":".join(map(str, map(plain, key))) if key[1:].size else plain(key[0])
                    for key in found
                ]
                where = f"Stratum {listing(names)} of {listing(as_list(survey.strata))}"
            raise DataError(
                f"{where} has a single primary sampling unit, which shows no sampling error. "
                "Merge it with a similar stratum or, if you filtered the data, use subset=."
            )
        for group, factor in zip(groups, factors, strict=True):
            if factor.within(codes[: len(rows)]) is None:
                raise DataError(
                    f"Some clusters of {group.name!r} span several strata or sampling units. "
                    "Each must lie within one."
                )
        if not (units := codes[: len(rows)].astype(np.int64)).any():
            raise DataError(
                "The rows used all lie in one primary sampling unit, which shows no sampling "
                "error. Widen the subset, or fit those rows without survey= to speak of that unit."
            )
        shares = {
            group.name: factor.weights is not None
            for group, factor in zip(groups, factors, strict=True)
            if survey.weights and group.name not in self._of_clusters
        }
        scaling = model.scaling if groups and survey.weights else None
        by_unit = bool(groups) or _varies_by_unit(model.problem, units, of_unit[units])
        return SurveyDesign(survey, units, of_unit, shares, scaling, by_unit)

    def overall(self, rows: Ints) -> dict[str, Floats]:
        """(n,) one over the chance of selection, by grouping factor and "" (rows)."""
        given = {
            name: self._complete(values[rows], name, np.isnan)
            for name, values in self._weights.items()
        }
        by_level = {group: given[name] for group, name in self._of_clusters.items()}
        by_level[""] = given.get(self._survey.weights or "", np.ones(len(rows)))
        # From the outermost level inwards.
        order = sorted(
            by_level,
            key=lambda name: self._codes(self._variables(name), rows).max() if name else np.inf,
        )
        if self._survey.conditional:
            by_level = dict(
                zip(order, np.cumprod([by_level[name] for name in order], axis=0), strict=True)
            )
        elif not self._survey.weights:
            by_level[""] = by_level[order[-2:][0]]
        return by_level

    def counts(self, rows: Ints) -> Floats:
        """(n,) what each row counts for in a centre or a basis. Unscaled weights are copies."""
        weights = self.overall(rows)[""]
        return weights if self._survey.scaling == "none" else weights / weights.mean()

    def weighted(self, problem: Problem, rows: Ints, groups: Sequence[Grouping]) -> Weighted:
        """The problem with its weights. A level that it lacks passes its weight inwards."""
        survey, by_level = self._survey, self.overall(rows)
        given = [by_level.get(group.name) for group in groups]
        for group, factor, weights in zip(groups, problem.factors, given, strict=True):
            first = np.unique(factor.codes, return_index=True)[1][factor.codes]
            if weights is not None and not np.allclose(weights, weights[first], _ROUNDING, 0):
                raise DataError(
                    f"The weights {self._of_clusters[group.name]!r} vary within clusters of "
                    f"{group.name!r}. A cluster has one weight."
                )
        split = survey.scaling != "none" and not survey.conditional
        return weighted(problem, by_level[""], given, survey.scaling, split=split)

    def _variables(self, group: str) -> tuple[str, ...]:
        return (group,) if group in self._data.columns else tuple(group.split(":"))

    def _numbers(self, name: str) -> Floats:
        values = clean_column(
            get_series(self._data, name), name, "measure", self._missing.get(name, ())
        )
        if isinstance(values, pd.Categorical):
            raise DataError(
                f"Column {name!r} must be numbers, not {listing(values.categories, 3)}."
            )
        return values

    def _codes(self, names: Sequence[str], rows: Ints) -> Ints:
        """A number for each combination of some columns; -1 for a gap, which `rows` lack."""
        parts = []
        for name in names:
            values = clean_column(
                get_series(self._data, name), name, "group", self._missing.get(name, ())
            )
            parts.append(pd.factorize(values)[0])
            self._complete(parts[-1][rows], name, lambda codes: codes < 0)
        codes = reduce(lambda one, other: pd.factorize(one * (other.max() + 2) + other)[0], parts)
        return np.where(np.min(parts, axis=0) < 0, -1, codes)

    def _complete(self, values: Floats, name: str, absent: Callable[[Floats], Bools]) -> Floats:
        if count := int(absent(values).sum()):
            raise DataError(
                f"The survey's column {name!r} is missing in {count:,} rows that are otherwise "
                "complete. Fill it in, or leave those rows out with subset=."
            )
        return values


def _varies_by_unit(problem: Problem, units: Ints, strata: Ints) -> bool:
    """Whether the units explain over half of some sum of the columns, within strata."""
    if (chance := (units.max() + 1) / len(units)) == 1:
        return False
    shares, columns = problem.average_shares, [problem.x, problem.nominal, problem.scale]
    x = np.hstack([one for one in columns if one is not None])
    x = x / np.sqrt(shares @ x**2)

    def means(codes: Ints) -> Floats:
        totals = Clusters(codes).sum(shares[:, None] * x)
        return totals[codes] / np.bincount(codes, shares)[codes, None]

    x = x - means(strata)
    sizes, directions = np.linalg.eigh((x.T * shares) @ x)
    x = x @ (directions[:, sizes > 1e-12] / np.sqrt(sizes[sizes > 1e-12]))
    explained = np.linalg.eigvalsh((x.T * shares) @ means(units))
    return bool(explained.max(initial=0) > (1 + chance) / 2)


def _check(survey: Survey) -> None:
    if not isinstance(survey, Survey):
        raise ModelError('Give survey as ls.Survey(weights="column", ...).')
    if not isinstance(survey.cluster_weights, Mapping | None):
        raise ModelError('Give cluster_weights by grouping factor, as {"school": "school_weight"}.')
    pairs = (survey.cluster_weights or {}).items()
    names = (
        survey.weights,
        *(name for one in (survey.strata, survey.psu) for name in as_list(one)),
        survey.subset,
        *(n for two in pairs for n in two),
    )
    if not all(isinstance(name, str | None) for name in names):
        raise ModelError("A Survey takes the names of columns, not the columns themselves.")
    if survey.scaling not in SCALINGS:
        raise ModelError(f"scaling must be one of {listing(SCALINGS)}, not {survey.scaling!r}.")

"""A model as arrays, with the names that go with them."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from latentscale.arrays import Bools, Floats, Ints
from latentscale.data.cases import CompleteCases, as_frame, check_finite, get_series
from latentscale.data.columns import Column, clean_column
from latentscale.data.formula import categorical_column, term_name, variables_of
from latentscale.data.groups import UNSEEN, Grouping, match_levels
from latentscale.data.matrices import Coding
from latentscale.data.parts import FittedPart
from latentscale.data.survey import SurveyDesign
from latentscale.errors import DataError
from latentscale.estimators import Problem
from latentscale.messages import listing


@dataclass(frozen=True)
class EncodedRows:
    """New data as arrays. Every input row is kept; one that is not `complete` holds NaN."""

    x: Floats
    """(n, p) fixed design."""
    nominal: Floats | None
    """(n, m), or None if the model has no threshold-specific effects."""
    scale: Floats | None
    """(n, k), or None if the model has no scale."""
    z: tuple[Floats, ...]
    """Per factor, (n, q)."""
    codes: tuple[Ints, ...]
    """Per factor, (n,) clusters, with `UNSEEN` for new or missing ones."""
    complete: Bools
    """(n,) whether the row has all its predictors."""
    index: pd.Index


@dataclass(frozen=True)
class Design:
    """What `build_design` makes of a formula and data.

    Attributes
    ----------
    categories : tuple
        The outcome's, low to high; empty for the linear family.
    empty_categories : tuple
        Declared, but without a row among those used.
    category_labels : dict
        Value labels of the categories, if an SPSS or Stata file gave any.
    columns, nominal_columns : tuple of str
        Names of the columns of `problem.x` and `problem.nominal`.
    terms, nominal_terms : dict
        Per term (`temp`, `X:W`), the positions of its columns in those.
    groups : tuple of Grouping
        One per factor of the problem, in the formula's order.
    predictors : tuple of str
        The variables that the fixed, threshold-specific and random terms read.
    variables : tuple of str
        Those, the outcome, the groups and the weights.
    weights : str or None
        Name of the column of frequencies.
    scale_origin : array
        What was taken from each column of `problem.scale`: zero, or a mean that is far from it.
    survey : SurveyDesign or None
        The `Survey`, with its units and strata.
    parts : dict
        The `within()` and `between()` terms among the predictors, with their clusters' means.
    variable_labels, value_labels : dict
        What a labelled file calls the variables, and each one's codes.
    """

    formula: str
    problem: Problem
    outcome: str
    categories: tuple[Any, ...]
    empty_categories: tuple[Any, ...]
    category_labels: dict[Any, str]
    columns: tuple[str, ...]
    terms: dict[str, tuple[int, ...]]
    nominal_columns: tuple[str, ...]
    nominal_terms: dict[str, tuple[int, ...]]
    groups: tuple[Grouping, ...]
    predictors: tuple[str, ...]
    variables: tuple[str, ...]
    weights: str | None
    cases: CompleteCases
    coding: Coding
    scale_coding: Coding | None
    scale_origin: Floats
    survey: SurveyDesign | None
    parts: dict[str, FittedPart]
    variable_labels: dict[str, str]
    value_labels: dict[str, dict[Any, str]]

    @property
    def scale_columns(self) -> tuple[str, ...]:
        """Names of the columns of `problem.scale`."""
        return self.scale_coding.names[1:] if self.scale_coding else ()

    @property
    def codings(self) -> list[Coding]:
        """Those of the fixed part, the scale and the random terms."""
        random = (coding for group in self.groups for coding in group.codings)
        return [coding for coding in (self.coding, self.scale_coding, *random) if coding]

    @property
    def event(self) -> Any:
        """The category whose probability a binary model describes; otherwise None."""
        return self.categories[1] if self.problem.is_binary else None

    @property
    def positions(self) -> Ints:
        """(n,) where the rows used are in the input."""
        return self.cases.positions

    @property
    def dropped(self) -> dict[str, int]:
        """Per column with missing values, the rows in which it is missing."""
        return self.cases.dropped

    @property
    def n_dropped(self) -> int:
        """Rows left out because something in them is missing."""
        return self.cases.n_dropped

    @property
    def threshold_names(self) -> list[str]:
        """Each threshold, named by the categories on either side, as `2|3`."""
        ordinal = self.problem.has_thresholds
        return [f"{low}|{high}" for low, high in pairwise(self.categories) if ordinal]

    @property
    def parameter_names(self) -> list[str]:
        """Of the thresholds, nominal effects, coefficients and scale, as in `Estimate.vector`."""
        cuts = self.threshold_names
        nominal = [f"{column} at {cut}" for column in self.nominal_columns for cut in cuts]
        return [*cuts, *nominal, *self.columns, *(f"scale: {name}" for name in self.scale_columns)]

    @cached_property
    def frame(self) -> pd.DataFrame:
        """The variables in the rows used, under the input's index, as numbers or Categoricals."""
        columns = {name: self.cases.columns[name] for name in self.variables}
        for name, values in columns.items():
            if isinstance(values, pd.Categorical):
                columns[name] = values.remove_unused_categories()
        return pd.DataFrame(columns, index=self.cases.index)

    @property
    def reads(self) -> dict[str, set[str]]:
        """Per fixed or threshold-specific term, the variables that it reads."""
        return {
            term_name(term): set(variables_of(term.factors, self.variables))
            for term in self.coding.terms
        }

    def is_factor(self, name: str) -> bool:
        """Whether a predictor has labels or only two values, or is in `C()`."""
        if not isinstance(values := self.cases.columns[name], np.ndarray):
            return True
        factors = (one for coding in self.codings for term in coding.terms for one in term.factors)
        low, high = values.min(), values.max()
        two = low < high and ((values == low) | (values == high)).all()
        return bool(two) or name in map(categorical_column, factors)

    def with_scale_origin(self, origin: Floats) -> "Design":
        """The design with `origin` taken from the columns of its scale, which so far had none."""
        problem = replace(self.problem, scale=self.problem.scale - origin)  # type: ignore[operator]
        return replace(self, problem=problem, scale_origin=origin)

    def same_rows(self, other: "Design") -> bool:
        """Whether two designs rest on the same observations, in any order.

        The outcome, the weights and every variable that both use must agree row for row. So
        must the index, unless one input was numbered afresh from zero.
        """
        if len(self.positions) != len(other.positions):
            return False
        shared = [name for name in self.variables if name in other.variables]
        renumbered = any(
            design.cases.index.equals(pd.RangeIndex(len(design.positions)))
            for design in (self, other)
        )
        ours, theirs = (design._row_hashes(shared, not renumbered) for design in (self, other))
        return np.array_equal(ours, theirs)

    def _row_hashes(self, names: list[str], index: bool) -> Ints:
        table = pd.DataFrame(
            {-2: self.problem.y, -1: self.problem.frequencies}, index=self.cases.index
        )
        for at, name in enumerate(names):
            values = self.cases.columns[name]
            table[at] = values.astype(float) if values.dtype.kind in "iu" else values
        return np.sort(pd.util.hash_pandas_object(table, index=index).to_numpy())

    def encode(self, data: Any, *, clusters: bool = True) -> EncodedRows:
        """Code new data as the fitted data were coded. They need no outcome.

        With `clusters=False` they need no grouping columns either, and all codes are `UNSEEN`.
        """
        data = as_frame(data)
        if not len(data):
            raise DataError("The new data have no rows.")
        columns = {name: self._new_predictor(data, name) for name in self.predictors}
        check_finite(columns.items(), data.index)
        complete = np.ones(len(data), dtype=bool)
        for values in columns.values():
            complete &= ~pd.isna(values)
        n_rows = int(complete.sum())
        if not n_rows:
            raise DataError(f"The new data have no row with all of {listing(self.predictors)}.")
        if n_rows < len(data):
            columns = {name: values[complete] for name, values in columns.items()}

        def padded(matrix: Floats) -> Floats:
            if n_rows == len(data):
                return matrix
            full = np.full((len(data), matrix.shape[1]), np.nan)
            full[complete] = matrix
            return full

        matrix = padded(self.coding.matrix(columns, n_rows))
        nominal = self.coding.select(matrix, self.nominal_columns) if self.nominal_columns else None
        scale = None
        if self.scale_coding:
            scale = padded(self.scale_coding.matrix(columns, n_rows))[:, 1:] - self.scale_origin
        z = tuple(padded(group.z(columns, n_rows)) for group in self.groups)
        codes = tuple(
            group.codes({name: self._new_column(data, name) for name in group.variables})
            if clusters
            else np.full(len(data), UNSEEN)
            for group in self.groups
        )
        return EncodedRows(
            self.coding.select(matrix, self.columns), nominal, scale, z, codes, complete, data.index
        )

    def _new_column(self, data: pd.DataFrame, name: str) -> Column:
        return clean_column(get_series(data, name), name, "group", self.cases.missing.get(name, ()))

    def _new_predictor(self, data: pd.DataFrame, name: str) -> Column:
        """A column of the kind, and with the levels, that it had in the fitted data."""
        if (part := self.parts.get(name)) and name not in data.columns:
            if lacking := [column for column in part.group if column not in data.columns]:
                raise DataError(
                    f"{name} needs the column {listing(lacking)}, or a column of its own name."
                )
            own = self._new_predictor(data, part.variable)
            return part.values(own, [self._new_column(data, column) for column in part.group])
        if isinstance(self.cases.columns[name], np.ndarray):
            series = get_series(data, name)
            if isinstance(series.dtype, pd.CategoricalDtype):
                series = series.astype(object)
            values = clean_column(series, name, "measure", self.cases.missing.get(name, ()))
            if isinstance(values, pd.Categorical):
                raise DataError(
                    f"Column {name!r} was fitted as numbers, but the new data have "
                    f"{listing(values.categories, 3)}."
                )
            return values
        values, fitted = self._new_column(data, name), self.frame[name].dtype
        codes = match_levels(values, fitted.categories)
        if (unseen := (codes < 0) & ~pd.isna(values)).any():
            raise DataError(
                f"Column {name!r} has {listing(pd.unique(values[unseen]))}, which the fitted rows "
                f"did not have. Its levels are {listing(fitted.categories)}."
            )
        return pd.Categorical.from_codes(codes, dtype=fitted)

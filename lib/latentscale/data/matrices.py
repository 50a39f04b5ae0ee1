"""Design matrices from terms and cleaned columns."""

import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from formulaic import ModelSpec, SimpleFormula
from formulaic.errors import DataMismatchWarning
from formulaic.parser.types import Factor, Term
from formulaic.transforms import TRANSFORMS, C
from formulaic.utils.stateful_transforms import stateful_eval, stateful_transform

from latentscale.arrays import Floats
from latentscale.data.bases import LEARNING, State, weighted_transforms
from latentscale.data.columns import Column
from latentscale.data.expressions import (
    counted,
    evaluable,
    is_column,
    safe_columns,
    source,
    with_own_names,
)
from latentscale.data.formula import INTERCEPT, Terms, categorical_column, term_name, variables_of
from latentscale.data.levels import check_levels, check_width
from latentscale.errors import DataError, EmptyCellError, LatentScaleError, ModelError
from latentscale.messages import first_line, listing, plain

_ALIASED = 1e-12
"""A column is aliased if those before it leave less than this share of its variance."""

_BLOCK = 32_768
_LEARNS = re.compile(rf"\b(?:{'|'.join(LEARNING)})\(")


@dataclass(frozen=True)
class Coding:
    """How terms become columns, with all that was learnt from the data that were fitted."""

    terms: Terms
    names: tuple[str, ...]
    spans: tuple[tuple[int, ...], ...]
    """Per term, the positions of its columns."""
    variables: tuple[str, ...]
    spec: ModelSpec | None = None
    """formulaic's record of levels, knots and centres. None if every term is a product of numeric
    columns: those are multiplied directly, in a hundredth of the time."""
    unrepeatable: tuple[str, ...] = ()
    """Terms whose value in one row depends on the other rows, as `x - x.mean()` does."""

    def matrix(self, columns: Mapping[str, Column], n_rows: int) -> Floats:
        """(n, len(names)) for other complete rows."""
        if self.unrepeatable:
            raise ModelError(
                f"The term {self.unrepeatable[0]} depends on the other rows, so it would mean "
                "something else in new data. Refit with center(x) or scale(x), which remember "
                "the fitted mean and SD, or with the term as a column of the data."
            )
        if self.spec is None:
            return _products(self.terms, columns, n_rows)
        used = {name: columns[name] for name in self.variables}
        return _materialise(self.spec, self.terms, used, n_rows)[1]

    def select(self, matrix: Floats, names: tuple[str, ...]) -> Floats:
        """The named columns of a matrix of this coding."""
        if names == self.names:
            return matrix
        return matrix.take([self.names.index(name) for name in names], axis=1)


def code_terms(
    terms: Terms, columns: Mapping[str, Column], n_rows: int, state: State
) -> tuple[Coding, Floats]:
    """The design matrix of the terms, and the way to build it again. For `state`, see `learn`."""
    factors = [factor for term in terms if term != INTERCEPT for factor in term.factors]
    used = {name: columns[name] for name in variables_of(factors, columns)}
    _check_names(factors, used)
    if all(is_column(factor) and isinstance(used[factor.expr], np.ndarray) for factor in factors):
        check_width(len(terms) - (INTERCEPT in terms), "The model")
        spans = tuple((at,) for at in range(len(terms)))
        coding = Coding(terms, tuple(map(term_name, terms)), spans, tuple(used))
        return coding, _products(terms, used, n_rows)

    for name, values in used.items():
        if isinstance(values, pd.Categorical):
            used[name] = values.remove_unused_categories()
    check_levels(terms, used, n_rows)
    spec = ModelSpec(
        SimpleFormula(map(evaluable, terms), _ordering="none"),
        output="numpy",
        na_action="ignore",
        transform_state=deepcopy(state),
    )
    spec, matrix = _materialise(spec, terms, used, n_rows)
    check_width(matrix.shape[1] - (INTERCEPT in terms), "The model")
    spans = tuple(tuple(spec.term_indices[term]) for term in spec.formula)
    unrepeatable = tuple(term_name(t) for t in terms if not _repeats(t, spec, used, matrix))
    return Coding(terms, _column_names(spec, terms), spans, tuple(used), spec, unrepeatable), matrix


def sum_coded(coding: Coding, columns: Mapping[str, Column], n_rows: int) -> dict[str, Floats]:
    """Per term, the rows that take the coefficients to its own under contrasts that sum to zero.

    A term that no factor interacts with keeps its coefficients, which are zero when those are.
    """
    factors = {f.expr for f in coding.spec.factor_contrasts} if coding.spec else set()

    def recoded(factor: Factor) -> Factor:
        if evaluable(Term([factor])).factors[0].expr not in factors:
            return factor
        values = f"`{factor.expr}`" if is_column(factor) else factor.expr
        return Factor(f"C({values}, Sum)", eval_method="python")

    terms = tuple(Term(map(recoded, term.factors)) for term in coding.terms)
    spans, change = coding.spans, np.eye(len(coding.names))
    if any(new.degree > 1 and new != old for new, old in zip(terms, coding.terms, strict=True)):
        assert coding.spec is not None
        summed, matrix = code_terms(terms, columns, n_rows, coding.spec.transform_state)
        fitted = coding.matrix(columns, n_rows)
        sizes, fitted_sizes = (np.linalg.norm(one, axis=0) for one in (matrix, fitted))
        change = np.linalg.lstsq(matrix / sizes, fitted / fitted_sizes)[0]
        change = np.where(np.abs(change) < 1e-8, 0, change) * fitted_sizes / sizes[:, None]
        spans = summed.spans
    return {term_name(t): change[list(own)] for t, own in zip(coding.terms, spans, strict=True)}


def evaluate(factor: Factor, columns: Mapping[str, Column]) -> pd.Series:
    """The values of an expression such as `I(score > 3)`."""
    with _explained(factor.expr):
        values = _evaluated(factor, columns, {}, {})
        values = pd.Series(getattr(values, "__wrapped__", values))
    if (
        len(values) != len(next(iter(columns.values())))
        or values.isin([np.nan, np.inf, -np.inf]).any()
    ):
        raise DataError(f"{factor.expr} does not give a finite value in every row.")
    return values


def check_rank(matrix: Floats, names: Sequence[str], *, constant: str | None) -> None:
    """Name the first column that adds nothing to those before it.

    `constant` is what the model has in place of a column of ones, which is then not in `matrix`.
    The test is a Cholesky factorisation of the correlations, so that units do not matter.
    """
    n_rows, width = matrix.shape
    centre = np.full(n_rows, 1 / n_rows) @ matrix if constant else np.zeros(width)
    gram = np.zeros((width, width))
    with np.errstate(over="ignore", invalid="ignore"):
        for start in range(0, n_rows, _BLOCK):
            block = matrix[start : start + _BLOCK] - centre
            gram += block.T @ block
    spread = np.sqrt(np.diag(gram))
    for at, name in enumerate(names):
        if not np.isfinite(spread[at]):
            raise DataError(f"The values of {name} are too large to square. Rescale it.")
        if spread[at] <= 1e-11 * abs(centre[at]) * np.sqrt(n_rows):
            cause = f"constant, and so aliased with {constant}," if centre[at] else "always zero"
            raise DataError(f"The term {name} is {cause} in the rows used. Remove it.")
    correlation = gram / np.outer(spread, spread)
    rest = correlation.copy()
    for at, name in enumerate(names):
        if rest[at, at] < _ALIASED:
            slopes = np.abs(np.linalg.solve(correlation[:at, :at], correlation[:at, at]))
            partners = [names[other] for other in range(at) if slopes[other] > 1e-5 * slopes.max()]
            raise DataError(
                f"The term {name} is aliased: it is collinear with {listing(partners)} in the "
                "rows used. Remove one of them."
            )
        rest[at + 1 :, at + 1 :] -= np.outer(rest[at + 1 :, at], rest[at, at + 1 :] / rest[at, at])


def _products(terms: Terms, columns: Mapping[str, Column], n_rows: int) -> Floats:
    matrix = np.empty((n_rows, len(terms)))
    for at, term in enumerate(terms):
        matrix[:, at] = prod(columns[factor.expr] for factor in term.factors if is_column(factor))
    return matrix


def learn(
    factors: Iterable[Factor], sets: Sequence[Mapping[str, Column]], weights: Sequence[Floats]
) -> State:
    """The centres, scales and knots of one or more data sets, whose rows have these weights."""
    state: State = {}
    for factor in dict.fromkeys(factors):
        if not is_column(factor) and _LEARNS.search(factor.expr):
            stacked = {
                name: pd.concat([pd.Series(one[name]) for one in sets], ignore_index=True)
                for name in variables_of([factor], sets[0])
            }
            with _explained(factor.expr):
                transforms = weighted_transforms(np.concatenate(weights) / len(sets))
                _evaluated(factor, stacked, state, transforms)
    return state


def _evaluated(factor: Factor, columns: Mapping[str, Any], state: State, transforms: State) -> Any:
    used = {name: pd.Series(columns[name]) for name in variables_of([factor], columns)}
    names = {**TRANSFORMS, **transforms, **_FUNCTIONS, **safe_columns(used)}
    return stateful_eval(source(factor.expr), names, {}, state, None)


def _repeats(term: Term, spec: ModelSpec, columns: Mapping[str, Column], matrix: Floats) -> bool:
    """Whether the rows in which a term is lowest and highest get the same values on their own."""
    if term == INTERCEPT or all(is_column(f) or categorical_column(f) for f in term.factors):
        return True
    fitted, own = matrix[:, spec.term_indices[evaluable(term)]], spec.subset([evaluable(term)])
    if not fitted.size:
        return True
    tolerance = 1e-8 * np.ptp(fitted)
    for row in (fitted[:, 0].argmin(), fitted[:, 0].argmax()):
        try:
            _, alone = _materialise(
                own, (term,), {name: one[[row]] for name, one in columns.items()}, 1
            )
        except LatentScaleError:
            return False
        if not np.allclose(alone, fitted[row], rtol=1e-12, atol=tolerance):
            return False
    return True


def _materialise(
    spec: ModelSpec, terms: Terms, columns: Mapping[str, Column], n_rows: int
) -> tuple[ModelSpec, Floats]:
    frame = pd.DataFrame(safe_columns(columns), index=pd.RangeIndex(n_rows), copy=False)
    with _explained(" + ".join(term_name(term) for term in terms if term != INTERCEPT)):
        result = spec.get_model_matrix(frame, context=_FUNCTIONS)
        matrix = np.ascontiguousarray(result, dtype=float)
    spec = result.model_spec
    if not (finite := np.isfinite(matrix)).all():
        at = int(np.argmin(finite.all(axis=0)))
        raise DataError(
            f"The term {_column_names(spec, terms)[at]} is infinite or undefined in "
            f"{np.count_nonzero(~finite[:, at]):,} rows."
        )
    return spec, matrix


def _column_names(spec: ModelSpec, terms: Terms) -> tuple[str, ...]:
    """formulaic's names, with each factor as the user wrote it."""
    names = list(spec.column_names)
    for term, safe in zip(terms, spec.formula, strict=True):
        own = {a.expr: b.expr for a, b in zip(safe.factors, term.factors, strict=True)}
        factor = re.compile(rf"(?:^|(?<=:))(?:{'|'.join(map(re.escape, own))})(?=$|[:\[])")
        for at in spec.term_indices[safe]:
            names[at] = factor.sub(partial(_looked_up, own), names[at])
    return tuple(names)


def _looked_up(names: Mapping[str, str], found: re.Match[str]) -> str:
    return names[found[0]]


@stateful_transform
def _categorical(values: Any, *args: Any, _state: State, **options: Any) -> Any:
    """formulaic's `C`, with the level 2.0 named 2, a limit on the levels, and no new ones."""
    values = pd.Series(values)
    if values.dtype.kind == "f" and (values % 1 == 0).all():
        values = values.astype(np.int64)
    check_width(len(found := values.unique()) - 1, "A term in C()")
    known = _state.setdefault("levels", set(options.get("levels", found)))
    if unseen := [plain(level) for level in found if level not in known]:
        raise DataError(
            f"The data have levels that a term in C() was not coded for: {listing(unseen)}."
        )
    return C(values, *args, **options)


@stateful_transform
def _interaction(*factors: pd.Series, _state: State) -> Any:
    """One factor, with a level for each combination that occurs."""
    rows = zip(*(factor.tolist() for factor in factors), strict=True)
    cells = [":".join(str(plain(level)) for level in row) for row in rows]
    if empty := set(cells) - _state.setdefault("cells", set(cells)):
        raise EmptyCellError(
            f"No fitted row has the combination {listing(sorted(empty))}, so the model has no "
            "estimate for it. means() gives those of the others."
        )
    return _categorical(cells)


_FUNCTIONS = {"C": _categorical, "interaction": _interaction, "_counted": counted}


@contextmanager
def _explained(terms: str) -> Iterator[None]:
    """Report whatever goes wrong in a user's expressions as an error of the model."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("error", DataMismatchWarning)
        try:
            yield
        except LatentScaleError:
            raise
        except Exception as error:
            if isinstance(error.__cause__, LatentScaleError):
                raise error.__cause__ from None
            raise ModelError(
                f"Cannot compute {terms}: {with_own_names(first_line(error))}"
            ) from error


def _check_names(factors: Sequence[Factor], variables: Iterable[str]) -> None:
    calls = " ".join(factor.expr for factor in factors if not is_column(factor))
    for name in variables:
        if name == "Intercept" or name in re.findall(r"(?<![.\w])(\w+)\(", calls):
            raise DataError(f"The formula needs the name {name} for itself. Rename that column.")

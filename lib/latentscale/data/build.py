"""From formulas and a data frame to validated designs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Unpack, get_args

import numpy as np
import pandas as pd
from formulaic.parser.types import Factor, Term

from latentscale import limits
from latentscale.arrays import Floats
from latentscale.data.bases import State
from latentscale.data.cases import CompleteCases, as_frame, select_rows
from latentscale.data.columns import Role, as_list, clean_column, to_numbers
from latentscale.data.design import Design
from latentscale.data.expressions import is_column
from latentscale.data.formula import (
    INTERCEPT,
    ParsedFormula,
    Terms,
    categorical_column,
    parse_formula,
    parse_terms,
    quote_names,
    term_name,
    variables_of,
)
from latentscale.data.groups import code_groups
from latentscale.data.identification import check_not_fixed
from latentscale.data.imputations import check_alike, for_each_set
from latentscale.data.io.labels import value_labels, variable_labels
from latentscale.data.matrices import Coding, check_rank, code_terms, evaluate, learn
from latentscale.data.missing import check_not_emptied, codes_by_column
from latentscale.data.outcome import Outcome, check_not_shares, code_outcome
from latentscale.data.parts import FittedPart, PartOf, fit_part, group_of, with_parts_quoted
from latentscale.data.stacks import check_not_stacked
from latentscale.data.survey import SurveyColumns
from latentscale.errors import LimitError, ModelError
from latentscale.estimators import Family, Problem
from latentscale.estimators.links import link_named
from latentscale.messages import listing
from latentscale.options import DesignOptions, takes_options

_FAR = 2  # SDs from zero, past which a number in the scale is taken from its mean


class _Shared(NamedTuple):
    """What the designs of one call have in common."""

    cases: CompleteCases
    outcome: Outcome
    category_labels: dict[Any, str]
    link: str
    weights: str | None
    scaled: Terms
    parts: dict[str, FittedPart]
    variable_labels: dict[str, str]
    value_labels: dict[str, dict[Any, str]]
    models: list[tuple[str, ParsedFormula, Terms]]
    """Each formula, parsed, and its nominal terms."""
    factors: list[Factor]
    survey: SurveyColumns | None
    counts: Floats
    """(n,) what each row counts for in the means and bases that make the columns."""


@takes_options
def build_design(formula: str, data: Any, **options: Unpack[DesignOptions]) -> Design:
    """The design of one model. The options are those of `build_designs`."""
    return build_designs([formula], data, **options)[0]


@takes_options
def build_designs(
    formulas: Sequence[str], data: Any, **options: Unpack[DesignOptions]
) -> list[Design]:
    """The designs of several models of one outcome, on the rows that are complete for all.

    Parameters
    ----------
    formulas : list of str
        In the notation of lme4, such as `y ~ x + (1 + x | school)`.
    data : DataFrame
    **options
    """
    return designs_of_sets(formulas, [data], **options)[0]


def designs_of_sets(
    formulas: Sequence[str], sets: Sequence[Any], **options: Any
) -> list[list[Design]]:
    """`build_designs` for each data set. All have the same centres, bases and origins."""
    prepared = for_each_set(lambda data: _prepare(formulas, data, options), sets)
    counts, state = [one.counts for one in prepared], State()
    if len(sets) > 1 or options["weights"] or options["survey"]:
        state = learn(prepared[0].factors, [one.cases.columns for one in prepared], counts)
    designs = for_each_set(lambda one: _designs(one, state), prepared)
    for alike in zip(*designs, strict=True):
        check_alike(alike)
    if not prepared[0].scaled:
        return designs
    scales = [scale for own in designs if (scale := own[-1].problem.scale) is not None]
    origin = _scale_origin(np.vstack(scales), np.concatenate(counts))
    return [[one.with_scale_origin(origin) for one in own] for own in designs]


def _prepare(formulas: Sequence[str], data: Any, options: Mapping[str, Any]) -> _Shared:
    """Parse the formulas, and clean the columns that they read."""
    family: Any = options["family"]
    order, weights = options["order"], options["weights"]
    _check_options(formulas, family, weights)
    identity = (family, options["link"]) == ("linear", "identity")
    link = Problem.link if identity else link_named(options["link"]).name
    if family == "linear" and link != Problem.link:
        raise ModelError(f'A linear model has no link, so link="{link}" would do nothing.')
    data = as_frame(data)
    found: dict[str, PartOf] = {}
    models = [
        parse_formula(with_parts_quoted(quote_names(one, data.columns), found)) for one in formulas
    ]
    if len(outcomes := dict.fromkeys(model.outcome.expr for model in models)) > 1:
        raise ModelError(f"The models must have the same outcome, but have {listing(outcomes)}.")
    relaxed = [_named_terms("nominal", options["nominal"], model, data, found) for model in models]
    scaled = _named_terms("scale", options["scale"], models[-1], data, found)
    random = [part.group for model in models for part in model.random]
    groups = {name: group_of(name, part, random) for name, part in found.items()}

    response = variables_of([models[0].outcome], data.columns)
    factors = [factor for model in models for factor in model.factors]
    factors += [factor for terms in (*relaxed, scaled) for term in terms for factor in term.factors]
    measured = variables_of([f for f in factors if not categorical_column(f)], data.columns)
    roles: dict[str, Role] = dict.fromkeys(response, "labels")
    for name in variables_of(factors, data.columns):
        read = found[name].variable if name in found else name
        if read in response and is_column(models[0].outcome):
            raise ModelError(f"The outcome {read!r} is also among the predictors.")
        roles[name] = "measure" if name in measured else "labels"
    for name, part in found.items():
        roles.pop(name, None)
        roles[part.variable] = "measure"
        roles |= {column: "group" for column in groups[name] if column not in roles}
    if family == "linear" and order is None:
        roles |= dict.fromkeys(response, "measure")
    for name in (name for model in models for part in model.random for name in part.group):
        if name in response:
            raise ModelError(f"The outcome {name!r} cannot also be a group.")
        roles.setdefault(name, "group")
    if weights is not None:
        roles[weights] = "measure"

    check_not_stacked(data, response, roles, random)
    # To list a category in `order` is to ask for it.
    ordered = response if order is not None and is_column(models[0].outcome) else ()
    missing = codes_by_column(options["missing"], data)
    survey = None if options["survey"] is None else SurveyColumns(options["survey"], data, missing)
    if survey and weights:
        raise ModelError("Give weights= for frequencies or survey= for sampling weights, not both.")
    cases = select_rows(data, roles, missing, weights, ordered, survey.wanted if survey else None)
    counts = cases.columns[weights] if weights else np.ones(len(cases.positions))
    counts = survey.counts(cases.positions) if survey else counts
    parts = {
        name: fit_part(part, groups[name], cases.columns, counts) for name, part in found.items()
    }
    for name, one in parts.items():
        cases.columns[name] = one.values(
            cases.columns[one.variable], [cases.columns[column] for column in one.group]
        )
    labels = value_labels(data, models[0].outcome.expr)
    outcome = _outcome(models[0].outcome, data, cases, family, order, labels, weights)
    labels = {code: text for code, text in labels.items() if code in outcome.categories}
    codes = {name: value_labels(data, name) for name in roles}
    return _Shared(
        cases, outcome, labels, link, weights, scaled, parts, variable_labels(data), codes,
        list(zip(formulas, models, relaxed, strict=True)), factors, survey, counts,
    )  # fmt: skip


def _designs(shared: _Shared, state: State) -> list[Design]:
    designs = [_assemble(*one, shared, state) for one in shared.models]
    if (survey := shared.survey) is None:
        return designs
    rows = shared.cases.positions
    models = [survey.weighted(one.problem, rows, one.groups) for one in designs]
    units = survey.design(rows, designs[-1].groups, models[-1])
    pairs = zip(designs, models, strict=True)
    return [replace(one, problem=model.problem, survey=units) for one, model in pairs]


def _check_options(formulas: Any, family: Any, weights: Any) -> None:
    if isinstance(formulas, str) or not isinstance(formulas, Sequence) or not formulas:
        raise ModelError("Give the formulas as a list, such as ['y ~ x', 'y ~ x + m'].")
    for formula in formulas:
        if not isinstance(formula, str):
            raise ModelError(
                f"A formula is text, such as 'y ~ x', not a {type(formula).__name__}. "
                "It comes before the data."
            )
    if family is not None and family not in get_args(Family):
        raise ModelError(f"family must be one of {listing(get_args(Family))}, not {family!r}.")
    if weights is not None and not isinstance(weights, str):
        raise ModelError("Give weights as the name of a column of frequencies.")


def _named_terms(
    option: str, names: Any, model: ParsedFormula, data: pd.DataFrame, parts: dict[str, PartOf]
) -> Terms:
    """The terms that an option names. A column that the formula has in C() stays so."""
    terms: list[Term] = []
    for name in () if names is None else as_list(names):
        if not isinstance(name, str):
            raise ModelError(f"Give {option} as a list of column names.")
        if name in data.columns:
            wrapped = [t for t in model.fixed if list(map(categorical_column, t.factors)) == [name]]
            terms += wrapped or [Term([Factor(name, eval_method="lookup")])]
        elif "," in name and "(" not in name:
            raise ModelError(f"{option} takes each column on its own, not joined as in {name!r}.")
        else:
            terms += parse_terms(f"0 + {with_parts_quoted(name, parts)}")
    return tuple(dict.fromkeys(terms))


def _n_observations(cases: CompleteCases, weights: str | None) -> float:
    return len(cases.positions) if weights is None else float(cases.columns[weights].sum())


def _outcome(
    factor: Factor,
    data: pd.DataFrame,
    cases: CompleteCases,
    family: Family | None,
    order: Sequence[Any] | None,
    labels: Mapping[Any, str],
    weights: str | None,
) -> Outcome:
    name, known = factor.expr, []
    if not is_column(factor):
        values = clean_column(evaluate(factor, cases.columns), name, "labels")
    elif isinstance(values := cases.columns[name], np.ndarray) and family != "linear":
        # Categories that only the dropped rows or the value labels have are reported as empty.
        absent = to_numbers(cases.missing.get(name, ()))
        known = [code for code in labels if not isinstance(code, str) and code not in absent]
        if len(values) < len(data):
            everyone = clean_column(data[name], name, "labels", cases.missing.get(name, ()))
            known += list(pd.unique(everyone[np.isfinite(everyone)]))
    if order is not None and name in data.columns:
        check_not_emptied(data[name], as_list(order))
    if weights is not None and order is None and family != "linear":
        check_not_shares(values, cases.columns[weights], name, weights)
    outcome = code_outcome(
        values,
        name,
        family=family,
        order=order,
        known=known,
        labels=labels,
        n_observations=_n_observations(cases, weights),
    )
    if outcome.categories and name in data.columns and data[name].dtype.kind == "b":
        return Outcome(outcome.family, outcome.y, tuple(map(bool, outcome.categories)))
    return outcome


def _assemble(
    formula: str, model: ParsedFormula, relaxed: Terms, shared: _Shared, state: State
) -> Design:
    cases, outcome, labels, link, weights, scaled, parts, names, codes, *_ = shared
    n_rows, ordinal = len(cases.positions), outcome.family == "ordinal"
    if relaxed and not ordinal:
        raise ModelError(f"nominal needs an ordinal outcome, but this model is {outcome.family}.")
    counts = None if weights is None else cases.columns[weights]
    # One matrix for both kinds of effect, so that factors get the contrasts they would have in
    # one formula. Thresholds stand in for the intercept, whether or not the formula has one.
    terms = dict.fromkeys((*((INTERCEPT,) if ordinal else ()), *model.fixed, *relaxed))
    coding, matrix = code_terms(
        tuple(sorted(terms, key=lambda term: term.degree)), cases.columns, n_rows, state
    )
    fixed = [term for term in coding.terms if term not in relaxed]
    columns, fixed_spans = _layout(coding, fixed[1:] if ordinal else fixed)
    nominal_columns, nominal_spans = _layout(coding, relaxed)
    width = len(columns) - (INTERCEPT in fixed and not ordinal)
    width += len(nominal_columns) * (len(outcome.categories) - 1)
    if width > limits.MAX_COLUMNS:
        raise LimitError(
            f"With an effect per threshold for {listing(nominal_spans)}, the model needs {width:,} "
            f"columns, and the limit is {limits.MAX_COLUMNS}. Merge categories or levels."
        )
    if INTERCEPT in terms:
        constant = "the thresholds" if ordinal else "the intercept"
        check_rank(matrix[:, 1:], coding.names[1:], constant=constant)
    else:
        check_rank(matrix, coding.names, constant=None)

    scale_coding, scale = _scale(scaled, cases, state, width) if scaled else (None, None)
    coded = code_groups(model.random, cases.columns, n_rows, counts, state)
    groups = tuple(group for group, _ in coded)
    codings = (coding, scale_coding, *(own for group in groups for own in group.codings))
    predictors = tuple(dict.fromkeys(name for own in codings if own for name in own.variables))
    variables = [*variables_of([model.outcome], cases.columns), *predictors]
    variables += [name for group in groups for name in group.variables]
    problem = Problem(
        family=outcome.family,
        y=outcome.y,
        x=coding.select(matrix, columns),
        factors=tuple(factor for _, factor in coded),
        link=link,
        weights=counts,
        nominal=coding.select(matrix, nominal_columns) if relaxed else None,
        scale=scale,
    )
    for group, factor in coded:
        check_not_fixed(problem, factor, group.terms, group.name)
    return Design(
        formula=formula,
        problem=problem,
        outcome=model.outcome.expr,
        categories=outcome.categories,
        empty_categories=outcome.empty_categories,
        category_labels=labels,
        columns=columns,
        terms=fixed_spans,
        nominal_columns=nominal_columns,
        nominal_terms=nominal_spans,
        groups=groups,
        predictors=predictors,
        variables=tuple(dict.fromkeys(variables if weights is None else [*variables, weights])),
        weights=weights,
        cases=cases,
        coding=coding,
        scale_coding=scale_coding,
        scale_origin=np.zeros(0),
        survey=None,
        parts={name: part for name, part in parts.items() if name in predictors},
        variable_labels={name: names[name] for name in cases.columns if name in names},
        value_labels=codes,
    )


def _scale(terms: Terms, cases: CompleteCases, state: State, width: int) -> tuple[Coding, Floats]:
    """The coding of the scale of a model with `width` other columns, and its matrix."""
    coding, matrix = code_terms((INTERCEPT, *terms), cases.columns, len(cases.positions), state)
    check_rank(matrix := matrix[:, 1:], coding.names[1:], constant="the link's own scale")
    if (width + 1) * len(coding.names) > 2 * limits.MAX_COLUMNS:
        raise LimitError(
            f"With {matrix.shape[1]} columns in scale=, the model may have "
            f"{2 * limits.MAX_COLUMNS // len(coding.names) - 1} others, and has {width}."
        )
    return coding, matrix


def _scale_origin(matrix: Floats, counts: Floats) -> Floats:
    """Where the error's SD is fixed: at zero, or at the mean of a number that is far from zero.

    Else every coefficient would carry the uncertainty of reaching a row such as one of age zero.
    """
    mean = np.average(matrix, axis=0, weights=counts)
    far = mean**2 > _FAR**2 * np.average((matrix - mean) ** 2, axis=0, weights=counts)
    return np.where(far & ~np.isin(matrix, (0, 1)).all(axis=0), mean, 0.0)


def _layout(
    coding: Coding, terms: Sequence[Term]
) -> tuple[tuple[str, ...], dict[str, tuple[int, ...]]]:
    """The names of these terms' columns, and each term's positions among them."""
    names: list[str] = []
    spans = {}
    for term in terms:
        own = [coding.names[at] for at in coding.spans[coding.terms.index(term)]]
        spans[term_name(term)] = tuple(range(len(names), len(names) + len(own)))
        names += own
    return tuple(names), spans

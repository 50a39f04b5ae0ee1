"""The words that tables and figures put in the place of a model's names and codes."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from formulaic.parser.types import Term

from latentscale.arrays import Floats
from latentscale.data.columns import as_list
from latentscale.data.design import Design
from latentscale.data.expressions import evaluable
from latentscale.errors import ModelError
from latentscale.messages import listing, plain

_BETWEEN_FACTORS = re.compile(r":(?![^\[]*\])(?![^(]*\))")
_FACTOR = re.compile(r"(?:C\(`?(.+?)`?(?:,.*)?\)|(.+?))(?:\[(?:([TSHD])\.)?(.*)\])?", re.DOTALL)
_NAME = re.compile(r"`([^`]+)`|[^\W\d][\w.]*(?![\w.(])")
_FORMS = {
    r"I\((.+?) ?\*\* ?2\)": "{}²",
    r"I\((.+)\)": "{}",
    r"center\(([^,]+)\)": "{} (centred)",
    r"scale\(([^,]+)\)": "{} (standardised)",
}
_BASIS = re.compile(r"(poly|bs|cr|cs|cc)\((.+?)(?:,.*)?\)")
_CONTRASTS = {"S": "against the mean", "H": "Helmert contrast", "D": "against the level before"}


class Coded(NamedTuple):
    """One factor of a column's name: `C(arm)[T.2]` is ("arm", "T", "2")."""

    name: str
    coding: str = ""
    level: str | None = None


@dataclass(frozen=True)
class Labels:
    """What is needed of a design to name its parts, in the plain types that `attrs` can hold."""

    variables: dict[str, str] = field(default_factory=dict)
    """Each one's label, or else its name."""
    values: dict[str, dict[str, str]] = field(default_factory=dict)
    parts: dict[str, list[str]] = field(default_factory=dict)
    steps: dict[str, list[str]] = field(default_factory=dict)
    """The two codes of each number that is a factor in all but name, as 1 = yes and 2 = no is."""
    numbers: list[str] = field(default_factory=list)
    """The predictors that are measurements, and not factors."""
    references: dict[str, str] = field(default_factory=dict)
    """The level that each factor's others are set against."""
    outcome: str = ""
    categories: list[str] = field(default_factory=list)
    own: dict[str, str] = field(default_factory=dict)
    """The user's labels, which come first."""

    @classmethod
    def of(cls, design: Design, own: Mapping[str, str] | None = None) -> Self:
        given = design.value_labels | {design.outcome: design.category_labels}
        values = {name: _value_texts(labels) for name, labels in given.items() if labels}
        steps = dict(_steps(design))
        return cls(
            {
                name: design.variable_labels.get(name, "").strip() or name
                for name in design.variables
            },
            values,
            {name: [one.kind, one.variable, one.group[-1]] for name, one in design.parts.items()},
            steps,
            [name for name in design.predictors if not design.is_factor(name)],
            {name: low for name, (low, _) in steps.items()} | dict(_references(design)),
            design.outcome,
            [str(plain(category)) for category in design.categories],
        ).with_own(own)

    def with_own(self, labels: Mapping[str, str] | None) -> Self:
        if not isinstance(labels, Mapping | None):
            raise ModelError('labels is a dict, such as {"age": "Age in years"}.')
        return replace(self, own={str(k): str(v) for k, v in (labels or {}).items()})

    def variable(self, name: str) -> str:
        """A variable, or an expression such as `I(age**2)`."""
        if name in self.own:
            return self.own[name]
        if part := self.parts.get(name):
            return f"{self.variable(part[1])} ({part[0]} {self.variable(part[2])})"
        if name in self.variables:
            return self.variables[name]
        for form, text in _FORMS.items():
            if found := re.fullmatch(form, name):
                return text.format(self.variable(found[1]))
        known = self.variables | self.own
        return _NAME.sub(lambda one: known.get(one[1] or one[0], one[0]), name)

    def value(self, name: str, code: Any) -> str:
        """One of a variable's values."""
        return self.values.get(name, {}).get(text := _text(code), text)

    def contrast(self, names: list[str], text: str) -> str:
        """`2 - 1` as "drug vs placebo". With several variables, each side has a level of each."""

        def side(levels: str) -> str:
            own = levels.split(" ") if names[1:] else [levels]
            return ", ".join(map(self.value, names, own)) if len(own) == len(names) else levels

        sides = re.fullmatch(r"(?:\((.+ - .+)\)|(.+?)) - (?:\((.+ - .+)\)|(.+))", text)
        return " vs ".join(map(side, filter(None, sides.groups()))) if sides else text

    def pieces(self, column: str) -> list[Coded]:
        """The factors of a column or a term."""
        found = []
        for factor in [column] if column in self.variables else _BETWEEN_FACTORS.split(column):
            if factor in self.steps:
                found.append(Coded(factor, "T", self.steps[factor][1]))
            elif factor in self.variables or (parsed := _FACTOR.fullmatch(factor)) is None:
                found.append(Coded(factor))
            else:
                found.append(Coded(parsed[1] or parsed[2], parsed[3] or "", parsed[4]))
        return found

    def piece(self, one: Coded, *, against: bool = False) -> str:
        """With `against`, a level also names its reference."""
        if one.level is None:
            return self.variable(one.name)
        if basis := _BASIS.fullmatch(one.name):
            kind = "degree" if basis[1] == "poly" else "spline term"
            return f"{self.variable(basis[2])}, {kind} {one.level}"
        name, level = self.variable(one.name), self.value(one.name, one.level)
        if one.coding in _CONTRASTS:
            return f"{name}: {level} ({_CONTRASTS[one.coding]})"
        if not one.coding:  # the level's own value, and no contrast
            return f"{name} = {level}"
        return f"{name}: {level}" + (f" vs {self.reference(one.name)}" if against else "")

    def reference(self, name: str) -> str:
        return self.value(name, self.references.get(name, "the first level"))

    def column(self, column: str, *, against: bool = False) -> str:
        """`C(arm)[T.2]:age` as "Treatment: drug × Age in years"."""
        if column in self.own and column not in self.steps:
            return self.own[column]
        return " × ".join(self.piece(one, against=against) for one in self.pieces(column))

    def term(self, term: str) -> str:
        """All of a term's columns together."""
        return self.own.get(term) or " × ".join(self.variable(p.name) for p in self.pieces(term))

    def category(self, code: Any) -> str:
        return self.value(self.outcome, code)

    @property
    def thresholds(self) -> list[str]:
        """Each by the categories on either side."""
        pairs = pairwise(map(self.category, self.categories))
        between = " | " if self.values.get(self.outcome) else "|"
        return [between.join(pair) for pair in pairs if self.categories[2:]]

    def sums(self, category: Any) -> tuple[Floats, list[str]]:
        """A row of weights that sums some categories, given by code or by label, and their codes.

        By default that is a binary outcome's event, and otherwise each category has its own row.
        """
        codes, each = self.categories, np.eye(len(self.categories))
        if category is None:
            return (each[1:], codes[1:]) if len(codes) == 2 else (each, [])
        places = {name: at for at, code in enumerate(codes) for name in (self.category(code), code)}
        wanted = [str(plain(one)) for one in as_list(category)]
        if not wanted or set(wanted) - set(places):
            raise ModelError(f"category must be among {listing(places, 30)}, not {category!r}.")
        chosen = sorted({places[one] for one in wanted})
        return each[chosen].sum(axis=0, keepdims=True), [codes[at] for at in chosen]

    def event(self, categories: list[Any]) -> str:
        """That the outcome is in one of these, to follow "the probability of"."""
        plain_yes = [*map(self.category, categories)] in (["True"], ["1"])
        if plain_yes and self.categories in (["False", "True"], ["0", "1"]):
            return self.quoted_outcome
        return f"{self.quoted_outcome} = {' or '.join(map(self.category, categories))}"

    @property
    def quoted_outcome(self) -> str:
        """As in a sentence, where a label needs quotation marks."""
        text = self.variable(self.outcome)
        return text if text == self.outcome else f"“{text}”"

    @property
    def upward(self) -> str:
        """What a positive coefficient makes more likely."""
        if len(self.categories) == 2:
            return self.event(self.categories[1:])
        return f"a higher category of {self.quoted_outcome}"

    def direction(self) -> str:
        """The outcome, and which way is up."""
        name, own = self.quoted_outcome, [*map(self.category, self.categories)]
        if len(own) == 2:
            return f"{name} (the event is {own[1]}, against {own[0]})"
        return f"{name}, from {own[0]} (lowest) to {own[-1]} (highest)" if own else name


def _text(code: Any) -> str:
    """A code as it is named, or a measurement to as many digits as a reader needs."""
    if isinstance(value := plain(code), float):
        return np.format_float_positional(value, 4, fractional=False, trim="-")
    return str(value)


def _value_texts(labels: Mapping[Any, str]) -> dict[str, str]:
    """An empty label gives way to its code, and one that two codes share is followed by it."""
    texts = {_text(code): label.strip() or _text(code) for code, label in labels.items()}
    counts = Counter(texts.values())
    return {code: text if counts[text] == 1 else f"{text} ({code})" for code, text in texts.items()}


def _steps(design: Design) -> Iterator[tuple[str, list[str]]]:
    for name in design.predictors:
        values = design.cases.columns[name]
        if isinstance(values, np.ndarray) and name in design.columns and design.is_factor(name):
            low, high = float(values.min()), float(values.max())
            if high - low == 1 and (low != 0 or design.value_labels.get(name)):
                yield name, [_text(low), _text(high)]


def _references(design: Design) -> Iterator[tuple[str, str]]:
    """The one level of each factor that has no column."""
    for coding in (one for one in design.codings if one.spec):
        assert coding.spec is not None
        levels = {one.expr: state.levels for one, state in coding.spec.factor_contrasts.items()}
        pieces = [one for column in coding.names for one in Labels().pieces(column)]
        for factor in (factor for term in coding.terms for factor in term.factors):
            name = Labels().pieces(factor.expr)[0].name
            shown = {one.level for one in pieces if one.name == name and one.coding == "T"}
            own = levels.get(evaluable(Term([factor])).factors[0].expr, ()) if shown else ()
            yield from ((name, str(level)) for level in own if str(level) not in shown)


def model_names(given: Sequence[str] | None, default: list[str]) -> list[str]:
    """The user's names for some models, or else the `default` ones."""
    names = default if given is None else list(map(str, as_list(given)))
    if len(names) != len(default):
        raise ModelError(f"Give {len(default)} names, one for each, and not {len(names)}.")
    return names

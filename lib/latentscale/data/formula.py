"""Split a formula at its `(terms | group)` parts. formulaic parses the pieces."""

import builtins
import re
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from keyword import iskeyword
from typing import Any
from unicodedata import is_normalized

from formulaic import Formula, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser, DefaultOperatorResolver
from formulaic.parser.types import Factor, Operator, Term
from formulaic.transforms import TRANSFORMS

from latentscale import limits
from latentscale.data.expressions import (
    QUOTED,
    as_written,
    is_column,
    names_in,
    with_own_names,
    with_safe_names,
)
from latentscale.errors import LimitError, ModelError
from latentscale.messages import first_line

Terms = tuple[Term, ...]

INTERCEPT = Term([Factor("1", eval_method="literal")])

_CATEGORICAL = re.compile(r"C\((?:`([^`]+)`|(\w+))\s*[,)]")
_NAME = re.compile(rf"{QUOTED.pattern}|([^\W\d]\w*(?:\.\w+)*)")
_HABITS_FROM_R = {
    r"^factor\((.*)\)": r"write C(\1)",
    r"\^": "write a power with **, as in I(x**2)",
    r"^offset\(": "offsets are not supported",
    r"^cbind\(": "give one row per outcome value, with its count in weights",
}


class _Bounded(DefaultOperatorResolver):
    """formulaic's operators, refusing arithmetic that it would drop, or take minutes over."""

    formed = 0

    @property
    def operators(self) -> list[Operator]:
        operators = super().operators
        for operator in operators:
            if operator.arity == 2 and operator.symbol in ("*", ":", "/", "in", "**", "^", "-"):
                operator._to_terms = partial(self._apply, operator.symbol, operator._to_terms)
        return operators

    def _apply(self, symbol: str, operation: Any, left: Any, right: Any) -> Any:
        if symbol == "-":
            _check_removes(left, right)
            return operation(left, right)
        if symbol in ("*", ":", "**", "^"):
            _check_not_squared(left, right if symbol in "*:" else left)
        if symbol in ("**", "^") and (power := str(next(iter(right), ""))).isdecimal():
            terms = operation(left, right) if int(power) < 2 else left
            for _ in range(min(int(power), len(left)) - 1):  # merging repeats at every step
                terms = self.operator_table[":"][0].to_terms(terms, left)
            return terms
        self.formed += len(left) * len(right)
        if self.formed > limits.MAX_TERMS:
            raise LimitError(
                f"The formula multiplies out to over {limits.MAX_TERMS:,} terms, and a model takes "
                f"{limits.MAX_COLUMNS} columns. Name the interactions that you need."
            )
        return operation(left, right)


def _check_removes(left: Container[Term], right: Iterable[Term]) -> None:
    """A formula's minus removes a term, where Stata's and Python's subtract."""
    removed = [term for term in right if term != INTERCEPT]
    if removed and not any(term in left for term in removed):
        name = with_own_names(term_name(removed[0]))
        raise ModelError(
            f"In a formula, a minus removes a term, but {name} is not among the terms before it. "
            f"Write a difference inside I(), as in I(x - {name})."
        )


def _check_not_squared(left: Iterable[Term], right: Iterable[Term]) -> None:
    """A formula's product drops a repeated factor, where Stata's and Python's square it."""
    for one, others in ((list(left), right), (list(right), left)):
        if len(one) == 1 and any(set(one[0].factors) <= set(other.factors) for other in others):
            name = with_own_names(" * ".join(factor.expr for factor in one[0].factors))
            square = name if len(one[0].factors) == 1 else f"({name})"
            raise ModelError(
                f"In a formula, crossing {name} with itself adds nothing. Write a square as "
                f"I({square}**2)."
            )


@dataclass(frozen=True)
class RandomPart:
    """One `(terms | group)`. `group` has several columns for `a:b`; `||` is `independent`."""

    terms: Terms
    group: tuple[str, ...]
    independent: bool


@dataclass(frozen=True)
class ParsedFormula:
    """The outcome, the fixed terms and the random parts, with `a/b` written out."""

    outcome: Factor
    fixed: Terms
    random: tuple[RandomPart, ...]

    @property
    def factors(self) -> list[Factor]:
        """What the fixed and random terms are products of."""
        terms = (*self.fixed, *(term for part in self.random for term in part.terms))
        return [factor for term in terms for factor in term.factors]


@lru_cache(maxsize=256)
def parse_formula(formula: str) -> ParsedFormula:
    """Parse a formula in the notation of lme4."""
    sides = _split(formula, "~")
    if len(sides) != 2 or not all(side.strip() for side in sides):
        raise ModelError(f"Write the formula as 'outcome ~ predictors', not as {formula!r}.")
    outcome = parse_terms(f"0 + {sides[0]}")
    if len(outcome) != 1 or len(outcome[0].factors) != 1 or outcome[0] == INTERCEPT:
        raise ModelError(f"A model has one outcome, but the formula has {sides[0].strip()!r}.")

    fixed, random = [], []
    for summand in _split(sides[1], "+"):
        head, *removed = _split(summand, "-")
        parts = _random_parts(head.strip())
        random += parts
        fixed.append("-".join(["", *removed]) if parts else summand)
        if not summand.strip():
            raise ModelError(f"The formula {formula!r} has a '+' with no term beside it.")
    terms = parse_terms("+".join(part for part in fixed if part) or "1")
    return ParsedFormula(outcome[0].factors[0], terms, tuple(random))


@lru_cache(maxsize=256)
def parse_terms(text: str) -> Terms:
    """Parse one side of a formula that has no random part."""
    if "|" in QUOTED.sub("", text) and not re.search(r"\w\([^()]*\||\{[^{}]*\||\w\(\(", text):
        raise ModelError(
            f"Cannot read {text.strip()!r}: add each random part in its own parentheses, "
            "as in 'y ~ x + (1 | group)'."
        )
    if any(summand.strip() == "." for part in _split(text, "+") for summand in _split(part, "-")):
        raise ModelError("Cannot read '.' as all the other columns: name each predictor.")
    try:
        parser = DefaultFormulaParser(operator_resolver=_Bounded())
        parsed = Formula(with_safe_names(text.strip()), _parser=parser)
    except (RecursionError, MemoryError):  # as Python's parser reports too deep an expression
        raise LimitError(
            f"The term {text.strip()[:40]}... is too long. Make it a column of the data."
        ) from None
    except (FormulaicError, SyntaxError, ValueError, AttributeError) as error:
        raise ModelError(
            f"Cannot read {text.strip()!r} in the formula: {with_own_names(first_line(error))} "
            "Names with spaces or symbols go in back-quotes, as in `net income`."
        ) from error
    if not isinstance(parsed, SimpleFormula):
        raise ModelError(f"Cannot read {text.strip()!r} as a sum of terms.")
    terms = tuple(map(as_written, parsed))
    for factor in (factor for term in terms for factor in term.factors if not is_column(factor)):
        for pattern, advice in _HABITS_FROM_R.items():
            if match := re.search(pattern, QUOTED.sub("...", factor.expr)):
                raise ModelError(f"Cannot use {factor.expr}: {match.expand(advice)}.")
    return terms


def quote_names(formula: str, columns: Container[str]) -> str:
    """Back-quote columns like `net.income` or `class`, which Python would misread."""

    def quote(found: re.Match[str]) -> str:
        name = found[1] or ""
        plain = name.isidentifier() and not iskeyword(name) and is_normalized("NFKC", name)
        return found[0] if plain or not name or name not in columns else f"`{name}`"

    return _NAME.sub(quote, formula)


def categorical_column(factor: Factor) -> str | None:
    """The column in `C(column)`, if the factor is of that form."""
    match = None if is_column(factor) else _CATEGORICAL.match(factor.expr)
    return match and (match[1] or match[2])


def variables_of(factors: Iterable[Factor], columns: Container[str]) -> list[str]:
    """The columns that the factors read. A name like `scale` counts only if it is in `columns`."""
    found = []
    for factor in factors:
        if is_column(factor):
            found.append(factor.expr)
        elif factor.eval_method is Factor.EvalMethod.PYTHON:
            found += [
                name
                for name in names_in(factor.expr)
                if name in columns or not (name in TRANSFORMS or hasattr(builtins, name))
            ]
    return list(dict.fromkeys(found))


def _random_parts(text: str) -> list[RandomPart]:
    """The parts that `(terms | groups)` stands for; none for any other summand."""
    if list(_outside_brackets(text)) != [0] or not text.startswith("("):
        return []
    terms, *rest = _split(text[1:-1], "|")
    if not rest:
        return []
    if rest[:-1] not in ([], [""]) or not terms.strip() or not rest[-1].strip():
        raise ModelError(f"Write the random part {text} as (terms | group) or (terms || group).")
    groups = parse_terms(f"0 + {rest[-1]}")
    if not groups or not all(is_column(factor) for group in groups for factor in group.factors):
        raise ModelError(f"In {text}, the group must be a column, or columns joined by / or :.")
    if not parse_terms(terms):
        raise ModelError(f"The random part {text} has no terms.")
    return [
        RandomPart(parse_terms(terms), tuple(f.expr for f in group.factors), len(rest) == 2)
        for group in groups
    ]


def _split(text: str, separator: str) -> list[str]:
    """Split at a character wherever it is outside brackets and quotes."""
    cuts = [at for at in _outside_brackets(text) if text[at] == separator]
    return [text[start + 1 : stop] for start, stop in zip([-1, *cuts], [*cuts, None], strict=True)]


def _outside_brackets(text: str) -> Iterator[int]:
    """Positions that no bracket or quote encloses. An opening bracket is outside itself."""
    depth = 0
    for at, character in enumerate(QUOTED.sub(lambda match: "`" * len(match[0]), text)):
        if depth == 0 and character != "`":
            yield at
        depth += (character in "([{") - (character in ")]}")
        if depth < 0:
            break
    if depth:
        raise ModelError(f"The brackets in {text.strip()!r} do not match.")


def term_name(term: Term) -> str:
    """A term as results name it: `Intercept`, `temp`, `X:W`."""
    return "Intercept" if term == INTERCEPT else ":".join(factor.expr for factor in term.factors)

"""A formula's Python expressions, in a form that formulaic evaluates as they are meant.

formulaic makes a back-quoted name into an identifier by dropping its symbols, so that `a (%)` and
`a ($)` become one. It is given safe names instead, which spell out every character.
"""

import ast
import keyword
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from formulaic.parser.types import Factor, Term

QUOTED = re.compile(r"`[^`]*`|'[^']*'|\"[^\"]*\"")
_SAFE = re.compile(r"_q((?:[0-9a-f]{2})+)_q")


def safe_name(name: str) -> str:
    """An identifier that stands for this column and no other."""
    plain = name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
    return name if plain else _spelt_out(name)


def with_safe_names(text: str) -> str:
    """`text` with a safe name for each back-quoted one."""

    def safe(quoted: re.Match[str]) -> str:
        name = quoted[0][1:-1]
        return _spelt_out(name) if quoted[0][0] == "`" and name else quoted[0]

    return QUOTED.sub(safe, text)


def with_own_names(text: str, quote: str = "`") -> str:
    """The way back."""
    return _SAFE.sub(lambda safe: f"{quote}{bytes.fromhex(safe[1]).decode()}{quote}", text)


def is_column(factor: Factor) -> bool:
    """Whether the factor is a column as it stands, rather than an expression or a number."""
    return factor.eval_method is Factor.EvalMethod.LOOKUP


def as_written(term: Term) -> Term:
    """A term that was parsed `with_safe_names`, under the user's names."""
    return Term(
        Factor(with_own_names(f.expr, "" if is_column(f) else "`"), eval_method=f.eval_method)
        for f in term.factors
    )


def evaluable(term: Term) -> Term:
    """The term for formulaic to evaluate on `safe_columns`, with `counted` as `_counted`."""
    return Term(
        Factor(source(f.expr), eval_method="python")
        if f.eval_method is Factor.EvalMethod.PYTHON
        else Factor(safe_name(f.expr) if is_column(f) else f.expr, eval_method=f.eval_method)
        for f in term.factors
    )


def safe_columns(columns: Mapping[str, Any]) -> dict[str, Any]:
    return {safe_name(name): values for name, values in columns.items()}


@lru_cache(maxsize=1024)
def source(expression: str) -> str:
    """The expression with safe names, and with conditions counted as 0 and 1 in sums."""
    tree = _parse(expression)
    for node in list(ast.walk(tree)):
        match node:
            case ast.Name():
                node.id = safe_name(with_own_names(node.id, ""))
            case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=str(name))]):
                node.args = [ast.Constant(safe_name(name))]
            case ast.BinOp(op=ast.Add() | ast.Sub()) if _may_be_condition(node.left):
                node.left = ast.Call(ast.Name("_counted"), [node.left], [])
            case ast.UnaryOp(op=ast.USub()) if _may_be_condition(node.operand):
                node.operand = ast.Call(ast.Name("_counted"), [node.operand], [])
    return ast.unparse(tree)


@lru_cache(maxsize=1024)
def names_in(expression: str) -> tuple[str, ...]:
    """The names in an expression, but for the functions that it calls."""
    nodes = list(ast.walk(_parse(expression)))
    functions = [node.func for node in nodes if isinstance(node, ast.Call)]
    names = []
    for node in nodes:
        match node:
            case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=str(name))]):
                names.append(name)
            case ast.Name(id=name) if node not in functions:
                names.append(with_own_names(name, ""))
    return tuple(names)


def counted(values: Any) -> Any:
    """Conditions as 0 and 1, as in R and Stata. In NumPy, True + True is True."""
    return (
        values * 1
        if isinstance(values, pd.Series | np.ndarray) and values.dtype == bool
        else values
    )


def _spelt_out(name: str) -> str:
    return f"_q{name.encode().hex()}_q"


def _parse(expression: str) -> ast.Expression:
    return ast.parse(with_safe_names(expression).strip(), mode="eval")


def _may_be_condition(node: ast.expr) -> bool:
    """Columns are never truth values by the time that they are evaluated, and nor is a sum."""
    is_sum = isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub)
    return not (is_sum or isinstance(node, ast.Name | ast.Constant))

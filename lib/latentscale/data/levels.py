"""Checks on the dummies that factors would make, before any is made."""

import re
from collections.abc import Mapping
from itertools import product
from math import prod

import numpy as np
import pandas as pd
from formulaic.parser.types import Factor, Term

from latentscale import limits
from latentscale.data.columns import Column
from latentscale.data.expressions import is_column
from latentscale.data.formula import INTERCEPT, Terms, categorical_column, term_name
from latentscale.errors import DataError, LimitError
from latentscale.messages import listing, plain, quoted

_BASIS_SIZE = re.compile(r"(?:bs|cc|cr|cs|poly)\([^,]*, (?:df=|degree=)?(\d+)")
_INSTEAD = "An identifier belongs in a random part, as in (1 | id); otherwise merge rare levels."


def check_levels(terms: Terms, columns: Mapping[str, Column], n_rows: int) -> None:
    """Refuse a constant factor, too many dummies, and an interaction with an empty cell."""
    widths = {}
    for term in terms:
        width = int(term != INTERCEPT)
        for factor in term.factors:
            if basis := _BASIS_SIZE.match(factor.expr):
                width *= int(basis[1])
            if (name := _coded_column(factor, columns)) is None:
                continue
            levels = pd.unique(columns[name])
            if len(levels) == 1:
                raise DataError(
                    f"The term {factor.expr} is constant in the rows used: it is always "
                    f"{listing(levels)}. Remove it."
                )
            width *= len(levels) - 1
        widths[term_name(term)] = width
    widest = max(widths, key=widths.__getitem__)
    check_width(widths[widest], f"The term {widest}")
    check_width(sum(widths.values()), f"With the term {widest}, the model")
    if widths[widest] >= max(n_rows - 1, 2) and n_rows > 20:
        raise LimitError(f"The term {widest} has a level for each row. {_INSTEAD}")
    if n_rows * sum(widths.values()) > limits.MAX_CELLS:
        raise LimitError(
            f"With the term {widest}, the design has {n_rows:,} rows by {sum(widths.values()):,} "
            f"columns, and the limit is {limits.MAX_CELLS:,} cells. {_INSTEAD}"
        )
    for term in terms:
        _check_cells(term, columns)


def check_width(width: int, subject: str) -> None:
    """Refuse more columns than the limit."""
    if width > limits.MAX_COLUMNS:
        raise LimitError(
            f"{subject} needs at least {width:,} columns, and the limit is "
            f"{limits.MAX_COLUMNS}. {_INSTEAD}"
        )


def _coded_column(factor: Factor, columns: Mapping[str, Column]) -> str | None:
    """The column that a factor makes dummies of, if it does."""
    if is_column(factor):
        return None if isinstance(columns[factor.expr], np.ndarray) else factor.expr
    return categorical_column(factor)


def _check_cells(term: Term, columns: Mapping[str, Column]) -> None:
    names = list(dict.fromkeys(filter(None, (_coded_column(f, columns) for f in term.factors))))
    if len(names) < 2:
        return
    cells = pd.MultiIndex.from_arrays([columns[name] for name in names]).unique()
    levels = [cells.unique(at) for at in range(len(names))]
    if len(cells) < prod(map(len, levels)):
        empty = next(cell for cell in product(*levels) if cell not in cells)
        where = " and ".join(f"{n} = {plain(v)!r}" for n, v in zip(names, empty, strict=True))
        raise DataError(
            f"No row has {where}, so the term {term_name(term)} cannot be estimated in full. Write "
            f"interaction({', '.join(map(quoted, names))}) in place of these factors and their "
            "product, for an effect of each combination that occurs."
        )

"""Telling a stack of completed data sets from one large sample, by its repeated rows.

A column that numbers the sets cuts the rows into equal parts, which agree in all but the cells that
were imputed. The waves of a panel are equal parts too, but its outcome changes from one to the
next, or the model knows of the waves or of the persons.
"""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from latentscale import limits
from latentscale.arrays import Floats, Ints
from latentscale.errors import DataError

_SET_NUMBERS = (".imp", "_mi_m", "Imputation_", "_Imputation_")
"""What mice, Stata, SPSS and SAS call the column that numbers the data sets."""
_SUGGESTIVE = re.compile(r"imput|^[\W_]*(imp|mi|mj)(\b|_|\d|n|id)", re.IGNORECASE)
_MOST_ROWS = 2000  # of a set, that are compared
_FEWEST_ROWS = 20  # in a set, under which rows can agree by chance
_OTHER_COLUMNS = 30  # that are compared, besides the model's
_FINE = 20  # distinct values, of which the same one seldom comes up twice by chance


def check_not_stacked(
    data: pd.DataFrame,
    outcome: Sequence[str],
    used: Collection[str],
    groups: Sequence[tuple[str, ...]],
) -> None:
    """Refuse to take several data sets for one, in a model with these columns and groups."""
    single = [name for name, count in Counter(data.columns).items() if count == 1]
    if not (outcome and len(data) and set(used) <= set(single)):
        return  # which has its own message
    others = [name for name in single if name not in used]
    levels = {str(name or f"level_{at}"): at for at, name in enumerate(data.index.names)}
    numbered = others + [name for name in levels if len(levels) > 1 or data.index.name]

    @cache
    def numbers(name: str) -> Floats:
        return _numbers(data[name] if name in single else data.index.get_level_values(levels[name]))

    for name in (name for name in numbered if name not in used):
        if name in _SET_NUMBERS:
            stacked = len(np.unique(numbers(name))) > 1
        elif stacked := (rows := _equal_parts(numbers(name))) is not None:
            columns = {
                one: numbers(one) for one in (*used, *others[:_OTHER_COLUMNS]) if one != name
            }
            stacked = _repeats(columns, rows, outcome[0], groups, bool(_SUGGESTIVE.search(name)))
        if stacked:
            first = "" if name in single else "Make it a column with reset_index(). "
            raise DataError(
                f"{'Column' if name in single else 'The index'} {name!r} numbers several imputed "
                f'data sets, whose rows repeat. {first}Pool them with imputations="{name}", or '
                "drop it to fit all the rows as one sample."
            )


def _numbers(column: pd.Series | pd.Index) -> Floats:
    """Numbers that are equal where the column's values are; NaN for a gap."""
    if column.dtype in (float, int, bool):
        return column.to_numpy(float)
    mixed = pd.api.types.infer_dtype(column).startswith(("mixed", "unknown"))  # as lists are
    codes = pd.factorize(column.astype(str) if mixed else column)[0]
    return np.where(codes < 0, np.nan, codes)


def _equal_parts(numbers: Floats) -> Ints | None:
    """(m, n) the rows of each value, if they could be those of m data sets."""
    size = np.count_nonzero(numbers == numbers[0])
    if (
        size < _FEWEST_ROWS
        or len(numbers) % size
        or not 1 < len(numbers) // size <= limits.MAX_IMPUTATIONS + 1
    ):
        return None
    rows = np.argsort(numbers, kind="stable").reshape(-1, size)
    first, last = numbers[rows[:, 0]], numbers[rows[:, -1]]
    return rows if (first == last).all() and np.diff(first).all() else None


def _repeats(
    columns: Mapping[str, Floats],
    rows: Any,
    outcome: str,
    groups: Sequence[tuple[str, ...]],
    suggestive: bool,
) -> bool:
    """Whether these parts have the same rows, but for some cells."""
    for values in columns.values():  # an identifier puts sets that were sorted apart in one order
        first, last = values[rows[0]], values[rows[-1]]
        if (first[:9] != last[:9]).any() and math.isclose(first.sum(), last.sum()):
            own = np.sort(values[rows])
            if (own == own[0]).all() and np.diff(own[0]).all():
                rows = np.take_along_axis(rows, np.argsort(values[rows]), 1)
                break
    cells = {name: values[rows[:, :_MOST_ROWS]] for name, values in columns.items()}
    agree = {
        name: ((own == own[-1]) | np.isnan(own)).all(axis=0).mean()
        for name, own in cells.items()
        if np.count_nonzero(np.diff(own[-1]) ** 2 > 0) >= _FEWEST_ROWS / 4
    }
    partly = [name for name, share in agree.items() if 0.2 < share < 1]
    # Clusters of several rows repeat their own columns in any part of them.
    of_rows = (agree[name] for name in agree if np.mean(np.diff(cells[name][-1]) ** 2 > 0) > 0.3)
    if suggestive and (1 in of_rows or (partly and len(rows) > 4)):
        return True
    if not partly or (same := agree.get(outcome, 0)) < 0.3:
        return False
    for group in groups:  # whose clusters are the persons of a panel
        persons = np.stack([cells[name] for name in group], axis=-1)
        if (persons == persons[0]).all() and len(np.unique(persons[0], axis=0)) == len(persons[0]):
            return False
    fine = any(len(np.unique(cells[name])) > _FINE and agree[name] < 0.99 for name in partly)
    changed = [
        share for name, share in agree.items() if len(np.unique(cells[name])) < cells[name].size
    ]
    return same == 1 or fine or (len(rows) > 2 and len(partly) > 1 and min(changed) > 0.5)

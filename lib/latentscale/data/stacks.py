"""Telling a stack of completed data sets from one large sample, by its repeated rows.

A column that numbers the sets cuts the rows into equal parts, which agree in all but the cells that
were imputed. The waves of a panel are equal parts too, but its outcome changes from one to the
next, or the model knows of the waves or of the persons.
"""

import re
from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pandas as pd

from latentscale import limits
from latentscale.arrays import Ints
from latentscale.errors import DataError

_SET_NUMBERS = (".imp", "_mi_m", "Imputation_", "_Imputation_")
"""What mice, Stata, SPSS and SAS call the column that numbers the data sets."""
_SUGGESTIVE = re.compile(r"imput|^[\W_]*(imp|mi|mj)(\b|_|\d|n|id)", re.IGNORECASE)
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
    single = data.columns.drop_duplicates(keep=False)
    if not outcome or not set(used) <= set(single):
        return  # which has its own message
    for name, numbers in _numberings(data, single.difference(list(used), sort=False)):
        names = [*used, *single.drop([*used, name], errors="ignore")[:_OTHER_COLUMNS]]
        if name in _SET_NUMBERS or _repeats(data[names], name, numbers, outcome[0], groups):
            first = "" if name in single else "Make it a column with reset_index(). "
            raise DataError(
                f"{'Column' if name in single else 'The index'} {name!r} numbers several imputed "
                f'data sets, whose rows repeat. {first}Pool them with imputations="{name}", or '
                "drop it to fit all the rows as one sample."
            )


def _numberings(data: pd.DataFrame, names: pd.Index) -> Iterator[tuple[str, Ints]]:
    """The columns and levels of the index that could number the sets, and each row's set."""
    levels = enumerate(data.index.names if data.index.nlevels > 1 or data.index.name else ())
    indexes = [(str(name or f"level_{at}"), data.index.get_level_values(at)) for at, name in levels]
    for name, column in (*((name, data[name]) for name in names), *indexes):
        if _is_mixed(column):
            continue
        known = name in _SET_NUMBERS
        if column.dtype in (float, int) and len(data) and not known:  # a quick first look
            count = np.count_nonzero((values := column.to_numpy()) == values[0])
            if count < _FEWEST_ROWS or len(data) % count:
                continue
        codes = pd.factorize(column, sort=True, use_na_sentinel=False)[0]
        sizes = np.bincount(codes)
        equal = len(sizes) <= limits.MAX_IMPUTATIONS + 1 and len(set(sizes)) == 1
        if len(sizes) > 1 and (known or (equal and sizes[0] >= _FEWEST_ROWS)):
            yield name, codes


def _repeats(
    data: pd.DataFrame, name: str, numbers: Ints, outcome: str, groups: Sequence[tuple[str, ...]]
) -> bool:
    """Whether the parts that `numbers` makes have the same rows, but for some cells."""
    count = numbers.max() + 1
    rows = np.argsort(numbers, kind="stable").reshape(count, -1)
    hashable = [column for column in data if not _is_mixed(data[column])]
    cells = {column: pd.factorize(data[column])[0][rows] for column in hashable}
    for own in cells.values():  # an identifier puts sets that were sorted apart in one order
        if own.max() + 1 == own.shape[1] and (np.sort(own) == np.arange(own.shape[1])).all():
            order = np.argsort(own)
            rows = np.take_along_axis(rows, order, 1)
            cells = {column: np.take_along_axis(one, order, 1) for column, one in cells.items()}
            break
    agree = {
        column: ((own == own[-1]) | (own < 0)).all(axis=0).mean()
        for column, own in cells.items()
        if np.count_nonzero(np.diff(own[-1])) >= _FEWEST_ROWS / 4
        and own.max() + 1 < own.size  # a number for each row of the stack says nothing
    }
    partly = [column for column, share in agree.items() if 0.2 < share < 1]
    if _SUGGESTIVE.search(name):
        return any(share == 1 for share in agree.values()) or bool(partly and count > 4)
    for group in groups:  # whose clusters are the persons of a panel
        persons = data.groupby(list(group), observed=True).ngroup().to_numpy()[rows]
        if (persons == persons[0]).all() and persons.max() + 1 == rows.shape[1]:
            return False
    if not partly or (same := agree.get(outcome, 0)) < 0.3:
        return False
    fine = any(cells[column].max() >= _FINE and agree[column] < 0.99 for column in partly)
    return same == 1 or fine or (count > 2 and len(partly) > 1 and min(agree.values()) > 0.5)


def _is_mixed(column: pd.Series | pd.Index) -> bool:
    """Whether it holds objects, such as lists, that may be impossible to sort or to count."""
    return pd.api.types.infer_dtype(column).startswith(("mixed", "unknown"))

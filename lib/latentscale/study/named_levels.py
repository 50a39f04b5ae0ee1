"""In a notebook's cell of parameters: the values that a level such as "medium" stands for."""

from collections.abc import Mapping, Sequence
from typing import Any

from latentscale.errors import ParameterError


def with_values(condition: Mapping[str, Any], *tables: Sequence[dict] | str) -> dict[str, Any]:
    """The condition with the values that its named levels carry.

    A table has a factor's levels as a params file lists them, each `with` its values. The name of a
    study stands for all of its tables. A value that `condition` has itself is kept.
    """
    whole = dict(condition)
    for table in tables:
        if isinstance(table, str):
            from latentscale.study.params import load_study

            whole = with_values(whole, *load_study(table).tables)
        elif not table[0]["with"].keys() <= whole.keys():
            whole = _carried(table, whole) | whole
    return whole


def _carried(table: Sequence[dict], condition: Mapping[str, Any]) -> dict[str, Any]:
    def levels(row: Mapping[str, Any]) -> str:
        return ", ".join(f"{name}={row.get(name)}" for name in table[0] if name != "with")

    for row in table:
        if all(condition.get(name) == level for name, level in row.items() if name != "with"):
            return row["with"]
    raise ParameterError(
        f"No level has {levels(condition)}. Choose from {'; '.join(map(levels, table))}, "
        f"or add {' and '.join(table[0]['with'])} to the condition."
    )

"""A condition notebook's cell of parameters, in which every value has its effect.

A named level, such as "medium", does nothing by itself: it stands for the values that it carries.
So the cell has the name and not those values, and looks them up.
"""

import ast
import json
from collections.abc import Mapping, Sequence
from typing import Any

from latentscale.errors import ParameterError

NAMES = {"condition", "estimators", "first", "last", "seed", "inputs"}
"""The parameters that a run gives."""

_IMPORT = f"from {__name__} import with_values"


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


def without_defaults(source: str) -> str:
    """A parameters cell without the statements that a run overrides."""
    return "\n".join(
        ast.get_source_segment(source, statement) or ""
        for statement in ast.parse(source).body
        if ast.unparse(statement) != _IMPORT and (not (own := _assigned(statement)) or own - NAMES)
    )


def with_parameters(
    notebook: str | bytes, given: Mapping[str, Any], tables: Sequence[Sequence[dict]]
) -> bytes:
    """An executed notebook with one cell of parameters, which gives the `given` values again."""
    content = json.loads(notebook)
    content["metadata"].pop("papermill", None)  # a second copy of it and its parameters
    content["cells"] = [one for one in content["cells"] if "injected-parameters" not in _tags(one)]
    if cell := next((one for one in content["cells"] if "parameters" in _tags(one)), None):
        cell["source"] = _source(without_defaults("".join(cell["source"])), given, tables)
    return json.dumps(content, indent=1, sort_keys=True).encode()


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


def _source(others: str, given: Mapping[str, Any], tables: Sequence[Sequence[dict]]) -> str:
    hidden = {name for table in tables for row in table for name in row["with"]}
    shown = {name: value for name, value in given["condition"].items() if name not in hidden}
    lines = others.splitlines()
    lines += ["condition = {", *(f"    {k!r}: {v!r}," for k, v in shown.items()), "}"]
    lines += [f"{name} = {value!r}" for name, value in given.items() if name != "condition"]
    if tables:
        lines += ["", "# What each named level stands for.", _IMPORT, ""]
    for table in tables:
        lines += ["condition = with_values(condition, [", *(f"    {r!r}," for r in table), "])"]
    return "\n".join(lines)


def _tags(cell: Mapping[str, Any]) -> list[str]:
    return cell["metadata"].get("tags", [])


def _assigned(statement: ast.stmt) -> set[str]:
    nodes = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    return {node.id for node in nodes if isinstance(node.ctx, ast.Store)}

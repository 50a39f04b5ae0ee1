"""A condition notebook's cell of parameters, in which every value has its effect.

A named level, such as "medium", does nothing by itself: it stands for the values that it carries.
So the cell has the name and not those values, and looks them up.
"""

import ast
import json
from collections.abc import Mapping, Sequence
from typing import Any

NAMES = {"condition", "estimators", "first", "last", "seed", "inputs"}
"""The parameters that a run gives."""

_IMPORT = "from latentscale.study.named_levels import with_values"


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

"""Leave an executed condition notebook with one cell of parameters, so that editing it works."""

import ast

from nbformat import NotebookNode


def merge_parameters(notebook: NotebookNode) -> None:
    """Fold the values that papermill injected into the cell of defaults, which they overrode."""
    defaults, injected = (
        next((cell for cell in notebook.cells if tag in cell.metadata.get("tags", ())), None)
        for tag in ("parameters", "injected-parameters")
    )
    if defaults is None or injected is None:
        return
    given = ast.parse(injected.source).body
    names = set().union(*map(_assigned, given))
    others = [
        ast.get_source_segment(defaults.source, statement) or ""
        for statement in ast.parse(defaults.source).body
        if not (own := _assigned(statement)) or own - names
    ]
    defaults.source = "\n".join([*others, *map(_laid_out, given)])
    notebook.cells.remove(injected)


def _assigned(statement: ast.stmt) -> set[str]:
    nodes = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    return {node.id for node in nodes if isinstance(node.ctx, ast.Store)}


def _laid_out(statement: ast.stmt) -> str:
    """An assignment, with a line for each entry of a long dict."""
    match statement:
        case ast.Assign([name], ast.Dict(keys, values)) if keys:
            entries = zip(filter(None, keys), values, strict=True)
            lines = "".join(f"    {ast.unparse(k)}: {ast.unparse(v)},\n" for k, v in entries)
            return f"{ast.unparse(name)} = {{\n{lines}}}"
    return ast.unparse(statement)

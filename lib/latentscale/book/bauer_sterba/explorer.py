"""The condition explorer: one block of HTML that needs no server and no network."""

import json
from importlib.resources import files
from pathlib import Path

import pandas as pd

from latentscale.book.bauer_sterba.design import FACTORS
from latentscale.book.bauer_sterba.results import SPREADS, Results
from latentscale.book.display import number, with_error
from latentscale.book.looks import looks
from latentscale.book.wording import heading
from latentscale.publishing import asset_path
from latentscale.simulation.bauer_sterba import FIXED_EFFECTS


def publish_notebooks(notebooks: pd.DataFrame) -> dict[tuple, str]:
    """Copy `executed_notebooks` into the book, and give each condition's link by its levels.

    Each is wrapped in a script. A page opened from the disk may run a script beside it, but a
    link to a notebook would only show its JSON.
    """
    links = {}
    for *levels, notebook in notebooks[[*FACTORS, "notebook"]].itertuples(index=False):
        name = f"bauer-sterba-{Path(notebook).parent.name}.js"
        text = json.dumps(Path(notebook).read_text(encoding="utf-8"))
        asset_path(name).write_text(f"saveNotebook({text});", encoding="utf-8")
        links[tuple(levels)] = f"../assets/{name}"
    return links


def explorer_html(results: Results, notebooks: dict[tuple, str]) -> str:
    """The explorer, with every condition's measures inside it as JSON."""
    parameters = [*FIXED_EFFECTS, *SPREADS]
    summary = results.summary[results.summary["parameter"].isin(parameters)]
    conditions: dict[tuple, dict] = {}
    for row in summary.itertuples():
        levels = tuple(getattr(row, name) for name in FACTORS)
        if levels not in conditions:
            link = notebooks[levels]
            conditions[levels] = {"levels": list(map(str, levels)), "notebook": link, "rows": {}}
        title = f"{heading(row.parameter)} = {number(row.truth)}"
        conditions[levels]["rows"].setdefault(title, []).append(
            [
                row.estimator,
                with_error(row.bias, row.bias_mcse),
                with_error(row.mse, row.mse_mcse),
                with_error(100 * row.coverage, 100 * row.coverage_mcse, 1),
                with_error(100 * row.convergence, 100 * row.convergence_mcse, 1),
                f"{row.n:,}",
            ]
        )
    data = {
        "factors": [[name, heading(name)] for name in FACTORS],
        "estimators": {name: look[:2] for name, look in looks(results.estimators).items()},
        "conditions": list(conditions.values()),
    }
    # With no "<" left, no level's name can close the script element.
    payload = json.dumps(data, ensure_ascii=False, separators=(",", ":")).replace("<", r"\u003c")
    template = files(__package__).joinpath("explorer.html").read_text(encoding="utf-8")
    return template.replace("/*DATA*/", payload)

"""The condition explorer: one block of HTML that needs no server and no network."""

import json
from importlib.resources import files
from pathlib import Path

import nbformat
import pandas as pd

from latentscale.book.bauer_sterba.design import FACTORS
from latentscale.book.bauer_sterba.results import SPREADS, Results
from latentscale.book.display import number, with_error
from latentscale.book.looks import looks
from latentscale.book.wording import heading
from latentscale.publishing import asset_path, in_book, write_download
from latentscale.simulation.bauer_sterba import FIXED_EFFECTS
from latentscale.study.parameters_cell import merge_parameters


def publish_notebooks(notebooks: pd.DataFrame) -> dict[tuple, str]:
    """Copy `executed_notebooks` into the book, and give each condition's address by its levels."""
    if not in_book():
        return {}
    links = {}
    for *levels, path in notebooks[[*FACTORS, "notebook"]].itertuples(index=False):
        name, notebook = f"bauer-sterba-{Path(path).parent.name}.ipynb", nbformat.read(path, 4)
        merge_parameters(notebook)  # for one that was adopted from an earlier release
        write_download(asset_path(name), nbformat.writes(notebook))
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
            link = notebooks.get(levels)
            conditions[levels] = {"levels": list(map(str, levels)), "notebook": link, "rows": {}}
        title = f"{heading(row.parameter)} = {number(row.truth)}"
        conditions[levels]["rows"].setdefault(title, []).append(
            [
                row.estimator,
                with_error(100 * row.relative_bias, 100 * row.relative_bias_mcse, 1),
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

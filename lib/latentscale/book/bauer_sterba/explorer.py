"""The condition explorer: one block of HTML that needs no server and no network."""

import json
from importlib.resources import files
from pathlib import Path

from latentscale.book.bauer_sterba.design import FACTORS
from latentscale.book.bauer_sterba.results import SPREADS, Results
from latentscale.book.display import number, with_error
from latentscale.book.looks import YOURS, looks
from latentscale.book.wording import heading
from latentscale.book.yours import CHANGE, marked, stacked
from latentscale.publishing import asset_path, in_book, write_download
from latentscale.simulation.bauer_sterba import FIXED_EFFECTS
from latentscale.study import executed_notebooks

_KEYS = [CHANGE, *FACTORS]


def publish_notebooks(results: Results) -> dict[tuple, str]:
    """Copy each condition's notebook into the book, and give its address by its `_KEYS`."""
    if not in_book():
        return {}
    yours, links = results.yours, {}
    for study in (yours.original, *[yours.study] * bool(yours.conditions)):
        paths = executed_notebooks(study.path)["notebook"]
        for condition, path in zip(study.select().conditions, paths, strict=True):
            levels = condition.levels | {CHANGE: "{}"} if study.copy else yours.levels(condition)
            if (key := tuple(levels[name] for name in _KEYS)) not in links:
                name = f"bauer-sterba-{Path(path).parent.name}.ipynb"
                write_download(asset_path(name), Path(path).read_text(encoding="utf-8"))
                links[key] = f"../assets/{name}"
    return links


def explorer_html(results: Results, notebooks: dict[tuple, str]) -> str:
    """The explorer, with every condition's measures inside it as JSON."""
    summary = stacked([results.summary.assign(**{CHANGE: "{}"}), results.your_summary])
    summary = marked(summary[summary["parameter"].isin([*FIXED_EFFECTS, *SPREADS])])
    summary[YOURS] = summary[YOURS].cat.rename_categories({YOURS: "the paper's"})
    menus = {YOURS: "Design"} if summary[YOURS].nunique() > 1 else {}
    menus |= {name: heading(name) for name in FACTORS}
    conditions: dict[tuple, dict] = {}
    for row in summary.itertuples():
        levels = tuple(getattr(row, name) for name in _KEYS)
        if levels not in conditions:
            shown = [str(getattr(row, name)) for name in menus]
            conditions[levels] = {"levels": shown, "notebook": notebooks.get(levels), "rows": {}}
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
        "factors": list(menus.items()),
        "estimators": {
            name: (look.label + f" ({YOURS})" * (name not in results.estimators), look.colour)
            for name, look in looks(summary["estimator"]).items()
        },
        "conditions": list(conditions.values()),
    }
    # With no "<" left, no level's name can close the script element.
    payload = json.dumps(data, ensure_ascii=False, separators=(",", ":")).replace("<", r"\u003c")
    template = files(__package__).joinpath("explorer.html").read_text(encoding="utf-8")
    return template.replace("/*DATA*/", payload)

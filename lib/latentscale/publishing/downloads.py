"""A Sphinx extension that offers each chapter with code as a notebook."""

import json
from ast import literal_eval
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import nbformat
from sphinx.application import Sphinx

from latentscale.publishing import write_download
from latentscale.publishing.markup import PlainMarkdown, Targets
from latentscale.publishing.notebooks import has_code, standalone


def setup(app: Sphinx) -> dict[str, bool]:
    app.setup_extension("latentscale.publishing.outputs")
    app.add_config_value("latentscale_profile", "quick", "html")
    offer = partial(_offer_notebook, Targets(Path(app.srcdir)))
    app.connect("html-page-context", offer, priority=100)  # before the theme's buttons
    return {"parallel_read_safe": True}


def _offer_notebook(
    targets: Targets, app: Sphinx, page: str, _: str, context: dict[str, Any], __: object
) -> None:
    executed = Path(app.outdir).parent / "jupyter_execute" / f"{page}.ipynb"
    if not executed.exists():
        return
    chapter, glued = nbformat.read(executed, as_version=4), executed.with_suffix(".glue.json")
    if not has_code(chapter):
        return
    outputs = json.loads(glued.read_bytes()) if glued.exists() else {}
    quoted = {name: output["data"]["text/plain"] for name, output in outputs.items()}
    for name, text in quoted.items():
        with suppress(ValueError, SyntaxError):
            quoted[name] = str(literal_eval(text))
    notebook = standalone(
        chapter, PlainMarkdown(targets, page), app.config.latentscale_profile, quoted
    )
    context["ipynb_source"] = f"{page}.ipynb"
    download = Path(app.outdir, "_sources", context["ipynb_source"])
    download.parent.mkdir(parents=True, exist_ok=True)
    download.write_text(text := nbformat.writes(notebook), encoding="utf-8")
    write_download(download, text)

"""A Sphinx extension that gives each chapter its outputs, and reads again what has changed."""

from typing import Any

import nbformat
from jupyter_cache import get_cache
from jupyter_cache.base import CacheBundleIn
from sphinx.application import Sphinx

_HIDDEN = (".*", "**/.*")


def setup(app: Sphinx) -> None:
    app.add_config_value("latentscale_changed", [], "")
    app.add_config_value("latentscale_outputs", {}, "")
    app.connect("config-inited", lambda _, config: config.exclude_patterns.extend(_HIDDEN))
    app.connect("env-get-outdated", lambda app, *_: app.config.latentscale_changed)
    app.connect("source-read", _offer_outputs)
    app.connect("env-updated", _pages_that_may_refer)


def _offer_outputs(app: Sphinx, page: str, _: list[str]) -> None:
    """Put them where Jupyter Book looks, just before it does: its cache goes by the code alone."""
    if executed := app.config.latentscale_outputs.get(page):
        notebook = nbformat.read(executed, as_version=4)
        timing = {"execution_seconds": notebook.metadata.pop("seconds")}
        bundle = CacheBundleIn(notebook, str(app.env.doc2path(page)), data=timing)
        cache = get_cache(app.config.nb_execution_cache_path)
        cache.cache_notebook_bundle(bundle, check_validity=False, overwrite=True)


def _pages_that_may_refer(_: Sphinx, env: Any) -> list[str]:
    """All of them, once a title, a label or a citation has changed, which Sphinx would overlook."""
    targets = {
        *(str(entry) for domain in env.domains.values() for entry in domain.get_objects()),
        *(f"{page} {data.get('myst_slugs')}" for page, data in env.metadata.items()),
        *(one.key for ref in env.domaindata["cite"]["citation_refs"] for one in ref.targets),
    }
    before, env.latentscale_targets = getattr(env, "latentscale_targets", None), targets
    return [] if before == targets else sorted(env.found_docs)

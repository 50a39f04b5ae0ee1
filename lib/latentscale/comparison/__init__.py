"""Nested models on one scale: rescaling, KHB, and linear models of the latent response."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from latentscale.comparison.api import compare
    from latentscale.comparison.methods import METHODS
    from latentscale.comparison.result import Comparison

# Names load on first use, so that a study on arrays does not pay for formulas and tables.
_HOMES = {"METHODS": "methods", "Comparison": "result", "compare": "comparing"}

__all__ = ["METHODS", "Comparison", "compare"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

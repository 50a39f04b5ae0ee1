"""The `Fit` that users hold, and what is built on one: tables, predictions, tests, checks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from latentscale.inference.api import fit, fit_design
    from latentscale.inference.result import Fit

# Names load on first use, so that a study which needs only the array modules does not pay for
# the formula parser.
_HOMES = {"Fit": "fitted", "fit": "fitting", "fit_design": "fitting"}

__all__ = ["Fit", "fit", "fit_design"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

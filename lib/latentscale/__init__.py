"""Multilevel models for binary and ordinal outcomes, and nested models on one scale."""

import lazy_loader

from latentscale import errors as errors

# The names in __init__.pyi load on first use, so that the command line starts quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

__version__ = "0.3.0"

"""The `Fit` that users hold, and what is built on one: tables, predictions, tests, checks."""

import lazy_loader

# The names in __init__.pyi load on first use, so that work on arrays does not load formulaic.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

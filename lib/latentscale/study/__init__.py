"""Simulation studies: params files, the runner, the result store and performance measures."""

import lazy_loader

# The names in __init__.pyi load on first use, so that `measures` and `streams` load alone.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

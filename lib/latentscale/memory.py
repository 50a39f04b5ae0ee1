"""Python's collection of garbage, where it costs more than it frees."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager

_YOUNG_OBJECTS = 50_000  # Python's 700 cost imports and figures a tenth of their time


def collect_seldom() -> None:
    """For a process of our own. It does not search for garbage as it ends, either."""
    gc.set_threshold(_YOUNG_OBJECTS)
    atexit.register(gc.freeze)


@contextmanager
def uncollected() -> Iterator[None]:
    """Pause it for work that makes very many objects and keeps most, as a compiler does."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # count them as old, or the next collection searches them all
            gc.freeze()
            gc.unfreeze()
        if collecting:
            gc.enable()

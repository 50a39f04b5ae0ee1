"""A record of what a chapter reads, for the build to tell when its page is stale.

`publishing.watching` notes every file. The library's own readers note what a file *means* instead,
so that a comment in a params file changes nothing.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Read = tuple[str, ...]
"""The kind of thing that was read, and what names it."""

_records: list[dict[Read, str]] = []
_UNRECORDED = ContextVar("unrecorded", default=False)


@contextmanager
def recording() -> Iterator[dict[Read, str]]:
    """What is noted in the block, each with its state when it was first read."""
    _records.append({})
    try:
        yield _records[-1]
    finally:
        _records.pop()


@contextmanager
def unrecorded() -> Iterator[None]:
    """Note nothing in the block, or in the decorated function."""
    token = _UNRECORDED.set(True)
    try:
        yield
    finally:
        _UNRECORDED.reset(token)


def is_recording() -> bool:
    return bool(_records) and not _UNRECORDED.get()


def note(read: Read, state: Callable[[], str]) -> None:
    """Note a read, if a record is being made."""
    if is_recording() and read not in _records[-1]:
        with unrecorded():
            _records[-1][read] = state()

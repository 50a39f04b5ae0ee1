"""Files that are written whole, and known to be so, and folders as their owners see them."""

import hashlib
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

_LITTER = re.compile(r"(\.|~\$).*|__MACOSX|Icon\r|desktop\.ini|Thumbs\.db", re.IGNORECASE)


def is_litter(name: str) -> bool:
    """Whether a file or folder is hidden, or one that macOS, Windows or Office leaves behind."""
    return bool(_LITTER.fullmatch(name))


def listed(folder: Path, pattern: str = "*") -> list[Path]:
    """What matches a pattern in a folder, in order and without litter."""
    found = folder.glob(pattern)
    return sorted(one for one in found if not any(map(is_litter, one.relative_to(folder).parts)))


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole. An error leaves `path` as it was."""
    partial = path.with_name(f"{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    """Give `path`, in a folder that is made if need be, all of `content` or none."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        file.write(content)


def checksum(content: bytes) -> str:
    """The start of the SHA-256 of `content`."""
    return hashlib.sha256(content).hexdigest()[:16]

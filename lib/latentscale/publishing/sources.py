"""The book's source files: copying them, and noticing any change to them."""

import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from latentscale.errors import StudyError
from latentscale.files import checksum, is_litter, listed
from latentscale.fingerprint import digest
from latentscale.study.project import shipped_sources

LIBRARY = Path(__file__).parents[1]
_GENERATED = ("__pycache__", "_build", "_sources")


def copy_sources(folder: Path) -> None:
    """Write `book/`, `params/` and `_config.yml` to a new or empty folder."""
    source = shipped_sources()
    try:
        if folder.exists() and listed(folder):
            raise StudyError(
                f"{folder} is not empty. Choose a new folder, so that nothing is lost."
            )
        for path in (source / "_config.yml", *files_in(source / "book", source / "params")):
            copy = folder / path.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)  # without permissions: the install may be read-only
    except OSError as error:
        raise StudyError(f"Cannot write the book's sources to {folder}: {error.strerror}") from None


def own_names(names: Iterable[str]) -> list[str]:
    """In order, without what tools generate and systems leave behind."""
    return sorted(name for name in names if name not in _GENERATED and not is_litter(name))


def files_in(*folders: Path) -> Iterator[Path]:
    """The files under some folders, by `own_names`."""
    for folder in folders:
        for parent, children, names in os.walk(folder):
            children[:] = own_names(children)
            yield from filter(Path.is_file, (Path(parent, name) for name in own_names(names)))


def digest_files(paths: Iterable[Path]) -> str:
    """A digest of some files' paths and contents."""
    return digest([(str(path), checksum(path.read_bytes())) for path in paths])


def library_sources() -> str:
    """A digest of the library's files as they are, comments and all."""
    return digest_files(files_in(LIBRARY))

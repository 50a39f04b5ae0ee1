"""The state of each kind of thing that a chapter can read. A page is stale once one has changed."""

import os
import sys
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

from latentscale.errors import LatentScaleError
from latentscale.files import checksum
from latentscale.fingerprint import digest
from latentscale.publishing.sources import digest_files, files_in, own_names
from latentscale.study.params import Study, listed_studies
from latentscale.study.reads import Read


def state_of(read: Read) -> str:
    """The state of a file, folder or environment variable; empty if there is none."""
    kind, name = read
    path = Path(name)
    try:
        if kind == "variable":
            return digest(os.environ.get(name))  # which may be a secret
        if not path.is_dir():
            return checksum(path.read_bytes()) if path.is_file() else ""
        if kind == "listing":
            return digest(own_names(one.name for one in path.iterdir()))
        return digest_files(files_in(path)) if kind == "tree" else "folder"
    except OSError:
        return ""


def states(profile: str, store: Path, studies: Iterable[Study]) -> Callable[[Read], str]:
    """The present state of anything that was noted, for a build of this profile and store."""
    loaded = {str(study.path): study for study in studies}

    @cache
    def state(read: Read) -> str:
        try:
            match read:
                case ("profile",):
                    return profile
                case ("store",):
                    return str(store)
                case ("study", path, *scope):
                    return (loaded.get(path) or Study(Path(path))).state(*scope)
                case ("studies", pattern):
                    return digest(list(map(str, listed_studies(pattern))))
        except LatentScaleError:  # the chapter will report it
            return ""
        return state_of(read)

    return state


def installed() -> list[str]:
    """Python and its packages, each with its version."""
    found = (path.name for folder in sys.path if folder for path in Path(folder).glob("*.*-info"))
    return sorted({sys.version, *found})

"""The result store: Parquet files that are written once, whole, and checked on every read."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from latentscale.errors import StudyError
from latentscale.files import checksum, listed, write_atomically
from latentscale.progress import plain_console
from latentscale.study.chunks import METADATA, Batch, Chunk
from latentscale.study.factors import Combination
from latentscale.study.params import Study
from latentscale.study.project import default_results

FORMAT = 1

_SMALL = 100_000  # bytes, of a file whose rows are kept in memory once read


class Store:
    """One study's part of a result store. Conditions are addressed by `Study.key_of`."""

    def __init__(self, study: Study, results: str | os.PathLike[str] | None = None) -> None:
        self.root = default_results(study.path) if results is None else Path(results)
        self.study, self.folder = study, self.root / study.name
        self._marker = self.root / "format.json"
        if self._marker.exists():
            self._check_format()

    def keys(self) -> list[str]:
        """Those that have any results."""
        return sorted({path.parent.name for path in listed(self.folder, "*/*.parquet")})

    def superseded(self) -> Iterator[tuple[str, list[Chunk]]]:
        """The stored keys that neither the study nor its original has, each with its chunks."""
        current = {
            study.key_of(condition, program.code)
            for study in filter(None, (self.study, self.study.original, self.study.copy))
            for program in study.programs
            for condition in study.conditions
        }
        for key in self.keys():
            if key not in current and (chunks := self.read(key)[0]):
                yield key, chunks

    def held(self, condition: Combination) -> tuple[list[Chunk], list[Path]]:
        """`read` for all of a condition's keys, of which an estimator from a file has its own."""
        sound, damaged = [], []
        for program in self.study.programs:
            chunks, paths = self.read(self.study.key_of(condition, program.code))
            sound += [one for one in chunks if {*one.batch.estimators} & {*program.estimators}]
            damaged += paths
        return sound, damaged

    def read(self, key: str) -> tuple[list[Chunk], list[Path]]:
        """The sound chunks under a key, and the paths of the damaged ones."""
        sound, damaged = [], []
        for path in listed(self.folder / key, "*.parquet"):
            try:
                content = path.read_bytes()
            except OSError as error:
                raise StudyError(f"Cannot read {path}: {error.strerror}") from None
            opened = _opened if len(content) < _SMALL else _opened.__wrapped__
            if (chunk := opened(path, content)) and chunk.notebook.exists():
                sound.append(chunk)
            else:
                damaged.append(path)
        return sound, damaged

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the study's only writer. The lock ends with the process, however that ends."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.folder / ".lock")
        with self._writing():
            self.folder.mkdir(parents=True, exist_ok=True)
            if not self._marker.exists():
                write_atomically(self._marker, json.dumps({"format": FORMAT}).encode())
            try:
                lock.acquire(timeout=0)
            except Timeout:
                plain_console().print("Waiting for another run of this study")
                lock.acquire()
        try:
            with self._writing():
                for leftover in self.folder.glob("*/*.partial"):
                    leftover.unlink()
            yield
        finally:
            lock.release()

    def add(self, key: str, batch: Batch, rows: bytes, notebook: bytes) -> None:
        """Store a batch. It exists from the moment that its Parquet file has its name."""
        stem = self.folder / key / f"{batch.first}-{batch.last}-{checksum(rows)}"
        with self._writing():
            write_atomically(stem.with_suffix(".ipynb"), notebook)
            write_atomically(stem.with_suffix(".parquet"), rows)
            self._failure(key, batch).unlink(missing_ok=True)

    def add_failure(self, key: str, batch: Batch, notebook: bytes) -> Path:
        """Keep a notebook that raised, for the user to look at."""
        with self._writing():
            write_atomically(self._failure(key, batch), notebook)
        return self._failure(key, batch)

    def set_aside(self, path: Path) -> None:
        """Take a damaged file out of use."""
        with self._writing():
            path.replace(path.with_suffix(".damaged"))

    def _failure(self, key: str, batch: Batch) -> Path:
        return self.folder / key / f"{batch.first}-{batch.last}-failed.ipynb"

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StudyError(
                f"Cannot write to the result store {self.root}: {error.strerror}. "
                "What it holds is unharmed, and running again will continue from there."
            ) from None

    def _check_format(self) -> None:
        try:
            found = json.loads(self._marker.read_bytes())["format"]
        except (OSError, ValueError, KeyError, TypeError):
            raise StudyError(f"{self._marker} does not state a result store's format") from None
        if found != FORMAT:
            raise StudyError(
                f"The result store {self.root} has format {found}, and this latentscale reads "
                f"format {FORMAT}. Upgrade latentscale, or choose another folder with --results."
            )


@lru_cache(maxsize=1500)  # a book's chapters read the same small files many times
def _opened(path: Path, content: bytes) -> Chunk | None:
    if not path.stem.endswith(checksum(content)):
        return None
    file = pq.ParquetFile(pa.BufferReader(content))
    return Chunk(path, json.loads(file.metadata.metadata[METADATA]), file, len(content) < _SMALL)

"""Batches of a condition's replications: those that are stored, their rows, and the gaps."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

NUMBERS = ("truth", "estimate", "se", "ci_low", "ci_high")
IDENTIFIERS = ("replication", "estimator", "parameter")
COLUMNS = (*IDENTIFIERS, *NUMBERS, "converged", "status")
METADATA = b"latentscale"


@dataclass(frozen=True)
class Batch:
    """Replications `first` to `last` of some estimators: one execution of a notebook."""

    estimators: tuple[str, ...]
    first: int
    last: int

    @property
    def fits(self) -> int:
        return len(self.estimators) * (self.last - self.first + 1)


@dataclass(frozen=True)
class Chunk:
    """A stored batch. `about` is the file's metadata."""

    path: Path
    about: dict[str, Any]
    file: pq.ParquetFile
    small: bool = False

    def read(self, columns: Sequence[str] | None) -> pa.Table:
        """Those of the `columns` that it has."""
        if not self.small:
            return self.file.read(columns, use_threads=False)
        names = self._table.column_names
        return self._table.select([name for name in columns or names if name in names])

    @cached_property
    def _table(self) -> pa.Table:
        return self.file.read(use_threads=False)

    @cached_property
    def batch(self) -> Batch:
        return Batch(tuple(self.about["estimators"]), self.about["first"], self.about["last"])

    @cached_property
    def notebook(self) -> Path:
        return self.path.with_suffix(".ipynb")


def to_parquet(table: pa.Table, about: dict[str, Any]) -> bytes:
    """A file of the store."""
    file = pa.BufferOutputStream()
    described = table.replace_schema_metadata({METADATA: json.dumps(about)})
    pq.write_table(described, file, compression="zstd")
    return file.getvalue().to_pybytes()


def batches(chunks: Sequence[Chunk]) -> list[Batch]:
    return [chunk.batch for chunk in chunks]


def missing(
    held: Sequence[Batch], estimators: Sequence[str], replications: int, start: int = 1
) -> list[Batch]:
    """The batches from `start` on that are not `held`. Estimators with the same gap share one."""
    gaps: dict[tuple[int, int], list[str]] = {}
    for name in estimators:
        lacking = (np.arange(1, replications + 1) >= start).astype(np.int8)
        for batch in held:
            if name in batch.estimators:
                lacking[batch.first - 1 : batch.last] = 0
        edges = np.flatnonzero(np.diff(lacking, prepend=0, append=0))
        for before, stop in edges.reshape(-1, 2).tolist():
            gaps.setdefault((before + 1, stop), []).append(name)
    return [Batch(tuple(names), first, last) for (first, last), names in gaps.items()]


def chunk_rows(
    chunks: Sequence[Chunk],
    estimators: Sequence[str],
    replications: int,
    parameters: Sequence[str] | None = None,
    columns: Sequence[str] | None = None,
) -> pa.Table:
    """One condition's rows, once each and in one order however they were split into chunks."""
    # A fit's slot is its place in that order. Slot 0 is for the rows that are not wanted.
    vacant = np.ones(1 + replications * len(estimators), dtype=bool)
    vacant[0] = False
    tables, slots = [], []
    for chunk in chunks:
        if chunk.batch.first > replications:
            continue
        table = chunk.read(columns)
        number = table["replication"].to_numpy()
        rank = _positions(table["estimator"], estimators)
        slot = 1 + (number - 1) * len(estimators) + rank
        slot[(number > replications) | (rank < 0)] = 0
        if parameters is not None:
            slot[_positions(table["parameter"], parameters) < 0] = 0
        slot[~vacant[slot]] = 0
        vacant[slot] = False
        tables.append(table)
        slots.append(slot)
    slot = np.concatenate(slots)
    order = np.argsort(slot, kind="stable")[np.count_nonzero(slot == 0) :]
    return pa.concat_tables(tables, promote_options="permissive").take(order)


def _positions(column: pa.ChunkedArray, names: Sequence[str]) -> np.ndarray:
    """The place of each entry of an encoded column in `names`, or -1."""
    encoded, wanted = column.combine_chunks(), {name: at for at, name in enumerate(names)}
    places = np.array([wanted.get(name, -1) for name in encoded.dictionary.to_pylist()])
    return places[encoded.indices.to_numpy()]

"""Results that only a change of code has superseded, and copying them to the present key."""

from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from latentscale.study.chunks import Batch, Chunk, chunk_rows, missing
from latentscale.study.factors import Combination
from latentscale.study.rows import to_parquet
from latentscale.study.store import Store


@dataclass(frozen=True)
class Offer:
    """What one superseded key holds that a condition lacks: a batch from each of some chunks."""

    condition: Combination
    parts: list[tuple[Chunk, Batch]]

    @property
    def fits(self) -> int:
        return sum(batch.fits for _, batch in self.parts)


def offers(store: Store) -> list[Offer]:
    """For each condition, the fullest offer, and of equally full ones the newest."""
    study, found = store.study, []

    @cache
    def conditions_under(code: str) -> dict[str, Combination]:
        return {study.key_of(condition, code): condition for condition in study.conditions}

    for key, chunks in store.superseded():
        if condition := conditions_under(chunks[0].about["code"]).get(key):
            present = store.read(study.key_of(condition))[0]
            parts = []
            for chunk in chunks:
                held = chunk.batch
                names = [name for name in held.estimators if name in study.estimators]
                parts += [(chunk, gap) for gap in missing(present, names, held.last, held.first)]
            found += [Offer(condition, parts)] if parts else []
    found.sort(key=lambda offer: (offer.fits, max(_date(chunk) for chunk, _ in offer.parts)))
    return list({study.key_of(offer.condition): offer for offer in found}.values())


def offered_rows(chunk: Chunk, batch: Batch) -> pa.Table:
    """The rows of a part of a chunk."""
    rows = chunk_rows([chunk], batch.estimators, batch.last)
    return rows.filter(pc.greater_equal(rows["replication"], batch.first))


def adopt(store: Store, offer: Offer) -> None:
    """Copy an offer's rows and notebooks to the present key, marked as adopted."""
    study, now = store.study, datetime.now(UTC).isoformat(timespec="seconds")
    for chunk, batch in offer.parts:
        rows = offered_rows(chunk, batch)
        about: dict[str, Any] = chunk.about | asdict(batch) | {"code": study.notebook.code}
        about["seconds"] = chunk.about["seconds"] * batch.fits / chunk.batch.fits
        about["adopted"] = {"from": chunk.path.parent.name, "on": now}
        notebook = chunk.notebook.read_bytes()
        store.add(study.key_of(offer.condition), batch, to_parquet(rows, about), notebook)


def _date(chunk: Chunk) -> str:
    return chunk.about["adopted"]["on"] if "adopted" in chunk.about else chunk.about["created"]

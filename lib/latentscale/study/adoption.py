"""Results that only a change of code has superseded, and copying them to the present key."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any

import pyarrow.compute as pc

from latentscale.study.chunks import Batch, Chunk, chunk_rows, missing
from latentscale.study.factors import Combination
from latentscale.study.rows import to_parquet
from latentscale.study.store import Store


@dataclass(frozen=True)
class Offer:
    """A condition's chunks under a superseded key, and the `parts` of them that it now lacks."""

    condition: Combination
    chunks: list[Chunk]
    parts: list[tuple[Chunk, Batch]]

    @property
    def fits(self) -> int:
        return sum(batch.fits for _, batch in self.parts)


def offers(store: Store) -> Iterator[list[Offer]]:
    """What each earlier code left, the newest first, if the study lacks any of it."""
    study, by_code = store.study, defaultdict[str, dict[str, list[Chunk]]](dict)
    for key, chunks in sorted(store.superseded(), key=lambda one: max(map(_date, one[1])))[::-1]:
        by_code[chunks[0].about["code"]][key] = chunks
    for code, stored in by_code.items():
        found = []
        for condition in study.conditions:
            if chunks := stored.get(study.key_of(condition, code), []):
                present, parts = store.read(study.key_of(condition))[0], []
                for chunk in chunks:
                    held = chunk.batch
                    names = [name for name in held.estimators if name in study.estimators]
                    parts += [(chunk, b) for b in missing(present, names, held.last, held.first)]
                found.append(Offer(condition, chunks, parts))
        if any(offer.parts for offer in found):
            yield found


def adopt(store: Store, offer: Offer) -> None:
    """Copy an offer's rows and notebooks to the present key, marked as adopted."""
    study, now = store.study, datetime.now(UTC).isoformat(timespec="seconds")
    for chunk, batch in offer.parts:
        rows = chunk_rows([chunk], batch.estimators, batch.last)
        rows = rows.filter(pc.greater_equal(rows["replication"], batch.first))
        about: dict[str, Any] = chunk.about | asdict(batch) | {"code": study.notebook.code}
        about["seconds"] = chunk.about["seconds"] * batch.fits / chunk.batch.fits
        about["adopted"] = {"from": chunk.path.parent.name, "on": now}
        notebook = chunk.notebook.read_bytes()
        store.add(study.key_of(offer.condition), batch, to_parquet(rows, about), notebook)


def _date(chunk: Chunk) -> str:
    return chunk.about["adopted"]["on"] if "adopted" in chunk.about else chunk.about["created"]

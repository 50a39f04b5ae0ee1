"""Results that only a change of code has superseded, and copying them to the present key."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from itertools import product
from typing import Any

import pyarrow.compute as pc

from latentscale.fingerprint import digest
from latentscale.study.chunks import Batch, Chunk, batches, chunk_rows, missing, to_parquet
from latentscale.study.factors import Combination
from latentscale.study.jobs import Job
from latentscale.study.programs import Program
from latentscale.study.store import Store


@dataclass(frozen=True)
class Offer:
    """A condition's chunks under a superseded key, and the `parts` of them that it now lacks."""

    condition: Combination
    program: Program
    chunks: list[Chunk]
    parts: list[tuple[Chunk, Batch]]

    @property
    def fits(self) -> int:
        return sum(batch.fits for _, batch in self.parts)


def offers(store: Store) -> Iterator[list[Offer]]:
    """What each earlier code left, the newest first, if the study lacks any of it."""
    study, identity = store.study, store.study.identity
    by_code = defaultdict[str, dict[str, list[Chunk]]](dict)
    for key, chunks in sorted(store.superseded(), key=lambda one: max(map(_date, one[1])))[::-1]:
        code, flat = chunks[0].about["code"], chunks[0].about["levels"] | chunks[0].about["values"]
        keys = [identity.key_of(one, code) for one in (identity.essential(flat), flat)]
        if key in keys:  # so it has this seed and these inputs
            by_code[code][keys[0]] = chunks
    for (code, stored), program in product(by_code.items(), study.programs):
        found = [
            offer
            for condition in study.conditions
            if (key := study.key_of(condition, code)) in stored
            and (offer := _offer(store, condition, program, stored[key]))
        ]
        if any(offer.parts for offer in found):
            yield found


def _offer(
    store: Store, condition: Combination, program: Program, chunks: list[Chunk]
) -> Offer | None:
    """None if the chunks have none of the program's estimators."""
    present = batches(store.read(store.study.key_of(condition, program.code))[0])
    parts, any_of_ours = [], False
    for chunk, held in zip(chunks, batches(chunks), strict=True):
        names = [name for name in held.estimators if name in program.estimators]
        parts += [(chunk, batch) for batch in missing(present, names, held.last, held.first)]
        any_of_ours |= bool(names)
    return Offer(condition, program, chunks, parts) if any_of_ours else None


def reseeded(store: Store) -> list[str]:
    """The factors that were settings when some of the study's conditions were stored."""
    study, names = store.study, set[str]()
    present = {digest(study.flat(condition)) for condition in study.conditions}
    for _, (chunk, *_) in store.superseded() if study.original is None else ():
        about = chunk.about
        if (
            about["code"] == study.programs[0].code
            and digest(about["levels"] | about["values"]) in present
        ):
            names |= study.factors.keys() - about["levels"].keys()
    return sorted(names)


def adopt(store: Store, offer: Offer) -> None:
    """Copy an offer's rows and notebooks to the present key, marked as adopted."""
    now = datetime.now(UTC).isoformat(timespec="milliseconds")
    for chunk, batch in offer.parts:
        job = Job(store.study, offer.condition, offer.program, [batch])
        rows = chunk_rows([chunk], batch.estimators, batch.last)
        rows = rows.filter(pc.greater_equal(rows["replication"], batch.first))
        about: dict[str, Any] = chunk.about | asdict(batch) | {"code": offer.program.code}
        about["seconds"] = chunk.about["seconds"] * batch.fits / chunk.batch.fits
        about["adopted"] = {"from": chunk.path.parent.name, "on": now}
        notebook = job.to_keep(chunk.notebook.read_bytes(), chunk.batch)
        store.add(job.key, batch, to_parquet(rows, about), notebook)


def _date(chunk: Chunk) -> str:
    return chunk.about["adopted"]["on"] if "adopted" in chunk.about else chunk.about["created"]

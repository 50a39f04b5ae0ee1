"""`latentscale verify`: repeat some superseded fits, and adopt them all if none has moved."""

import os
from collections.abc import Sequence
from contextlib import closing

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from latentscale.errors import StudyError
from latentscale.progress import plain_console
from latentscale.study.adoption import Offer, adopt, offered_rows, offers
from latentscale.study.chunks import Batch
from latentscale.study.dispatch import Job, Workers
from latentscale.study.params import Study
from latentscale.study.store import Store

TOLERANCE = 1e-6
"""The most that a number may move, as a share of its size or of its usual size, if that is more."""

_MOST_NAMED = 5  # the check of a study stops when so many conditions have moved


def verify_studies(
    studies: Sequence[Study],
    results: str | os.PathLike[str] | None = None,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
) -> None:
    """Adopt the results of each study that still gives them, and raise if some study does not."""
    tell, refused = plain_console().print, []
    for study in studies:
        study.check()
    most = max((len(study.conditions) for study in studies), default=1)
    with Workers(workers, scheduler, most) as cluster:
        for store in (Store(study, results) for study in studies):
            name = store.study.name
            if not (offered := offers(store)):
                tell(f"{name}: nothing to adopt")
            elif moved := _check(cluster, store.study, offered):
                tell("\n  ".join([f"{name}: nothing adopted, as results have moved", *moved]))
                refused.append(name)
            else:
                with store.locked():
                    for offer in offered:
                        adopt(store, offer)
                fits = sum(offer.fits for offer in offered)
                tell(f"{name}: all agree within {TOLERANCE:g}. Adopted {fits:,} fits.")
    if refused:
        raise StudyError(f"Results have moved in {', '.join(refused)}, and must be recomputed.")


def telling_fits(rows: pd.DataFrame) -> list[Batch]:
    """The fits of one condition that a change of code is most likely to show in.

    For each estimator: the first fit with each status and each value of the true-or-false columns,
    and those with the estimates that lie furthest above and below their parameter's median, in
    SDs. Over all estimators: those with the highest and the lowest estimate.
    """
    kinds = ["estimator", "status", *rows.select_dtypes(bool)]
    chosen = list(rows.drop_duplicates(kinds).index)
    known = rows.dropna(subset="estimate")
    groups = known.groupby(["estimator", "parameter"], observed=True)["estimate"]
    distances = (known["estimate"] - groups.transform("median")) / groups.transform("std")
    by_estimator = distances.dropna().groupby(known["estimator"], observed=True)
    for values in (known["estimate"], *(own for _, own in by_estimator)):
        chosen += [values.idxmin(), values.idxmax()] if len(values) else []
    fits = rows.loc[chosen].astype({"estimator": str}).groupby("replication")["estimator"]
    return [Batch(tuple(names), int(at), int(at)) for at, names in fits.unique().items()]


def first_change(stored: pd.DataFrame, batch: Batch, new: pd.DataFrame) -> str | None:
    """How the `new` rows of one replication differ from a condition's `stored` ones, if they do.

    A number's usual size is its column's median absolute value for that estimator and parameter.
    Columns whose names end in `seconds` are timings, and are not compared.
    """
    for name in batch.estimators:
        own = stored[stored["estimator"] == name]
        old, now = own[own["replication"] == batch.first], new[new["estimator"] == name]
        fit = f"replication {batch.first} of {name}"
        if len(old) != len(now):
            return f"{fit} had {len(old)} rows and now has {len(now)}"
        columns = [c for c in dict.fromkeys(["status", *old, *now]) if not c.endswith("seconds")]
        pair = (rows.reindex(columns=columns).to_numpy(object) for rows in (old, now))
        for parameter, *values in zip(old["parameter"], *pair, strict=True):
            for column, was, is_now in zip(columns, *values, strict=True):
                if not _agree(was, is_now, own, parameter, column):
                    return f"{fit}, {parameter}: {column} was {was!r} and is now {is_now!r}"
    return None


def _agree(was: object, now: object, own: pd.DataFrame, parameter: str, column: str) -> bool:
    if pd.isna(was) or pd.isna(now):
        return pd.isna(was) and pd.isna(now)
    if was == now:
        return True
    if not (isinstance(was, float | int) and isinstance(now, float | int) and np.isfinite(was)):
        return False
    if abs(now - was) <= TOLERANCE * abs(was):
        return True
    sizes = own.loc[own["parameter"] == parameter, column].astype(float).abs()
    return abs(now - was) <= TOLERANCE * sizes[np.isfinite(sizes)].median()


def _check(cluster: Workers, study: Study, offered: Sequence[Offer]) -> list[str]:
    """What has moved, in words."""
    by_key = {study.key_of(offer.condition): offer for offer in offered}
    jobs = [Job(key, one.condition, telling_fits(_stored(one))) for key, one in by_key.items()]
    fits = sum(batch.fits for job in jobs for batch in job.batches)
    plain_console().print(f"{study.name}: repeating {fits:,} fits of {len(jobs):,} conditions")
    moved = []
    with closing(cluster.execute(study, jobs, report=False)) as executions:
        for job, execution in executions:
            stored = _stored(by_key[job.key])
            changes = (
                first_change(stored, batch, pq.read_table(pa.BufferReader(rows)).to_pandas())
                for batch, rows in zip(job.batches, execution.rows, strict=True)
            )
            if change := execution.failure.partition("\n")[0] or next(filter(None, changes), ""):
                moved.append(f"{job.condition}: {change}")
            if len(moved) == _MOST_NAMED:
                return [*moved, "(the check stopped here)"]
    return moved


def _stored(offer: Offer) -> pd.DataFrame:
    tables = [offered_rows(*part) for part in offer.parts]
    return pa.concat_tables(tables, promote_options="permissive").to_pandas()

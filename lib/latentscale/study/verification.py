"""`latentscale verify`: repeat some superseded fits, and adopt them all if none has moved."""

import io
import os
from collections.abc import Sequence
from contextlib import closing

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from latentscale.errors import StudyError
from latentscale.messages import plain
from latentscale.progress import plain_console
from latentscale.study.adoption import Offer, adopt, offers
from latentscale.study.chunks import Batch, Chunk, chunk_rows
from latentscale.study.dispatch import Workers
from latentscale.study.jobs import Job
from latentscale.study.params import Study
from latentscale.study.store import Store

TOLERANCE = 1e-6
"""The most that a number may move, as a share of its size or of its usual size, if that is more."""

_ENDLESS_DF = 1e5  # more degrees of freedom change no test, and rounding decides their last digits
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
            if store.study.copy and store.study.name in refused:
                continue
            name, fits, moved = store.study.label, 0, list[str]()
            for offered in offers(store):
                if known := _contradiction(store, offered):
                    tell(f"{name}: some earlier results differ from present ones\n  {known}")
                elif changes := _check(cluster, store.study, offered):
                    moved = moved or changes
                else:
                    with store.locked():
                        for offer in offered:
                            adopt(store, offer)
                    fits += sum(offer.fits for offer in offered)
            if fits:
                tell(f"{name}: all agree within {TOLERANCE:g}. Adopted {fits:,} fits.")
            elif moved:
                tell("\n  ".join([f"{name}: nothing adopted, as results have moved", *moved]))
                refused.append(name)
            elif not store.study.copy:
                tell(f"{name}: nothing to adopt")
    if refused:
        raise StudyError(f"Results have moved in {', '.join(refused)}, and must be recomputed.")


def telling_fits(rows: pd.DataFrame) -> list[Batch]:
    """The fits of one condition that a change of code is most likely to show in.

    For each estimator: the first fit with each status and each value of the true-or-false columns,
    and those with the estimates that lie furthest above and below their parameter's median, in
    SDs. Over all estimators: those with the highest and the lowest estimate.
    """
    kinds = ["estimator", "status", *(c for c in rows if infer_dtype(rows[c]) == "boolean")]
    chosen = list(rows.drop_duplicates(kinds).index)
    known = rows.dropna(subset="estimate")
    groups = known.groupby(["estimator", "parameter"], observed=True)["estimate"]
    distances = (known["estimate"] - groups.transform("median")) / groups.transform("std")
    by_estimator = distances.dropna().groupby(known["estimator"], observed=True)
    for values in (known["estimate"], *(own for _, own in by_estimator)):
        chosen += [values.idxmin(), values.idxmax()] if len(values) else []
    fits = rows.loc[chosen].astype({"estimator": str}).groupby("replication")["estimator"]
    return [Batch(tuple(names), int(at), int(at)) for at, names in fits.unique().items()]


def first_change(stored: pd.DataFrame, new: pd.DataFrame) -> str | None:
    """How the fits in `new` differ from the same ones among a condition's `stored` rows.

    A number's usual size is its column's median absolute value for that estimator and parameter.
    Columns whose names end in `seconds` are timings, and are not compared.
    """
    old, now = (_by_fit(rows) for rows in (stored, new))
    fits = old.index.droplevel(-1).intersection(now.index.droplevel(-1))
    rows = old.index.union(now.index)
    rows = rows[rows.droplevel(-1).isin(fits)]
    for column in dict.fromkeys(["status", "parameter", *old, *now]):
        every, after = (one.reindex(columns=[column])[column] for one in (old, now))
        was, is_now = every.reindex(rows), after.reindex(rows)
        agree = (was.isna() & is_now.isna()) | (was.astype(object) == is_now.astype(object))
        if not agree.all() and every.dtype.kind in "iuf" and after.dtype.kind in "iuf":
            sizes = every.abs().replace(np.inf, np.nan)
            usual = sizes.groupby(["estimator", old["parameter"]], observed=True).transform(
                "median"
            )
            agree |= (is_now - was).abs() <= TOLERANCE * np.maximum(sizes, usual).reindex(rows)
        if not (agree.all() or column.endswith("seconds")):
            at = agree.idxmin()
            fit = f"replication {at[0]} of {at[1]}, {old['parameter'].get(at, 'a new row')}"
            return f"{fit}: {column} was {plain(was[at])!r} and is now {plain(is_now[at])!r}"
    return None


def _by_fit(rows: pd.DataFrame) -> pd.DataFrame:
    rows, fit = rows.astype({"estimator": str}), ["replication", "estimator"]
    if "df" in rows and rows["df"].dtype.kind == "f":
        rows["df"] = rows["df"].clip(upper=_ENDLESS_DF)
    return rows.set_index([*fit, rows.groupby(fit).cumcount()])


def _contradiction(store: Store, offered: Sequence[Offer]) -> str | None:
    """A difference between offered fits and the same ones as the present code has stored them."""
    study = store.study
    for offer in offered:
        present = store.read(study.key_of(offer.condition, offer.program.code))[0]
        if present and (change := first_change(_rows(offer, offer.chunks), _rows(offer, present))):
            return f"{offer.condition}: {change}"
    return None


def _rows(offer: Offer, chunks: Sequence[Chunk]) -> pd.DataFrame:
    last = max(chunk.batch.last for chunk in chunks)
    return chunk_rows(chunks, offer.program.estimators, last).to_pandas()


def _check(cluster: Workers, study: Study, offered: Sequence[Offer]) -> list[str]:
    """What has moved, in words."""
    held = {str(one.condition): _rows(one, one.chunks) for one in offered if one.parts}
    jobs = [
        Job(study, one.condition, one.program, telling_fits(held[str(one.condition)]))
        for one in offered
        if one.parts
    ]
    fits = sum(batch.fits for job in jobs for batch in job.batches)
    plain_console().print(f"{study.label}: repeating {fits:,} fits of {len(jobs):,} conditions")
    moved = []
    with closing(cluster.execute(jobs, report=False)) as executions:
        for job, execution in executions:
            if execution.failure:
                moved.append(f"{job.condition}: the notebook failed: {execution.failure}")
            else:
                new = pd.concat(pd.read_parquet(io.BytesIO(rows)) for rows in execution.rows)
                if change := first_change(held[str(job.condition)], new):
                    moved.append(f"{job.condition}: {change}")
            if len(moved) == _MOST_NAMED:
                return [*moved, "(the check stopped here)"]
    return moved

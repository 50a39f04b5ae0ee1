"""From the result store to one long table."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any

import pandas as pd
import pyarrow as pa

from latentscale.errors import StudyError
from latentscale.messages import unknown
from latentscale.progress import QUIET
from latentscale.study.adoption import offers
from latentscale.study.chunks import IDENTIFIERS, Chunk, batches, chunk_rows, missing
from latentscale.study.factors import Combination, Level, Selection
from latentscale.study.jobs import lacking
from latentscale.study.params import Scope, Study, load_study
from latentscale.study.project import RUN_MISSING
from latentscale.study.reads import unrecorded
from latentscale.study.store import Store

_Path = str | os.PathLike[str]


def load_results(
    params_file: _Path,
    profile: str | None = None,
    *,
    replications: int | None = None,
    only: Selection | None = None,
    estimators: Sequence[str] | None = None,
    parameters: Sequence[str] | None = None,
    columns: Sequence[str] | None = None,
    results: _Path | None = None,
) -> pd.DataFrame:
    """A study's raw results: one row per condition, replication, estimator and parameter.

    Parameters
    ----------
    params_file : str or Path
        A path, or the name of one of the book's studies. "original/NAME" has only the conditions
        and estimators that the book's text describes, whatever you have added or changed.
    profile : str, optional
        By default the one being built, and otherwise "quick".
    replications : int, optional
        A number other than the profile's.
    only : dict, optional
        Levels to keep, as `{"clusters": [25, 50]}`.
    estimators, parameters : list of str, optional
        Rows to keep.
    columns : list of str, optional
        Those to load beside the factors, `replication`, `estimator` and `parameter`.
    results : str or Path, optional
        The store's folder; by default `results/` in the project.

    Raises
    ------
    StudyError
        If any of these results is missing, damaged, or from other parameters or code.
    """
    study = load_study(params_file)
    scope = study.select(profile, replications, only)
    names = study.estimators if estimators is None else list(estimators)
    for name in names:
        if name not in study.estimators:
            raise StudyError(f"{study.path}: {unknown('estimator', name, study.estimators)}")
    return rows_of(scope, attrgetter("levels"), names, parameters, columns, results)


def rows_of(
    scope: Scope,
    levels: Callable[[Combination], Mapping[str, Level]],
    estimators: Sequence[str],
    parameters: Sequence[str] | None = None,
    columns: Sequence[str] | None = None,
    results: _Path | None = None,
) -> pd.DataFrame:
    """The results of some conditions, each under the columns that `levels` gives it."""
    study = scope.study
    wanted = None if columns is None else list(dict.fromkeys([*IDENTIFIERS, *columns]))
    tables = [
        chunk_rows(chunks, estimators, scope.replications, parameters, wanted)
        for _, chunks in complete_chunks(scope, Store(study, results), estimators)
    ]
    frame = _join(tables, list(map(levels, scope.conditions)), study.factors)
    frame["estimator"] = frame["estimator"].cat.set_categories(estimators)
    if absent := [name for name in columns or () if name not in frame]:
        raise StudyError(f"The results of {study.name} have no column {absent[0]!r}")
    return frame


def load_superseded(
    study: Study,
    results: _Path | None = None,
    replications: int | None = None,
    only: Mapping[str, Sequence[str]] | None = None,
) -> pd.DataFrame:
    """Every stored row that the params file and code no longer produce, with its `key`."""
    tables, levels = [], []
    for key, chunks in Store(study, results).superseded():
        stored = chunks[0].about["levels"]
        last = max(chunk.batch.last for chunk in chunks)
        last = last if replications is None else min(last, replications)
        chosen = all(str(stored.get(name)) in asked for name, asked in (only or {}).items())
        if chosen and any(chunk.batch.first <= last for chunk in chunks):
            names = dict.fromkeys(name for chunk in chunks for name in chunk.batch.estimators)
            tables.append(chunk_rows(chunks, list(names), last))
            levels.append(stored | {"superseded": True, "key": key})
    if not tables:
        raise StudyError(f"{study.name} has no such superseded results")
    return _join(tables, levels, {})


def executed_notebooks(
    params_file: _Path, profile: str | None = None, *, results: _Path | None = None
) -> pd.DataFrame:
    """The factors of each condition, and the path of the `notebook` that ran it first."""
    study = load_study(params_file)
    stored = complete_chunks(study.select(profile), Store(study, results), study.estimators)
    return pd.DataFrame(
        condition.levels | {"notebook": min(chunks, key=lambda c: c.batch.first).notebook}
        for condition, chunks in stored
    )


def complete_chunks(
    scope: Scope, store: Store, estimators: Sequence[str]
) -> Iterator[tuple[Combination, list[Chunk]]]:
    """Each condition with its chunks, which are sure to cover the scope."""
    study = scope.study
    if RUN_MISSING in os.environ:
        _run_missing(scope, store)
    for condition in scope.conditions:
        chunks, damaged = store.held(condition)
        if missing(batches(chunks), estimators, scope.replications):
            cause = f"{damaged[0]} is damaged" if damaged else f"{store.root} lacks {condition}"
            usual = scope.replications == study.profiles[scope.profile].replications
            raise StudyError(
                f"The results of {study.name} are incomplete for these parameters and this code: "
                f"{cause}.\nRun: latentscale run {study.path} --profile {scope.profile}"
                + ("" if usual else f" --replications {scope.replications}")
                + (" (or, as only the code has changed, latentscale verify)" * any(offers(store)))
            )
        yield condition, chunks


@unrecorded()
def _run_missing(scope: Scope, store: Store) -> None:
    """Run a study in a process of its own, which keeps Dask out of the caller's."""
    if not lacking(scope, store):
        return
    options = ["--profile", scope.profile, "--replications", str(scope.replications)]
    options += ["--results", str(store.root), *os.environ[RUN_MISSING].split()]
    command = [sys.executable, "-m", "latentscale.cli", "run", str(scope.study.path), *options]
    plain = {
        name: value for name, value in os.environ.items() if name != "FORCE_COLOR"
    }  # Jupyter's
    lines = []
    with subprocess.Popen(
        command, env=plain, stderr=subprocess.PIPE, text=True, errors="replace"
    ) as run:
        for line in run.stderr or ():
            lines.append(line.rstrip())
            if QUIET not in os.environ:  # each line takes the place of the last
                print(f"\r{lines[-1]:{max(map(len, lines))}}", end="", flush=True)
    if QUIET not in os.environ:
        print()
    if run.returncode:
        raise StudyError("\n".join(lines[-2:]))


def _join(
    tables: list[pa.Table],
    levels: Sequence[Mapping[str, Level]],
    orders: Mapping[str, list[Level]],
) -> pd.DataFrame:
    """Stack the conditions' tables under their levels. `tables` is emptied, to save memory."""
    lengths = [len(table) for table in tables]
    stacked = pa.concat_tables(tables, promote_options="permissive")
    tables.clear()
    columns: dict[str, Any] = {}
    for name in dict.fromkeys(name for row in levels for name in row):
        values = pd.Series([row.get(name) for row in levels])
        known = orders.get(name) or list(dict.fromkeys(row[name] for row in levels if name in row))
        if any(isinstance(level, str) for level in known):
            values = values.astype(pd.CategoricalDtype(known)).cat.remove_unused_categories()
        columns[name] = values.array.repeat(lengths)
    for name in stacked.column_names:
        column, stacked = stacked[name], stacked.drop_columns(name)
        values = (column.cast(pa.float64()) if column.type == pa.null() else column).to_pandas()
        if isinstance(values.dtype, pd.CategoricalDtype):
            codes = pd.unique(values.cat.codes)
            values = values.cat.set_categories(values.cat.categories[codes[codes >= 0]])
        columns[name] = values
    return pd.DataFrame(columns, copy=False)

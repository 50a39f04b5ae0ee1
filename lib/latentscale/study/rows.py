"""The rows that a condition's notebook leaves: checked and written inside its kernel."""

import platform
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from latentscale import __version__
from latentscale.errors import StudyError
from latentscale.fingerprint import fingerprint
from latentscale.statuses import CONVERGED
from latentscale.study.chunks import COLUMNS, IDENTIFIERS, NUMBERS, to_parquet

_REQUIRED = ("replication", "estimator", "parameter", "estimate", "status")

_library = cache(fingerprint)


def hand_over(results: Any, asked: dict[str, Any]) -> bytes:
    """A notebook's `results` as a file of the store, if they are what was `asked` for."""
    if _library(*map(tuple, asked.pop("reach"))) != asked.pop("library"):
        raise StudyError("the worker's library code is not the code that the run started with")
    table = _to_arrow(_checked(results, asked))
    asked["created"] = datetime.now(UTC).isoformat(timespec="milliseconds")
    asked["versions"] = _versions()
    return to_parquet(table, asked)


def _checked(results: Any, asked: dict[str, Any]) -> pd.DataFrame:
    if not isinstance(results, pd.DataFrame):
        raise StudyError("the notebook left no DataFrame named `results`")
    if absent := [name for name in _REQUIRED if name not in results]:
        raise StudyError(f"`results` lacks the columns {', '.join(absent)}")
    if blank := [name for name in (*IDENTIFIERS, "status") if results[name].isna().any()]:
        raise StudyError(f"`results` has missing values in {', '.join(blank)}")

    replications = range(asked["first"], asked["last"] + 1)
    due = {(number, name) for number in replications for name in asked["estimators"]}
    given = set(zip(results["replication"].tolist(), results["estimator"].tolist(), strict=True))
    for pairs, fault in ((due - given, "no row"), (given - due, "a row that was not asked")):
        if pairs:
            number, name = min(pairs)
            raise StudyError(f"`results` has {fault} for replication {number} of {name}")

    if "converged" not in results:
        results = results.assign(converged=results["status"].isin(list(CONVERGED)))
    extra = [name for name in results if name not in COLUMNS and name not in asked["levels"]]
    types = dict.fromkeys(NUMBERS, float) | dict.fromkeys(("estimator", "parameter", "status"), str)
    return results.reindex(columns=[*COLUMNS, *extra]).astype(
        types | {"replication": np.int32, "converged": bool}
    )


def _to_arrow(results: pd.DataFrame) -> pa.Table:
    """Types that can be joined across conditions: text is encoded, and a blank column has none."""
    columns = {}
    for name, column in results.items():
        values = pa.array(column, from_pandas=name not in NUMBERS)
        if values.null_count == len(values):
            values = pa.nulls(len(values))
        elif values.type in (pa.string(), pa.large_string()) or pa.types.is_dictionary(values.type):
            values = values.cast(pa.string()).dictionary_encode()
        columns[str(name)] = values
    return pa.table(columns)


@cache
def _versions() -> dict[str, str]:
    packages = {name: version(name) for name in ("numpy", "scipy", "numba")}
    return {"python": platform.python_version(), "latentscale": __version__, **packages}

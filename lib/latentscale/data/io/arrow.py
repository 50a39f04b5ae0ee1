"""Arrow tables as data frames: those of Parquet files, and of Polars."""

from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq


def from_arrow(data: Any) -> pd.DataFrame:
    """pandas' own conversion, but that long integers with gaps do not become floats."""
    table = data if isinstance(data, pa.Table) else pa.table(data)
    frame = table.to_pandas()
    for name, column in zip(table.column_names, table.columns, strict=True):
        floated = pa.types.is_integer(column.type) and name in frame and frame[name].dtype == float
        if floated and frame[name].abs().max() >= 2**53:
            frame[name] = pd.array(
                column.to_pylist(), "UInt64" if column.type == "uint64" else "Int64"
            )
    return frame


def read_parquet(file: Path) -> pd.DataFrame:
    """An index that holds variables of its own becomes columns."""
    data = from_arrow(pq.read_table(file))
    apart = any(data.index.names) and set(data.index.names).isdisjoint(data.columns)
    return data.reset_index() if apart else data

"""The papers' tables as printed, one tidy CSV file each. Misprints are kept, with a `note`."""

from importlib.resources import files

import pandas as pd


def load_published(name: str) -> pd.DataFrame:
    """A printed table, such as "bauer_sterba_2011_table3".

    Where it has numbers, `value` is a float, `decimals` counts the printed decimals, and
    `relation` is "=", or "<" or ">" for a printed bound. `note` is "" where there is none.
    """
    with files(__name__).joinpath(f"{name}.csv").open(encoding="utf-8") as file:
        table = pd.read_csv(file, dtype={"value": str, "note": str})
    table["note"] = table["note"].fillna("")
    if "value" in table:
        printed = table["value"].fillna("")
        table["decimals"] = printed.str.partition(".")[2].str.len()
        table["value"] = pd.to_numeric(table["value"])
    return table

"""Print the calibration tables, and fail if an error rate is clearly over 7%."""

import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import typer

from benchmarks.calibration.designs import DESIGNS
from benchmarks.calibration.measures import TABLES, errors
from latentscale.errors import LatentScaleError
from latentscale.study.evidence import rate_error, side
from latentscale.study.streams import stream

LIMIT = 0.07


def _sample(name: str, number: int) -> dict[str, bool]:
    """The errors of one sample, as far as its analysis got."""
    found: dict[str, bool] = {}
    try:
        found.update(errors(DESIGNS[name], stream(0, number, name)))
    except LatentScaleError:
        return found | {"Failed": True}
    return found | {"Failed": False}


def main(samples: int = 1000, only: list[str] | None = None) -> None:
    """Simulate every design, or those whose names hold some text."""
    os.environ["LATENTSCALE_QUIET"], results = "1", {}
    with ProcessPoolExecutor() as pool:
        for name in DESIGNS:
            if not only or any(text in name for text in only):
                found = pool.map(partial(_sample, name), range(samples), chunksize=10)
                results[name] = pd.DataFrame(found, dtype=float)
                print(f"{name}: {results[name].Failed.sum():.0f} failed", file=sys.stderr)
    rates = pd.DataFrame({name: one.mean() for name, one in results.items()}).T
    counts = pd.DataFrame({name: one.count() for name, one in results.items()}).T.clip(lower=1)
    missed = side(rates, rate_error(rates, counts), LIMIT, count=counts) > 0
    for title, columns in TABLES.items():
        table = rates.reindex(columns=columns).dropna(how="all")
        table = 100 * (1 - table if "Coverage" in title else table)
        print(
            f"\n**{title}**\n\n| Design | {' | '.join(columns)} |\n|{'---|' * (1 + len(columns))}"
        )
        for name, row in table.iterrows():
            cells = (
                "" if np.isnan(value) else f"{value:.1f}{' **missed**' * bool(missed[at][name])}"
                for at, value in row.items()
            )
            print(f"| {name} | {' | '.join(cells)} |")
    sys.exit(int(missed.drop(columns="Failed").any(axis=None)))


if __name__ == "__main__":
    typer.run(main)

"""How often does the scorecard say that a faithful re-run of Bauer and Sterba "differs"?

    python -m benchmarks.false_alarms [--runs N]

Each re-run resamples the stored `paper` results down to the `quick` size. A false alarm is a
published number that differs in the re-run, but not in the whole results. Each re-run is also
scored with its well-measured means moved by 10%. It exits non-zero if over one run in ten raises a
false alarm, or if under 95% of the moved means differ.
"""

import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import typer

from latentscale.book.bauer_sterba import design
from latentscale.book.bauer_sterba.results import SPREADS, Results, load
from latentscale.book.bauer_sterba.scores import DISPERSION_TABLES, scorecard_rows, scored_table
from latentscale.book.findings import select
from latentscale.book.scoring import score
from latentscale.simulation.bauer_sterba import FIXED_EFFECTS
from latentscale.study import load_study
from latentscale.study.project import PROFILE

PARAMETERS = [*FIXED_EFFECTS, *SPREADS]


def resampled(whole: Results, rows: pd.DataFrame, size: int, rng: np.random.Generator) -> Results:
    """`size` samples of each condition, with replacement. `rows` are sorted by sample."""
    places = np.arange(len(rows)).reshape(len(whole.conditions), whole.replications, -1)
    picks = rng.integers(whole.replications, size=(len(places), size, 1))
    places = np.take_along_axis(places, picks, axis=1)
    drawn = rows.take(places.ravel()).assign(replication=np.indices(places.shape)[1].ravel())

    def read(parameters: Sequence[str] = PARAMETERS, only: Any = None, **_: Any) -> pd.DataFrame:
        return select(drawn, parameter=list(parameters), **only or {})

    return replace(whole, replications=size, read=read)


def planted(results: Results) -> pd.Series:
    """The verdicts on means of 0.5 or more with an error under 1%, once moved by 10% each way."""
    rows = pd.concat([scored_table(results, table) for table in DISPERSION_TABLES])
    rows = rows.query("statistic == 'mean' and verdict == 'reproduced' and value >= 0.5")
    rows = rows[rows["mcse"] < 0.01 * rows["value"]]
    moved = pd.concat([rows.assign(ours=rows["ours"] * by) for by in (0.9, 1.1)], ignore_index=True)
    return score(moved, paper="", table="")["verdict"]


def main(runs: int = 100) -> None:
    os.environ[PROFILE] = "paper"
    whole, size = load(), load_study(design.STUDY).select("quick").replications
    rows = whole.estimates(PARAMETERS).sort_values([*design.FACTORS, "replication"])
    real = scorecard_rows(whole)["verdict"] == "differs"
    rng, alarms, verdicts = np.random.default_rng(0), 0, []
    for _ in range(runs):
        rerun = resampled(whole, rows, size, rng)
        alarms += (scorecard_rows(rerun)["verdict"].eq("differs") & ~real).any()
        verdicts.append(planted(rerun))
    counts = pd.concat(verdicts).value_counts()
    print(f"{alarms} of {runs} re-runs of {size} samples a condition raise a false alarm.")
    print(f"Of {counts.sum():,} means moved by 10%: {counts.to_dict()}")
    sys.exit(int(alarms > runs / 10 or counts.get("differs", 0) < 0.95 * counts.sum()))


if __name__ == "__main__":
    typer.run(main)

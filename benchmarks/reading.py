"""Reading a 200 MB text file, beside pandas."""

import os
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import Result, duration, in_new_process, peak_megabytes

SIZE = 200e6


def survey(rows: int) -> pd.DataFrame:
    """Identifiers, ratings with gaps, measurements and words."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"id": np.arange(rows), "school": np.arange(rows) // 30})
    for at in range(8):
        data[f"q{at}"] = pd.array(rng.integers(1, 6, rows), "Int64")
        data[f"q{at}"] = data[f"q{at}"].mask(rng.random(rows) < 0.02 * (at % 2))
    for at, digits in enumerate((2, 3, 6, 17)):
        data[f"x{at}"] = rng.normal(size=rows).round(digits)
    return data.assign(town=rng.choice(["Ash", "Elm", "Oak", "Old Yew"], rows))


def measure(reader: str, file: str) -> None:
    """Print the wall seconds of one reading, the process's peak megabytes, and a sum to check."""
    from latentscale import read_data

    started = time.perf_counter()
    data = (read_data if reader == "ours" else pd.read_csv)(file)
    print(time.perf_counter() - started, peak_megabytes(), data.sum(numeric_only=True).sum())


def run() -> Iterator[Result]:
    part = survey(100_000)
    with tempfile.TemporaryDirectory() as folder:
        for gaps, written in (("empty", ""), ("NA", "NA")):
            header, _, body = part.to_csv(index=False, na_rep=written).partition("\n")
            with (file := Path(folder, "survey.csv")).open("w") as out:
                out.writelines([f"{header}\n", *[body] * round(SIZE / len(body))])
            ours, theirs = (  # pandas takes every core, whatever the setting
                in_new_process(__name__, one, file, OMP_NUM_THREADS=str(os.cpu_count()))
                for one in ("ours", "pandas")
            )
            if not np.isclose(ours[2], theirs[2], rtol=1e-12):
                sys.exit("The two readings differ, so their times cannot be compared.")
            what = f"{file.stat().st_size / 1e6:.0f} MB of CSV, gaps {gaps}"
            times = duration(ours[0]), f"pandas: {duration(theirs[0])}"
            yield Result(what, *times, ours[0] / theirs[0], "× the time", at_most=3)
            memory = f"{ours[1]:.0f} MB", f"pandas: {theirs[1]:.0f} MB"
            yield Result(what, *memory, ours[1] / theirs[1], "× the memory", at_most=2)


if __name__ == "__main__":
    measure(*sys.argv[1:])

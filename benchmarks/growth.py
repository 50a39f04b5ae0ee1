"""How a default fit grows from 100,000 to 1,000,000 rows, and what more cores give."""

import os
import sys
import time
import tracemalloc
from collections.abc import Iterator

import latentscale as ls
from benchmarks.fits import sample
from benchmarks.harness import Result, duration, in_new_process, peak_megabytes
from latentscale.simulation.bauer_sterba import FORMULA

SHAPES = {
    "More clusters": ((5_000, 20), (50_000, 20)),
    "Larger clusters": ((500, 200), (500, 2_000)),
}


def measure(clusters: int, size: int) -> None:
    """Print a fit's wall seconds, the megabytes that it allocates, and the process's peak."""
    data = sample(clusters, size, 5)
    times = []
    for _ in range(3):
        started = time.perf_counter()
        ls.fit(FORMULA, data)
        times.append(time.perf_counter() - started)
    peak = peak_megabytes()
    tracemalloc.start()
    ls.fit(FORMULA, data)
    print(min(times), tracemalloc.get_traced_memory()[1] / 1e6, peak)


def run() -> Iterator[Result]:
    for name, shapes in SHAPES.items():
        small, large = (in_new_process(__name__, *shape) for shape in shapes)
        what = f"{name}: " + " to ".join(f"{clusters:,} × {size:,}" for clusters, size in shapes)
        times = duration(large[0]), duration(small[0])
        yield Result(what, *times, large[0] / small[0], "× the time", at_most=12)
        memory = f"{large[1]:.0f} MB", f"{small[1]:.0f} MB"
        yield Result(what, *memory, large[1] / small[1], "× the memory", at_most=12)
        yield Result(what, "", "", large[2], "MB, whole process", at_most=2000)
        threaded = in_new_process(__name__, *shapes[1], OMP_NUM_THREADS=str(os.cpu_count()))[0]
        against = f"one core: {times[0]}"
        yield Result(
            f"{what}, all cores", duration(threaded), against, large[0] / threaded, "× as fast"
        )


if __name__ == "__main__":
    measure(*map(int, sys.argv[1:]))

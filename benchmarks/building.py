"""A first build of the book, and the rebuild after each kind of small change."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Result, duration
from latentscale.publishing.sources import LIBRARY, copy_sources

FIGURES = "lib/latentscale/book/bauer_sterba/figures.py"
CHANGES = {  # the file, its old text and its new text
    "Nothing": ("params/gee.yml", "", ""),
    "A comment in params": ("params/bauer_sterba.yml", "\n", " # a comment\n"),
    "A figure's label": (FIGURES, "True threshold", "Threshold"),
    "A level added to a side study (2 conditions)": ("params/gee.yml", "[25, ", "[25, 50, "),
    "10 clusters added to the main study (117)": ("params/bauer_sterba.yml", "[25, ", "[10, 25, "),
}
FIRST_FIT = """
import latentscale as ls
str(ls.fit("rating ~ temp + contact + (1 | judge)", ls.read_data({!r})).summary())
""".format(str(Path(__file__).parents[1] / "tests/reference/data/wine.csv"))


def run() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        copy_sources(project := Path(folder))
        shutil.copytree(LIBRARY, project / "lib" / "latentscale")
        cold, warm = (_timed(project, "one-fit", "-c", FIRST_FIT)[0] for _ in range(2))
        later = f"a later one: {duration(warm)}"
        yield Result(
            "The first `fit` and `summary`", duration(cold), later, cold / warm, "× the time"
        )

        build = "kernels", "-m", "latentscale.cli", "build"
        whole = _timed(project, *build)[0]
        for what, (name, old, new) in CHANGES.items():
            text = (project / name).read_text(encoding="utf-8")
            (project / name).write_text(text.replace(old, new, 1), encoding="utf-8")
            seconds, told = _timed(project, *build)
            chapters = sum(map(int, re.findall(r"Executing (\d+)", told)))
            ours = f"{duration(seconds)}, {chapters} chapters"
            yield Result(
                what, ours, f"the first build: {duration(whole)}", whole / seconds, "× as fast"
            )


def _timed(project: Path, cache: str, *arguments: str) -> tuple[float, str]:
    """The wall time of a Python program, with that `cache` of kernels, and its standard error."""
    own = {"PYTHONPATH": str(project / "lib"), "NUMBA_CACHE_DIR": str(project / cache)}
    usual = {k: v for k, v in os.environ.items() if not k.endswith("_NUM_THREADS")}
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, *arguments], cwd=project, env=usual | own, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - started, done.stderr

"""Run the benchmarks, print a Markdown table for each, and fail if a target is missed."""

import platform
import sys
from importlib import import_module
from importlib.metadata import version
from typing import Annotated

import typer
from llvmlite.binding import get_host_cpu_name

from benchmarks.harness import Result

SUITES = ("fits", "inference", "growth", "levels", "crossed", "extras", "reading", "building")


def main(
    suites: Annotated[list[str] | None, typer.Argument(help=", ".join(SUITES))] = None,
) -> None:
    """Time latentscale beside its peers. A peer that is not installed is skipped."""
    if unknown := set(suites or ()) - set(SUITES):
        raise typer.BadParameter(f"no suite is called {', '.join(sorted(unknown))}")
    packages = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba", "statsmodels"))
    python = f"Python {platform.python_version()}"
    print(get_host_cpu_name(), platform.system(), python, packages, sep=", ")
    missed = False
    for suite in suites or SUITES:
        print(f"\n### {suite}\n\n{Result.HEADER}", flush=True)
        for result in import_module(f"benchmarks.{suite}").run():
            print(result, flush=True)
            missed |= result.met is False
    sys.exit(missed)


if __name__ == "__main__":
    typer.run(main)

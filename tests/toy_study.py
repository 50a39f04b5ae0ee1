"""A study whose numbers are known, and whose conditions a test can hold up or break."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil
import pytest
import yaml

from latentscale.cli import main
from latentscale.study import load_results, load_study
from latentscale.study.runner import run_studies
from latentscale.study.streams import stream
from outputs import JUPYTEXT_HEADER

NOTEBOOK = (
    JUPYTEXT_HEADER
    + """\

Some prose.

```{code-cell} ipython3
:tags: [declarations]

from pydantic import BaseModel, field_validator

ESTIMATORS = {"mean": lambda x: x.mean(), "least": min, "most": max}


class Condition(BaseModel):
    size: int
    place: str
    shift: float
    signals: str

    @field_validator("shift")
    def _not_negative(cls, shift):
        if shift < 0:
            raise ValueError("must not be negative")
        return shift
```

```{code-cell} ipython3
:tags: [parameters]

condition, estimators, first, last, seed, inputs = {}, [], 1, 1, 0, {}
```

```{code-cell} ipython3
import os, sys, time
from pathlib import Path

import pandas as pd

from latentscale.study.streams import stream

assert "results" not in dir(), "the last notebook's variables are still here"
signal = lambda name: Path(condition["signals"], f"{name}-{condition['size']}")
if signal("raise").exists():
    raise RuntimeError("asked to")
if signal("exit").exists():
    sys.exit(0)
if signal("hold").exists():
    signal("held").write_text(str(os.getpid()))
while signal("hold").exists():
    time.sleep(0.05)

note = Path(inputs["note"]).read_text() if inputs else None
results = pd.DataFrame(
    dict(replication=number, estimator=name, parameter="centre", status="converged", note=note,
         estimate=ESTIMATORS[name](
             stream(seed, number).normal(condition["shift"], 1, condition["size"])))
    for name in estimators
    for number in range(first, last + 1)
)
if signal("gap").exists():
    results = results[1:]
```

```{code-cell} ipython3
:tags: [report]

len(results)
```
"""
)

COMMAND = (sys.executable, "-m", "latentscale.cli")


class Toy:
    """The study's files in a folder."""

    def __init__(self, folder):
        self.folder, self.results = folder, folder / "results"
        self.path, self.notebook = folder / "toy.yml", folder / "toy.md"
        self.notebook.write_text(NOTEBOOK)
        self.params = {
            "notebook": "toy",
            "seed": 7,
            "factors": {"size": [2, 3, 4], "place": {"near": {"shift": 1.0}}},
            "settings": {"signals": str(folder)},
            "estimators": ["mean", "least"],
            "profiles": {"quick": {"replications": 3}, "paper": {"replications": 5}},
        }
        self.edit()

    def edit(self, **changes):
        self.params |= changes
        self.path.write_text(yaml.safe_dump(self.params, sort_keys=False))

    def arguments(self, *options):
        return ["run", str(self.path), "--results", str(self.results), *options]

    def run(self, scheduler, profile="quick"):
        scope = load_study(self.path).select(profile)
        return run_studies([scope], self.results, scheduler=scheduler)

    def load(self, profile="quick", **options):
        return load_results(self.path, profile, results=self.results, **options)

    def files(self):
        return {path: path.stat().st_mtime_ns for path in self.results.rglob("*.parquet")}

    def keys(self):
        study = load_study(self.path)
        return {str(condition): study.key_of(condition) for condition in study.conditions}

    def hold_last(self):
        """Make the condition that runs last wait. Return the files for "hold" and for its pid."""
        study = load_study(self.path)
        size = max(study.conditions, key=study.key_of).levels["size"]
        (self.folder / f"hold-{size}").touch()
        return self.folder / f"hold-{size}", self.folder / f"held-{size}"

    def assert_right(self, profile="quick"):
        """The stored numbers are those of a plain loop in this process."""
        study, summaries = load_study(self.path), {"mean": lambda x: x.mean(), "least": min}
        expected = [
            summaries.get(name, max)(
                stream(study.seed_of(c), number).normal(c.values["shift"], 1, c.levels["size"])
            )
            for c in study.conditions
            for number in range(1, study.select(profile).replications + 1)
            for name in study.estimators
        ]
        assert self.load(profile)["estimate"].tolist() == expected


def command(*arguments):
    with pytest.raises(SystemExit) as ended:
        main([str(argument) for argument in arguments])
    return ended.value.code


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return found


def held_kernel(held):
    return psutil.Process(int(wait_for(lambda: held.exists() and held.read_text())))


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def heed_ctrl_c():
    """A shell's background job ignores it, and would pass that on."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@contextmanager
def started(command, log, variables=None, **options):
    """A process in a group of its own, which is ended with its descendants afterwards."""
    with log.open("w") as file:
        process = psutil.Popen(
            command,
            stdout=file,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            preexec_fn=heed_ctrl_c if os.name == "posix" else None,
            env=os.environ | (variables or {}),
            **options,
        )
    try:
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            for member in (*process.children(recursive=True), process):
                with suppress(psutil.NoSuchProcess):
                    member.kill()
        process.wait()

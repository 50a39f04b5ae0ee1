"""The set-up, and the installation page's own commands."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import make
import pytest
from packaging.specifiers import SpecifierSet

ROOT = Path(__file__).parents[2]
SOURCES = ("lib", "book", "params", "tests/reference/data")


@pytest.mark.parametrize(
    ("system", "version", "advice"),
    [
        ("win-amd64", (3, 15), "this is 3.15.*py -3.14 make.py"),
        ("darwin-arm64", (3, 9), "this is 3.9.*python3.14 make.py.*conda"),
        ("darwin-x86_64", (3, 14), "python3.13 make.py"),
        ("win-arm64", (3, 13), "64-bit installer"),
        ("linux-riscv64", (3, 13), "no wheels for linux-riscv64"),
    ],
)
def test_anyone_without_wheels_is_told_what_to_do(system, version, advice):
    assert re.search(advice, make.obstacle(system, version))


def test_pip_and_the_set_up_take_the_same_pythons():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    for minor in range(9, 17):
        refused = bool(make.obstacle("linux-x86_64", (3, minor)))
        assert refused == (f"3.{minor}" not in SpecifierSet(project["requires-python"]))


def test_a_misspelt_task_or_setting_is_refused():
    told = subprocess.run([sys.executable, ROOT / "make.py", "PROFIL=paper"], capture_output=True)
    assert told.returncode == 1
    assert b"Unknown: PROFIL" in told.stderr


@pytest.mark.skipif(
    not os.environ.get("LATENTSCALE_TEST_INSTALL"), reason="downloads every package"
)
def test_the_pages_commands_lead_from_the_sources_to_a_fit(tmp_path):
    folder = tmp_path / "mes études"
    for name in SOURCES:
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for file in filter(Path.is_file, ROOT.iterdir()):
        shutil.copy(file, folder)
    page = (ROOT / "book" / "guide" / "install.md").read_text(encoding="utf-8")
    shell = "powershell" if os.name == "nt" else "bash"
    commands = re.findall(rf"```{shell}\n(.*?)\n```", page, re.DOTALL)
    assert len(commands) == 2
    empty = {k: v for k, v in os.environ.items() if not re.match("PYTHON|VIRTUAL_ENV|NUMBA", k)}
    empty["XDG_CACHE_HOME"] = str(tmp_path / "cache")
    for line in commands:
        done = subprocess.run(line, shell=True, cwd=folder, env=empty, capture_output=True)
        assert done.returncode == 0, done.stderr.decode(errors="replace")
    assert re.search(rb"temp\[T\.warm\] +2\.", done.stdout)

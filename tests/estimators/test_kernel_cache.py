"""Compiled kernels on disk, as new processes find them."""

import os
import subprocess
import sys

import numba
import pytest

HEADER = "from latentscale.estimators.kernels.compile import inline, kernel\n"
PROGRAM = """
import sys, pathlib, numba, latentscale, latentscale.estimators, latentscale.fingerprint as f
f._PACKAGE = pathlib.Path(sys.argv[1]); latentscale.__path__.append(sys.argv[1])
f._source_of.cache_clear()
numba.__version__ = sys.argv[2]
from latentscale.other import twice
from latentscale.outer import run; print(run(1) * twice(1) // 2)
"""


@pytest.fixture
def run(tmp_path):
    """Call a kernel that inlines another file's function: its answer, and whether it compiled."""
    (tmp_path / "other.py").write_text(f"{HEADER}@kernel\ndef twice(x):\n    return 2 * x\n")
    (tmp_path / "outer.py").write_text(  # after an edit, `twice` is loaded while `run` is compiled
        f"{HEADER}from latentscale.inner import step\nfrom latentscale.other import twice\n"
        "@kernel\ndef run(x):\n    return twice(step(x)) // 2\n"
    )

    def run(addend=1, version=numba.__version__):
        step = f"{HEADER}@inline\ndef step(x):\n    return x + {addend}\n"
        (tmp_path / "inner.py").write_text(step)
        done = subprocess.run(
            [sys.executable, "-B", "-c", PROGRAM, str(tmp_path), version],
            env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")},
            capture_output=True,
            text=True,
            check=True,
        )
        return int(done.stdout), "compiling" in done.stderr

    return run


def test_a_kernel_notices_an_edit_to_a_function_in_another_file(run):
    assert [run(1), run(1), run(2)] == [(2, True), (2, False), (3, True)]


def test_each_version_of_numba_keeps_its_own(run):
    assert [run(), run(version="0.1"), run()] == [(2, True), (2, True), (2, False)]


def test_a_damaged_file_is_replaced(run, tmp_path):
    run()
    for damage in (lambda content: content[:50], lambda content: content[:-99] + bytes(99)):
        (file,) = (tmp_path / "cache").rglob("run-*")
        file.write_bytes(damage(file.read_bytes()))
        assert run() == (2, True)
    assert run() == (2, False)

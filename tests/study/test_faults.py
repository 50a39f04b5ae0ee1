"""What goes wrong in a long run, done to real processes."""

import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from latentscale.errors import StudyError
from toy_study import COMMAND, has_ended, held_kernel, started, wait_for

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals and limits")


def local_run(toy, log="log"):
    return started([*COMMAND, *toy.arguments("--workers", "1")], toy.folder / log)


@pytest.mark.parametrize("how", ["ctrl-c", "kill"])
def test_a_stopped_run_keeps_what_was_done_and_leaves_no_process(toy, scheduler, how):
    hold, held = toy.hold_last()
    with local_run(toy) as run:
        kernel = held_kernel(held)
        wait_for(lambda: len(toy.files()) == 2)
        family = [run, *run.children(recursive=True)]
        assert kernel in family
        sockets = [c for member in family for c in member.net_connections() if c.status == "LISTEN"]
        assert {listening.laddr.ip for listening in sockets} == {"127.0.0.1"}
        if how == "ctrl-c":
            os.killpg(run.pid, signal.SIGINT)
        else:
            run.kill()
        assert run.wait(60) != 0
        wait_for(lambda: all(map(has_ended, family)), seconds=30)
    told = (toy.folder / "log").read_text()
    assert "Traceback" not in told
    assert ("Stopped. What was finished is kept" in told) == (how == "ctrl-c")
    hold.unlink()
    assert toy.run(scheduler) == 1
    toy.assert_right()


def test_a_run_outlives_a_dead_kernel_and_a_killed_worker_while_another_waits(toy):
    hold, held = toy.hold_last()
    with local_run(toy) as first:
        kernel = held_kernel(held)
        held.unlink()
        kernel.kill()
        kernel = held_kernel(held)
        held.unlink()
        kernel.parent().kill()  # the worker
        held_kernel(held)
        with local_run(toy, "second") as second:
            wait_for(lambda: "Waiting for another run" in (toy.folder / "second").read_text())
            hold.unlink()
            assert first.wait(120) == second.wait(120) == 0
    assert has_ended(kernel)
    assert len(toy.files()) == 3
    toy.assert_right()


def test_notebooks_that_fail_do_not_stop_the_others(toy, scheduler, capsys):
    toy.edit(factors=toy.params["factors"] | {"size": [2, 3, 4, 5]})
    faults = [toy.folder / name for name in ("raise-2", "exit-3", "gap-4")]
    for fault in faults:
        fault.touch()
    with pytest.raises(StudyError, match="3 of 4 notebooks failed") as failure:
        toy.run(scheduler)
    assert Path(str(failure.value).partition("\nSee ")[2]).is_file()
    told = capsys.readouterr().err
    assert "size=2, place=near: RuntimeError: asked to" in told
    assert "size=3, place=near: SystemExit" in told
    assert "no row for replication 1 of mean" in told
    assert len(toy.load(only={"size": 5})) == 6
    with pytest.raises(StudyError, match="incomplete"):
        toy.load()

    for fault in faults:
        fault.unlink()
    assert toy.run(scheduler) == 3
    toy.assert_right()
    assert not list(toy.results.rglob("*failed*"))


def test_damaged_files_are_named_and_recomputed_once_by_two_runs_together(toy, scheduler, capsys):
    toy.run(scheduler)
    cut, flipped, _ = toy.files()
    cut.write_bytes(cut.read_bytes()[:100])
    content = bytearray(flipped.read_bytes())
    content[60] ^= 1
    flipped.write_bytes(content)
    with pytest.raises(StudyError, match=r"\.parquet is damaged"):
        toy.load()
    with ThreadPoolExecutor() as threads:
        assert sorted(threads.map(toy.run, [scheduler] * 2)) == [0, 2]
    told = capsys.readouterr().err
    assert f"{cut} is damaged" in told and f"{flipped} is damaged" in told
    toy.assert_right()


def test_a_failed_write_is_explained_and_harms_nothing(toy, scheduler):
    toy.run(scheduler)
    before = set(toy.results.rglob("*"))
    # A limit on the size of files stands in for a full disk, and binds root too.
    limited = ["sh", "-c", 'ulimit -f 2; exec "$@"', "sh", *COMMAND]
    arguments = toy.arguments("--profile", "paper", "--scheduler", scheduler)
    ended = subprocess.run(
        [*limited, *arguments],
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        timeout=120,
    )
    assert ended.returncode == 1
    assert ended.stderr.splitlines()[-1].startswith("Error: Cannot write to the result store")
    assert set(toy.results.rglob("*")) == before
    toy.assert_right()


def test_a_store_that_cannot_be_made_is_explained(toy):
    toy.results.write_text("a file is in the way")
    with pytest.raises(StudyError, match="Cannot write to the result store"):
        toy.run(None)

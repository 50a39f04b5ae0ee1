"""Runs on a real `dask scheduler`, whose workers are in other working directories."""

import shutil
import socket
from pathlib import Path

import nbformat
import openpyxl
import pandas as pd
import pytest
from distributed import Client

import latentscale
from latentscale.errors import StudyError
from latentscale.study import cluster, executed_notebooks
from toy_study import command


def test_a_study_grows_by_computing_only_what_is_new(toy, scheduler):
    assert toy.run(scheduler) == 3
    toy.assert_right()
    quick, files = toy.load(), toy.files()
    assert list(quick) == [
        *("size", "place", "replication", "estimator", "parameter", "truth", "estimate", "se"),
        *("ci_low", "ci_high", "converged", "status", "note"),
    ]
    assert toy.run(scheduler) == 0
    kept = executed_notebooks(toy.path, results=toy.results)["notebook"][0]
    assert nbformat.read(kept, 4).cells[-1].outputs[0].data["text/plain"] == "6"

    toy.edit(estimators=["most", "mean", "least"])
    toy.edit(factors=toy.params["factors"] | {"size": [2, 3, 4, 5]})
    with pytest.raises(StudyError, match="incomplete"):
        toy.load()
    # An old condition needs the new estimator, and two more replications of the old ones.
    assert toy.run(scheduler, "paper") == 3 * 2 + 1
    toy.assert_right("paper")
    assert toy.files().items() > files.items()
    again = toy.load(only={"size": [2, 3, 4]}, estimators=["mean", "least"])
    pd.testing.assert_frame_equal(again, quick)
    lean = toy.load(columns=["estimate"], parameters=["centre"])
    assert list(lean)[2:] == ["replication", "estimator", "parameter", "estimate"]
    assert toy.load(parameters=["other"]).empty


def test_text_stays_text_and_superseded_results_stay(toy, scheduler, capsys):
    levels = ["=1+1", '"; raise SystemExit #\n\\{x}', "../../outside"]
    (toy.folder / "note.txt").write_text("first")
    places = {level: {"shift": 1} for level in levels}
    toy.edit(factors={"size": [2], "place": places}, inputs={"note": "note.txt"})
    toy.run(scheduler)
    assert toy.load()["place"].unique().tolist() == levels
    assert {path.parents[1] for path in toy.files()} == {toy.results / "toy"}

    def export(name, *options):
        return command("export", toy.path, toy.folder / name, "--results", toy.results, *options)

    assert export("all.xlsx") == export("all.parquet") == 0
    cell = openpyxl.load_workbook(toy.folder / "all.xlsx").active["B2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")
    pd.testing.assert_frame_equal(pd.read_parquet(toy.folder / "all.parquet"), toy.load())
    assert export("some.csv", "--only", "place==1+1", "--replications", 2) == 0
    assert pd.read_csv(toy.folder / "some.csv")["place"].tolist() == ["'=1+1"] * 4

    (toy.folder / "note.txt").write_text("second")
    assert export("stale.csv") == 1
    assert export("old.csv", "--superseded") == 0
    old = pd.read_csv(toy.folder / "old.csv")
    assert len(old) == 18 and old["superseded"].all() and set(old["note"]) == {"first"}
    assert command("status", toy.path, "--results", toy.results) == 0
    assert old["key"][0] in capsys.readouterr().out


def test_a_worker_with_other_code_is_refused(toy, scheduler, start_worker):
    other = shutil.copytree(Path(latentscale.__file__).parent, toy.folder / "lib" / "latentscale")
    with (other / "study" / "streams.py").open("a") as file:
        file.write("EDITED = True\n")
    with Client(scheduler, set_as_default=False) as client:
        usual = set(client.nthreads())
        with start_worker(scheduler, PYTHONPATH=str(other.parent)):
            client.wait_for_workers(len(usual) + 1, timeout=120)
            with pytest.raises(StudyError, match="has other latentscale code"):
                toy.run(scheduler)
            client.retire_workers(list(set(client.nthreads()) - usual))
    assert not toy.files()


def test_an_unreachable_scheduler_is_named(toy, monkeypatch):
    monkeypatch.setattr(cluster, "_PATIENCE", 0.5)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(StudyError, match=f"Cannot reach a Dask scheduler at {address}"):
            toy.run(address)

"""The stored format, and the bookkeeping of what is missing."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import latentscale as ls
from latentscale.study import load_study
from latentscale.study.chunks import Batch, missing
from latentscale.study.runner import run_studies
from latentscale.study.streams import stream
from toy_study import command

STORED = Path(__file__).parent / "stored"


def test_a_store_of_format_1_exports_whole_and_can_be_adopted(tmp_path, scheduler):
    store, params = shutil.copytree(STORED / "store", tmp_path / "store"), STORED / "tiny.yml"
    assert command("export", params, tmp_path / "old.csv", "--superseded", "--results", store) == 0
    assert command("verify", params, "--results", store, "--scheduler", scheduler) == 0
    for results in (pd.read_csv(tmp_path / "old.csv"), ls.load_results(params, results=store)):
        assert results["estimate"].tolist() == [2.5, 4.5, 6.5]
        assert results["converged"].all() and results["se"].isna().all()


@pytest.mark.parametrize("name", ["example", "bauer_sterba"])
def test_a_copy_of_a_released_notebook_still_runs(tmp_path, scheduler, name):
    shutil.copy(STORED / f"{name}.md", tmp_path)
    study = load_study(shutil.copy(load_study(name).path, tmp_path))
    assert study.notebook.path.parent == tmp_path
    first = study.select("smoke").conditions[0].levels
    run_studies([study.select("smoke", 2, first)], tmp_path / "results", scheduler=scheduler)
    results = ls.load_results(
        study.path, "smoke", replications=2, only=first, results=tmp_path / "results"
    )
    assert set(results["estimator"]) == set(study.estimators) and results["converged"].any()


def test_a_newer_format_is_refused_by_name(tmp_path):
    store = shutil.copytree(STORED / "store", tmp_path / "store")
    (store / "format.json").write_text('{"format": 2}')
    with pytest.raises(
        ls.LatentScaleError, match="has format 2, and this latentscale reads format 1"
    ):
        ls.load_results(STORED / "tiny.yml", results=store)


def test_gaps_are_found_per_estimator():
    stored = [Batch(("a", "b"), 3, 5), Batch(("a",), 6, 20)]
    assert missing(stored, ["a", "b", "c"], 8) == [
        Batch(("a", "b"), 1, 2),
        Batch(("b",), 6, 8),
        Batch(("c",), 1, 8),
    ]


def test_streams_differ_by_seed_replication_and_purpose():
    asked = [(1, 1), (1, 2), (2, 1), (1, 1, "a"), (1, 1, "b")]
    assert len({stream(*arguments).random() for arguments in asked * 2}) == len(asked)

"""The stored format, and the bookkeeping of what is missing."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

import latentscale as ls
from latentscale.study.chunks import Batch, missing
from latentscale.study.streams import stream

STORED = Path(__file__).parent / "stored"


def test_a_store_of_format_1_still_reads():
    results = ls.load_results(STORED / "tiny.yml", results=STORED / "store")
    assert results["estimate"].tolist() == [2.5, 4.5, 6.5]
    assert results["converged"].all() and results["se"].isna().all()


def test_a_newer_format_is_refused_by_name(tmp_path):
    store = shutil.copytree(STORED / "store", tmp_path / "store")
    (store / "format.json").write_text('{"format": 2}')
    with pytest.raises(
        ls.LatentScaleError, match="has format 2, and this latentscale reads format 1"
    ):
        ls.load_results(STORED / "tiny.yml", results=store)


def test_gaps_are_found_per_estimator():
    stored = [Batch(("a", "b"), 3, 5), Batch(("a",), 6, 20)]
    chunks = [SimpleNamespace(batch=batch) for batch in stored]
    assert missing(chunks, ["a", "b", "c"], 8) == [
        Batch(("a", "b"), 1, 2),
        Batch(("b",), 6, 8),
        Batch(("c",), 1, 8),
    ]


def test_streams_differ_by_seed_replication_and_purpose():
    asked = [(1, 1), (1, 2), (2, 1), (1, 1, "a"), (1, 1, "b")]
    assert len({stream(*arguments).random() for arguments in asked * 2}) == len(asked)

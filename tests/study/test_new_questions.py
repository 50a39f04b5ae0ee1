"""New factors and estimators for the main study, by its params file alone."""

import numpy as np
import pytest

from latentscale.book.yours import Yours
from latentscale.errors import StudyError
from latentscale.publishing.sources import copy_sources
from latentscale.simulation.condition import Condition
from latentscale.study import load_results, load_study
from latentscale.study.runner import plan, run_studies
from tweaks import edit

ONE = {"shape": "bell"}
MINE = """
import latentscale as ls

def same_as_ml(data):
    return ls.fit("y ~ X * W + (1 + X | cluster)", data, points=15)

def by_chance(data, rng):
    return {"X": (rng.normal(), 1.0)} if rng.random() < 0.5 else None
"""


@pytest.fixture
def params(tmp_path, monkeypatch):
    copy_sources(tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path / "params" / "bauer_sterba.yml"


def stored(path):
    study = load_study(path)
    return {study.key_of(one): study.seed_of(one) for one in study.conditions}


@pytest.mark.parametrize(
    ("factor", "setting", "phrase"),
    [
        ("gamma11: [1.0, 0.3]", "  gamma11: 1.0 # X times W\n", "gamma11 = 0.3"),
        ("gamma10: [0, 1]", "", "gamma10 = 0"),  # left under settings as well
        ("link: [probit, logit]", "", "probit link"),
        ("size_cv: [0, 0.8]", "", "size_cv = 0.8"),
    ],
)
def test_a_constant_that_becomes_a_factor_keeps_its_results(params, factor, setting, phrase):
    before = stored(params)
    edit(params, setting, "")
    edit(params, "factors:\n", f"factors:\n  {factor}\n")
    load_study(params).check()
    after = stored(params)
    assert before.items() < after.items() and len(after) == 2 * len(before)
    assert stored("original/bauer_sterba") == before
    yours = Yours("bauer_sterba")
    assert (len(yours.conditions), yours.phrases) == (len(before), [phrase])


@pytest.mark.parametrize(
    ("old", "new", "count", "phrase"),
    [
        ("# link: logit", "link: probit", 396, "probit link"),
        ("[0.03, 0.08]]", "[0.03, 0.36]]", 132, "small variances, with other values"),
        ("x_mean: 0.1", "x_mean: 0.0", 396, "x_mean = 0.0"),
    ],
)
def test_anything_that_differs_makes_a_condition_the_readers(params, old, new, count, phrase):
    before = stored(params)
    edit(params, old, new)
    yours = Yours("bauer_sterba")
    assert (len(yours.conditions), yours.phrases) == (count, [phrase])
    assert stored("original/bauer_sterba") == before


def test_the_link_and_unequal_sizes_shape_the_samples():
    study = load_study("bauer_sterba")
    flat = study.flat(study.conditions[0]) | {"link": "probit", "size_cv": 0.8}
    data = (population := Condition(**flat).population()).draw(2000, 20, 1).to_frame()
    sizes = data.groupby("cluster").size()
    assert (sizes.mean(), sizes.std() / sizes.mean()) == pytest.approx((20, 0.8), rel=0.03)
    error = data.y_star - data.X - data.W - data.X * data.W
    within = (error - error.groupby(data.cluster).transform("mean")).var() * 20 / 19
    assert within == pytest.approx(1 + population.covariance[1][1], rel=0.03)


def test_a_readers_estimators_fit_the_same_samples_and_cost_only_their_own_fits(params, scheduler):
    def scope():
        return load_study(params).select("smoke", only=ONE)

    def due():
        return {name for job in plan([scope()], None) for name in job.batches[0].estimators}

    run_studies([scope()], scheduler=scheduler)
    (mine := params.with_name("mine.py")).write_text(MINE)
    edit(params, "logistic_ml]", "logistic_ml, mine.py:same_as_ml, mine.py:by_chance]")
    assert due() == {"same_as_ml", "by_chance"}
    run_studies([scope()], scheduler=scheduler)
    rows = load_results(params, "smoke", only=ONE, parameters=["gamma10"])
    estimates = rows.pivot(
        index=["random_effect_size", "replication"], columns="estimator", values="estimate"
    )
    np.testing.assert_allclose(estimates["same_as_ml"], estimates["logistic_ml"], atol=1e-4)
    by_chance = rows.query("estimator == 'by_chance'")
    assert by_chance["estimate"].isna().equals(by_chance["status"] == "failed")
    assert set(by_chance["status"]) == {"converged", "failed"}

    edit(mine, "import latentscale as ls", "import latentscale as ls  # a comment")
    assert due() == set()
    edit(mine, "points=15", "points=7")
    assert due() == {"same_as_ml", "by_chance"}
    edit(params, "mine.py:by_chance", "mine.py:absent")
    with pytest.raises(StudyError, match="defines no function 'absent'"):
        run_studies([scope()], scheduler=scheduler)

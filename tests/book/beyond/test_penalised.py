import shutil
from pathlib import Path

import pandas as pd
import pytest

from latentscale.book.beyond import penalised
from latentscale.book.beyond.variant import Variant
from latentscale.book.findings import ML, PENALISED, PQL, Findings
from latentscale.study import load_study
from latentscale.study.streams import stream

PARAMS = Path(__file__).parents[3] / "params"


def scope(name):
    return load_study(PARAMS / f"{name}.yml").select("paper")


def test_the_penalised_study_draws_the_main_studys_samples():
    main, ours = scope("bauer_sterba"), scope("penalised")
    assert (ours.replications, main.replications) == (250, 500)
    # One notebook with one seed and one set of values draws one set of samples.
    assert ours.study.notebook.path == main.study.notebook.path
    for first, second in zip(main.conditions, ours.conditions, strict=True):
        assert (first.levels, first.values) == (second.levels, second.values)
        assert main.study.seed_of(first) == ours.study.seed_of(second)


def test_a_change_to_the_main_design_reaches_the_penalised_study(tmp_path):
    main = (PARAMS / "bauer_sterba.yml").read_text().replace("seed: 2011", "seed: 1")
    (tmp_path / "bauer_sterba.yml").write_text(main.replace("gamma10: 1.0", "gamma10: 2.0"))
    ours = load_study(shutil.copy(PARAMS / "penalised.yml", tmp_path))
    assert (ours.seed, ours.settings["gamma10"], ours.estimators) == (1, 2.0, [PENALISED])


@pytest.fixture(scope="module")
def empty_cell():
    """The main study's 500 samples of the balanced outcome in the empty cell."""
    main = scope("bauer_sterba")
    wanted = penalised.EMPTY_CELL | {"shape": "balanced"}
    (condition,) = (c for c in main.conditions if c.levels == wanted)
    model = Variant(**main.study.settings, **condition.levels, **condition.values)
    seed = main.study.seed_of(condition)
    samples = {number: model.draw(stream(seed, number)) for number in range(1, 501)}
    rows = pd.DataFrame(
        {**row, "replication": number}
        for number, sample in samples.items()
        for name in (PQL, ML, PENALISED)
        for row in model.fit(sample, name)
    )
    return rows.assign(**wanted, converged=rows.status.isin(["converged", "boundary"]))


def verdicts(rows):
    aims = penalised.aims(Findings(rows, [*penalised.EMPTY_CELL, "shape"]))
    return list(aims.Verdict.str.partition(",")[0])


def test_the_penalty_meets_its_aims_in_the_empty_cell(empty_cell):
    assert verdicts(empty_cell) == ["met"] * 4


def test_plain_ml_under_the_penaltys_name_misses_them(empty_cell):
    rivals = empty_cell[empty_cell.estimator != PENALISED]
    impostor = rivals[rivals.estimator == ML].assign(estimator=PENALISED)
    assert verdicts(pd.concat([rivals, impostor], ignore_index=True))[1:] == ["missed"] * 3

"""Both papers' scorecard rows, from small runs of the params files as they are and as edited."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from latentscale.book.bauer_2006 import scores as bauer
from latentscale.book.bauer_2006 import study as bauer_study
from latentscale.book.veilahti import scores
from latentscale.book.veilahti.reasons import OTHER_DESIGN
from latentscale.book.veilahti.simulated import OneLevel, TwoLevels
from latentscale.book.veilahti.survey import FULL_TERMS, BinaryData, SurveyAnalysis
from latentscale.study import load_study
from latentscale.study.project import PROFILE

PARAMS = Path(__file__).parents[3] / "params"
ONE, TWO, SURVEY = scores.ONE_LEVEL, scores.TWO_LEVELS, scores.OTHER_SURVEY
TABLE_SIZES = [20, 12, 12, 48, 36, 48, 30, 96]


@cache
def fitted(name, estimator):
    """Real rows of two small samples, with all the columns and labels that the study gives."""
    rng = np.random.default_rng(0)
    if name == "bauer_2006":
        design = bauer.SLIDES.model_copy(update={"clusters": 200})
        parts = [bauer_study.model_rows(design, design.draw(rng), estimator) for _ in range(2)]
    elif name == Path(SURVEY).name:
        design = SurveyAnalysis.model_construct(slope="r_c")
        columns = {term: rng.normal(size=600) for term in FULL_TERMS}
        contexts = np.arange(600) % 10
        facts = {"sampled": 600, "smallest_context": 60, "largest_context": 60}
        latent = columns["x"] + rng.normal(size=10)[contexts] + rng.normal(size=600)
        sample = BinaryData((latent > 0).astype(np.int64), columns, "probit", contexts, facts=facts)
        parts = [design.rows(sample, estimator, rng)]
    else:
        study = load_study(name)
        kind = OneLevel if name == Path(ONE).name else TwoLevels
        design = kind(**study.settings | study.conditions[0].levels)
        parts = [design.rows(design.draw(rng), estimator, rng) for _ in range(2)]
    return [pd.DataFrame(rows) for rows in parts]


@pytest.fixture
def use(tmp_path, monkeypatch):
    """Score a profile of edited params files. Every condition gets the same `fitted` rows."""

    def study_of(name):
        return load_study(tmp_path / f"{Path(name).stem}.yml")

    def results_of(name, only=None):
        study = study_of(name)
        scope = study.select(only=only)
        rows = pd.concat(
            parts[number % len(parts)].assign(replication=number + 1)
            for parts in (fitted(study.name, estimator) for estimator in study.estimators)
            for number in range(scope.replications)
        )
        if "redraws" in study.settings:
            rows = rows[rows["draw"] <= study.settings["redraws"]]
        rows = pd.DataFrame(c.levels for c in scope.conditions).merge(rows, how="cross")
        rows = rows.astype(dict.fromkeys(("estimator", "parameter", "status"), "category"))
        return rows.assign(converged=rows["status"].isin(["converged", "boundary"]))

    def choose(profile, edits=None):
        for name in (ONE, TWO, scores.ASSORTED, SURVEY, *bauer.studies()):
            file = f"{Path(name).name}.yml"
            params = yaml.safe_load((PARAMS / file).read_text(encoding="utf-8"))
            for key, change in (edits or {}).get(name, {}).items():
                params[key] = params[key] | change if isinstance(change, dict) else change
            text = yaml.safe_dump(params, sort_keys=False)
            (tmp_path / file).write_text(text, encoding="utf-8")
        monkeypatch.setenv(PROFILE, profile)
        for module in (scores, bauer):
            monkeypatch.setattr(module, "load_study", study_of)
            monkeypatch.setattr(module, "load_results", results_of)
        rows = pd.concat([scores.scorecard_rows(), bauer.scorecard_rows()], ignore_index=True)
        assert rows["table"].value_counts(sort=False).tolist() == [*TABLE_SIZES, 15, 6, 36]
        assert not rows.duplicated(["table", "entry"]).any()
        assert not rows.loc[rows["verdict"] != "reproduced", "reason"].eq("").any()
        proved = rows[rows["verdict"].isin(["impossible", "misprint"])]
        assert proved["published"].tolist() == [0.017, 113.8, 110.1, 13.6, 2, 1]
        return rows.drop(proved.index)

    return choose


def judged(rows, table):
    return rows.loc[rows["table"].str.startswith(table), "verdict"] != "not comparable"


@pytest.mark.parametrize("profile", ["smoke", "quick", "paper"])
def test_every_profile_scores_what_it_holds(use, profile):
    rows = use(profile)
    assert judged(rows, "Table 2").all()
    assert judged(rows, "Example").all()
    assert set(judged(rows, "Table 5")) == {profile != "smoke"}  # smoke has one distribution
    assert not judged(rows, "Table 7").any()  # his predictors were dependent
    assert not judged(rows, "Table 9").any()
    counts = rows.loc[rows["published"].isin([64, 1024, 704]), "verdict"]
    assert counts.tolist() == ["reproduced" if profile == "paper" else "not comparable"] * 3


def test_a_design_that_the_paper_rules_out_gets_no_verdict(use):
    edits = {
        ONE: {"settings": {"link": "logit"}},
        TWO: {"settings": {"varied": False}},
        "original/bauer_2006": {"factors": {"clusters": [500]}},
    }
    rows = use("quick", edits)
    assert (rows["verdict"] == "not comparable").all()
    assert set(rows.loc[rows["table"].str.contains("reconstructed"), "reason"]) == {OTHER_DESIGN}


@pytest.mark.parametrize(
    ("edit", "lost"),
    [
        ({"factors": {"context_size": [30]}, "grids": [{}]}, "Table 5"),
        ({"settings": {"redraws": 1}}, "Table 4"),
        ({"estimators": ["latent-fixed"]}, "Table 4"),
        ({"profiles": {"quick": {"replications": 1}}}, "Table 6"),
    ],
)
def test_entries_without_results_stay_on_the_scorecard(use, edit, lost):
    others = {
        SURVEY: {"estimators": ["latent-fixed"]},
        "original/bauer_2006": {"estimators": ["probit_ml"]},
    }
    rows = use("quick", {TWO: edit} | others)
    assert not judged(rows, lost).any()
    assert judged(rows, "Table 3").all()

"""The route for a reader's own ESS file, on a synthetic survey with the ESS's columns and codes."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import yaml

from latentscale.book.veilahti import scores
from latentscale.book.veilahti.survey import SurveyAnalysis, intercept_models, slope_models
from latentscale.errors import DataError, LatentScaleError, StudyError
from latentscale.publishing.sources import copy_sources
from latentscale.study import load_results, load_study
from latentscale.study.params import book_studies
from latentscale.study.project import PROJECT

PARAMS = Path(__file__).parents[3] / "params"
ESS = PARAMS / "own_data" / "veilahti_ess.yml"

CODES = {  # column: (valid codes, codes that stand for no answer)
    **dict.fromkeys(("fltanx", "fltdpr", "fltsd", "fltlnl"), (range(1, 5), [7, 8, 9])),
    **dict.fromkeys(("trstep", "lrscale"), (range(11), [77, 88, 99])),
    **dict.fromkeys(("gndr", "chldhm"), ([1, 2], [9])),
    "vote": ([1, 2], [3, 7, 8, 9]),
    "bctprd": ([1, 2], [7, 8, 9]),
    "occf14b": (range(1, 10), [66, 77, 88, 99]),
    "hinctnta": (range(1, 11), [77, 88, 99]),
}
REGIONS = [f"{country}{code}" for country in ("SE", "FI", "CZ") for code in range(11, 17)]
REGIONS += ["NO01", "CH01", "DE1"]  # the last two are not in the paper's sample
IN_SAMPLE = "region.str.match('SE|FI|CZ|NO')"
ROLES = {"outcome": "voted", "x": "left_right", "r_c": "income", "r_b": "female"}


@pytest.fixture(scope="module")
def survey():
    rng, n = np.random.default_rng(6), 3000
    data = pd.DataFrame({name: rng.choice(valid, n) for name, (valid, _) in CODES.items()})
    region = rng.integers(len(REGIONS), size=n)
    latent = 0.15 * (data["hinctnta"] - 4) + rng.normal(0, 0.5, len(REGIONS))[region]
    data["vote"] = np.where(latent + rng.normal(size=n) > 0, 1, 2)
    for name, (_, missing) in CODES.items():
        data[name] = np.where(rng.random(n) < 0.03, rng.choice(missing, n), data[name])
    names = pd.Series(REGIONS)[region].reset_index(drop=True)
    nuts3 = names + rng.choice(["1", "2"], n)
    data["region"] = nuts3.where(names.str.len() == 4, names).mask(rng.random(n) < 0.01, "99999")
    return data


@pytest.fixture
def inputs(tmp_path, survey):
    rng = np.random.default_rng(7)
    covariates = {"gdp_per_capita": (15e3, 60e3), "tertiary_education": (10, 50)}
    regions = {name: rng.uniform(*bounds, len(REGIONS)) for name, bounds in covariates.items()}
    pd.DataFrame({"region": REGIONS} | regions).to_csv(tmp_path / "regions.csv", index=False)
    survey.to_csv(tmp_path / "ESS6.csv", index=False)
    return {"survey": str(tmp_path / "ESS6.csv"), "regions": str(tmp_path / "regions.csv")}


def ess_condition(**changes):
    settings = yaml.safe_load(ESS.read_text(encoding="utf-8"))["settings"]
    return SurveyAnalysis(**(settings | ROLES | {"z": "gdp_per_capita", "slope": "r_c"} | changes))


def test_the_design_has_the_papers_size():
    assert len(load_study("veilahti_survey").select("paper").conditions) == 64
    assert (len(intercept_models()), len(slope_models("r_b"))) == (16, 11)


@pytest.mark.parametrize("suffix", [".csv", ".sav", ".dta"])
def test_every_format_gives_the_rows_that_the_codebook_implies(survey, inputs, tmp_path, suffix):
    path = tmp_path / f"ESS6{suffix}"
    if suffix == ".sav":  # SPSS declares some of the codes missing; the params file has the rest
        pyreadstat.write_sav(survey, path, missing_ranges={"hinctnta": [77, 88, 99]})
    elif suffix == ".dta":
        pyreadstat.write_dta(survey, path)
    condition = ess_condition()
    sample = condition.prepare(condition.read(inputs | {"survey": str(path)}))
    kept = survey.query("vote <= 2 & lrscale <= 10 & hinctnta <= 10 & gndr <= 2").query(IN_SAMPLE)
    np.testing.assert_array_equal(sample.y, kept["vote"] == 1)
    np.testing.assert_array_equal(sample.columns["r_b"], kept["gndr"] == 2)
    income = (kept["hinctnta"] - kept["hinctnta"].mean()) / kept["hinctnta"].std()
    np.testing.assert_allclose(sample.columns["r_c:r_b"], income * (kept["gndr"] == 2))
    np.testing.assert_array_equal(np.sort(REGIONS[:-2])[sample.contexts], kept["region"].str[:4])
    sizes = survey.query(IN_SAMPLE)["region"].str[:4].value_counts()
    counts = [sample.facts[name] for name in ("sampled", "smallest_context", "largest_context")]
    assert counts == [sizes.sum(), sizes.min(), sizes.max()]


def test_every_variable_of_the_ess_file_is_made_from_valid_codes(survey):
    for name, variable in ess_condition().variables.items():
        if variable.columns[0] in CODES:
            answered = [survey[column].isin(CODES[column][0]) for column in variable.columns]
            assert (np.isfinite(variable.values(survey)) == np.all(answered, axis=0)).all(), name


def test_column_names_are_never_read_as_formulas(inputs):
    plain = ess_condition()
    data, name = plain.read(inputs), "log(a) + `b` | c"
    odd = plain.variables["left_right"].model_copy(update={"columns": [name]})
    renamed = ess_condition(variables=plain.variables | {"left_right": odd})
    sample = renamed.prepare(data.rename(columns={"lrscale": name}))
    np.testing.assert_array_equal(sample.columns["x"], plain.prepare(data).columns["x"])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda d: d.replace({"lrscale": {77: 55}}), "'lrscale' has the codes 55"),
        (lambda d: d.rename(columns={"lrscale": "lr_scale"}), "Did you mean lr_scale"),
        (lambda d: d.assign(gndr="Male"), "'gndr' holds text"),
        (lambda d: d.assign(vote=1), "'voted' has one value only"),
        (lambda d: d.assign(vote=9), "No row has"),
        (lambda d: d.assign(gdp_per_capita=d.index), "varies within a context"),
        (lambda d: d.assign(lrscale=d["hinctnta"]), "collinear"),
    ],
)
def test_unusable_data_are_refused_with_the_cause(inputs, spoil, message):
    condition = ess_condition()
    with pytest.raises(DataError, match=message):
        condition.prepare(spoil(condition.read(inputs)))


@pytest.mark.parametrize(
    ("rows", "message"), [(range(18), "no row for 'NO01'"), ([*range(20), 0], "several rows")]
)
def test_each_region_needs_exactly_one_row(inputs, rows, message):
    pd.read_csv(inputs["regions"]).iloc[list(rows)].to_csv(inputs["regions"], index=False)
    with pytest.raises(DataError, match=message):
        ess_condition().read(inputs)


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"x": "lrscale"}, "not among the variables"), ({"outcome": "neuroticism"}, "needs an event")],
)
def test_a_role_that_cannot_be_filled_is_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        ess_condition(**changes)


def test_the_ess_params_file_runs_and_the_files_contents_key_the_results(survey, inputs, tmp_path):
    from latentscale.study.runner import run_studies

    params, store = Path(shutil.copy(ESS, tmp_path)), tmp_path / "results"
    with pytest.raises(LatentScaleError, match=r"ESS6\.sav"):
        load_results(params, "smoke", results=store)
    pyreadstat.write_sav(survey, tmp_path / "ESS6.sav")
    run_studies([load_study(params).select("smoke")], store, workers=1)
    results = load_results(params, "smoke", results=store)
    income = results.query("submodel == 'r_c + x' and parameter == 'r_c'")
    np.testing.assert_allclose(income["estimate"], 0.15 * np.std(range(10)), atol=0.08)
    table = scores.survey_table(9, results, "a synthetic survey")
    assert table.loc[table["entry"] == "full model, percent: mean", "ours"].item() == pytest.approx(
        100, abs=3
    )
    assert set(table["verdict"]) == {"not comparable", "misprint"}

    pyreadstat.write_sav(survey.iloc[1:], tmp_path / "ESS6.sav")
    with pytest.raises(StudyError, match="incomplete"):
        load_results(params, "smoke", results=store)


def test_the_book_takes_the_readers_survey_once_it_is_there(survey, inputs, tmp_path, monkeypatch):
    copy_sources(project := tmp_path / "project")
    monkeypatch.setenv(PROJECT, str(project))
    assert scores.survey_study().name == "veilahti_survey"
    before = len(book_studies())
    pyreadstat.write_sav(survey, project / "params" / "own_data" / "ESS6.sav")
    with pytest.raises(StudyError, match=r"regions\.csv"):
        book_studies()
    shutil.copy(inputs["regions"], project / "params" / "own_data")
    assert scores.survey_study().name == book_studies()[before].name == "veilahti_ess"

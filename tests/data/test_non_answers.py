"""A non-answer is never fitted unless it is asked for, and an honest scale is never refused."""

import pickle

import numpy as np
import pandas as pd
import pytest

import latentscale as ls
from file_formats import save
from latentscale.data.stray_codes import stray_codes
from latentscale.data.wording import non_answers
from latentscale.errors import DataError

MODEL = "y ~ x + (1 | school)"
SCALE = {1: "Never", 2: "Rarely", 3: "Often", 4: "Always"}
SCHOOLS = pd.DataFrame({"school": np.arange(20), "size": np.arange(20) + 100})


@pytest.fixture
def gone(survey):
    return survey.index % 9 == 0


@pytest.fixture
def spoilt(survey, gone, tmp_path):
    """Read a file in which some rows of a column hold `code`, under `label`."""

    def read(code=5, label="Don't know", name="y", suffix=".sav", **options):
        data = survey.assign(**{name: survey[name].mask(gone, code)})
        labels = {"y": SCALE} | {name: (SCALE if name == "y" else {}) | {code: label}}
        return ls.read_data(save(data, tmp_path / f"a{suffix}", labels), **options)

    return read


def assert_same(fit, other):
    assert (fit.nobs, fit.llf) == (other.nobs, pytest.approx(other.llf, abs=1e-6))


@pytest.mark.parametrize(
    "label",
    [
        *("-9. Refused", "DK", "Can’t choose", "Don't know/Refused", "Not stated", "NA", "IAP"),
        *("(DO NOT READ) Don't know", "8 DK/REF", "Prefer not to say", "No answer, refused", "N/A"),
        *("Not applicable (no job)", "Weiß nicht", "Ne sait pas", "NOT_ASKED", "Not sure"),
    ],
)
def test_the_words_that_surveys_use(label):
    assert non_answers([*SCALE.values(), label], ordered=True) == [label]


@pytest.mark.parametrize(
    "labels",
    [
        ["DE", "DK", "NA", "SE"],
        ["None", "Some", "Refused treatment", "Missing teeth", "Declined", "Undecided", "Other"],
        ["No", "Not sure", "Yes"],
        ["Know nothing", "No knowledge", "Not at all", "Neither/nor", "1-5", "No"],
    ],
)
def test_answers_that_sound_like_them(labels):
    assert non_answers(labels, ordered=True) == []


@pytest.mark.parametrize(
    ("scale", "codes"),
    [
        *((range(1, 6), codes) for codes in ([8], [9], [96], [-8], [-1], [20], [99, 999_999])),
        *((range(1, 6), codes) for codes in ([7, 8, 9], [8, 9], [-9, -8], [-9, 98])),
        ([1, 2], [9]),
        ([1, 2, 4, 5], [8]),
        (range(11), [77, 88]),
        *((range(18, 91), codes) for codes in ([-99], [-1], [999], [-9, -8, 998])),
        (range(1990, 2020), [9999]),
        (range(0, 700_000, 1000), [999_999]),
        (range(0, 90_000, 1000), [-9]),
        (np.linspace(-3, 3, 50), [-99]),
    ],
)
def test_codes_that_stand_apart(scale, codes):
    values = np.repeat(np.array([*scale, *codes], float), 10)
    assert list(stray_codes(values)) == codes
    assert not stray_codes(values[~np.isin(values, codes)]).size


@pytest.mark.parametrize(
    "values",
    [
        *(np.delete(range(11), unused) for unused in range(11)),
        *(np.delete(range(-3, 4), unused) for unused in range(7)),
        *([1, 2, 3, 4, 5, 7], [-1, 1], [-5, 0, 5], [0, 1, 2, 4, 8], [1, 2, 3, 6], [0, 2, 4, 6, 11]),
        *([*range(18, 80), 99], [0, 25, 50, 75, 100], range(-9, 40)),
    ],
)
def test_honest_values(values):
    assert not stray_codes(np.repeat(np.array(values, float), 10)).size


def test_the_thin_tail_of_a_count_is_no_code():
    children = np.repeat([0.0, 1, 2, 3, 4, 5, 8], [90, 70, 80, 30, 8, 2, 1])
    assert not stray_codes(children).size
    assert list(stray_codes(np.append(children, [8] * 20))) == [8]


STEPS = {
    "merge": lambda data: data.merge(SCHOOLS, on="school"),
    "merged into": lambda data: SCHOOLS.merge(data, on="school", how="outer"),
    "new index": lambda data: data.sort_values("x").reset_index(drop=True),
    "rename": lambda data: data.rename(columns={"y": "z"}).assign(y=lambda d: d["z"]),
    "concat": lambda data: pd.concat([data[:100], data[100:]], ignore_index=True),
    "melt": lambda data: data.melt(["x", "school"], "y").rename(columns={"value": "y"}),
    "index and back": lambda data: data.set_index(["school", "y"]).reset_index(),
    "pickle": lambda data: pickle.loads(pickle.dumps(data)),
    "new frame": lambda data: pd.DataFrame(dict(data.items())),
}


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("options", [{}, {"labels": ["y"]}])
@pytest.mark.parametrize(("code", "label"), [(5, "Don't know"), (8, "En osaa sanoa")])
def test_the_mark_outlasts_a_step_in_pandas(spoilt, survey, gone, step, options, code, label):
    data = STEPS[step](spoilt(code, label, **options))
    with pytest.raises(DataError, match=f"'y' has {code}, labelled .{label}"):
        ls.fit(MODEL, data)
    for entry in (code, label.upper()):
        assert_same(ls.fit(MODEL, data, missing={"y": [entry]}), ls.fit(MODEL, survey[~gone]))
    assert ls.fit(MODEL, data, missing={"y": []}).nobs == len(survey)


@pytest.mark.parametrize("dtype", [float, int, "Int64", "category"])
def test_a_change_of_type_does_not_hide_it(spoilt, dtype):
    with pytest.raises(DataError, match="has 5, labelled"):
        ls.fit(MODEL, spoilt().astype({"y": dtype}))


@pytest.mark.parametrize(
    "compute",
    [
        lambda data: 6 - data.y,
        lambda data: np.log(data.y) / data.y.std(),
        lambda data: data.m + data.y,
        lambda data: data[["y", "m"]].mean(axis=1),
        lambda data: data.groupby("school").y.transform("mean"),
    ],
)
def test_the_mark_passes_to_what_is_computed_from_it(spoilt, compute):
    with pytest.raises(DataError, match=r"'score' is computed from 5.*before"):
        ls.fit("x ~ score", spoilt().assign(score=compute), family="linear")
    emptied = spoilt().replace({"y": {5: np.nan}})
    assert ls.fit("x ~ score", emptied.assign(score=compute), family="linear").converged


def test_a_marked_column_is_numbers_to_pandas(spoilt, survey, gone, tmp_path):
    marked, plain = spoilt()[["y", "x"]], survey.assign(y=survey.y.mask(gone, 5) * 1.0)[["y", "x"]]
    marked.to_parquet(tmp_path / "a.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "a.parquet"), plain)
    assert marked.to_csv() == plain.to_csv()
    for view in (
        lambda d: d.describe(),
        lambda d: d.corr(),
        lambda d: d.groupby("y").x.mean(),
        lambda d: d.groupby(d.x > 0).y.agg(["mean", "std", "count"]),
        lambda d: d.y.value_counts().sort_index(),
        lambda d: d.query("y > 2").y.cumsum(),
    ):
        np.testing.assert_allclose(view(marked).astype(float), view(plain))


def test_a_non_answer_that_is_recoded_or_listed_in_order_is_asked_for(spoilt, survey):
    assert ls.fit(MODEL, spoilt().replace({"y": {5: 3}})).nobs == len(survey)
    order = ["Never", "Rarely", "Don't know", "Often", "Always"]
    for options in ({}, {"labels": ["y"]}):
        assert len(ls.fit(MODEL, spoilt(**options), order=order).thresholds) == 4


@pytest.mark.parametrize(
    ("name", "code", "label"),
    [("x", 2, "Refused"), ("school", 999, "Not available"), ("school", 25, "Ei tiedossa")],
)
def test_in_a_predictor_or_the_group(spoilt, survey, gone, name, code, label):
    data = spoilt(code, label, name, ".dta").merge(SCHOOLS, on="school", how="left")
    with pytest.raises(DataError, match=f"'{name}' has {code}, labelled '{label}'"):
        ls.fit(MODEL, data)
    assert_same(ls.fit(MODEL, data, missing={name: [code]}), ls.fit(MODEL, survey[~gone]))


def test_in_new_data(spoilt, survey):
    with pytest.raises(DataError, match="labelled 'Refused'"):
        ls.fit(MODEL, survey).predict(spoilt(2, "Refused", "x"))


@pytest.mark.parametrize("formula", [MODEL, "x ~ y", "x ~ C(y)", "x ~ (1 | y)"])
def test_after_pandas_has_read_the_labels(spoilt, tmp_path, formula):
    spoilt(suffix=".dta")
    with pytest.raises(DataError, match="Don't know"):
        ls.fit(
            formula,
            pd.read_stata(tmp_path / "a.dta"),
            family=None if formula == MODEL else "linear",
        )


@pytest.mark.parametrize("formula", ["y ~ arm", "y ~ (1 | arm)"])
def test_na_among_words_is_asked_about_in_a_file_that_writes_its_gaps_so(
    survey, gone, tmp_path, formula
):
    data = survey.assign(arm=survey.arm.mask(gone), m=survey.m.mask(survey.index == 1))
    read = ls.read_data(save(data, tmp_path / "a.txt"))
    with pytest.raises(DataError, match="'arm' has 'NA'"):
        ls.fit(formula, read)
    assert_same(ls.fit(formula, read, missing={"arm": ["NA"]}), ls.fit(formula, data))


def test_countries_are_clusters_and_a_negative_identifier_is_not(survey, gone):
    countries = np.array(["DE", "DK", "NA", "SE", "NO"])[survey.school % 5]
    assert ls.fit(MODEL, survey.assign(school=countries)).n_clusters == {"school": 5}
    with pytest.raises(DataError, match="also has -99"):
        ls.fit(MODEL, survey.assign(school=survey.school.mask(gone, -99)))


@pytest.mark.parametrize(
    ("name", "entry", "hint"),
    [
        *(("y", entry, "each code on its own") for entry in ("8,9", "-9:-1", "7-9", "7 thru 9")),
        ("y", "Not sure", "as numbers"),
        ("arm", 8, "Its labels are"),
        ("arm", "drugs", "Did you mean 'drug'"),
        ("arm", "drug, talk", "each code on its own"),
    ],
)
def test_an_entry_of_missing_that_can_match_nothing_is_refused(survey, name, entry, hint):
    with pytest.raises(DataError, match=f"can match no value of '{name}'.*{hint}"):
        ls.fit("y ~ arm", survey, missing={name: [entry]})


def test_codes_that_these_rows_merely_lack_are_let_through(survey):
    missing = {"y": [77, "88", -9.0], "arm": ["Refused", " DRUG"]}
    assert ls.fit("y ~ arm", survey, missing=missing).nobs == (survey.arm != "drug").sum()


@pytest.mark.parametrize("code", [99.9, 999_999_999])
def test_a_code_matches_in_a_column_of_short_floats(survey, gone, tmp_path, code):
    data = survey.assign(x=survey.x.mask(gone, code).astype(np.float32))
    data.to_stata(tmp_path / "a.dta")
    for source in (data, ls.read_data(tmp_path / "a.dta")):
        assert ls.fit(MODEL, source, missing={"x": [code]}).nobs == (~gone).sum()


def test_an_index_of_several_levels_does_not_matter(spoilt):
    with pytest.raises(DataError, match="has 5, labelled"):
        ls.fit(MODEL, spoilt().set_index(["school", "arm"], drop=False))

"""A non-answer is never fitted unless it is asked for, and an honest scale is never refused."""

import io
import pickle

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import latentscale as ls
from file_formats import save
from latentscale.data.stray_codes import stray_codes
from latentscale.data.wording import non_answers, placeholders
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
        *((scale, [55, 66, 99]) for scale in ([1, 2, 3, 5], range(2, 7), range(1, 15))),
        ([1, 2, 3, 5], [55]),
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
        *([*range(18, 80), 99], [0, 25, 50, 75, 100], range(-9, 40), [*range(31), 55]),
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
def test_a_labelled_non_answer_is_missing_after_any_step(spoilt, survey, gone, step, options):
    data, right = STEPS[step](spoilt(**options)), ls.fit(MODEL, survey[~gone])
    assert_same(ls.fit(MODEL, data), right)
    assert_same(ls.fit(MODEL, data, missing={"y": ["DON'T KNOW"]}), right)
    if not options or data.attrs:
        assert_same(ls.fit(MODEL, data, missing={"y": [5]}), right)


def test_its_column_is_ordinary_floats(spoilt, survey, gone):
    data = spoilt()
    pd.testing.assert_series_equal(data.y, survey.y.mask(gone).astype(float))
    assert (data.y > 3).sum() == (survey.y[~gone] > 3).sum()
    data.to_stata(io.BytesIO())
    assert pd.read_parquet(io.BytesIO(data.to_parquet())).y.isna().sum() == gone.sum()


def test_the_user_is_told_how_many_and_which(spoilt, gone, capsys):
    listed = pd.DataFrame(spoilt().attrs["non_answers"])
    assert listed.to_numpy().tolist() == [["y", 5, "Don't know", gone.sum(), "labelled missing"]]
    said = capsys.readouterr().err
    assert f"{gone.sum()} of \"Don't know\" in 'y' (code 5)" in said
    assert "keep={'y': [\"Don't know\"]}" in said


def test_many_columns_are_counted_by_label(tmp_path, capsys):
    data = pd.DataFrame({f"q{at}": [1.0, 2, 3, 4, 7, 8, 8] for at in range(9)})
    labels = dict.fromkeys(data, SCALE | {7: "Refusal", 8: "Don't know", 9: "No answer"})
    ls.read_data(save(data, tmp_path / "a.dta", labels))
    told = "(27 in all): 18 of \"Don't know\", 9 of 'Refusal', in 9 columns"
    assert told in capsys.readouterr().err


@pytest.mark.parametrize("options", [{}, {"labels": ["y"]}])
@pytest.mark.parametrize("entry", [8, "8", "don't KNOW"])
def test_one_that_is_kept_by_name_is_fitted(spoilt, survey, options, entry):
    data = spoilt(8, keep={"y": [entry]}, **options)
    for missing in (None, {"y": []}):
        assert ls.fit(MODEL, data, missing=missing).nobs == len(survey)
    order = ["Never", "Rarely", "Don't know", "Often", "Always"]
    assert len(ls.fit(MODEL, data, order=order).thresholds) == 4


@pytest.mark.parametrize(
    ("keep", "said"),
    [({"y": ["Refused"]}, "It has \"Don't know"), ({"x": [1]}, "It has none"), ({"z": [1]}, "'z'")],
)
def test_keep_must_name_a_non_answer(spoilt, keep, said):
    with pytest.raises(DataError, match=f"In keep.*{said}"):
        spoilt(keep=keep)


@pytest.mark.parametrize("asked", [{"missing": {"y": []}}, {"order": [1, 2, 5, 3, 4]}])
def test_a_fit_that_asks_for_one_that_is_gone_is_refused(spoilt, asked):
    with pytest.raises(DataError, match=r"became missing when the file was read.*keep="):
        ls.fit(MODEL, spoilt(), **asked)


@pytest.mark.parametrize(
    ("write", "gap", "declared", "kept"),
    [
        (pyreadstat.write_sav, 3.5, {"missing_ranges": {"y": [{"lo": 3.2, "hi": 3.8}]}}, 3.5),
        (pyreadstat.write_dta, "a", {"missing_user_values": {"y": ["a"]}}, 3),
    ],
)
def test_what_the_file_declares_missing_is_counted_and_can_be_kept(
    tmp_path, write, gap, declared, kept
):
    file = tmp_path / f"a.{write.__name__[-3:]}"
    labels = {"y": {1: "No", 2: "Yes", gap: "Torn"}}
    write(pd.DataFrame({"y": [1, gap, 2, np.nan]}), file, variable_value_labels=labels, **declared)
    data = ls.read_data(file)
    np.testing.assert_array_equal(data.y, [1, np.nan, 2, np.nan])
    assert [(one["label"], one["rows"]) for one in data.attrs["non_answers"]] == [("Torn", 1)]
    np.testing.assert_array_equal(ls.read_data(file, keep={"y": ["Torn"]}).y, [1, kept, 2, np.nan])


@pytest.mark.parametrize("options", [{}, {"labels": ["y"]}])
def test_a_code_that_only_stands_apart_is_left_in_and_asked_about(
    spoilt, survey, gone, options, capsys
):
    data = spoilt(8, "Muu", **options)
    assert data.y.notna().all()
    assert "were left in" in capsys.readouterr().err
    with pytest.raises(DataError, match="'y' has 8, labelled 'Muu'"):
        ls.fit(MODEL, data)
    for entry in (8, "MUU"):
        assert_same(ls.fit(MODEL, data, missing={"y": [entry]}), ls.fit(MODEL, survey[~gone]))
    assert ls.fit(MODEL, data, missing={"y": []}).nobs == len(survey)


@pytest.mark.parametrize(("name", "code"), [("x", 2), ("school", 999)])
def test_in_a_predictor_or_the_group(spoilt, survey, gone, name, code):
    data = spoilt(code, "Not available", name, ".dta").merge(SCHOOLS, on="school", how="left")
    assert_same(ls.fit(MODEL, data), ls.fit(MODEL, survey[~gone]))


def test_the_one_labelled_code_of_a_group_is_asked_about(spoilt):
    with pytest.raises(DataError, match="'school' has 25, labelled 'Ei tiedossa'"):
        ls.fit(MODEL, spoilt(25, "Ei tiedossa", "school"))


@pytest.mark.parametrize("filler", ["-", "--", "?", "–", ".", "..."])
def test_a_placeholder_is_no_level(survey, gone, filler):
    data = survey.assign(arm=survey.arm.mask(gone, filler))
    with pytest.raises(DataError, match="which may be no answer"):
        ls.fit("y ~ arm", data)
    assert ls.fit("y ~ arm", data, missing={"arm": [filler]}).nobs == (~gone).sum()


def test_a_minus_beside_a_plus_is_an_answer():
    assert placeholders(["--", "-", "0", "+", "++", "?"]) == ["?"]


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
        ("y", "Seldom", "as numbers"),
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

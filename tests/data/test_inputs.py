"""Data as researchers bring them, through `fit` and `compare`."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import log_expit, logsumexp

import latentscale as ls
from latentscale.errors import DataError, SeparationError

MODEL = "y ~ x + arm + (1 | school)"
WORDS = ["never", "rarely", "often", "always"]


def assert_same(fit, other):
    assert fit.nobs == other.nobs
    assert fit.llf == pytest.approx(other.llf, abs=1e-6)
    np.testing.assert_allclose(fit.params, other.params, atol=1e-5)
    np.testing.assert_allclose(fit.bse, other.bse, atol=1e-5)


@pytest.fixture
def clean(survey):
    return ls.fit(MODEL, survey)


@pytest.fixture
def worded(survey):
    return survey.assign(y=np.array(WORDS)[survey.y - 1])


@pytest.mark.parametrize("dtype", ["str", "object", "category"])
def test_text_outcome_without_an_order_is_refused(worded, dtype):
    with pytest.raises(DataError, match=r"order=\[") as refusal:
        ls.fit(MODEL, worded.astype({"y": dtype}))
    assert all(word in str(refusal.value) for word in WORDS)


def test_order_or_an_ordered_categorical_declares_the_order(worded, clean):
    declared = worded.assign(y=pd.Categorical(worded.y, WORDS, ordered=True))
    for fit in (ls.fit(MODEL, worded, order=WORDS), ls.fit(MODEL, declared)):
        assert_same(fit, clean)
        assert list(fit.categories) == WORDS


@pytest.mark.parametrize("codes", [["1", "2", "9", "10"], [-10, -2, -1, 1], ["-2", "-1", "0", "1"]])
@pytest.mark.parametrize("dtype", ["object", "category"])
def test_numbers_are_ordered_as_numbers(survey, clean, codes, dtype):
    data = survey.assign(y=np.array(codes)[survey.y - 1]).astype({"y": dtype})
    assert_same(ls.fit(MODEL, data), clean)


@pytest.mark.parametrize(
    "pair", [(0, 1), (1, 2), (False, True), ("no", "yes"), ("No", "YES"), ("False", "True")]
)
def test_two_values_are_binary_and_the_event_is_named(survey, pair):
    fit = ls.fit(MODEL, survey.assign(y=np.where(survey.y > 2, pair[1], pair[0])))
    assert_same(fit, ls.fit(MODEL, survey.assign(y=(survey.y > 2) * 1.0)))
    assert "Intercept" in fit.params
    assert fit.params["x"] > 0
    assert f"the event is {pair[1]}" in str(fit.summary())


def test_two_other_words_need_an_order(survey):
    with pytest.raises(DataError, match="no declared order"):
        ls.fit(MODEL, survey.assign(y=np.where(survey.y > 2, "high", "low")))


def test_a_declared_category_without_rows_is_left_out_and_named(worded, clean):
    fit = ls.fit(MODEL, worded, order=[*WORDS[:2], "sometimes", *WORDS[2:]])
    assert_same(fit, clean)
    assert "sometimes" in str(fit.summary())


def test_a_category_emptied_by_incomplete_rows_is_left_out_and_named(worded):
    fit = ls.fit(MODEL, worded.assign(x=worded.x.mask(worded.y == "rarely")), order=WORDS)
    assert list(fit.categories) == ["never", "often", "always"]
    assert "rarely" in str(fit.summary())


@pytest.mark.parametrize("nullable", [False, True])
def test_empty_cells_anywhere_make_one_mask(survey, nullable):
    whole = survey.assign(n=1 + survey.school % 3, unused=np.nan)
    holes = {"y": [0], "x": [1, 2], "arm": [2], "school": [30], "n": [40, 41]}
    data = whole.assign(
        **{name: whole[name].mask(whole.index.isin(at)) for name, at in holes.items()}
    )
    fit = ls.fit(MODEL, data.convert_dtypes() if nullable else data, weights="n")
    assert_same(fit, ls.fit(MODEL, whole.drop(index=[0, 1, 2, 30, 40, 41]), weights="n"))
    assert fit.design.dropped == {name: len(at) for name, at in holes.items()}
    assert fit.design.n_dropped == 6


def test_rows_of_weight_zero_count_for_nothing(survey):
    weighted = ls.fit(MODEL, survey.assign(n=(survey.school > 0) * 1), weights="n")
    assert_same(weighted, ls.fit(MODEL, survey[survey.school > 0]))


@pytest.mark.parametrize("name", ["y", "x", "school"])
@pytest.mark.parametrize("nothing", [np.nan, None, " "])
def test_a_wholly_empty_column_is_named(survey, name, nothing):
    with pytest.raises(DataError, match=f"'{name}' is empty"):
        ls.fit(MODEL, survey.assign(**{name: nothing}))


def test_nested_models_are_fitted_to_the_common_rows(survey):
    data = survey.assign(x=survey.x.mask(survey.index < 5), m=survey.m.mask(survey.index > 230))
    formulas = ["y ~ x + (1 | school)", "y ~ x + m + (1 | school)"]
    models = ls.compare(formulas, data, method="naive")
    expected = ls.fit(formulas[0], data.dropna())
    assert models.params.iloc[:, 0]["x"] == pytest.approx(expected.params["x"], abs=1e-5)


def test_a_likelihood_ratio_test_refuses_other_rows_of_equal_count(survey):
    small, large = ls.fit("y ~ x", survey.drop(index=3)), ls.fit("y ~ x + m", survey.drop(index=4))
    with pytest.raises(ls.LatentScaleError, match="rows"):
        large.lr_test(small)


@pytest.mark.parametrize("name", ["y", "trust"])
@pytest.mark.parametrize("code", [66, 77, 88, 99, 999, -99])
def test_stray_codes_are_refused_until_declared(survey, name, code):
    whole = survey.assign(trust=survey.school % 11)
    data = whole.assign(**{name: whole[name].mask(whole.index < 4, code)})
    with pytest.raises(DataError, match=f"'{name}'.* {code}, "):
        ls.fit("y ~ trust", data)
    assert_same(ls.fit("y ~ trust", data, missing={name: [code]}), ls.fit("y ~ trust", whole[4:]))
    assert ls.fit("y ~ trust", data, missing={name: []}).nobs == len(data)


def test_a_second_stray_code_is_still_refused(survey):
    survey.loc[:1, "y"] = [77, 88]
    with pytest.raises(DataError, match=r"also has 88.*\[77, 88\]"):
        ls.fit(MODEL, survey, missing={"y": [77]})


@pytest.mark.parametrize("ages", [range(15, 95), [18, 19, 20, 22, 25, 77], range(0, 100, 11)])
def test_an_age_of_77_is_an_age(survey, ages):
    assert ls.fit("y ~ age", survey.assign(age=np.resize(ages, len(survey)))).nobs == len(survey)


def test_a_cluster_numbered_99_is_a_cluster(survey, clean):
    assert_same(ls.fit(MODEL, survey.replace({"school": {19: 99}})), clean)


def test_none_and_na_stay_labels(survey, clean):
    fit = ls.fit(MODEL, survey.replace({"control": "DE", "drug": "NA", "talk": "None"}))
    assert_same(fit, clean)
    assert list(fit.params.index) == ["x", "arm[T.NA]", "arm[T.None]"]


def test_na_among_numbered_clusters_is_missing(survey):
    data = survey.assign(school=survey.school.astype(str).mask(survey.index < 3, "NA"))
    assert_same(ls.fit(MODEL, data), ls.fit(MODEL, survey[3:]))


def test_surrounding_spaces_do_not_matter(worded, clean):
    data = worded.astype({"school": str})
    for name in ("y", "arm", "school"):
        data.loc[::3, name] = " " + data.loc[::3, name] + "\u00a0"
    assert_same(ls.fit(MODEL, data, order=WORDS), clean)


@pytest.mark.parametrize("variant", ["Drug", "drug.", "ｄｒｕｇ"])
@pytest.mark.parametrize("formula", ["y ~ arm", "y ~ (1 | arm)", "arm ~ x"])
def test_labels_that_differ_only_by_case_are_named(survey, formula, variant):
    survey.loc[0, "arm"] = variant
    with pytest.raises(DataError, match="letter case") as refusal:
        ls.fit(formula, survey)
    assert repr(variant) in str(refusal.value)


def test_a_number_column_stored_as_text_is_numbers(survey, clean):
    assert_same(ls.fit(MODEL, survey.astype({"x": str})), clean)


@pytest.mark.parametrize("form", ["{:.0f}%", "${:,.2f}", "{:.1f} kg", "{:.2f}-"])
def test_formatted_numbers_do_not_become_a_factor(survey, form):
    with pytest.raises(DataError, match="'x' holds numbers written as text"):
        ls.fit(MODEL, survey.assign(x=(survey.x.abs() * 10).map(form.format)))


def test_a_word_among_numbers_is_refused_until_declared(survey):
    data = survey.assign(x=survey.x.astype(object).mask(survey.index == 0, "refused"))
    with pytest.raises(DataError, match="'x' holds numbers but also 'refused'"):
        ls.fit(MODEL, data)
    assert_same(ls.fit(MODEL, data, missing={"x": ["refused"]}), ls.fit(MODEL, survey[1:]))


@pytest.mark.parametrize("random", ["", " + (1 | school)"])
@pytest.mark.parametrize("outcome", ["y", "top"])
def test_a_separating_predictor_is_named(survey, outcome, random):
    data = survey.assign(top=survey.y == 4, prize=(survey.y == 4) & (survey.m > 0))
    with pytest.raises(SeparationError, match=r"prize.*penalised"):
        ls.fit(f"{outcome} ~ x + prize{random}", data)


@pytest.mark.parametrize("family", ["binary", "ordinal", "linear"])
def test_units_do_not_matter(survey, family):
    survey["y"] = survey.y > 2 if family == "binary" else survey.y
    formula = "y ~ x + m + arm + (1 + m | school)"
    standard = ls.fit(formula, survey, family=family)
    fit = ls.fit(formula, survey.assign(x=6e4 + 2.5e4 * survey.x, m=2010 + survey.m), family=family)
    slopes = ["x", "m", "arm[T.drug]"]
    if family != "linear":  # the restricted likelihood depends on the units
        assert fit.llf == pytest.approx(standard.llf, abs=1e-4)
    z = (standard.params / standard.bse)[slopes]
    np.testing.assert_allclose((fit.params / fit.bse)[slopes], z, rtol=1e-3)
    assert fit.params["x"] * 2.5e4 == pytest.approx(standard.params["x"], rel=1e-3)


def test_the_year_and_its_square_are_not_taken_for_collinear(survey):
    data = survey.assign(year=2010 + survey.school % 5)
    centred = ls.fit("y ~ year + I((year - 2012)**2)", data)
    assert ls.fit("y ~ year + I(year**2)", data).llf == pytest.approx(centred.llf, abs=1e-6)


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        ("x + m + total", "total is aliased.*'x', 'm'"),
        ("arm + treated", r"treated is aliased.*arm\[T.drug\]"),
        ("x + wave", "wave is constant"),
        ("0 + x + wave", "wave is constant.*thresholds"),
        ("x + country", "country is constant"),
        ("x + (wave | school)", r"\(wave \| school\) is constant"),
        ("x + (1 | school) + (1 | head)", "group the rows in the same way"),
    ],
)
def test_an_aliased_term_is_named(survey, terms, cause):
    data = survey.assign(
        total=3 + survey.x - 2e3 * survey.m,
        treated=survey.arm != "control",
        wave=0.1,
        country="SE",
        head=survey.school * 2,
    )
    with pytest.raises(DataError, match=cause):
        ls.fit(f"y ~ {terms}", data)


def test_thresholds_stand_in_for_the_intercept(survey, clean):
    assert_same(ls.fit("y ~ 0 + x + arm + (1 | school)", survey), clean)


def test_a_variance_of_zero_is_a_valid_fit_on_the_boundary(survey):
    data = pd.concat([survey[:40].assign(school=school) for school in range(6)])
    fit, single = ls.fit(MODEL, data), ls.fit("y ~ x + arm", data)
    assert fit.converged
    assert "boundary" in str(fit.summary())
    assert fit.random_cov["school"].iloc[0, 0] == pytest.approx(0, abs=1e-8)
    assert_same(fit, single)


def test_a_correlation_of_one_is_a_valid_fit_on_the_boundary(survey):
    # Clusters differ only where the dummy is 1, and are copies of each other where it is 0.
    same = pd.concat([survey[:12].assign(school=school, on=0) for school in range(20)])
    fit = ls.fit("y ~ on + (1 + on | school)", pd.concat([same, survey.assign(on=1)]))
    assert fit.converged
    assert "boundary" in str(fit.summary())
    assert np.linalg.eigvalsh(fit.random_cov["school"])[0] == pytest.approx(0, abs=1e-6)
    assert (fit.bse > 0).all()


@pytest.mark.parametrize(
    "change",
    [
        lambda data: data.sample(frac=1, random_state=0),
        lambda data: data.assign(school="s" + data.school.astype(str)),
        lambda data: data.assign(school=data.school / 7),
        lambda data: data.assign(school=data.school + 2**60),
        lambda data: data.assign(school=pd.Categorical(data.school, range(30))),
        lambda data: data.assign(school=pd.to_datetime(data.school, unit="D")),
        lambda data: data.set_axis(data.school.to_numpy()),
        lambda data: data.set_index(["school", "arm"], drop=False),
        lambda data: data.to_dict("list"),
    ],
)
def test_row_order_identifiers_and_index_do_not_matter(survey, change):
    data = survey.assign(school=survey.school.mask(survey.index < 5, survey.index.to_numpy() + 20))
    assert_same(ls.fit(MODEL, change(data)), ls.fit(MODEL, data))


@pytest.mark.parametrize("sizes", [[6000, *[15] * 10], [1, 2, 3, 4, 4] * 6])
def test_huge_and_tiny_clusters_have_the_right_likelihood(sizes):
    rng = np.random.default_rng(2)
    group = np.repeat(np.arange(len(sizes)), sizes)
    x = rng.normal(size=len(group))
    y = x + 1.5 * rng.normal(size=len(sizes))[group] + rng.logistic(size=len(group)) > 0
    fit = ls.fit("y ~ x + (1 | group)", {"y": y, "x": x, "group": group})

    grid = np.linspace(-7, 7, 1401)
    effects = np.sqrt(fit.random_cov["group"].iloc[0, 0]) * grid
    eta = fit.params["Intercept"] + fit.params["x"] * x
    rows = log_expit(np.where(y, 1, -1)[:, None] * (eta[:, None] + effects))
    clusters = np.add.reduceat(rows, np.cumsum([0, *sizes[:-1]]))
    prior = -(grid**2) / 2 - logsumexp(-(grid**2) / 2)
    assert effects[-1] > 1
    assert fit.llf == pytest.approx(logsumexp(clusters + prior, axis=1).sum(), abs=5e-3)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: data.assign(school=1), "only one cluster"),
        (lambda data: data.assign(school=data.index), "Every cluster of 'school' has one row"),
        (lambda data: data.assign(y=3), "only one category"),
        (lambda data: data.assign(y=data.m), "continuous"),
        (lambda data: data.assign(y=data.m)[:40], "continuous"),
        (lambda data: data.assign(x=data.x.mask(data.index == 9, np.inf)), "'x' has infinite"),
        (lambda data: data.assign(y=data.y.mask(data.index == 9, -np.inf)), "'y' has infinite"),
        (lambda data: data.assign(x=pd.to_datetime(data.school, unit="D")), "plain numbers"),
        (lambda data: data.assign(x=[[1, 2]] * len(data)), "one number or label per row"),
        (lambda data: data.assign(arm="p" + data.index.astype(str)), "a level for each row"),
        (lambda data: data.rename(columns={"m": "x"}), "2 columns named 'x'"),
        (lambda data: data.set_index("school"), "reset_index"),
        (lambda data: data.assign(x=data.x.mask(data.index == 9, 99)), "look like missing codes"),
        (lambda data: data[:0], "no rows"),
        (lambda data: "survey.csv", "read_data"),
    ],
)
def test_data_that_cannot_be_fitted_are_explained(survey, change, cause):
    with pytest.raises(ls.LatentScaleError, match=cause):
        ls.fit(MODEL, change(survey))


def test_awkward_column_names_work(survey, clean):
    names = {"y": "how often?", "x": "net.income", "arm": "région", "school": "school id"}
    data = survey.rename(columns=names)
    assert_same(ls.fit("`how often?` ~ net.income + région + (1 | `school id`)", data), clean)
    assert_same(
        ls.fit("`how often?` ~ I(`net.income`) + C(région) + (1 | `school id`)", data), clean
    )
    assert_same(ls.fit("`how often?` ~ I(net.income) + région + (1 | `school id`)", data), clean)
    with pytest.raises(DataError, match="Did you mean `school id`"):
        ls.fit("`how often?` ~ (1 | school_id)", data)

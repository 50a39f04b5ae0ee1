import numpy as np
import pandas as pd
import pytest

import latentscale as ls
from latentscale.errors import DataError, LatentScaleError

SURVEY = ls.Survey(weights="weight", cluster_weights={"school": "school_weight"})
FORMULA = "y ~ x + (1 | school)"


@pytest.fixture(scope="module")
def data():
    """Whole weights, so that repeated rows and clusters can stand in for them."""
    rng = np.random.default_rng(0)
    school, room = np.arange(480) // 12, np.arange(480) // 4
    table = pd.DataFrame(
        {"school": school, "room": room, "stratum": school // 8, "x": rng.normal(size=480)}
    )
    table["m"] = 0.5 * table.x + rng.normal(size=480) + rng.normal(size=40)[school]
    random = rng.normal(size=40)[school] * (1 + 0.4 * table.x) + 0.8 * rng.normal(size=120)[room]
    table["score"] = 0.5 * table.x + 0.5 * table.m + random + rng.logistic(size=480)
    table["y"] = pd.qcut(table.score, 3, labels=False)
    table["school_weight"] = rng.integers(1, 4, 40)[school]
    table["in_school"], table["in_room"] = rng.integers(1, 3, 120)[room], rng.integers(1, 3, 480)
    return table.assign(weight=table.school_weight * table.in_room)


def repeated(data, *weights):
    """A copy of each cluster, from the outermost, for each unit of its weight."""
    for weight, renamed in weights:
        data = data.loc[data.index.repeat(data[weight])]
        copy = data.groupby(level=0).cumcount()
        data = data.assign(**{name: 4 * data[name] + copy for name in renamed}).reset_index(
            drop=True
        )
    return data


UNSCALED = ls.Survey("weight", {"school": "school_weight"}, scaling="none")
COPIES = (("school_weight", ["school", "room"]), ("in_room", []))


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + (1 + x | school)", {"points": 9}),
        (FORMULA, {"points": 1}),
        (FORMULA, {"scale": ["m"], "points": 11}),
        ("score ~ x + (1 + x | school)", {"family": "linear", "method": "ml"}),
    ],
)
def test_unscaled_weights_are_copies_of_rows_and_clusters(data, formula, options):
    fit, copied = (
        ls.fit(formula, data, survey=UNSCALED, **options),
        ls.fit(formula, repeated(data, *COPIES), **options),
    )
    assert fit.tidy().estimate.to_numpy() == pytest.approx(
        copied.tidy(profile=False).estimate, abs=2e-4
    )
    assert fit.random_effects["school"].iloc[0].to_numpy() == pytest.approx(
        copied.random_effects["school"].iloc[0], abs=1e-3
    )
    assert fit.r_squared.to_numpy() == pytest.approx(copied.r_squared, abs=1e-4)
    assert fit.marginal_effects().estimate.to_numpy() == pytest.approx(
        copied.marginal_effects().estimate, abs=1e-4
    )


def test_so_are_those_of_three_levels(data):
    formula, by_level = (
        "y ~ x + (1 | school) + (1 | room)",
        {"school": "school_weight", "room": "in_school"},
    )
    survey = ls.Survey("in_room", by_level, scaling="none", conditional=True)
    copied = repeated(data, COPIES[0], ("in_school", ["room"]), COPIES[1])
    fit, expected = (
        ls.fit(formula, data, survey=survey, points=11),
        ls.fit(formula, copied, points=11),
    )
    assert abs(fit.estimate.vector) == pytest.approx(abs(expected.estimate.vector), abs=1e-3)


@pytest.mark.parametrize("method", ["posterior", "khb", "y-standardised"])
def test_so_are_a_comparisons(data, method):
    formulas = [FORMULA, FORMULA + " + m"]
    models = ls.compare(formulas, data, survey=UNSCALED, method=method)
    copied = ls.compare(formulas, repeated(data, *COPIES), method=method)
    assert models.decompose("x").estimate.to_numpy() == pytest.approx(
        copied.decompose("x").estimate, abs=1e-3
    )
    assert models.variance_changes().change.to_numpy() == pytest.approx(
        copied.variance_changes().change, abs=3e-3
    )
    assert "Survey" in str(models)


@pytest.mark.parametrize(
    ("formula", "options"), [(FORMULA, {}), ("score ~ x + (1 | school)", {"family": "linear"})]
)
def test_errors_are_those_of_a_stratified_jackknife(data, formula, options):
    survey = ls.Survey("weight", {"school": "school_weight"}, strata="stratum")
    fit, changes = ls.fit(formula, data, survey=survey, **options), []
    for school in range(40):
        times = 1 + 0.01 * (data.school == school)
        nudged = data.assign(weight=data.weight * times, school_weight=data.school_weight * times)
        moved = ls.fit(formula, nudged, survey=survey, **options).estimate.vector
        changes.append((moved - fit.estimate.vector) / 0.01)
    by_stratum = np.reshape(changes, (5, 8, -1))
    assert fit._vector.se == pytest.approx(
        np.sqrt(8 * by_stratum.var(axis=1, ddof=1).sum(axis=0)), rel=0.05
    )
    squares = data.groupby("school").school_weight.first() ** 2
    assert fit.df["x"] == pytest.approx(35 * squares.mean() ** 2 / (squares**2).mean())
    assert fit.variance_components().ci_low.iloc[0] > 0


def test_the_size_of_the_weights_is_of_no_account(data):
    huge = data.assign(weight=1e6 * data.weight, school_weight=data.school_weight / 7)
    one, other = (ls.fit(FORMULA, table, survey=SURVEY).tidy() for table in (data, huge))
    pd.testing.assert_frame_equal(one, other, rtol=1e-6)


def test_effective_weights_sum_to_the_effective_size(data):
    survey = ls.Survey("weight", {"school": "school_weight"}, scaling="effective")
    weights, own = (
        ls.fit(FORMULA, data, survey=survey).design.problem.sampling_weights,
        data.weight[:12],
    )
    assert weights[:12].sum() == pytest.approx(own.sum() ** 2 / (own**2).sum())


def test_rows_that_are_left_out_leave_their_units_in_the_design(data):
    kept = data.school >= 5
    tables = [
        ls.fit(FORMULA, table, survey=ls.Survey("weight", strata="stratum", subset=subset))
        for table, subset in (
            (data.assign(kept=kept), "kept"),
            (data.assign(weight=data.weight * kept), None),
            (data.assign(x=data.x.where(kept)), None),
        )
    ]
    assert [fit.design.n_dropped for fit in tables] == [0, 0, 60]
    for fit in tables:
        assert fit.bse["x"] == pytest.approx(tables[0].bse["x"])
        assert "40 primary sampling units in 5 strata, 35 with rows" in str(fit.summary().facts)


def test_a_model_without_random_effects_keeps_the_clusters_as_units(data):
    assert ls.fit("y ~ x", data, survey=SURVEY).df["x"] == 39
    assert ls.fit("y ~ x", data, survey=ls.Survey("weight")).df["x"] == 479


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"weight": lambda d: d.weight.mask(d.index == 3, -1)}, "'weight' have -1"),
        ({"weight": lambda d: d.weight.mask(d.index == 3)}, "'weight' is missing in 1 rows"),
        ({"weight": 0}, "No row"),
        ({"weight": "heavy"}, "must be numbers"),
        ({"school_weight": lambda d: d.weight}, "vary within clusters of 'school'"),
        (
            {"stratum": lambda d: d.stratum.mask(d.school == 0, 9)},
            "Stratum 9 of 'stratum' has a single",
        ),
        ({"stratum": lambda d: d.index % 2}, "span several strata"),
        ({"stratum": lambda d: d.stratum.mask(d.index == 3)}, "'stratum' is missing"),
    ],
)
def test_a_faulty_design_is_refused_with_its_cause(data, change, message):
    survey = ls.Survey("weight", {"school": "school_weight"}, strata="stratum")
    with pytest.raises(DataError, match=message):
        ls.fit(FORMULA, data.assign(**change), survey=survey)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: ls.fit(FORMULA, d, survey="weight"), "ls.Survey"),
        (lambda d: ls.fit(FORMULA, d, survey=SURVEY, weights="in_room"), "not both"),
        (lambda d: ls.fit(FORMULA, d, survey=SURVEY, method="pql"), 'method="ml"'),
        (lambda d: ls.fit(FORMULA + " + (1 | in_room)", d, survey=SURVEY), "crossed"),
        (
            lambda d: ls.fit("y ~ x + (1 | room)", d, survey=SURVEY),
            "cluster_weights names 'school'",
        ),
        (lambda d: ls.fit(FORMULA, d, survey=SURVEY).robust(), "robust already"),
        (lambda d: ls.fit(FORMULA, d, survey=SURVEY).lr_test(ls.fit("y ~ x", d)), "no likelihood"),
        (lambda d: ls.compare(["y ~ 1", FORMULA], d, survey=SURVEY, bootstrap=50), "bootstrap="),
        (
            lambda d: ls.compare(["y ~ 1", FORMULA], d, survey=SURVEY, method="latent-fixed"),
            "sampling weights",
        ),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(data, call, message):
    with pytest.raises(LatentScaleError, match=message):
        call(data)


def test_the_summary_names_the_design_and_has_no_aic(data):
    fit = ls.fit(FORMULA, data, survey=SURVEY)
    assert fit.aic is None and "40 primary sampling units" in fit.summary().facts["Survey"]
    assert fit.to_dict()["survey"] == fit.summary().facts["Survey"]

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from latentscale import limits
from latentscale.data import build_design
from latentscale.data.groups import UNSEEN
from latentscale.errors import DataError, LatentScaleError, LimitError, ModelError

RICH = "y ~ arm*center(x) + bs(m, df=4) + (1 + x | school) + (1 | school:arm)"


def test_new_rows_are_coded_as_the_fitted_ones_were(survey):
    design = pickle.loads(pickle.dumps(build_design(RICH, survey)))
    chosen = [200, 7, 7]
    rows = design.encode(survey.drop(columns="y").iloc[chosen])
    np.testing.assert_allclose(rows.x, design.problem.x[chosen])
    for z, codes, factor in zip(rows.z, rows.codes, design.problem.factors, strict=True):
        np.testing.assert_array_equal(z, factor.z[chosen])
        np.testing.assert_array_equal(codes, factor.codes[chosen])


def test_new_clusters_are_marked_and_incomplete_rows_kept(survey):
    design = build_design("y ~ x + (1 | school)", survey, missing={"x": [-9]})
    rows = design.encode({"x": [1, -9, 2, 3], "school": ["3", "3.0", "elsewhere", None]})
    assert rows.codes[0].tolist() == [3, 3, UNSEEN, UNSEEN]
    np.testing.assert_array_equal(rows.x[:, 0], [1, np.nan, 2, 3])
    assert rows.complete.tolist() == [True, False, True, True]
    assert design.encode({"x": [0.5]}, clusters=False).codes[0].tolist() == [UNSEEN]


@pytest.mark.parametrize(
    ("new", "cause"),
    [
        ({"arm": "placebo"}, "'placebo'.*'control', 'drug', 'talk'"),
        ({"school": 50}, "50"),
        ({"school": 2.5}, "2.5"),
        ({"x": "high"}, "fitted as numbers"),
        ({"x": np.inf}, "infinite"),
    ],
)
def test_new_values_that_the_model_cannot_code(survey, new, cause):
    design = build_design("y ~ arm + x + C(school)", survey)
    with pytest.raises(DataError, match=cause):
        design.encode(survey.head(2).assign(**new))


def test_levels_follow_a_categorical_and_the_reference_can_be_chosen(survey):
    levels = ["talk", "unused", "control", "drug"]
    data = survey.assign(arm=pd.Categorical(survey.arm, levels), wave=survey.school % 2 + 1.0)
    design = build_design("y ~ arm + C(wave, Treatment(2))", data)
    assert design.columns == ("arm[T.control]", "arm[T.drug]", "C(wave, Treatment(2))[T.1]")
    assert design.terms == {"arm": (0, 1), "C(wave, Treatment(2))": (2,)}


def test_nominal_terms_leave_the_fixed_part(survey):
    design = build_design("y ~ C(arm)*x", survey, nominal=["arm", "m"])
    assert design.nominal_columns == ("C(arm)[T.drug]", "C(arm)[T.talk]", "m")
    assert design.columns == ("x", "C(arm)[T.drug]:x", "C(arm)[T.talk]:x")
    np.testing.assert_array_equal(design.encode(survey).nominal, design.problem.nominal)


def test_the_design_neither_changes_nor_follows_the_input(survey):
    before = survey.copy()
    design = build_design("y ~ x + (1 | school)", survey, missing={"x": [survey.x[0]]})
    pd.testing.assert_frame_equal(survey, before)
    survey.loc[:, "x"] = 0.0
    np.testing.assert_array_equal(design.frame.x, before.x[design.positions])


def test_same_rows_ignores_order_and_numbering(survey):
    survey.loc[5, "x"] = np.nan
    design = build_design("y ~ x + arm", survey)
    for data in (survey.sample(frac=1, random_state=1), survey.dropna().reset_index(drop=True)):
        assert design.same_rows(build_design("y ~ x + arm + m", data))
    assert not design.same_rows(build_design("y ~ arm", survey.drop(index=6)))
    assert not design.same_rows(build_design("y ~ x", survey.assign(y=5 - survey.y)))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"family": "poisson"}, "family must be"),
        ({"family": "binary"}, "two values"),
        ({"link": "log"}, "link must be"),
        ({"order": "1,2,3,4"}, "as a list"),
        ({"order": [1, 2, 2, 3, 4]}, "more than once"),
        ({"order": [1, 2, 3]}, "has 4"),
        ({"order": [[1, 2], 3, 4]}, "as a list"),
        ({"missing": {"x": [[77]]}}, "one list"),
        ({"missing": [77]}, "per column"),
        ({"missing": {"xx": [77]}}, "Did you mean x"),
        ({"weights": np.ones(240)}, "name of a column"),
        ({"weights": "m"}, "negative"),
        ({"weights": "arm"}, "must be numbers"),
        ({"weights": "design_weight"}, "whole numbers"),
        ({"nominal": ["arms"]}, "Did you mean arm"),
        ({"nominal": ["m"], "family": "linear"}, "needs an ordinal outcome"),
    ],
)
def test_a_faulty_option_is_explained(survey, options, cause):
    with pytest.raises(LatentScaleError, match=cause):
        build_design("y ~ x", survey.assign(design_weight=1.5), **options)


@pytest.fixture(scope="module")
def register():
    rng = np.random.default_rng(0)
    rows = np.arange(20_000)
    data = pd.DataFrame({"y": rows % 41, "number": rows, "area": rows % 40, "job": rows // 500})
    return data.assign(person="p" + data.number.astype(str), x=rng.normal(size=len(rows)))


@pytest.mark.parametrize(
    ("formula", "options", "advice"),
    [
        ("y ~ person", {}, r"person needs at least 19,999 columns.*\(1 \| id\)"),
        ("y ~ C(number)", {}, r"C\(number\)"),
        ("y ~ C(number + 1)", {}, "19,999 columns"),
        ("y ~ C(area)*C(job)", {}, "1,521 columns"),
        ("y ~ (person | area)", {}, "person"),
        ("y ~ (C(job) | area)", {}, "40 random terms"),
        ("y ~ x", {"nominal": ["C(job)"]}, "1,561 columns"),
        ("y ~ bs(x, df=5000)", {}, "5,000 columns"),
        ("x ~ area", {}, "family='linear'"),
    ],
)
def test_input_past_a_limit_is_refused_before_it_is_expanded(register, formula, options, advice):
    tracemalloc.start()
    try:
        with pytest.raises(LimitError, match=advice):
            build_design(formula, register, **options)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 40e6


def test_input_at_the_limits_is_accepted():
    rng = np.random.default_rng(0)
    rows = np.arange(1500)
    names = [f"x{at}" for at in range(limits.MAX_COLUMNS)]
    data = pd.DataFrame(rng.normal(size=(len(rows), len(names))), columns=names)
    data = pd.concat(
        [data, pd.DataFrame({"y": rows % limits.MAX_CATEGORIES, "g": rows // 30})], axis=1
    )
    slopes = "+".join(names[: limits.MAX_RANDOM_TERMS - 1])
    problem = build_design(f"y ~ {'+'.join(names)} + ({slopes} | g)", data).problem
    assert problem.x.shape[1] == limits.MAX_COLUMNS
    assert problem.n_thresholds == limits.MAX_CATEGORIES - 1


def test_too_many_cells_are_refused(register, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 100_000)
    with pytest.raises(LimitError, match="20,000 rows by 39 columns"):
        build_design("y ~ C(area)", register)


@pytest.mark.parametrize(
    ("part", "identified"),
    [
        ("(1 + treated | g)", False),
        ("(1 + x + treated | g)", False),
        ("(0 + C(treated) | g)", False),
        ("(0 + C(treated) || g)", True),
        ("(1 + treated || g)", True),
        ("(1 + founded | g)", True),
    ],
)
def test_a_slope_on_a_cluster_level_term_must_be_identified(part, identified):
    g = np.arange(120) // 6
    x = np.random.default_rng(0).normal(size=120)
    data = pd.DataFrame({"y": x > 0, "x": x, "g": g, "treated": g % 2, "founded": 1990 + g})
    if identified:
        assert build_design(f"y ~ {part}", data).groups
    else:
        with pytest.raises(ModelError, match=r"treated.* does not vary within the clusters of 'g'"):
            build_design(f"y ~ {part}", data)

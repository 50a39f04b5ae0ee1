import numpy as np
import pandas as pd
import pytest
from formulaic import Formula, model_matrix

from latentscale.data import build_design
from latentscale.data.formula import parse_terms
from latentscale.errors import LatentScaleError


def structure(design):
    return [
        (group.name, group.terms, factor.blocks)
        for group, factor in zip(design.groups, design.problem.factors, strict=True)
    ]


@pytest.mark.parametrize(
    ("random", "expected"),
    [
        ("(1 | school)", [("school", ("Intercept",), None)]),
        ("(x|school)", [("school", ("Intercept", "x"), None)]),
        ("(x - 1 | school)", [("school", ("x",), None)]),
        ("(1 + x || school)", [("school", ("Intercept", "x"), (0, 1))]),
        (
            "(1 + x | school) + (0 + m | school)",
            [("school", ("Intercept", "x", "m"), (0, 0, 2))],
        ),
        (
            "(1 | school/arm)",
            [("school", ("Intercept",), None), ("school:arm", ("Intercept",), None)],
        ),
        ("(1 | school:arm)", [("school:arm", ("Intercept",), None)]),
        (
            "(1 | arm) + (x | school)",
            [("arm", ("Intercept",), None), ("school", ("Intercept", "x"), None)],
        ),
        ("(arm | school)", [("school", ("Intercept", "arm[T.drug]", "arm[T.talk]"), None)]),
    ],
)
def test_random_parts(survey, random, expected):
    for formula in (f"y ~ x + {random}", f"y ~ {random} +\n x"):
        design = build_design(formula, survey)
        assert structure(design) == expected
        assert design.columns == ("x",)


def test_inner_labels_may_repeat_between_outer_clusters(survey):
    design = build_design("y ~ (1 | school/arm)", survey)
    labels = design.groups[1].levels[design.problem.factors[1].codes]
    assert list(labels) == list(survey.school.astype(str) + ":" + survey.arm)


@pytest.mark.parametrize(
    "terms",
    [
        "x*m",
        "0 + x + x:m",
        "x*m*school - x:m",
        "(x + m):school",
        "arm*x",
        "(x + m + arm)**2",
        "np.log(school + 1) + I(x**2)",
    ],
)
def test_fixed_design_equals_formulaic(survey, terms):
    design = build_design(f"y ~ {terms}", survey, family="linear")
    expected = model_matrix(terms, survey)
    assert design.columns == tuple(expected.columns)
    np.testing.assert_allclose(design.problem.x, expected, rtol=1e-15)


def test_bars_inside_names_and_expressions_are_not_random_parts(survey):
    data = survey.rename(columns={"school": "a|b + (c"})
    design = build_design("y ~ I((x > 1) | (m > 1)) + (1 | `a|b + (c`)", data)
    assert design.groups[0].name == "a|b + (c"
    np.testing.assert_array_equal(design.problem.x[:, 0], (data.x > 1) | (data.m > 1))


def test_the_intercept_can_be_removed_after_a_random_part(survey):
    design = build_design("I(y > 2) ~ x + (1 | school) - 1", survey)
    assert design.columns == ("x",)
    np.testing.assert_array_equal(design.problem.y, survey.y > 2)


def test_a_column_may_share_a_name_with_a_function(survey):
    data = survey.rename(columns={"x": "scale", "m": "id"})
    design = build_design("y ~ I(scale**2) + abs(id)", data)
    np.testing.assert_allclose(design.problem.x, np.c_[survey.x**2, survey.m.abs()])


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("y", "outcome ~ predictors"),
        ("~ x", "outcome ~ predictors"),
        ("y ~ x ~ m", "outcome ~ predictors"),
        ("y + m ~ x", "one outcome"),
        ("1 ~ x", "one outcome"),
        ("y ~ x +", "no term"),
        ("y ~ x + (1 | school", "brackets"),
        ("y ~ x + 1 | school", "own parentheses"),
        ("y ~ x * (1 | school)", "own parentheses"),
        ("y ~ (1 | school | arm)", r"\(terms \| group\)"),
        ("y ~ (1 | )", r"\(terms \| group\)"),
        ("y ~ (0 | school)", "no terms"),
        ("y ~ (1 | log(school))", "must be a column"),
        ("y ~ (1 | school) + (x | school)", "Intercept twice"),
        ("y ~ x m", "back-quotes"),
        ("y ~ .", "name each predictor"),
        ("y ~ . - x + (1 | school)", "name each predictor"),
        ("y ~ x + 2", "Cannot read"),
        ("y ~ y + x", "also among the predictors"),
        ("y ~ (1 | y)", "also be a group"),
        ("y ~ nonesuch(x)", "nonesuch"),
        ("y ~ factor(school)", r"C\(school\)"),
        ("y ~ I(x^2)", r"\*\*"),
        ("y ~ x + x^2", r"I\(x\*\*2\)"),
        ("y ~ x + x**2", r"I\(x\*\*2\)"),
        ("y ~ offset(x)", "offset"),
        ("y ~ log(x)", r"log\(x\) is infinite or undefined"),
        ("log(x) ~ m", "finite value in every row"),
        ("y ~ lag(x)", "undefined"),
        ("y ~ C(school, levels=[0, 1])", r"not coded for: \d+, \d+"),
    ],
)
def test_a_faulty_formula_is_explained(survey, formula, cause):
    with pytest.raises(LatentScaleError, match=cause):
        build_design(formula, survey)


def test_nominal_columns_joined_by_a_comma_are_explained(survey):
    with pytest.raises(LatentScaleError, match="each column on its own"):
        build_design("y ~ x + m", survey, nominal=["x,m"])


WIDE = [f"v{at}" for at in range(25)]


@pytest.mark.parametrize(
    "terms",
    [
        "*".join(WIDE),
        f"({'+'.join(WIDE)})**25",
        f"v0 + ({'*'.join(WIDE)} | v1)",
        f"I({'+'.join(['v0'] * 2000)})",
        f"I({'(' * 2000}v0{')' * 2000})",
    ],
    ids=["product", "power", "random", "sum", "brackets"],
)
def test_a_formula_that_would_explode_is_refused(terms):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 25)), columns=WIDE)
    with pytest.raises(LatentScaleError, match=r"over 20,000 terms|too long|too many nested"):
        build_design(f"y ~ {terms}", data.assign(y=np.arange(40) % 2))


@pytest.mark.parametrize("terms", ["(a + b + c + d)**2", "(a + b:c + d)**3", "(a + b)**5"])
def test_a_power_has_the_terms_that_formulaic_gives_it(terms):
    assert parse_terms(terms) == tuple(Formula(terms))

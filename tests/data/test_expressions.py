"""A formula means what a user of R or Stata means by it, or is refused with a way to write that."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import latentscale as ls
from latentscale.errors import DataError, ModelError


@pytest.mark.parametrize(
    "names",
    [
        ("change (%)", "change ($)"),
        ("net income tax", "net income"),
        ("class", "area (m²)"),
        ("a b", "a_b"),
        ("it's", 'say "x"'),
        ("1st", "a:b|c~d"),
        ("µg", "μg"),
    ],
)
@pytest.mark.parametrize(
    "terms",
    [
        "scale({0}) + scale({1})",
        "I({0} / {1}) + {0}",
        "{0} + log({1}) * arm",
        "bs({0}, df=3) + center({1}) + (0 + center({0}) | school)",
    ],
)
def test_any_name_fits_and_predicts_as_a_plain_one(survey, names, terms):
    plain = survey.assign(m=100 + 20 * survey.m)
    data, formula = plain.rename(columns=dict(zip("xm", names, strict=True))), f"y ~ {terms}"
    points = 1 if "|" in terms else None
    fit = ls.fit(formula.format(*(f"`{name}`" for name in names)), data, points=points)
    expected = ls.fit(formula.format(*"xm"), plain, points=points)
    np.testing.assert_allclose(fit.params, expected.params)
    np.testing.assert_allclose(fit.predict(data[:5]), expected.predict(plain[:5]))
    assert all(any(name in column for column in fit.params.index) for name in names)
    assert not any("_q" in column for column in fit.params.index)


def test_coefficients_are_named_as_they_were_written(survey):
    data = survey.rename(columns={"arm": "class", "x": "x 1"})
    fit = ls.fit("y ~ C(class):`x 1` + center(`x 1`):m", data)
    assert list(fit.params.index[[0, -1]]) == ["C(`class`)[control]:x 1", "center(`x 1`):m"]


@pytest.mark.parametrize(
    "terms",
    [
        "x * x",
        "x + x:x",
        "center(x)**2",
        "scale(x)^2",
        "(x)**2",
        "arm * x * x",
        "m + (x:x | school)",
    ],
)
def test_a_square_that_would_vanish_is_refused(survey, terms):
    with pytest.raises(ModelError, match=r"Write a square as I\((\w+\()?x\)?\*\*2\)"):
        ls.fit(f"y ~ {terms}", survey)


@pytest.mark.parametrize("formula", ["y ~ x - m", "y ~ x - 18", "y ~ -m + x", "y - m ~ x"])
def test_a_difference_that_would_vanish_is_refused(survey, formula):
    with pytest.raises(ModelError, match="Write a difference inside I"):
        ls.fit(formula, survey)


@pytest.mark.parametrize("terms", ["x * m - m:x", "x + m - 1", "0 + x + m - 1"])
def test_a_minus_removes_a_term_that_is_there(survey, terms):
    assert ls.fit(f"y ~ {terms}", survey).params.equals(ls.fit("y ~ x + m", survey).params)


@pytest.mark.parametrize("terms", ["(x + m + arm)**2", "(x + m) * (x + arm)", "x * m + x * arm"])
def test_products_of_sums_keep_their_meaning(survey, terms):
    assert {"x:m", "m:x"} & set(ls.fit(f"y ~ {terms}", survey).params.index)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("(x > 0) + (m > 0) + (arm == 'drug')", lambda a, b, c: a + b + c),
        ("(x > 0) - (m > 0)", lambda a, b, c: a - b),
        ("-(x > 0)", lambda a, b, c: -a),
        ("(x > 0) * (m > 0) + arm.isin(['drug'])", lambda a, b, c: a * b + c),
        ("((x > 0) & (m > 0)) + ~(x > 0)", lambda a, b, c: a * b + 1 - a),
        ("((x > 0) + (m > 0) >= 2) * 1", lambda a, b, c: a * b),
    ],
)
def test_conditions_are_counted(survey, expression, expected):
    survey["count"] = expected(1 * (survey.x > 0), 1 * (survey.m > 0), 1 * (survey.arm == "drug"))
    for formula in ("y ~ {}", "{} ~ school"):
        fit, other = (
            ls.fit(formula.format(term), survey) for term in (f"I({expression})", "count")
        )
        np.testing.assert_allclose(fit.params, other.params)


@pytest.mark.parametrize("outcome", ["share", "I(hits / trials)", "rounded", "percent"])
def test_a_share_weighted_by_its_trials_is_refused_with_the_way_to_fit_it(survey, outcome):
    data = survey.assign(trials=4 + 2 * (survey.school % 2), hits=survey.y)
    data = data.assign(share=data.hits / data.trials)
    data = data.assign(rounded=data.share.round(2), percent=100 * data.share)
    with pytest.raises(DataError, match="two rows"):
        ls.fit(f"{outcome} ~ x", data, weights="trials")


def test_a_scale_from_zero_to_one_may_have_frequencies(survey):
    data = survey.assign(y=survey.y / 4, n=1 + survey.school % 3)
    assert ls.fit("y ~ x", data, weights="n").family == "ordinal"


@pytest.mark.parametrize("terms", ["arm * C(wave)", "arm:C(wave)", "arm / C(wave)"])
def test_an_interaction_with_an_empty_cell_can_be_fitted_as_the_message_says(survey, terms):
    data = survey.assign(wave=survey.school % 2, top=1 * (survey.y > 2))
    data = data.query("arm != 'talk' or wave == 0")
    with pytest.raises(DataError, match=r"arm = 'talk' and wave = 1.*interaction\(arm, wave\)"):
        ls.fit(f"top ~ x + {terms}", data)
    fit = ls.fit("top ~ x + interaction(arm, wave)", data)
    cells = smf.logit("top ~ x + cell", data.assign(cell=data.arm + data.wave.astype(str))).fit(
        disp=0
    )
    assert "interaction(arm, wave)[T.drug:1]" in fit.params
    np.testing.assert_allclose(fit.predict(data[:3])[1], cells.predict()[:3], atol=1e-6)
    with pytest.raises(DataError, match="talk:1"):
        fit.predict(pd.DataFrame({"x": [0], "arm": ["talk"], "wave": [1]}))

"""Tests of terms do not depend on how the factors are coded."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import latentscale as ls


@pytest.fixture(scope="module")
def trial():
    rng, n = np.random.default_rng(4), 900
    data = pd.DataFrame(
        {
            "a": rng.choice(["p", "q"], n, p=[0.3, 0.7]),
            "b": rng.choice(["r", "s", "t"], n, p=[0.5, 0.3, 0.2]),
            "x": rng.normal(size=n),
            "g": np.arange(n) // 30,
        }
    )
    latent = 0.9 * (data.a == "q") * ((data.b == "t") + data.x) + rng.logistic(size=n)
    return data.assign(y=np.digitize(latent, [-1, 0, 1]), passed=(latent > 0) * 1)


def test_the_wine_data_give_the_joint_tests_of_emmeans():
    wine = pd.read_csv(Path(__file__).parents[1] / "reference" / "data" / "wine.csv")
    tests = ls.fit("rating ~ temp * contact + (1 | judge)", wine, points=25).wald_tests()
    assert_allclose(tests["statistic"], [26.463, 12.796, 0.059], rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("terms", ["{a} * {b}", "{a} * {b} * x", "{a} * x + {b}"])
def test_they_equal_statsmodels_under_sum_contrasts(trial, terms):
    peer = smf.logit("passed ~ " + terms.format(a="C(a, Sum)", b="C(b, Sum)"), trial).fit(disp=0)
    expected = peer.wald_test_terms(scalar=True).table["statistic"].astype(float)
    expected.index = expected.index.str.replace(r"C\((.), Sum\)", r"\1", regex=True)
    tests = ls.fit("passed ~ " + terms.format(a="a", b="b"), trial).wald_tests()
    assert_allclose(tests["statistic"], expected[tests.index], rtol=1e-3)


@pytest.mark.parametrize(
    ("terms", "options"),
    [
        ("a * b + (1 | g)", {}),
        ("a * b * center(x)", {"family": "linear"}),
        ("a * b", {"nominal": ["a"]}),
        ("a * b", {"nominal": ["a", "b", "a:b"]}),
        ("a * I(1e6 * x + 2e7)", {}),
        ("C(a, Treatment('q')) * C(b, Poly)", {}),
        ("interaction(a, b) * x", {}),
        ("`arm (%)` * b", {}),
    ],
)
def test_no_reference_level_matters(trial, terms, options):
    relabelled = trial.replace({"a": {"p": "z"}, "b": {"r": "y"}})
    one, other = (
        ls.fit(f"y ~ {terms}", data.assign(**{"arm (%)": data.a}), **options)
        for data in (trial, relabelled)
    )
    tests = one.wald_tests()
    assert_allclose(tests, other.wald_tests(), rtol=2e-3)
    assert [one.wald_test(term).statistic for term in tests.index] == list(tests["statistic"])


def test_a_coefficient_is_tested_as_it_stands(trial):
    fit = ls.fit("y ~ a * b", trial)
    name = "a[T.q]"
    assert fit.wald_test(name).statistic == pytest.approx((fit.params / fit.bse)[name] ** 2)
    assert fit.wald_test(["a", "a:b", name]).df == 3

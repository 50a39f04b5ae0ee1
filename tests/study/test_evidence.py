import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from latentscale.advice.power import power_curve
from latentscale.study.evidence import side, side_of
from latentscale.study.measures import summarise


@pytest.mark.parametrize(
    ("value", "expected"), [(12.1, 1), (11.9, 0), (5, 0), (-11.9, 0), (-12.1, -1), (np.nan, 0)]
)
def test_a_figure_is_clearly_outside_its_limits_by_two_errors(value, expected):
    assert side(value, 1.0, -10, 10) == expected


def test_full_coverage_is_clearly_too_high_only_in_many_samples():
    rows = pd.DataFrame({"coverage": 1.0, "coverage_mcse": 0.0, "n_coverage": [20, 500]})
    assert list(side_of(rows, "coverage", 0.93, 0.97)) == [0, 1]


@pytest.mark.parametrize("event", [True, False])
def test_a_rate_of_all_or_none_has_an_error_that_allows_for_its_exact_limit(event):
    rows = pd.DataFrame({"estimator": "a", "estimate": 1.0, "p_value": [1.0 - event] * 40})
    (row,) = summarise(rows, ["estimator"]).itertuples()
    assert (row.rejection, row.rejection_mcse) == (event, pytest.approx(0.0241, abs=1e-4))
    curve = power_curve(pd.DataFrame({"clusters": 9, "significant": [event] * 40}))
    assert curve.power_mcse[9] == row.rejection_mcse > binomtest(0, 40).proportion_ci().high / 4

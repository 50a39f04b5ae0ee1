import numpy as np
import pandas as pd
import pytest

from latentscale.study.evidence import side, side_of


@pytest.mark.parametrize(
    ("value", "expected"), [(12.1, 1), (11.9, 0), (5, 0), (-11.9, 0), (-12.1, -1), (np.nan, 0)]
)
def test_a_figure_is_clearly_outside_its_limits_by_two_errors(value, expected):
    assert side(value, 1.0, -10, 10) == expected


def test_full_coverage_is_clearly_too_high_only_in_many_samples():
    rows = pd.DataFrame({"coverage": 1.0, "coverage_mcse": 0.0, "n_coverage": [20, 500]})
    assert list(side_of(rows, "coverage", 0.93, 0.97)) == [0, 1]

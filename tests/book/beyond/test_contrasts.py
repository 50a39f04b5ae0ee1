import numpy as np
import pandas as pd
import pytest

from latentscale.book.beyond.contrasts import differences, mse_ratio
from latentscale.book.findings import clearly


def results(first, second):
    """Two estimators' errors, each (conditions, replications)."""
    errors = np.stack([first, second], axis=-1)
    index = pd.MultiIndex.from_product(
        [range(len(errors)), range(errors.shape[1]), ["a", "b"], ["slope"]],
        names=["size", "replication", "estimator", "parameter"],
    )
    rows = index.to_frame(index=False).assign(estimate=errors.ravel(), truth=0.0)
    return rows.assign(converged=rows.estimate.abs() < 99)


def ratio(rows, by=()):
    return mse_ratio(rows, ("a", "b"), ["slope"], ["size"], by)


def test_conditions_weigh_equally_and_failed_fits_are_left_out():
    rows = results([[1, 999], [3, 1]], [[2, 2], [1, 3]])
    assert list(ratio(rows, ["size"]).ratio) == [1 / 4, 1]
    assert ratio(rows).ratio.item() == (1 + 5) / (4 + 5)


def test_the_monte_carlo_error_is_the_spread_over_repeated_studies():
    rng = np.random.default_rng(0)
    second = rng.normal(size=(300, 200))
    found = ratio(results(0.7 * second + 0.2 * rng.normal(size=second.shape), second), ["size"])
    assert found.ratio_mcse.mean() == pytest.approx(found.ratio.std(), rel=0.1)


def test_differences_need_both_fits():
    found = differences(results([[1, 999, 5]], [[3, 2, 999]]), ("a", "b"), ["size"])
    np.testing.assert_array_equal(found.difference, [-2, np.nan, np.nan])


def test_a_verdict_needs_two_monte_carlo_errors():
    rows = pd.DataFrame({"ratio": [0.7, 0.9, 1.3, 2.0], "ratio_mcse": [0.1, 0.1, 0.1, np.nan]})
    assert list(clearly(rows, "ratio", below=1).index) == [0]
    assert list(clearly(rows, "ratio", above=1).index) == [2]

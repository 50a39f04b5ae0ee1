import numpy as np
import pytest
from scipy import stats

from latentscale.uncertainty.delta import Quantity, Source, from_covariance
from latentscale.uncertainty.intervals import ratio_limits, wald_columns


def test_arithmetic_on_quantities_is_the_delta_method():
    value, vcov = np.array([2.0, 3.0]), np.array([[0.04, 0.01], [0.01, 0.09]])
    both = from_covariance(value, vcov)
    result = both[0] * both[1] ** 0.5 / (both[0] + 1.0)
    gradient = np.array([3**0.5 / 9, 1 / (3 * 3**0.5)])
    assert (result.value, result.se**2) == pytest.approx((2 / 3**0.5, gradient @ vcov @ gradient))


def test_errors_from_two_samples_give_welchs_test():
    samples = np.random.default_rng(0).normal([[0], [1]], [[1], [3]], (2, 6))
    first, second = (
        Quantity(one.mean(), {Source(name, len(one) - 1): np.array([stats.sem(one)])})
        for name, one in zip("ab", samples, strict=True)
    )
    ours, welch = wald_columns(first - second, 0.1), stats.ttest_ind(*samples, equal_var=False)
    assert ours["p_value"] == pytest.approx(welch.pvalue)
    assert (ours["ci_low"], ours["ci_high"]) == pytest.approx(welch.confidence_interval(0.9))


def test_fiellers_limits_are_where_the_test_rejects():
    part = Quantity(np.array(1.0), {Source("fit"): np.array([0.3, 0.1])})
    whole = Quantity(np.array(2.0), {Source("fit"): np.array([0.2, 0.6])})
    for share in ratio_limits(part, whole, 0.05):
        difference = part - whole * share
        assert abs(difference.value) / difference.se == pytest.approx(1.959964)
    assert ratio_limits(part, whole - 1.0, 0.05) == (-np.inf, np.inf)

import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from latentscale.errors import ModelError
from latentscale.estimators import LINKS, estimate
from plain import ERRORS, sample

each_link = pytest.mark.parametrize("name", LINKS)


@each_link
def test_functions_are_scipys(name):
    link, error = pickle.loads(pickle.dumps(LINKS[name])), ERRORS[name]
    x, p = np.linspace(-6, 3, 19), np.linspace(0.01, 0.99, 9)
    for function, at in (("cdf", x), ("sf", x), ("pdf", x), ("ppf", p), ("isf", p)):
        assert getattr(link, function)(at) == pytest.approx(getattr(error, function)(at), rel=1e-10)
    assert (link.mean, link.variance) == pytest.approx((error.mean(), error.var()))
    assert link.symmetric == np.allclose(error.pdf(x), error.pdf(-x))


@each_link
@settings(derandomize=True, deadline=None, max_examples=60)
@given(lower=st.floats(-30, 5), width=st.floats(1e-3, 40))
def test_bounded_intervals(name, lower, width):
    error, upper = ERRORS[name], lower + width
    if lower > 0:
        log_p = error.logsf(lower) + np.log(-np.expm1(error.logsf(upper) - error.logsf(lower)))
    else:
        log_p = error.logcdf(upper) + np.log(-np.expm1(error.logcdf(lower) - error.logcdf(upper)))
    expected = (log_p, np.exp(error.logpdf(upper) - log_p), np.exp(error.logpdf(lower) - log_p))
    assert LINKS[name].interval(upper, lower) == pytest.approx(expected, rel=1e-8, abs=1e-11)


@each_link
def test_open_intervals_far_into_the_tails(name):
    error, x = ERRORS[name], np.array([-300.0, -40.0, -3.0, 0.0, 0.5, 4.0, 12.0])
    log_p, ratio, _ = LINKS[name].interval(x, -np.inf)
    assert log_p == pytest.approx(error.logcdf(x), rel=1e-11, abs=1e-11)
    assert ratio == pytest.approx(np.exp(error.logpdf(x) - error.logcdf(x)), rel=1e-9)
    log_p, _, ratio = LINKS[name].interval(np.inf, x)
    assert log_p == pytest.approx(error.logsf(x), rel=1e-11, abs=1e-11)
    assert ratio == pytest.approx(np.exp(error.logpdf(x) - error.logsf(x)), rel=1e-9)


@pytest.mark.parametrize("code", [3, LINKS["probit"].code])
def test_a_link_that_the_kernels_lack_is_refused_and_not_fitted_as_another(monkeypatch, code):
    loglog = replace(LINKS["cloglog"], name="loglog", code=code, cdf=stats.gumbel_r.cdf)
    monkeypatch.setitem(LINKS, "loglog", loglog)
    for method in ("ml", "pql"):
        with pytest.raises(ModelError, match="do not compute the loglog link"):
            estimate(replace(sample(), link="loglog"), method)

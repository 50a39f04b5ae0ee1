import numpy as np
import pytest
from scipy.integrate import quad

from latentscale.comparison.latent import truncated_mean, truncated_quantiles
from latentscale.estimators import LINKS

BOUNDS = [(-np.inf, 0.3), (-0.5, np.inf), (-1.0, 0.4), (0.5, 2.0), (2.5, np.inf), (-np.inf, -6.0)]


@pytest.mark.parametrize("name", LINKS)
@pytest.mark.parametrize(("lower", "upper"), BOUNDS)
def test_truncated_means_equal_numerical_integrals(name, lower, upper):
    link = LINKS[name]
    ends = max(lower, -60), min(upper, 60)
    mass, first = (
        quad(lambda e, k=k: e**k * link.pdf(e), *ends, epsabs=0, limit=200)[0] for k in range(2)
    )
    mean = truncated_mean(link, np.array([lower]), np.array([upper]))
    tolerance = 3e-3 if name == "cloglog" else 1e-7
    assert mean[0] == pytest.approx(first / mass, abs=tolerance)


@pytest.mark.parametrize("name", LINKS)
def test_bounds_far_in_a_tail_give_finite_values_within_them(name):
    lower, upper = np.array([45.0, -np.inf, -80.0]), np.array([np.inf, -45.0, np.inf])
    for values in (
        truncated_quantiles(LINKS[name], lower, upper)(0.5),
        truncated_mean(LINKS[name], lower, upper),
    ):
        assert np.isfinite(values).all()
        assert ((lower <= values + 1e-6) & (values - 1e-6 <= upper)).all()

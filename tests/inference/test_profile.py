import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.stats import chi2

import latentscale as ls

LIMITS = ["ci_low", "ci_high"]


def test_limits_equal_r(load):
    # lme4: confint(lmer(Reaction ~ Days + (Days | Subject), sleepstudy, REML = FALSE))
    fit = ls.fit(
        "Reaction ~ Days + (Days | Subject)",
        load("sleepstudy"),
        family="linear",
        method="ml",
        inference="asymptotic",
    )
    expected = [[14.381466, 37.715952], [3.8011648, 8.753385], [-0.4815007, 0.684986]]
    assert_allclose(fit.variance_components()[LIMITS].iloc[:3], expected, rtol=1e-3)
    # ordinal: confint(profile(clmm2(rating ~ temp + contact, random = judge, nAGQ = 25)))
    wine = ls.fit("rating ~ temp + contact + (1 | judge)", load("wine"), inference="asymptotic")
    assert_allclose(wine.variance_components()[LIMITS], [[0.5048757, 2.27224]], atol=1e-3)


def growth_curves(seed):
    """Balanced clusters whose variances are small or whose correlation is near one."""
    rng = np.random.default_rng(seed)
    x, u = np.linspace(-1, 2, 6), rng.normal(size=(25, 2))
    size, rho = [0.2, 0.6, 1.5][seed % 3], [0, 0.95, -1, 1][seed % 4]
    slope = rho * u[:, 0] + np.sqrt(1 - rho**2) * u[:, 1]
    return x, size * (u[:, [0]] + slope[:, None] * x) + rng.normal(size=(25, 6))


def deviance(x, y, sd0, sd1, rho, sigma):
    """Minus twice the log-likelihood. The design is balanced, so the mean is least squares."""
    z = np.column_stack([np.ones_like(x), x])
    residuals = y - z @ np.linalg.lstsq(z, y.mean(axis=0))[0]
    g = np.array([[sd0**2, rho * sd0 * sd1], [rho * sd0 * sd1, sd1**2]])
    v = z @ g @ z.T + sigma**2 * np.eye(len(x))
    quadratic = np.sum(residuals.T * np.linalg.solve(v, residuals.T))
    return len(y) * np.linalg.slogdet(2 * np.pi * v)[1] + quadratic


@pytest.mark.parametrize("seed", range(12))
def test_limits_near_the_boundary_equal_brute_force(seed):
    x, y = growth_curves(seed)
    data = pd.DataFrame({"y": y.ravel(), "x": np.tile(x, 25), "g": np.repeat(range(25), 6)})
    fit = ls.fit("y ~ x + (x | g)", data, family="linear", method="ml", inference="asymptotic")
    table = fit.variance_components()
    for held, limits in enumerate(table[LIMITS].to_numpy()[:3]):
        for limit in limits:
            bounds = [(0, None), (0, None), (-1, 1), (0.1, None)]
            bounds[held] = (limit, limit)
            least = min(
                minimize(lambda p: deviance(x, y, *p), [0.5, 0.5, rho, 1], bounds=bounds).fun
                for rho in (-0.7, 0.7)
            )
            if held == 2 and abs(limit) == 1 and (table["ci_low"][:2] == 0).any():
                continue  # an SD of zero, itself checked above, suits any correlation
            drop = least + 2 * fit.llf
            if limit in (-1, 0, 1):
                assert drop < chi2.isf(0.05, 1) + 0.03
            else:
                assert drop == pytest.approx(chi2.isf(0.05, 1), abs=0.03)


def test_limits_follow_the_units_and_the_level(slopes, survey):
    limits = slopes.variance_components()[LIMITS].to_numpy()
    other = ls.fit(slopes.formula, survey.assign(x=survey["x"] * 1e4)).variance_components()
    assert_allclose(other[LIMITS].to_numpy() * [[1], [1e4], [1]], limits, atol=2e-3)
    narrow = slopes.variance_components(0.5)[LIMITS].to_numpy()
    assert (narrow[:, 0] > limits[:, 0]).all() and (narrow[:, 1] < limits[:, 1]).all()


def test_a_variance_at_zero_has_an_interval_from_zero(survey):
    twice = pd.concat([survey.assign(copy=copy) for copy in range(8)])
    fit = ls.fit("rating ~ x + (1 | copy)", twice)
    estimate, low, high = fit.variance_components().loc[0, ["estimate", *LIMITS]]
    assert fit.on_boundary and estimate < 1e-4 and low == 0 and 0.01 < high < 0.2
    assert "on the boundary" in fit.summary().facts["Convergence"]


def test_the_lower_limit_leaves_zero_smoothly_where_the_variance_becomes_significant(load):
    data = load("wine")
    for link in ("logit", "cloglog"):
        fit = ls.fit("rating ~ temp + (1 | judge)", data, link=link, inference="asymptotic")
        statistic = fit.lr_test(ls.fit("rating ~ temp", data, link=link)).statistic
        alphas = chi2.sf(statistic - np.linspace(0.02, 0.2, 10), 1)
        lows = np.array([fit.variance_components(alpha).loc[0, "ci_low"] for alpha in alphas])
        assert 0 < lows[0] < lows[-1] < 0.15 and (np.diff(lows) > 0).all()

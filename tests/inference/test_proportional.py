import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import latentscale as ls

ELEVEN = np.array([2, 1, 2, 4, 5, 14, 12, 20, 22, 10, 8]) / 100


def p_values(count, clusters, size, shares=(0.2, 0.3, 0.3, 0.2), spacing=0.0, violation=0.0):
    """`spacing` stretches each cluster's thresholds at random, and `violation` with x and w."""
    g, tables = np.repeat(np.arange(clusters), size), []
    for seed in range(count):
        rng = np.random.default_rng(seed)
        w, u, stretch = rng.normal(size=(3, clusters))[:, g]
        x, sex = rng.normal(size=len(g)), rng.integers(2, size=len(g))
        star = 0.5 * x + 0.5 * sex + 0.7 * u + rng.logistic(size=len(g))
        cuts = np.quantile(star, np.cumsum(shares)[:-1])
        cuts = np.outer(np.exp(spacing * stretch + violation * (x + w)), cuts)
        data = pd.DataFrame(
            {"y": (star[:, None] > cuts).sum(1), "x": x, "sex": sex, "w": w, "g": g}
        )
        tables.append(ls.fit("y ~ x + sex + w + (1 | g)", data).proportional_odds_test()["p_value"])
    return pd.DataFrame(tables)


def test_proportional_odds_equal_r(load, wine):
    # ordinal: nominal_test(clm(SURENESS ~ PROD + DAY, data = soup))
    table = ls.fit("SURENESS ~ PROD + DAY", load("soup")).proportional_odds_test()
    assert_allclose(table["statistic"], [10.9422422, 7.6473304], atol=1e-4)
    # clmm2(rating ~ temp, nominal = ~contact, random = judge, nAGQ = 25), against no nominal
    table = wine.proportional_odds_test()
    assert table.loc["contact", "statistic"] == pytest.approx(0.4985197, abs=1e-4)
    assert list(table["test"]) == ["score", "likelihood ratio"]  # no warm wine is rated 1


def test_proportional_odds_find_the_term_at_fault(survey):
    stretched = survey["score"] * np.where(survey["kind"] == "b", 3, 1)
    data = survey.assign(rating=np.digitize(stretched, [-1.5, 0, 1.5]))
    fit = ls.fit("rating ~ age + kind + (1 | group)", data)
    table = fit.proportional_odds_test()
    assert table.loc["kind", "p_value"] < 1e-6 and table.loc["age", "p_value"] > 0.01
    relaxed = ls.fit(fit.formula, data, nominal=["kind"])
    test = relaxed.lr_test(fit)
    assert_allclose([test.statistic, test.df], list(table.loc["kind"])[:2], atol=1e-2)
    assert relaxed.wald_test("kind").df == 6


@pytest.mark.parametrize(
    ("size", "shares"),
    [(8, ELEVEN), (20, (0.25, 0.25, 0.006, 0.244, 0.25)), (8, (0.48, 0.03, 0.49))],
)
def test_rare_categories_leave_the_level_alone(size, shares):
    found = p_values(80, 25, size, shares).to_numpy()
    found = found[np.isfinite(found)]
    assert len(found) > 150 and 0.01 < np.mean(found < 0.05) < 0.09 and found.min() > 1e-4


@pytest.mark.parametrize("clusters", [8, 29])
def test_clusters_that_space_their_thresholds_differently_leave_the_level_alone(clusters):
    rates = (p_values(120, clusters, 200, spacing=0.2) < 0.05).mean()
    assert rates.between(0.005, 0.1).all()


def test_it_keeps_its_power_at_both_levels():
    rates = (p_values(30, 20, 100, spacing=0.15, violation=0.2) < 0.05).mean()
    assert rates["x"] > 0.9 and rates["w"] > 0.8


def test_merging_can_leave_nothing_to_test(survey):
    data = survey.assign(rating=np.where(survey.index < 3, 2, survey["passed"]))
    table = ls.fit("rating ~ x + (1 | group)", data).proportional_odds_test()
    assert table["p_value"].isna().all() and "too few rows" in table.loc["x", "test"]

"""Completed data sets, where they meet bases, clusters and joint tests, or are not declared."""

import pickle

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import latentscale as ls
from latentscale.errors import DataError


@pytest.fixture(scope="module")
def sets():
    rng, g = np.random.default_rng(4), np.arange(400) // 10
    x, gap = rng.lognormal(0, 0.7, 400), rng.random(400) < 0.3
    y = 1 * (1.6 * x - 0.2 * x**2 - 1.5 + rng.normal(size=40)[g] + rng.logistic(size=400) > 0)
    data = pd.DataFrame({"id": np.arange(400), "y": y, "g": g, "arm": g % 2})
    return [data.assign(x=np.where(gap, rng.lognormal(0.5 * y - 0.25, 0.7), x)) for _ in range(5)]


@pytest.mark.parametrize(
    ("term", "plain"),
    [("poly(x, 2)", "x + I(x**2)"), ("scale(x)", "x"), ("bs(x, df=3)", "poly(x, 3)")],
)
def test_all_sets_have_one_basis(sets, term, plain):
    one, other = (ls.fit(f"y ~ {terms}", sets) for terms in (term, plain))
    tests = [fit.wald_test(list(fit.params.index[1:])) for fit in (one, other)]
    assert tests[0].statistic == approx(tests[1].statistic, rel=1e-3)


def test_rescaling_is_pooled_as_a_result(sets):
    each = [ls.fit("y ~ x + arm", one).rescale() for one in sets]
    pooled = ls.fit("y ~ x + arm", sets).rescale()
    estimates, errors = (
        np.array([getattr(one, name) for one in each]) for name in ("params", "bse")
    )
    assert pooled.params.to_numpy() == approx(estimates.mean(axis=0))
    assert pooled.bse.to_numpy() ** 2 == approx(
        (errors**2).mean(axis=0) + 1.2 * estimates.var(axis=0, ddof=1)
    )
    assert pooled.latent_variance.total == approx(1)
    factors = ls.compare(["y ~ arm", "y ~ arm + x"], sets).scale_factors()
    assert factors["Model 2"].to_numpy() == approx(1)


def test_each_set_has_its_own_clusters(sets):
    expected = ls.fit("y ~ arm + x", sets).robust(sets[0].g).bse
    apart = [one.sort_values("x", ignore_index=True) for one in sets]
    stack = pd.concat([one.assign(set=k) for k, one in enumerate(apart, 1)])
    fit = ls.fit("y ~ arm + x", apart)
    for found in (
        fit.robust(apart[0].g),
        fit.robust("g"),
        ls.fit("y ~ arm + x", stack, imputations="set").robust(stack.g),
    ):
        assert found.bse.to_numpy() == approx(expected)
    for one, column in (
        (fit, apart[0].g.to_numpy()),
        (pickle.loads(pickle.dumps(fit)), apart[0].g),
    ):
        with pytest.raises(DataError, match="do not line up"):
            one.robust(column)


def test_few_clusters_do_not_call_for_more_sets(sets):
    few = sets[0].assign(g=sets[0].g // 5)
    fit = ls.fit("y ~ x + (1 | g)", [few, few.assign(x=few.x + 1e-3)])
    assert fit.fmi["Intercept"] > 0.15 and "call for" not in str(fit.summary())
    assert "call for about" in str(ls.fit("y ~ x", sets).summary())


def stacked(sets, name):
    return pd.concat([one.assign(**{name: k}) for k, one in enumerate(sets, 1)], ignore_index=True)


@pytest.mark.parametrize("name", ["_mj", "_IMPUTATION_", "Imputation", "imp", "version"])
def test_a_stack_is_told_by_its_repeated_rows(sets, name):
    rng = np.random.default_rng(0)
    with_outcome = [
        one.assign(y=one.y.mask(one.id < 80, rng.integers(2, size=400))) for one in sets
    ]
    for stack in (
        stacked(sets, name),
        stacked(sets[:2], name).drop(columns="id"),
        stacked(with_outcome, name),
        stacked(sets, name).sample(frac=1, random_state=0),
        stacked(sets, name).astype({name: str}).sort_values("id"),
        stacked(sets, name).set_index([name, "id"]),
    ):
        for call in (ls.fit, lambda formula, data: ls.compare(["y ~ 1", formula], data)):
            with pytest.raises(DataError, match=f'imputations="{name}"'):
                call("y ~ x + (1 | g)", stack)


def test_a_panel_an_experiment_and_a_flag_are_not_stacks(sets):
    rng, first = np.random.default_rng(0), sets[0]
    steady = [first.assign(y=first.y.mask(rng.random(400) < 0.1, 1 - first.y)) for _ in range(3)]
    carried = [one.assign(x=one.x.mask(rng.random(400) < 0.2, 2 * one.x)) for one in steady]
    for formula, data in (
        ("y ~ x", stacked(steady, "wave")),
        ("y ~ x + wave", stacked(carried, "wave")),
        ("y ~ x + (1 | id)", stacked(carried, "wave")),
        ("y ~ x", first.assign(imputation=first.id % 2, listed=[[1]] * 400)),
    ):
        assert ls.fit(
            formula, data, **({"method": "penalised"} if "|" in formula else {})
        ).nobs == len(data)

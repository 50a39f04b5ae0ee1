"""A fit's results on data and models that are ordinary, but not the simplest."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import optimize, stats
from scipy.special import expit

import latentscale as ls
from latentscale.errors import DataError, ModelError


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"a": rng.choice(list("pq"), 900), "b": rng.choice(list("rst"), 900)})
    table = table.assign(x=rng.normal(size=900), count=rng.poisson(2, 900), g=np.arange(900) // 30)
    latent = 0.6 * np.sqrt(table["count"]) + table.x + (table.b == "t") + rng.logistic(size=900)
    return table.assign(y=np.digitize(latent, [0, 1, 2]), yes=1 * (latent > 1))


@pytest.mark.parametrize("random", ["(1 | school/room)", "(1 | school) + (1 | room:school)"])
def test_parts_are_those_of_the_models_own_clusters(random):
    rng, unit = np.random.default_rng(3), np.repeat(np.arange(60), 8)
    data = pd.DataFrame({"school": unit // 6, "room": unit % 6, "unit": unit})
    data = data.assign(x=rng.normal(size=60)[unit] + rng.normal(size=480), y=rng.normal(size=480))
    one, other = (
        ls.fit(f"y ~ within(x, {name}) + between(x, {name}) + {random}", data, family="linear")
        for name in ("room", "unit")
    )
    assert one.params.to_numpy() == approx(other.params)
    assert one.predict(data[::7]).to_numpy() == approx(other.predict()[::7])


def test_a_joint_test_of_random_slopes_is_hotellings():
    rng, g = np.random.default_rng(2), np.repeat(np.arange(10), 60)
    z, u = np.tile(rng.normal(size=(60, 3)), (10, 1)), rng.normal(size=(10, 4))
    y = u[g, 0] + (u[g, 1:] * z).sum(axis=1) + 0.3 * rng.normal(size=600)
    data = pd.DataFrame(z, columns=list("abc")).assign(y=y, g=g)
    test = ls.fit("y ~ a + b + c + (1 + a + b + c | g)", data, family="linear").wald_test(
        list("abc")
    )
    slopes = np.linalg.lstsq(np.c_[z[:60], np.ones(60)], y.reshape(10, 60).T)[0][:3]
    t2 = 10 * slopes.mean(axis=1) @ np.linalg.solve(np.cov(slopes), slopes.mean(axis=1))
    assert (test.f_value, test.df_denominator) == approx((t2 * 7 / 27, 7), rel=0.01)
    assert test.p_value == approx(stats.f.sf(t2 * 7 / 27, 3, 7), rel=0.02)


def test_no_test_depends_on_which_level_sets_the_scale(data):
    rare = data.assign(kind=np.where(data.index < 12, "a few", data.a))
    first, last = (
        ls.fit("y ~ x + b + kind", one, scale=["kind"])
        for one in (rare, rare.replace("a few", "z"))
    )
    assert first.tvalues[["x"]].to_numpy() == approx(last.tvalues[["x"]], rel=1e-3)
    assert first.means("b").pairs()["z"].to_numpy() == approx(
        last.means("b").pairs()["z"], rel=1e-3
    )
    assert first.linear_hypothesis({"x": 1})["z"].iloc[0] == approx(last.tvalues["x"], rel=1e-3)
    # An interval leaves out zero just when the test rejects.
    p = first.pvalues["b[T.s]"]
    assert [(first.conf_int(k * p).loc["b[T.s]"].prod() > 0) for k in (0.98, 1.02)] == [False, True]


def test_means_leave_out_an_empty_cell(data):
    some = data.query("a == 'p' or b != 't'")
    fit = ls.fit("yes ~ interaction(a, b)", some)
    means = fit.means("a", by="b", scale="probability")
    assert means["estimate"].sort_index().to_numpy() == approx(some.groupby(["a", "b"]).yes.mean())
    assert len(means.pairs().tidy()) == 2 and list(fit.means("a").tidy().index) == ["p"]
    with pytest.raises(DataError, match="No fitted row has the combination 'q:t'"):
        fit.marginal_effects("a")


def test_an_infinite_slope_gives_way_to_a_step_or_is_refused(data):
    fit = ls.fit("yes ~ np.sqrt(count)", data)
    before, after = (expit(fit.params @ [np.ones(900), np.sqrt(data["count"] + k)]) for k in (0, 1))
    assert fit.marginal_effects().estimate["count", "+1", 1] == approx(np.mean(after - before))
    with pytest.raises(ModelError, match="slope in 'count' is infinite at 0"):
        ls.fit("yes ~ np.sqrt(count)", data.assign(count=data["count"] / 3)).marginal_effects()
    for term in ("np.sqrt(count + 1)", "np.log(count + 0.01)", "I(count**8)", "bs(count, df=5)"):
        assert ("count", "slope", 1) in ls.fit(f"yes ~ {term}", data).marginal_effects().index


def test_a_few_rows_whose_thresholds_cross_do_not_stop_the_results():
    rng = np.random.default_rng(0)
    while True:
        x = rng.lognormal(size=300)
        data = pd.DataFrame(
            {"x": x, "y": np.digitize(0.3 * x + rng.logistic(size=300), [0, 0.5, 1])}
        )
        if "out of order" in str((fit := ls.fit("y ~ x", data, nominal=["x"])).summary()):
            break
    slopes = fit.nominal_effects.to_numpy()
    at_most = expit(fit.thresholds.to_numpy() - x[:, None] * slopes)
    expected = np.diff((-slopes * at_most * (1 - at_most)).mean(axis=0), prepend=0, append=0)
    assert fit.marginal_effects().estimate.to_numpy() == approx(expected, abs=1e-7)
    predictions = fit.predict(data)
    assert predictions.min(axis=None) == 0 and predictions.sum(axis=1).to_numpy() == approx(1)
    with pytest.raises(ModelError, match="out of order"):
        fit.predict(pd.DataFrame({"x": [10 * x.max()]}))


def test_a_predictor_may_be_called_category(data):
    one, other = (
        ls.fit(f"y ~ x + {name}", data.assign(category=data.b)) for name in ("b", "category")
    )
    for result in (
        lambda fit, name: fit.means(name, scale="probability").pairs().tidy(),
        lambda fit, name: fit.group_effects("x", by=name).pairs().tidy(),
        lambda fit, name: fit.average_predictions({name: list("rst")}).reset_index(),
    ):
        assert result(other, "category").estimate.to_numpy() == approx(result(one, "b").estimate)


def test_pairs_keep_levels_that_agree_to_six_digits(data):
    fit, values = ls.fit("y ~ x", data.assign(x=1e6 + data.x)), [1e6 + 0.1, 1e6 + 0.2, 1e6 + 0.4]
    means = fit.means("x", at={"x": values})
    assert means.pairs()["estimate"].to_numpy() == approx(
        fit.params["x"] * np.array([-0.1, -0.3, -0.2])
    )
    assert len(means.against(values[1]).tidy()) == 2


def test_no_printout_passes_on_a_terminals_escapes(data):
    table = data.assign(b=data.b + "\x1b[2J").rename(columns={"b": "b\x1b[0m"})
    fit = ls.fit("y ~ `b\x1b[0m` + a + (1 | g)", table)
    means = fit.means("b\x1b[0m", by="a")
    for result in (fit, means, means.pairs(), fit.rescale(), fit.wald_test(fit.params.index[0])):
        assert "\x1b" not in repr(result)


def test_the_guides_recipe_for_emmeans_gives_its_numbers():
    """From emmeans(clmm(y ~ a + b + (1 | g)), ~ y | a, mode = "prob"), for the lowest category."""
    rng, g = np.random.default_rng(1), np.arange(600) // 15
    data = pd.DataFrame(
        {"g": g, "a": rng.choice(list("pq"), 600), "b": rng.choice(list("rst"), 600)}
    )
    latent = 1.2 * (data.a == "q") + 2 * (data.b == "t") + 1.5 * rng.normal(size=40)[g]
    data["y"] = np.digitize(latent + rng.logistic(size=600), [0, 2])
    means = ls.fit("y ~ a + b + (1 | g)", data, points=1).means(
        "a", scale="probability", kind="typical"
    )
    assert means["estimate"].xs(0, level="category").to_numpy() == approx(
        [0.2919, 0.1266], abs=2e-3
    )


@pytest.mark.parametrize("seed", [19, 22, 30])  # at which one climb finds the lower
def test_reml_finds_the_higher_of_two_peaks(seed):
    rng = np.random.default_rng(seed)
    g = np.repeat(np.arange(9), rng.choice([2, 3, 4, 25], 9))
    x = rng.normal(size=len(g)) + 2 * rng.normal(size=9)[g]
    y = x + (rng.normal(size=9)[g] + x * rng.normal(size=9)[g]) / 2 + 1.5 * rng.normal(size=len(g))
    design, df = np.c_[np.ones(len(x)), x], len(x) - 2

    def deviance(sds):
        v = np.eye(len(x)) + (g[:, None] == g) * (sds[0] ** 2 + sds[1] ** 2 * np.outer(x, x))
        information = design.T @ (precision := np.linalg.inv(v)) @ design
        rest = y - design @ np.linalg.solve(information, design.T @ precision @ y)
        determinants = np.linalg.slogdet(v)[1] + np.linalg.slogdet(information)[1]
        return determinants + df * (1 + np.log(2 * np.pi * (rest @ precision @ rest) / df))

    best = min(optimize.minimize(deviance, start).fun for start in [(0, 1), (1, 0), (1, 1)])
    fit = ls.fit("y ~ x + (1 + x || g)", pd.DataFrame({"y": y, "x": x, "g": g}), family="linear")
    assert fit.llf == approx(-best / 2, abs=1e-3)

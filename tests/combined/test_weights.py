"""Sampling weights, where they meet clusters, subsets, averages and residuals."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import latentscale as ls
from latentscale.errors import DataError, ModelError


def panel(seed=1, people=500):
    """A tenth of the population, with a steeper slope, is half of the sample. Waves are missed."""
    rng = np.random.default_rng(seed)
    person = np.repeat(np.arange(people), rng.integers(2, 5, people))
    rare, x = rng.random(people) < 0.5, rng.normal(size=people)
    latent = (np.where(rare, 1.5, 0.3) * x + 0.7 * rng.normal(size=people))[person]
    data = pd.DataFrame({"person": person, "area": person // 10, "x": x[person]})
    data["score"], data["w"] = latent + rng.normal(size=len(data)), np.where(rare, 1.0, 9.0)[person]
    return data.assign(y=np.digitize(data.score, [-1, 1]), m=data.x + rng.normal(size=len(data)))


@pytest.mark.parametrize("random", ["(1 | person)", "(1 | area) + (1 | person)"])
@pytest.mark.parametrize(("outcome", "family"), [("y", None), ("score", "linear")])
def test_a_persons_weight_is_the_weight_of_that_cluster(random, outcome, family):
    data, formula = panel(), f"{outcome} ~ x + {random}"
    fit, plain = (
        ls.fit(formula, data, family=family, survey=one) for one in (ls.Survey("w"), None)
    )
    given = ls.fit(formula, data, family=family, survey=ls.Survey("w", {"person": "w"}))
    assert fit.params["x"] == approx(given.params["x"], abs=0.1 * fit.bse["x"])
    assert fit.params["x"] < 0.7 * plain.params["x"]
    assert "person by the part of w that its rows share" in fit.summary().facts["Survey"]


def test_three_weighted_levels_of_a_linear_model_and_a_comparison_are_copies():
    data = panel(people=120)
    data = data.assign(of_area=1 + data.area % 2, in_area=1 + data.person % 3, one=1)
    by_level = {"area": "of_area", "person": "in_area"}
    survey = ls.Survey("one", by_level, scaling="none", conditional=True)
    copies = data
    for weight, renamed in (("of_area", ["area", "person"]), ("in_area", ["person"])):
        copies = copies.loc[copies.index.repeat(copies[weight])]
        copy = copies.groupby(level=0).cumcount()
        copies = copies.assign(**{name: 3 * copies[name] + copy for name in renamed}).reset_index(
            drop=True
        )
    random = "(1 + m | area) + (1 | person)"
    fit = ls.fit(f"score ~ x + {random}", data, family="linear", survey=survey)
    expected = ls.fit(f"score ~ x + {random}", copies, family="linear", method="ml")
    assert fit.tidy().estimate.to_numpy() == approx(expected.tidy().estimate, abs=1e-3)
    formulas = [f"y ~ x + {more}(1 | area) + (1 | person)" for more in ("", "m + ")]
    models, expected = ls.compare(formulas, data, survey=survey), ls.compare(formulas, copies)
    assert models.params.fillna(0).to_numpy() == approx(expected.params.fillna(0), abs=3e-3)


def drawn_by_outcome(clusters, size, seed=0, chances=(0.2, 0.6)):
    """Slope 1, variance 1 and a share of one half, with every cluster as likely as another."""
    rng, g = np.random.default_rng(seed), np.repeat(np.arange(clusters), size)
    x = rng.normal(size=len(g))
    score = x + rng.normal(size=clusters)[g] + rng.logistic(size=len(g))
    chance = np.where(score > 0, chances[1], chances[0])
    data = pd.DataFrame({"y": 1 * (score > 0), "score": score, "x": x, "g": g, "w": 1 / chance})
    return data.assign(one=1.0, area=g // 20)[rng.random(len(g)) < chance]


@pytest.mark.parametrize("cluster_weights", [None, {"g": "one"}])
@pytest.mark.parametrize(("clusters", "size"), [(3000, 8), (800, 25)])
def test_informative_weights_in_small_clusters_give_the_populations_model(
    clusters, size, cluster_weights
):
    fit = ls.fit(
        "y ~ x + (1 | g)", drawn_by_outcome(clusters, size), survey=ls.Survey("w", cluster_weights)
    )
    table = fit.tidy(alpha=0.01)
    assert ((table.ci_low < [0, 1, 1]) & (table.ci_high > [0, 1, 1])).all()
    assert table.estimate.to_numpy() == approx([0, 1, 1], abs=0.1)
    assert fit.average_predictions().estimate[1] == approx(0.5, abs=0.02)
    assert (
        "pairs of rows" in fit.summary().facts["Survey"]
        and len(fit.cluster_effects()) == fit.n_clusters["g"]
    )


def test_so_they_do_in_a_linear_model():
    data = drawn_by_outcome(3000, 8)
    fit = ls.fit("score ~ x + (1 | g)", data, family="linear", survey=ls.Survey("w", {"g": "one"}))
    assert fit.tidy().estimate.to_numpy() == approx([0, 1, 1, np.pi / 3**0.5], abs=0.08)


def test_weights_that_say_nothing_of_the_outcome_do_not_inflate_the_variance():
    data = drawn_by_outcome(3000, 3, chances=(1, 1))
    data["w"] = np.random.default_rng(1).choice([1, 3], len(data))
    sds = [
        ls.fit("y ~ x + (1 | g)", data, survey=survey).random_cov["g"].iloc[0, 0]
        for survey in (None, ls.Survey("w"), ls.Survey("w", scaling="size"))
    ]
    assert sds[1] == approx(sds[0], abs=0.15) and sds[2] > sds[0] + 0.3


def test_where_pairs_cannot_serve_such_weights_are_refused():
    data, formula = drawn_by_outcome(1000, 8), "y ~ x + (1 | area) + (1 | g)"
    with pytest.raises(ModelError, match="name the outer in psu="):
        ls.fit(formula, data, survey=ls.Survey("w"))
    assert ls.fit(formula, data, survey=ls.Survey("w", scaling="effective")).converged


def test_with_few_countries_equal_weights_give_the_robust_errors_of_no_weights():
    rng, g = np.random.default_rng(1), np.repeat(np.arange(12), 50)
    data = pd.DataFrame({"g": g, "a": rng.normal(size=12)[g], "w": 2.0})
    data["y"] = 1 * (rng.normal(size=12)[g] + rng.logistic(size=600) > 0)
    for formula in ("y ~ a + (1 | g)", "y ~ a"):
        fit = ls.fit(formula, data, survey=ls.Survey("w", psu="g"))
        expected = ls.fit(formula, data).robust(data.g)
        assert [*fit.bse, *fit.df] == approx([*expected.bse, *expected.df], rel=0.01)


def test_a_subset_needs_two_units_and_a_term_needs_more_than_its_own():
    rng, psu = np.random.default_rng(1), np.repeat(np.arange(20), 40)
    data = pd.DataFrame(
        {"y": rng.integers(2, size=800), "noise": rng.normal(size=20)[psu], "psu": psu}
    )
    survey = ls.Survey(psu="psu", subset="wanted")
    with pytest.raises(DataError, match="all lie in one primary sampling unit"):
        ls.fit("y ~ 1", data.assign(wanted=psu == 3), survey=survey)
    assert ls.fit("y ~ noise", data.assign(wanted=psu < 2), survey=survey).pvalues.min() > 0.1


def test_strata_may_be_several_columns():
    data = panel().assign(half=lambda t: t.area // 25, odd=lambda t: t.area % 2)
    one, other = (
        ls.fit(
            "y ~ x",
            data.assign(both=2 * data.half + data.odd),
            survey=ls.Survey("w", None, strata, "area"),
        )
        for strata in ("both", ["half", "odd"])
    )
    assert one.bse.equals(other.bse) and other.df["x"] <= 46


def test_five_random_terms_keep_their_clusters_weights_in_a_comparison():
    rng, g = np.random.default_rng(1), np.repeat(np.arange(100), 12)
    rare, x, z = g % 2 == 0, rng.normal(size=100)[g], rng.normal(size=(1200, 4))
    data = pd.DataFrame(z, columns=list("abcd")).assign(x=x, g=g, w=np.where(rare, 1.0, 9.0))
    data["m"] = np.where(rare, -0.7, 0.5) * x + rng.normal(size=1200)
    data["y"] = np.digitize(data.m + rng.normal(size=100)[g] + rng.logistic(size=1200), [-1, 1])
    formulas = [f"y ~ x + {more}(1 + a + b + c + d || g)" for more in ("", "m + ")]
    models = ls.compare(formulas, data, survey=ls.Survey(cluster_weights={"g": "w"}), points=2)
    assert models.decompose("x").estimate["indirect"] == approx(0.1 * -0.7 + 0.9 * 0.5, abs=0.12)


def test_a_centre_is_the_populations():
    data = panel().assign(x=lambda t: t.x + t.w)
    design = ls.fit("y ~ center(x) + scale(m)", data, survey=ls.Survey("w")).design
    assert np.average(design.problem.x, axis=0, weights=data.w) == approx([0, 0], abs=1e-12)


@pytest.mark.parametrize(("outcome", "family"), [("y", None), ("score", "linear")])
def test_the_residuals_of_a_right_model_are_standard_normal(outcome, family):
    rng = np.random.default_rng(0)
    score = (x := rng.normal(size=20_000)) + rng.normal(size=20_000)
    chance = np.exp(0.5 * (score - 6) - 0.2 * x) * 4 if family else np.where(score < 0, 0.5, 0.1)
    data = pd.DataFrame({"y": np.digitize(score, [0, 1]), "score": score, "x": x, "w": 1 / chance})
    options = {"family": family} if family else {"link": "probit"}
    fit = ls.fit(
        f"{outcome} ~ x", data[rng.random(20_000) < chance], survey=ls.Survey("w"), **options
    )
    assert stats.kstest(residuals := fit.residuals(), "norm").pvalue > 0.05
    assert abs(residuals.corr(data.x)) < 0.05


@pytest.mark.parametrize(
    "result",
    [
        lambda fit, data: fit.prediction_table(data),
        lambda fit, _: fit.means("country", scale="probability").pairs().covariance,
        lambda fit, _: fit.marginal_effects(),
        lambda fit, _: fit.average_predictions({"x": np.linspace(-2, 2, 40)}),
    ],
)
def test_a_result_needs_no_more_than_a_few_times_its_fits_memory(result):
    rng, n = np.random.default_rng(0), 4000
    data = pd.DataFrame({"x": rng.normal(size=n), "w": rng.uniform(1, 3, n)})
    data = data.assign(
        country=rng.choice(list("ABCDEFGHIJ"), n),
        y=np.digitize(data.x + rng.logistic(size=n), [-1, 0, 1]),
    )
    sets = [data.assign(x=data.x + 0.1 * rng.normal(size=n)) for _ in range(4)]
    ls.fit("y ~ x", data[:99])  # which loads the kernels
    tracemalloc.start()
    (fit := ls.fit("y ~ x + country", sets, survey=ls.Survey("w"))).tidy()
    of_fit = tracemalloc.get_traced_memory()[1]
    result(fit, data)
    of_both = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert of_both < 4 * of_fit

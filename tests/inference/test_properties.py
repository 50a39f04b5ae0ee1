"""What must hold for any sample. Hypothesis draws the same examples on every run."""

import numpy as np
import pandas as pd
import pytest
from formulaic import model_matrix
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import latentscale as ls

FORMULAS = ["y ~ x + d", "y ~ x + d + (1 | g)", "y ~ x + d + (1 + x | g)"]
seeded = settings(max_examples=15, derandomize=True, deadline=None, database=None)
links = st.sampled_from(["logit", "probit", "cloglog"])


@st.composite
def samples(draw):
    """A formula, and data with two to five categories in clusters of unequal sizes."""
    rng = np.random.default_rng(draw(st.integers(0, 10_000)))
    g = np.repeat(np.arange(30), rng.integers(1, 20, 30))
    x, d = rng.normal(size=len(g)), rng.integers(2, size=len(g))
    u = rng.normal(size=(30, 2))[g] * [1.0, 0.6]
    latent = 0.7 * x - 0.5 * d + u[:, 0] + u[:, 1] * x + rng.logistic(size=len(g))
    y = pd.qcut(latent, draw(st.integers(2, 5)), labels=False)
    return draw(st.sampled_from(FORMULAS)), pd.DataFrame({"y": y, "x": x, "d": d, "g": g})


def close(first, second):
    assert_allclose(first, second, rtol=1e-3, atol=1e-4)


@seeded
@given(samples(), links, st.sampled_from(["ml", "pql"]), st.integers(0, 100))
def test_row_order_and_cluster_labels_do_not_matter(sample, link, method, seed):
    formula, data = sample
    method = method if "|" in formula else "ml"
    names = np.random.default_rng(seed).permutation([f"site {j}" for j in range(30)])
    other = data.assign(g=names[data["g"]]).sample(frac=1, random_state=seed)
    first, second = (ls.fit(formula, d, link=link, method=method) for d in (data, other))
    close(*(fit.tidy(profile=False)[["estimate", "se"]] for fit in (first, second)))
    close(first.predict(kind="cluster"), second.predict(kind="cluster").sort_index())
    if "|" in formula:
        close(first.random_effects["g"], second.random_effects["g"].loc[names])


@seeded
@given(samples(), links, st.integers(-6, 6), st.sampled_from([0, 3, -2000]))
def test_units_of_predictors_do_not_matter(sample, link, power, origin):
    formula, data = sample
    unit = 10.0**power
    other = data.assign(x=(data["x"] + origin) * unit)
    first, second = (
        ls.fit(formula, d, link=link, points=7 if "|" in formula else None) for d in (data, other)
    )
    close(first.llf, second.llf)
    close(first.params["x"], second.params["x"] * unit)
    close(first.tvalues[["x", "d"]], second.tvalues[["x", "d"]])
    close(first.predict(), second.predict())
    close(first.r_squared, second.r_squared)
    effects = [fit.marginal_effects("x")[["estimate", "se"]] for fit in (first, second)]
    close(effects[0], effects[1] * unit)


@seeded
@given(samples(), st.sampled_from(["logit", "probit"]))
def test_reversing_the_outcome_flips_the_signs(sample, link):
    formula, data = sample
    first, second = (ls.fit(formula, d, link=link) for d in (data, data.assign(y=-data["y"])))
    close(first.params, -second.params)
    close(first.bse, second.bse)
    close(first.thresholds, -second.thresholds.iloc[::-1])
    close(first.llf, second.llf)
    close(first.predict(), second.predict().iloc[:, ::-1])


@seeded
@given(samples(), links, st.sampled_from(["population", "typical", "cluster"]), st.floats(0, 200))
def test_probabilities_sum_to_one(sample, link, kind, reach):
    formula, data = sample
    fit = ls.fit(formula, data, link=link)
    table = fit.prediction_table(data.assign(x=data["x"] * reach).head(40), kind)
    assert_allclose(table["estimate"].groupby(level=0).sum(), 1, atol=1e-12)
    ordered = table.assign(zero=0, one=1)[["zero", "ci_low", "estimate", "ci_high", "one"]]
    assert (np.diff(ordered) >= 0).all()
    assert_allclose(fit.marginal_effects()["estimate"].groupby("variable").sum(), 0, atol=1e-8)


def test_centres_and_knots_count_the_weights(survey):
    data = survey.assign(n=np.where(survey["x"] > 0, 3, 1) + (survey["age"] > 60))
    data = data.rename(columns={"age": "age now"})
    formula = "rating ~ scale(x) * kind + bs(`age now`, df=4) + (1 + center(x) | group)"
    weighted = ls.fit(formula, data, weights="n")
    expanded = ls.fit(formula, data.loc[data.index.repeat(data["n"])])
    assert_allclose(
        weighted.tidy(profile=False)["estimate"],
        expanded.tidy(profile=False)["estimate"],
        atol=1e-5,
    )
    assert_allclose(weighted.predict(data.head(2)), expanded.predict(data.head(2)), atol=1e-5)


@pytest.mark.parametrize(
    "term",
    [
        "poly(x, 3)",
        "standardize(x)",
        "scale(x, center=False)",
        "bs(x, 5, degree=2)",
        "cr(x, df=3, constraints='center')",
    ],
)
def test_every_basis_of_weighted_rows_is_formulaics_for_their_copies(survey, term):
    data = survey.assign(n=np.where(survey["x"] > 0, 3, 1))
    copies = data.loc[data.index.repeat(data["n"])]
    expected = model_matrix(f"0 + {term}", copies.reset_index(drop=True)).to_numpy()
    for options in ({"weights": "n"}, {"survey": ls.Survey("n", scaling="none")}):
        found = ls.data.build_design(f"rating ~ {term}", data, **options).problem.x
        assert_allclose(np.repeat(found, data["n"], axis=0), expected, atol=1e-9)

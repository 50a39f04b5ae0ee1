import numpy as np
import pandas as pd
import pytest

import latentscale as ls
from latentscale.errors import LatentScaleError

FORMULA = "y ~ within(x) + between(x) + (1 + within(x) | school)"
BY_HAND = "y ~ own + mean + (1 + own | school)"


@pytest.fixture(scope="module")
def data():
    rng, school = np.random.default_rng(0), np.arange(600) // 12
    table = pd.DataFrame(
        {"school": school, "x": rng.normal(size=600) + rng.normal(size=50)[school]}
    )
    table["m"], table["n"] = table.x + rng.normal(size=600), rng.integers(1, 3, 600)
    latent = 0.5 * table.m + rng.normal(size=50)[school] + rng.logistic(size=600)
    table["y"] = pd.qcut(latent, 3, labels=False).mask(rng.random(600) < 0.1)
    table["mean"] = table.x.where(table.y.notna()).groupby(school).transform("mean")
    return table.assign(own=table.x - table["mean"])


def test_the_parts_are_those_of_the_rows_used(data):
    fit, expected = ls.fit(FORMULA, data), ls.fit(BY_HAND, data)
    assert list(fit.params.index) == ["within(x)", "between(x)"]
    assert fit.estimate.vector == pytest.approx(expected.estimate.vector)
    assert fit.marginal_effects().to_numpy() == pytest.approx(
        expected.marginal_effects().to_numpy()
    )


def test_new_rows_take_a_known_clusters_mean_or_else_their_own(data):
    fit, expected = ls.fit(FORMULA, data), ls.fit(BY_HAND, data)
    new = pd.DataFrame(
        {"school": [0, 99, 99], "x": [3.0, 1.0, 2.0], "mean": [data["mean"][0], 1.5, 1.5]}
    )
    new["own"] = new.x - new["mean"]
    assert fit.predict(new).to_numpy() == pytest.approx(expected.predict(new).to_numpy())
    direct = new[["own", "mean"]].set_axis(["within(x)", "between(x)"], axis=1)
    assert fit.predict(direct).to_numpy() == pytest.approx(fit.predict(new).to_numpy())


def test_frequencies_count_in_the_means(data):
    weighted, copied = (
        ls.fit(FORMULA, data, weights="n"),
        ls.fit(FORMULA, data.loc[data.index.repeat(data.n)]),
    )
    assert weighted.params.to_numpy() == pytest.approx(copied.params, abs=1e-4)


def test_compare_sees_that_the_parts_span_the_whole(data):
    parts = "y ~ within(x, school) + between(x, school) + (1 | school)"
    models = ls.compare(["y ~ x + (1 | school)", parts, parts + " + m"], data)
    assert models.decompose("within(x, school)", 1).estimate["indirect"] == pytest.approx(
        0.5, abs=0.15
    )
    assert models.fits[1].lr_test(models.fits[0]).df == 1


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ within(x)", "Name the clusters"),
        ("y ~ within(log(x), school)", "two columns"),
        ("y ~ between(word, school)", "needs numbers"),
        ("y ~ within(level, school)", "does not vary within"),
        ("y ~ between(own, school)", "does not vary between"),
        ("y ~ between(y, school)", "also among the predictors"),
        ("y ~ between(z, school)", "no column 'z'"),
    ],
)
def test_slips_are_named(data, formula, message):
    with pytest.raises(LatentScaleError, match=message):
        ls.fit(formula, data.assign(word=np.resize(["a", "b"], 600), level=data.school / 7))

"""Comparisons with a contextual mediator, an interaction, or few clusters."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import latentscale as ls


@pytest.mark.parametrize("method", ["posterior", "khb"])
def test_a_contextual_mediator_leaves_the_total_as_uncertain_as_a_plain_fit_does(method):
    rng, g = np.random.default_rng(2), np.repeat(np.arange(400), 15)
    x = rng.normal(size=400)[g]
    m = 0.5 * x + 0.7 * rng.normal(size=400)[g] + rng.normal(size=6000)
    latent = 0.25 * x + 0.5 * m + (np.bincount(g, m) / 15)[g] + rng.logistic(size=6000)
    data = pd.DataFrame({"y": np.digitize(latent, [-1, 0, 1]), "x": x, "m": m, "g": g})
    models = ls.compare(["y ~ x + (1 | g)", "y ~ x + m + (1 | g)"], data, method=method)
    total = models.decompose("x").loc["total"]
    assert total.estimate / total.se == approx(models.fits[0].tvalues["x"], rel=0.06)


@pytest.fixture(scope="module")
def moderated():
    rng = np.random.default_rng(1)
    x, c = rng.integers(2, size=6000), rng.normal(size=6000)
    m = 0.8 * x + rng.normal(size=6000)
    latent = 0.5 * x + 0.5 * m + 0.3 * x * m + 0.3 * x * c + rng.logistic(size=6000)
    kind = np.array(list("abc"))[np.digitize(m + rng.normal(size=6000), [0, 1])]
    return pd.DataFrame({"x": x, "m": m, "c": c, "kind": kind, "y": np.digitize(latent, [0, 1])})


@pytest.mark.parametrize("method", ["khb", "y-standardised"])
def test_with_an_interaction_the_direct_effect_is_the_average_one(moderated, method):
    models = ls.compare(["y ~ x", "y ~ x * m"], moderated, method=method)
    b, table = models.full.params, models.decompose("x", detail=True).estimate
    assert table["direct"] == approx(b["x"] + b["x:m"] * moderated.m.mean())
    assert table["indirect"] == approx(table["total"] - table["direct"])
    assert method != "khb" or table["via m"] == approx(table["indirect"])


@pytest.mark.parametrize(
    ("smaller", "added"),
    [
        ("x", "m + I(x * m)"),
        ("x", "x * (m + I(m**2))"),
        ("x", "x * kind + m"),
        ("x", "m * kind"),
        ("x + c", "x * c + m"),
        ("x + c", "x * c * m"),
        ("C(x)", "C(x) * m"),
    ],
)
def test_no_part_depends_on_where_any_other_variable_is_zero(moderated, smaller, added):
    moved = moderated.assign(m=moderated.m + 4, c=moderated.c - 3)
    moved["kind"] = moved.kind.replace("a", "z")
    one, other = (
        ls.compare([f"y ~ {smaller}", f"y ~ {smaller} + {added}"], data).decompose("x", detail=True)
        for data in (moderated, moved)
    )
    pd.testing.assert_frame_equal(one[:3], other[:3], atol=1e-6)
    pd.testing.assert_series_equal(one.estimate, other.estimate, atol=1e-4)


def test_an_items_treatment_has_no_more_degrees_of_freedom_than_the_items_leave():
    rng, (person, item) = np.random.default_rng(1), np.divmod(np.arange(480), 12)
    data = pd.DataFrame(rng.normal(size=(12, 3))[item], columns=list("abc"))
    data = data.assign(person=person, item=item, x=item % 2)
    data["m"] = 0.8 * data.x + rng.normal(size=12)[item] + 0.5 * rng.normal(size=480)
    latent = (
        data.m + rng.normal(size=40)[person] + rng.normal(size=12)[item] + rng.logistic(size=480)
    )
    smaller = "y ~ x + a + b + c + (1 | item) + (1 | person)"
    for method in ("posterior", "khb"):
        models = ls.compare(
            [smaller, f"{smaller} + m"], data.assign(y=np.digitize(latent, [-1, 1])), method=method
        )
        assert 4 < models.df.loc["x", "Model 1"] < 8


def eight_clusters(rng):
    g = np.repeat(np.arange(8), 100)
    w, u = rng.normal(size=(2, 8))[:, g]
    return pd.DataFrame(
        {"y": np.digitize(0.6 * w + 0.7 * u + rng.logistic(size=800), [-1, 1]), "w": w, "g": g}
    )


def test_the_variance_that_a_clusters_predictor_explains_is_covered():
    rng, formulas = np.random.default_rng(1), ["y ~ 1 + (1 | g)", "y ~ w + (1 | g)"]
    changes = pd.DataFrame(
        ls.compare(formulas, eight_clusters(rng)).variance_changes().iloc[0] for _ in range(60)
    )
    assert ((changes.ci_low < -0.36) & (changes.ci_high > -0.36)).mean() > 0.9
    assert changes.ci_high.median() < 0.2  # which a merely wide interval would not be


def test_a_variance_that_only_the_full_model_has_gets_its_profile_interval():
    models = ls.compare(["y ~ w", "y ~ w + (1 | g)"], eight_clusters(np.random.default_rng(1)))
    limits = ["ci_low", "ci_high"]
    expected = models.full.variance_components()[limits].iloc[0] ** 2
    assert models.variance_changes()[limits].iloc[0].to_numpy() == approx(expected)

"""Each mediator's share, and a decomposition in probabilities."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.special import expit

import latentscale as ls
from latentscale.errors import ModelError

LIMITS = ["estimate", "se", "ci_low", "ci_high"]


@pytest.fixture(scope="module")
def data():
    rng, g = np.random.default_rng(3), np.arange(900) % 45
    x, arm = rng.normal(size=900), rng.integers(3, size=900)
    m, k = 0.6 * x + 0.5 * arm + rng.normal(size=900), -0.4 * x + rng.normal(size=900)
    latent = 0.5 * x + 0.3 * arm + 0.7 * m + 0.4 * k + rng.normal(size=45)[g] - 0.6
    y = np.digitize(latent + rng.logistic(size=900), [-1, 0.3, 1.5])
    columns = {"x": x, "m": m, "k": k, "g": g, "y": y, "yes": 1 * (y > 1), "on": 1 * (arm > 0)}
    return pd.DataFrame(columns | {"arm": np.array(list("abc"))[arm], "w": rng.uniform(1, 3, 900)})


def compared(data, key="x", added="m + k", outcome="y", **options):
    small = f"{outcome} ~ {key} + (1 | g)"
    return ls.compare([small, f"{small} + {added}"], data, **options)


def khb(data, key, left_out):
    """A logit of its own, with those mediators replaced by their residuals."""
    residuals = {name: smf.ols(f"{name} ~ {key}", data).fit().resid for name in left_out}
    return smf.logit(f"yes ~ {key} + m + k", data.assign(**residuals)).fit(disp=0)


def test_each_part_is_that_of_separately_fitted_khb_models(data):
    table = ls.compare(["yes ~ x", "yes ~ x + m + k"], data).decompose("x", detail=True)
    direct, total = (khb(data, "x", names).params["x"] for names in ("", "mk"))
    for name in "mk":
        part = khb(data, "x", name).params["x"] - direct
        assert_allclose(table.loc[f"via {name}", ["estimate", "share"]], [part, part / total], 1e-5)


@pytest.mark.parametrize("key", ["x", "on"])
def test_at_one_level_the_points_are_those_models_marginal_effects(data, key):
    models = ls.compare([f"yes ~ {key}", f"yes ~ {key} + m + k"], data)
    table = models.decompose(key, scale="probability")
    for row, names in {"direct": "", "total": "mk"}.items():
        margins = khb(data, key, names).get_margeff(dummy=True)
        assert table.estimate[row] == pytest.approx(margins.margeff[0], rel=1e-5)
    assert table.se["direct"] == pytest.approx(
        khb(data, key, "").get_margeff(dummy=True).margeff_se[0], rel=1e-3
    )


def test_with_clusters_the_total_is_the_integral(data):
    models = compared(data, "on", outcome="yes")
    fit, indirect = models.full, models.decompose("on").estimate["indirect"]
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    eta = fit.params["Intercept"] + (data[["on", "m", "k"]] @ fit.params.iloc[1:]).to_numpy()
    sd, step = fit.random_cov["g"].iloc[0, 0] ** 0.5, fit.params["on"] + indirect
    off, on = (
        expit((eta + (to - data.on.to_numpy()) * step)[:, None] + sd * nodes) for to in (0, 1)
    )
    expected = np.mean((on - off) @ weights) / weights.sum()
    assert models.decompose("on", scale="probability").estimate["total"] == pytest.approx(
        expected, rel=1e-5
    )


@pytest.mark.parametrize(
    ("key", "added", "options"),
    [
        ("x", "m + k", {}),
        ("arm", "m + k", {"method": "khb"}),
        ("x", "m + k + x:m", {}),
        ("x + I(x**2)", "m + k", {"link": "probit"}),
        ("x", "m + k", {"variance": 1}),
        ("x", "m + k", {"survey": ls.Survey("w")}),
        ("x", "m + k", {"scale": ["on"], "method": "khb"}),
        ("on", "m + k", {"imputations": "set"}),
    ],
)
def test_the_parts_add_up_and_the_direct_effect_is_the_fits(data, key, added, options):
    if "imputations" in options:
        sets = [data.assign(set=at, m=data.m.mask(data.index % 7 == 0, at - 1)) for at in (1, 2)]
        data = pd.concat(sets)
    models, name = compared(data, key, added, **options), key.split()[0]
    table = models.decompose(name, detail=True, scale="probability")
    direct = table.xs("direct", level="effect")
    assert_allclose(direct[LIMITS[:2]], models.full.marginal_effects(name)[LIMITS[:2]], 1e-5)
    for one, column in ((table, "estimate"), (models.decompose(name, detail=True), "share")):
        effects = one.index.get_level_values("effect")
        parts = [
            one[column][effects == part].to_numpy()
            for part in effects.unique()
            if part.startswith(("via", "rew"))
        ]
        assert_allclose(sum(parts), one[column][effects == "indirect"], atol=1e-8)


def test_points_have_no_unit_and_follow_the_reference_level(data):
    plain = compared(data, "arm").decompose("arm", scale="probability", category=[2, 3])
    scaled = compared(data, "arm", variance=2).decompose(
        "arm", scale="probability", category=[3, 2]
    )
    assert_allclose(scaled, plain, 1e-5)
    key = "C(arm, Treatment('c'))"
    turned = compared(data, key).decompose(key, scale="probability", category=[2, 3])
    assert_allclose(turned.estimate.iloc[:3], -plain.estimate.iloc[3:], 1e-5)
    each = compared(data, "arm").decompose("arm", scale="probability").estimate.unstack(sort=False)
    assert_allclose(each[2] + each[3], plain.estimate)


def test_a_middle_model_can_be_the_second(data):
    formulas = [f"yes ~ x{more} + (1 | g)" for more in ("", " + m", " + m + k")]
    models = ls.compare(formulas, data)
    first, second, whole = (
        models.decompose("x", *pair, scale="probability").estimate
        for pair in ((0, 1), (1, 2), (0, 2))
    )
    assert first["indirect"] + second["indirect"] == pytest.approx(whole["indirect"])


@pytest.mark.parametrize(
    ("options", "asked", "said"),
    [
        ({"method": "y-standardised"}, {"scale": "probability"}, "default method"),
        ({}, {"scale": "odds"}, "scale is"),
        ({}, {"category": 1}, "only that takes"),
        ({}, {"scale": "probability", "category": 9}, "must be among"),
    ],
)
def test_what_has_no_points_is_refused(data, options, asked, said):
    with pytest.raises(ModelError, match=said):
        compared(data, **options).decompose("x", **asked)


@pytest.mark.parametrize(("term", "said"), [("Intercept", "no predictor"), ("x:k", "several")])
def test_points_are_of_one_predictor(data, term, said):
    models = ls.compare(["yes ~ x * k", "yes ~ x * k + m"], data)
    with pytest.raises(ModelError, match=said):
        models.decompose(term, scale="probability")

"""The errors and intervals of differences between models, where small samples make them differ."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import latentscale as ls

CLUSTERS = 8
FORMULAS = ["y ~ x + (1 | g)", "y ~ x + m + (1 | g)"]


@pytest.fixture(scope="module")
def few():
    """Equal clusters, of which the last has a far-out x. Only the mediator varies within them."""
    rng = np.random.default_rng(4)
    g = np.repeat(np.arange(CLUSTERS), 60)
    x = np.append(rng.normal(size=CLUSTERS - 1), 3.0)[g]
    m = 0.5 * x + 0.5 * rng.normal(size=CLUSTERS)[g] + rng.normal(size=len(g))
    star = 0.2 * x + m + rng.normal(size=CLUSTERS)[g] + rng.logistic(size=len(g))
    return pd.DataFrame({"g": g, "x": x, "m": m, "y": (star > 0).astype(int)})


def multiple(row):
    return (row["ci_high"] - row["estimate"]) / row["se"]


def product_variances(models, path):
    """The two parts of the variance of b T: from the mediator's effect b, and from its `path` T."""
    b, se = models.full.params["m"], models.full.bse["m"]
    return (path.params["x"] * se) ** 2, (b * path.bse["x"]) ** 2


@pytest.mark.parametrize("method", ["naive", "y-standardised"])
def test_separate_fits_at_one_level_take_the_sandwich_of_their_stacked_scores(survey, method):
    formulas = ["y ~ x", "y ~ x + m"]
    fits = [smf.logit(formula, survey).fit(disp=False) for formula in formulas]

    def difference(both):
        parts = np.split(both, [2])
        pairs = zip(fits, parts, strict=True)
        sds = [np.sqrt((fit.model.exog @ b).var() + np.pi**2 / 3) for fit, b in pairs]
        return parts[0][1] * (1 if method == "naive" else sds[1] / sds[0]) - parts[1][1]

    influences = np.hstack([f.model.score_obs(f.params) @ f.cov_params().to_numpy() for f in fits])
    both = np.concatenate([f.params for f in fits])
    gradient = [(difference(both + s) - difference(both - s)) / 2e-6 for s in 1e-6 * np.eye(5)]
    row = ls.compare(formulas, survey, method=method).decompose("x").loc["indirect"]
    assert row["estimate"] == pytest.approx(difference(both), rel=1e-4)
    assert row["se"] == pytest.approx(np.linalg.norm(influences @ gradient), rel=1e-3)


def test_a_difference_that_rests_on_the_clusters_alone_takes_students_t(few):
    row = (
        ls.compare(FORMULAS, few, method="naive", inference="asymptotic")
        .decompose("x")
        .loc["indirect"]
    )
    assert multiple(row) == pytest.approx(stats.t.ppf(0.975, CLUSTERS - 1))


def test_khb_scales_its_sandwich_by_the_clusters_and_takes_satterthwaites_t(few):
    models = ls.compare(FORMULAS, few, method="khb", inference="asymptotic")
    plain = {"groups": few["g"], "use_correction": False}
    path = smf.ols("m ~ x", few).fit(cov_type="cluster", cov_kwds=plain)
    of_effect, of_path = product_variances(models, path)
    of_path *= CLUSTERS / (CLUSTERS - 1)
    row = models.decompose("x").loc["indirect"]
    assert row["se"] ** 2 == pytest.approx(of_effect + of_path, rel=2e-3)
    df = (CLUSTERS - 1) * ((of_effect + of_path) / of_path) ** 2
    assert multiple(row) == pytest.approx(stats.t.ppf(0.975, df))


def test_the_default_allows_for_a_clusters_leverage(few):
    """With equal clusters and x between them, the path is that of least squares on their means."""
    models = ls.compare(FORMULAS, few)
    means = smf.ols("m ~ x", few.groupby("g").mean())
    with_leverage, without = (
        sum(product_variances(models, means.fit(cov_type=kind))) for kind in ("HC2", "HC1")
    )
    assert abs(with_leverage / without - 1) > 0.15
    assert models.mediators("x").loc["via m", "se"] ** 2 == pytest.approx(with_leverage, rel=0.03)


def test_small_sample_khb_corrects_the_path_for_leverage_and_takes_its_degrees_of_freedom(few):
    models = ls.compare(FORMULAS, few, method="khb")
    path = ls.fit("m ~ x", few, family="linear").robust(few["g"])
    of_effect, of_path = product_variances(models, path)
    row = models.decompose("x").loc["indirect"]
    assert row["se"] ** 2 == pytest.approx(of_effect + of_path, rel=2e-3)
    df = (of_effect + of_path) ** 2 / (
        of_effect**2 / models.full.df["m"] + of_path**2 / path.df["x"]
    )
    # The limits are the extremes of the product over the two factors' joint region.
    angles = np.linspace(0, 2 * np.pi, 10_000)
    errors = stats.t.ppf(0.975, df) * np.array([np.cos(angles), np.sin(angles)])
    products = path.params["x"] + path.bse["x"] * errors[0]
    products *= models.full.params["m"] + models.full.bse["m"] * errors[1]
    for limits in (row, models.mediators("x").loc["via m"]):
        expected = pytest.approx([products.min(), products.max()], rel=2e-3)
        assert list(limits[["ci_low", "ci_high"]]) == expected


@pytest.mark.parametrize("method", ["posterior", "khb", "y-standardised"])
def test_the_effects_of_a_cluster_level_predictor_are_covered_with_eight_clusters(method):
    g, covered = np.repeat(np.arange(CLUSTERS), 30), []
    for seed in range(150):
        rng = np.random.default_rng(seed)
        x, noise, u = rng.normal(size=(3, CLUSTERS))[:, g]
        m = 0.6 * x + noise
        y = 1 * (0.3 * x + 0.5 * m + 0.8 * u + rng.logistic(size=len(g)) > 0)
        models = ls.compare(FORMULAS, pd.DataFrame({"y": y, "x": x, "m": m, "g": g}), method=method)
        covered.append(models.decompose("x").eval("ci_low < [0.6, 0.3, 0.3] < ci_high"))
    assert (np.mean(covered, axis=0) > 0.9).all()


@pytest.mark.parametrize("inference", ["small-sample", "asymptotic"])
@pytest.mark.parametrize("method", ["posterior", "khb", "latent-mixed", "y-standardised", "naive"])
@pytest.mark.parametrize("part", ["", " + (1 | g)"])
def test_a_robust_comparison_has_the_errors_of_its_robust_fit(survey, method, inference, part):
    data = survey.assign(region=survey["g"] // 4, count=1 + survey.index % 2)
    formulas = [f"y ~ x{part}", f"y ~ x + m{part}"]
    models = ls.compare(formulas, data, method=method, inference=inference, weights="count")
    for cluster in (None, data["region"]):
        robust, alone = models.robust(cluster), models.full.robust(cluster)
        assert robust.params.equals(models.params) and "robust, by" in str(robust)
        np.testing.assert_allclose(robust.bse["Model 2"], alone.bse, rtol=1e-4)
        np.testing.assert_allclose(robust.df["Model 2"], alone.df, rtol=1e-3)
        assert robust.fits[0].clustered_by == alone.clustered_by
        assert (robust.decompose("x")["se"] != models.decompose("x")["se"]).any()


def test_robust_errors_mend_a_comparison_that_ignores_its_clusters(few):
    """The jackknife is the upper mark, as it overcorrects for leverage where CR2 does not."""
    formulas = ["y ~ x", "y ~ x + m"]
    models = ls.compare(formulas, few)
    without = [ls.compare(formulas, few[few["g"] != g]).decompose("x") for g in range(CLUSTERS)]
    jackknife = np.sqrt((CLUSTERS - 1) * np.var([table["estimate"] for table in without], axis=0))
    robust = models.robust(few["g"]).decompose("x")["se"]
    assert (robust < jackknife).all()
    assert (robust > 1.5 * models.decompose("x")["se"])[["total", "indirect"]].all()


def test_a_bootstrap_of_few_clusters_is_widened(few):
    narrow, wide = (
        ls.compare(FORMULAS, few, method="khb", bootstrap=200, inference=name).decompose("x")
        for name in ("asymptotic", "small-sample")
    )
    assert wide["se"].equals(narrow["se"])
    assert (wide["ci_low"] < narrow["ci_low"]).all() and (wide["ci_high"] > narrow["ci_high"]).all()

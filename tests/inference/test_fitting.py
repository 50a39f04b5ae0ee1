import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import latentscale as ls
from latentscale.errors import ModelError, SeparationError

FITS = Path(__file__).parents[1] / "reference" / "fits"


@pytest.mark.parametrize("name", ["soup_clm_nominal", "housing_clm_logit_weights"])
def test_nominal_effects_and_weights_equal_r(name, load):
    case = json.loads((FITS / f"{name}.json").read_text())
    fit = ls.fit(
        case["formula"],
        load(Path(case["data"]).stem),
        weights=case["weights"],
        nominal=case["nominal"] and [case["nominal"]],
    )
    assert fit.params.to_dict() == pytest.approx(case["fixed"], abs=1e-5)
    assert fit.bse.to_dict() == pytest.approx(case["fixed_se"], abs=1e-4)
    assert_allclose(fit.thresholds, case["thresholds"], atol=1e-5)
    assert_allclose(fit.thresholds_se, case["thresholds_se"], atol=1e-4)
    assert fit.llf == pytest.approx(case["loglik"], abs=1e-5)
    for column, effects in (case["nominal_effects"] or {}).items():
        assert_allclose(fit.nominal_effects.loc[column], effects, atol=1e-5)
        errors = case["nominal_effects_se"][column]
        assert_allclose(fit.nominal_effects_se.loc[column], errors, atol=1e-4)


def test_attributes_mean_what_they_do_in_statsmodels(survey):
    ours, theirs = (fit("passed ~ x + kind", survey) for fit in (ls.fit, smf.logit))
    theirs = theirs.fit(disp=False)
    names = ours.params.index
    for attribute in ("params", "bse", "tvalues", "pvalues"):
        assert_allclose(getattr(ours, attribute), getattr(theirs, attribute)[names], atol=1e-3)
    for attribute in ("llf", "aic", "bic", "nobs"):
        assert getattr(ours, attribute) == pytest.approx(getattr(theirs, attribute))
    assert_allclose(ours.conf_int(0.1), theirs.conf_int(0.1).loc[names], atol=1e-4)
    assert_allclose(ours.cov_params(), theirs.cov_params().loc[names, names], atol=1e-5)
    assert ours.odds_ratios().loc["x", "odds_ratio"] == pytest.approx(np.exp(theirs.params["x"]))


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("rating ~ x + kind + (1 + x | group)", {}),
        ("rating ~ x + (1 | group)", {"nominal": ["kind"], "link": "probit"}),
        ("rating ~ x + (1 | group)", {"method": "pql"}),
        ("passed ~ x + kind", {}),
        ("score ~ x + (1 | group)", {"family": "linear"}),
    ],
)
def test_weights_equal_expanded_rows(survey, formula, options):
    survey = survey.iloc[:360]
    weighted = ls.fit(formula, survey, weights="count", **options)
    expanded = ls.fit(formula, survey.loc[survey.index.repeat(survey["count"])], **options)
    assert weighted.nobs == expanded.nobs
    assert weighted.bic == pytest.approx(expanded.bic)
    views = [
        lambda fit: fit.tidy(),
        lambda fit: fit.marginal_effects(),
        lambda fit: fit.icc.to_frame(),
        lambda fit: fit.residuals().to_frame(),
        lambda fit: fit.prediction_table(survey.head(), "cluster"),
    ]
    if weighted.has_likelihood:
        views.append(lambda fit: fit.robust().bse.to_frame())
    for view in views:
        assert_frame_equal(view(weighted), view(expanded), rtol=1e-3, atol=1e-4)


def test_separation_names_the_term_and_the_remedy_works(survey):
    data = survey.assign(flag=survey["passed"] * (survey["x"] > 1))
    with pytest.raises(SeparationError, match=r"'flag'.*method=\"penalised\"") as raised:
        ls.fit("passed ~ age + flag + (1 | group)", data)
    assert "age" not in str(raised.value)
    assert 0 < ls.fit("passed ~ age + flag + (1 | group)", data, method="penalised").bse["flag"] < 5


def test_a_failed_fit_raises(survey):
    with pytest.raises(ls.LatentScaleError, match="no residual variance"):
        ls.fit("exact ~ x", survey.assign(exact=2 * survey["x"]), family="linear")


@pytest.mark.parametrize("method", ["pql", "penalised"])
def test_fits_that_maximise_no_likelihood_say_so(survey, method):
    fit = ls.fit("rating ~ x + (1 | group)", survey, method=method)
    assert fit.aic is None and fit.bic is None
    assert fit.variance_components()["ci_low"].isna().all()
    assert "no AIC" in " ".join(fit.summary().notes)
    for refused in (fit.proportional_odds_test, fit.robust, lambda: fit.lr_test(fit)):
        with pytest.raises(ModelError, match="method='ml'"):
            refused()


def test_a_fit_survives_pickling(survey):
    fit = ls.fit("rating ~ bs(age, df=4) + center(x) * kind + (1 | group)", survey)
    copy = pickle.loads(pickle.dumps(fit))
    assert str(copy.summary()) == str(fit.summary())
    assert_frame_equal(copy.predict(survey.head(), "cluster"), fit.predict(kind="cluster").head())


def test_changing_a_result_leaves_the_fit_alone(wine):
    before = wine.tidy()
    for table in (wine.params, wine.thresholds, wine.random_cov["judge"], wine.cov_params()):
        table.iloc[0] = 0.0
    assert_frame_equal(wine.tidy(), before)


def test_latent_variance_is_that_of_a_simulated_latent_response(slopes, survey):
    rng, draws = np.random.default_rng(0), 400
    fixed = slopes.design.problem.x @ slopes.params.to_numpy()
    u = rng.multivariate_normal([0, 0], slopes.random_cov["group"], (draws, len(survey)))
    random = u[..., 0] + u[..., 1] * survey["x"].to_numpy()
    rest = random + rng.logistic(size=random.shape)
    total = (fixed + rest).var()
    assert slopes.latent_variance.total == pytest.approx(total, rel=0.01)
    assert slopes.icc["group"] == pytest.approx(random.var() / rest.var(), rel=0.02)
    expected = pd.Series([fixed.var(), (fixed + random).var()]) / total
    assert_allclose(slopes.r_squared, expected, rtol=0.02)


def test_rescaling_keeps_the_shares(slopes):
    rescaled = slopes.rescale(variance=4)
    assert rescaled.latent_variance.total == pytest.approx(4)
    assert_allclose(rescaled.params, rescaled.factor * slopes.params)
    assert_allclose(rescaled.icc, slopes.icc)
    assert "Residual" in repr(rescaled)


def test_a_summary_needs_no_heavy_import():
    script = (
        "import sys, pandas, latentscale as ls;"
        f"data = pandas.read_csv({str(FITS.parent / 'data' / 'wine.csv')!r});"
        "str(ls.fit('rating ~ temp + (1 | judge)', data).summary());"
        "print([m for m in ('matplotlib', 'statsmodels', 'scipy.stats') if m in sys.modules])"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.strip() == "[]", done.stderr


def test_binary_cloglog_is_the_mirror_image_of_the_ordinal_model(survey):
    formula = "passed ~ x + (1 | group)"
    binary = ls.fit(formula, survey, link="cloglog")
    same, mirrored = (
        ls.fit(formula, survey, link="cloglog", family="ordinal", order=order)
        for order in ([0, 1], [1, 0])
    )
    assert_allclose(binary.params, [*mirrored.thresholds, -mirrored.params["x"]], atol=1e-5)
    assert_allclose(binary.predict(), mirrored.predict()[[0, 1]], atol=1e-5)
    assert abs(binary.llf - same.llf) > 0.05


@pytest.mark.parametrize("cuts", [[0.8], [0.5, 0.8]])
def test_more_points_leave_a_cloglog_fit_at_a_high_icc_as_it_is(cuts):
    rng, g = np.random.default_rng(0), np.arange(500) % 100
    x, error = rng.normal(size=500), rng.gumbel(size=500)
    latent = 0.513 * x + 3.85 * rng.normal(size=100)[g] + error
    data = {"g": g, "x": x, "y": np.digitize(latent, np.quantile(latent, cuts))}
    coarse, *fine = (
        ls.fit("y ~ x + (1 | g)", data, link="cloglog", points=points).bse["x"]
        for points in (55, 125, 187, None)
    )
    assert fine == pytest.approx([coarse] * 3, rel=0.02)


@pytest.mark.parametrize("random", ["(1 | g)", "(1 | g) + (1 | h)"])
def test_a_linear_fit_is_no_worse_than_one_without_its_variances(random):
    rng = np.random.default_rng(62)
    clusters = int(rng.integers(5, 30))
    sizes = np.clip(np.round(5 * rng.lognormal(0, 1.8, clusters)), 1, 200).astype(int)
    g = np.repeat(np.arange(clusters), sizes)
    x = rng.normal(size=len(g))
    y = 0.5 * x + rng.choice([0.3, 0.7, 1.2]) * rng.normal(size=clusters)[g]
    data = {"g": g, "h": np.arange(len(g)) % 7, "x": x, "y": y + rng.logistic(size=len(g))}
    single, mixed = (ls.fit(f, data, family="linear") for f in ("y ~ x", f"y ~ x + {random}"))
    assert mixed.llf > single.llf - 1e-6

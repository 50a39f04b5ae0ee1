"""Weights, pooling, a scale and marginal means, against R's packages."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latentscale as ls

HERE = Path(__file__).parent


def load(name):
    case = json.loads((HERE / "inference" / f"{name}.json").read_text())
    table = pd.DataFrame(case.get("coefficients", case.get("pairs")))
    return case, pd.read_csv(HERE / "data" / Path(case["data"]).name), table


@pytest.mark.parametrize("name", ["two_stage_logit", "two_stage_linear"])
def test_weights_at_two_levels_are_wemixs(name):
    case, data, table = load(name)
    survey = ls.Survey(weights="pupil_weight", cluster_weights={"school": "school_weight"})
    fit = ls.fit(
        case["formula"], data, survey=survey, family="linear" if "linear" in name else None
    )
    assert np.abs((fit.params.to_numpy() - table["Estimate"]) / table["Std. Error"]).max() < 0.01
    assert fit.bse.to_numpy() == pytest.approx(table["Std. Error"], rel=0.02)
    variances = [fit.random_cov["school"].iloc[0, 0], fit.residual_variance]
    expected = list(case["variances"].values())
    assert variances[: len(expected)] == pytest.approx(expected, rel=5e-3)


@pytest.mark.parametrize("name", ["nhanes_svyglm", "nhanes_svyolr"])
def test_strata_and_units_are_surveys(name):
    case, data, table = load(name)
    data["agecat"] = pd.Categorical(data["agecat"], ordered=True)
    survey = ls.Survey(weights="WTMEC2YR", strata="SDMVSTRA", psu="SDMVPSU")
    fit = ls.fit(case["formula"], data, survey=survey)
    assert fit.tidy().estimate.to_numpy() == pytest.approx(table.iloc[:, 1], abs=1e-4)
    assert fit.tidy().se.to_numpy() == pytest.approx(table["Std. Error"], rel=0.01)
    assert set(fit.df) == {case["design_df"]}


def test_pooling_is_mices():
    case, data, table = load("imputed_pooled")
    fit = ls.fit(case["formula"], data, imputations=".imp")
    ours = np.array([fit.params, fit.bse**2, fit.df, fit.fmi]).T
    assert ours == pytest.approx(table[["estimate", "t", "df", "fmi"]].to_numpy(), rel=1e-4)


@pytest.mark.parametrize("name", ["soup_scale_probit", "soup_scale_probit_agq25"])
def test_a_scale_is_ordinals(name):
    case, data, table = load(name)
    fit = ls.fit(case["formula"], data, link="probit", scale=["PROD"], inference="asymptotic")
    assert [*fit.thresholds, *fit.params, *fit.scale_effects] == pytest.approx(
        table.iloc[:, 1], abs=1e-3
    )
    assert [*fit.thresholds_se, *fit.bse, *fit.scale_effects_se] == pytest.approx(
        table.iloc[:, 2], rel=0.01
    )
    assert fit.llf == pytest.approx(case["loglik"], abs=1e-3)
    if "sd" in case:
        assert fit.random_cov["RESP"].iloc[0, 0] ** 0.5 == pytest.approx(case["sd"], abs=1e-3)


def test_pairs_of_means_are_emmeanss():
    case, data, table = load("wine_emmeans")
    fit = ls.fit(case["formula"], data, points=25, inference="asymptotic")
    pairs = fit.means(["temp", "contact"]).pairs().tidy()
    assert list(pairs.index) == list(table["contrast"])
    assert pairs[["estimate", "se", "p_value"]].to_numpy() == pytest.approx(
        table[["estimate", "SE", "p.value"]].to_numpy(), abs=1e-3
    )


def frozen(name):
    return json.loads((HERE / "inference" / f"{name}.json").read_text())


@pytest.mark.parametrize("case", frozen("nhanes_subsets"), ids=lambda case: case["subset"])
def test_subsets_and_their_averages_are_surveys(case):
    data = pd.read_csv(HERE / "data" / "nhanes.csv")
    survey = ls.Survey("WTMEC2YR", strata="SDMVSTRA", psu="SDMVPSU", subset="wanted")
    fit = ls.fit(
        "HI_CHOL ~ agecat + RIAGENDR", data.assign(wanted=data.eval(case["subset"])), survey=survey
    )
    assert fit.params.to_numpy() == pytest.approx(case["estimate"], abs=1e-5)
    assert fit.bse.to_numpy() == pytest.approx(case["se"], rel=1e-3)
    assert set(fit.df) == {case["df"]}
    share = fit.average_predictions().loc[1]
    assert (share.estimate, share.se) == pytest.approx((case["share"], case["share_se"]), rel=1e-4)
    # svypredmeans leaves out the covariance of the coefficients with the predictors' means.
    means = fit.means("RIAGENDR", scale="probability", over="sample").tidy()
    assert means.estimate.to_numpy() == pytest.approx(
        case["predictive_means"]["estimate"], rel=1e-4
    )
    assert means.se.to_numpy() == pytest.approx(case["predictive_means"]["se"], rel=0.15)


@pytest.mark.parametrize("case", frozen("imputed_d1"), ids=lambda case: case["smaller"])
def test_pooled_joint_tests_are_mices_d1(case):
    data = pd.read_csv(HERE / "data" / "imputed.csv")
    fit = ls.fit(case["full"].replace("^", "**"), data, imputations=".imp")
    test = fit.wald_test(
        [term for term in fit.params.index[1:] if term not in case["smaller"].split()]
    )
    for name in ("f_value", "df", "df_denominator", "p_value"):
        assert getattr(test, name) == pytest.approx(case[name], rel=1e-3)

"""Every frozen fit from R, through `ls.fit`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latentscale as ls

HERE = Path(__file__).parent
CASES = {path.stem: json.loads(path.read_text()) for path in sorted(HERE.glob("fits/*.json"))}
EXACT = [name for name, case in CASES.items() if case["method"] == "exact"]
FAMILIES = {"gaussian": "linear", "binomial": "binary", "ordinal": "ordinal"}
METHODS = {"REML": "reml", "PQL-REML": "pql", "PQL-ML": "pql-ml"}


def fit_case(case, points):
    return ls.fit(
        case["formula"],
        pd.read_csv(HERE / case["data"]),
        family=FAMILIES[case["family"]],
        method=METHODS.get(case["method"], "ml"),
        points=points,
        inference="asymptotic",
        weights=case["weights"],
        nominal=case["nominal"] and [case["nominal"]],
        **({} if case["link"] == "identity" else {"link": case["link"]}),
    )


def close(expected, tolerance=1e-4):
    """Absolute below 1, and relative above."""
    return pytest.approx(np.asarray(expected), rel=tolerance, abs=tolerance)


def test_no_case_is_missing():
    assert len(CASES) == 34


@pytest.mark.parametrize("name", CASES)
def test_the_fit_equals_the_reference(name):
    case = CASES[name]
    terms = sum(len(group["terms"]) for group in (case["random"] or {}).values())
    exact_points = 100 if terms == 1 else 35
    fit = fit_case(case, exact_points if name in EXACT else case["quadrature_points"])

    assert fit.converged
    assert sorted(fit.params.index) == sorted(case["fixed"])
    names = list(case["fixed"])
    assert fit.params[names].to_numpy() == close(list(case["fixed"].values()))
    assert fit.bse[names].to_numpy() == close([case["fixed_se"][n] for n in names], 1e-3)
    if case["thresholds"]:
        assert list(fit.categories) == case["categories"]
        assert np.asarray(fit.thresholds) == close(case["thresholds"])
        assert np.asarray(fit.thresholds_se) == close(case["thresholds_se"], 1e-3)
    for term, effects in (case["nominal_effects"] or {}).items():
        assert fit.nominal_effects.loc[term].to_numpy() == close(effects)
        assert fit.nominal_effects_se.loc[term].to_numpy() == close(
            case["nominal_effects_se"][term], 1e-3
        )
    for group, random in (case["random"] or {}).items():
        assert list(fit.random_cov[group].index) == random["terms"]
        assert fit.random_cov[group].to_numpy() == close(random["cov"])
        assert len(fit.random_effects[group]) == random["n_groups"]
    for group, modes in (case["conditional_modes"] or {}).items():
        ours = fit.random_effects[group].rename(index=str).loc[modes["levels"]]
        assert ours.to_numpy() == close(modes["values"])
    if case["residual_variance"]:
        assert fit.residual_variance == close(case["residual_variance"])
    if case["loglik"]:
        assert fit.llf == pytest.approx(case["loglik"], abs=1e-4)


@pytest.mark.parametrize("name", EXACT)
def test_default_points_give_the_exact_integral_to_the_promised_accuracy(name):
    case = CASES[name]
    fit = fit_case(case, points=None)
    for term, value in case["fixed"].items():
        assert fit.params[term] == pytest.approx(value, abs=0.02 * case["fixed_se"][term])
    for group, random in case["random"].items():
        assert np.diag(fit.random_cov[group]) == pytest.approx(
            np.diag(random["cov"]), rel=0.005, abs=0.001
        )


@pytest.mark.parametrize(
    ("name", "rows"),
    [("sleep_satterthwaite", "(index + 1) % 7 != 0"), ("two_stage_satterthwaite", "school <= 9")],
)
def test_degrees_of_freedom_and_type_three_tests_equal_lmertest(name, rows):
    case = json.loads((HERE / "inference" / f"{name}.json").read_text())
    fit = ls.fit(case["formula"], pd.read_csv(HERE / case["data"]).query(rows), family="linear")
    coefficients, terms = pd.DataFrame(case["coefficients"]), pd.DataFrame(case["type3"])
    tests = fit.wald_tests().loc[terms["term"]]
    for ours, theirs, tolerance in (
        (fit.bse, coefficients["Std. Error"], 1e-3),
        (fit.df, coefficients["df"], 1e-3),
        (fit.pvalues, coefficients["Pr(>|t|)"], 1e-2),
        (tests["f_value"], terms["F value"], 1e-3),
        (tests["df_denominator"], terms["DenDF"], 1e-3),
        (tests["p_value"], terms["Pr(>F)"], 1e-2),
    ):
        np.testing.assert_allclose(ours, theirs, rtol=tolerance)

import math

import pandas as pd
import pytest

from latentscale.book.bauer_sterba.hypotheses import Claims
from latentscale.book.bauer_sterba.recommendations import lay_out, recommend
from latentscale.book.claims import Claim, Evidence, overall
from latentscale.book.findings import LINEAR, ML, PQL, Findings


@pytest.mark.parametrize(
    ("value", "verdict"),
    [(7, "holds"), (9, "too close to call"), (13, "fails"), (math.nan, "not tested")],
)
def test_a_claim_must_clear_its_limit_by_two_errors(value, verdict):
    assert Claim("", "", Evidence(value, 1.0, 100), "<", 10).verdict == verdict


@pytest.mark.parametrize(("samples", "verdict"), [(6, "too close to call"), (100, "holds")])
@pytest.mark.parametrize(
    ("measure", "relation", "limit"),
    [("coverage", ">", 90), ("convergence", ">", 90), ("rejection", "<", 10)],
)
def test_a_rate_of_all_or_none_needs_enough_samples(samples, verdict, measure, relation, limit):
    one = {"estimator": ML, "parameter": "b", "truth": 0, "estimate": 0, "ci_low": -1, "ci_high": 1}
    evidence = Findings(pd.DataFrame([one] * samples), []).evidence(measure, "b", ML)
    assert evidence.mcse > 0 and evidence.n == samples
    assert Claim("", "", evidence, relation, limit).verdict == verdict


@pytest.mark.parametrize(
    ("shrinkage", "verdicts"),
    [(0.7, ["fails", "fails", "holds", "holds"]), (1.0, ["holds", "holds", "fails", "fails"])],
)
def test_verdicts_follow_the_results(make_results, declared, shrinkage, verdicts):
    claims = Claims(make_results(declared, {LINEAR: shrinkage})).linear_model()
    assert [claim.verdict for claim in claims] == verdicts
    assert overall(claims) == "partly supported"


def test_a_hypothesis_about_an_absent_estimator_is_not_tested(make_results, declared):
    results = make_results(declared[:11], estimators=[LINEAR, ML])
    assert overall(Claims(results).attenuation()) == "not tested"


@pytest.fixture(scope="module")
def summary(make_results, declared):
    summary = make_results(declared, estimators=[PQL, ML, "mine"]).summary
    return summary.assign(relative_bias=0.0, mse=0.1)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, "PQL, ML, mine"),
        ({(PQL, "mse"): 0.12, (ML, "mse"): 0.13}, "PQL, mine"),
        ({(PQL, "mse"): 0.01, (PQL, "relative_bias"): -0.3}, "ML, mine"),
        ({(PQL, "relative_bias"): -0.3, (ML, "mse"): 0.5, ("mine", "mse"): 0.6}, "neither"),
    ],
)
def test_table_7_changes_in_the_situation_whose_results_change(summary, changes, expected):
    hardest = summary.eval(
        "clusters <= 50 and cluster_size == 5 and categories == 2 and random_effect_size == 'large'"
    )
    summary = summary.copy()
    for (estimator, measure), value in changes.items():
        summary.loc[hardest & (summary["estimator"] == estimator), measure] = value
    table = lay_out(recommend(summary, [PQL, ML, "mine"]))
    assert table.loc[("few (25-50)", "small (5)"), ("Large variances", "2 categories")] == expected
    assert set(table.to_numpy().ravel()[:-1]) == {"PQL, ML, mine"}

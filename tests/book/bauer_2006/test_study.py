import numpy as np
import pandas as pd
import pytest

from latentscale.book.bauer_2006.exhibits import example_table
from latentscale.book.bauer_2006.scores import SLIDES, table_entries
from latentscale.book.bauer_2006.study import model_rows
from latentscale.study.measures import summarise

# Worked out by hand from the slides' design: (model, estimator, scale, parameter) -> value.
POPULATION = {
    (1, "linear_on_ystar", "fitted", "beta1"): 1.0,
    (1, "linear_on_ystar", "fitted", "sigma2_u"): 0.15,
    (1, "linear_on_ystar", "fitted", "sigma2_r"): 0.45,
    (1, "probit_ml", "fitted", "beta1"): 1.491,
    (1, "probit_ml", "fitted", "sigma2_u"): 0.333,
    (2, "probit_ml", "fitted", "beta1"): 2.582,
    (2, "probit_ml", "fitted", "beta2"): 2.582,
    (2, "probit_ml", "fitted", "sigma2_u"): 0.333,
    (1, "probit_ml", "standardised", "beta1"): 1.0,
    (1, "probit_ml", "standardised", "sigma2_u"): 0.15,
    (1, "probit_ml", "standardised", "sigma2_r"): 0.45,
    (2, "probit_ml", "standardised", "beta1"): 1.0,
    (2, "probit_ml", "standardised", "sigma2_u"): 0.05,
    (2, "probit_ml", "standardised", "sigma2_r"): 0.15,
}


def simulate(design, estimators, replications):
    rows = []
    for replication in range(replications):
        sample = design.draw(np.random.default_rng(replication))
        rows += [row for name in estimators for row in model_rows(design, sample, name)]
    results = pd.DataFrame(rows)
    return results.assign(converged=results["status"].isin(["converged", "boundary"]))


@pytest.fixture(scope="module")
def results():
    return simulate(SLIDES, ["linear_on_ystar", "probit_ml"], 5)


@pytest.mark.parametrize(("key", "value"), POPULATION.items(), ids=str)
def test_population_values_are_recovered(results, key, value):
    rows = results.groupby(["model", "estimator", "scale", "parameter"]).get_group(key)
    assert rows["truth"].iloc[0] == pytest.approx(value, abs=5e-4)
    tolerance = 0.07 if key[-1] == "sigma2_u" else 0.015  # about three standard errors
    assert rows["estimate"].mean() == pytest.approx(value, rel=tolerance)


def test_every_printed_number_is_scored_against_its_own_population_value(results):
    entries = table_entries(SLIDES, results)
    assert len(entries) == 36
    assert entries["entry"].is_unique
    assert (entries["truth"] - entries["value"]).abs().max() < 0.045
    assert (entries["ours"] - entries["truth"]).abs().max() < 0.04
    cells = example_table(entries, {})
    assert cells.loc[("Model 2, β₁", "Population"), "Rescaled, a = 2"] == "1.414"


def test_another_design_is_not_scored_as_bauers(results):
    entries = table_entries(SLIDES.model_copy(update={"clusters": 500}), results)
    assert (entries["verdict"] == "not comparable").all()


def test_rescaling_turns_marginal_slopes_into_conditional_ones():
    design = SLIDES.model_copy(update={"clusters": 3000, "intercept_variance": 0.45, "models": [2]})
    slopes = simulate(design, ["probit_marginal"], 8).query("parameter in ['beta1', 'beta2']")
    summary = summarise(slopes, ["scale", "parameter"])
    bias = summary.groupby("scale")["relative_bias"].mean()
    assert bias["fitted"] == pytest.approx((0.15 / 0.6) ** 0.5 - 1, abs=0.015)
    assert bias["standardised"] == pytest.approx(0, abs=0.015)


def test_a_sample_of_one_outcome_is_a_failed_fit():
    design = SLIDES.model_copy(update={"clusters": 10, "coefficients": (50.0, 1.0, 1.0)})
    assert set(simulate(design, ["probit_ml"], 1)["status"]) == {"failed"}

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from statsmodels.formula.api import logit, mixedlm, probit

from latentscale.errors import StudyError
from latentscale.simulation.bauer_sterba import FIXED_EFFECTS, Population
from latentscale.simulation.fitting import ESTIMATORS, Estimator, fit_rows

ORDINAL = Population([0.2, 0.3, 0.5], coefficients=(0.5, 1.0, -0.7))
BINARY = Population([0.25, 0.75])


def fitted(population, sample, name, estimators=ESTIMATORS):
    return pd.DataFrame(fit_rows(population, sample, name, 1, estimators)).set_index("parameter")


def test_ml_recovers_every_parameter_under_its_own_name():
    rows = fitted(ORDINAL, ORDINAL.draw(1000, 10, rng=1), "logistic_ml")
    assert rows["estimate"].tolist() == approx(rows["truth"].tolist(), abs=0.15)
    assert rows["se"].notna().tolist() == [True] * 3 + [False] * 3 + [True] * 2


def test_linear_rows_are_statsmodels_reml_on_the_logistic_scale():
    sample = ORDINAL.draw(60, 15, rng=2)
    frame = sample.to_frame()
    other = mixedlm("y ~ X * W", frame, groups="cluster", re_formula="~X").fit(method="powell")
    scale = np.sqrt(np.pi**2 / 3 / other.scale)
    expected = scale * np.r_[other.fe_params[1:], np.sqrt(np.diag(other.cov_re))]
    rows = fitted(ORDINAL, sample, "linear_reml")
    assert rows["estimate"][:5].tolist() == approx(expected, abs=5e-3)
    assert rows["se"][:3].tolist() == approx(scale * other.bse_fe[1:].to_numpy(), rel=0.03)


def test_a_binary_fit_reports_minus_its_intercept_as_the_threshold():
    sample = BINARY.draw(40, 10, rng=3)
    binary = fitted(BINARY, sample, "b", {"b": Estimator("binary", "ml", {"points": 15})})
    ordinal = fitted(BINARY, sample, "logistic_ml")
    np.testing.assert_allclose(binary[["estimate", "se"]], ordinal[["estimate", "se"]], atol=1e-3)


@pytest.mark.parametrize("name", [name for name in ESTIMATORS if not name.startswith("linear")])
def test_every_estimator_is_near_statsmodels_when_the_clusters_are_alike(name):
    population = Population([0.5, 0.5], [[0.01, 0], [0, 0.01]], (0.5, 0.5, 0.5), w_mean=0)
    sample = population.draw(100, 40, rng=4)
    model, unit = (probit, np.pi / 3**0.5) if name.startswith("probit") else (logit, 1)
    frame = sample.to_frame().assign(y=sample.y)
    expected = unit * model("y ~ X * W", frame).fit(disp=False).params.iloc[1:]
    ours = fitted(population, sample, name).loc[list(FIXED_EFFECTS)]
    assert ours["estimate"].tolist() == approx(expected.tolist(), rel=0.02)


def test_an_empty_category_loses_only_the_thresholds():
    sample = ORDINAL.draw(40, 10, rng=5)
    rows = fitted(ORDINAL, replace(sample, y=np.where(sample.y == 1, 0, sample.y)), "logistic_ml")
    assert rows.index[rows["estimate"].isna()].tolist() == ["threshold1", "threshold2"]
    assert rows["empty_category"].all()


def test_a_constant_outcome_is_a_failed_fit():
    sample = BINARY.draw(10, 5, rng=6)
    rows = fitted(BINARY, replace(sample, y=0 * sample.y), "logistic_pql")
    assert set(rows["status"]) == {"failed"}


def test_a_binary_estimator_refuses_more_categories():
    with pytest.raises(StudyError, match="binary"):
        fitted(ORDINAL, ORDINAL.draw(10, 5, rng=7), "logistic_pql2")

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latentscale as ls
from latentscale.datasets import load_salamanders
from latentscale.estimators import Factor, cluster_scores, estimate
from latentscale.estimators.several_factors.by_row import as_evaluation
from latentscale.estimators.several_factors.corrected import PROPAGATION, fit_corrected
from latentscale.estimators.several_factors.correction import Correction
from latentscale.estimators.several_factors.linear_term import standardised
from latentscale.estimators.several_factors.propagation import Propagation
from latentscale.estimators.standard_form import StandardForm
from latentscale.estimators.starting_values import starting_values
from latentscale.inference.drawing import expand
from levelled import dense_propagation, grid_logliks, sample, with_extras
from plain import differences

CASES = {
    "crossed slopes": sample((5, 3), terms=(2, 2), crossed=True),
    "four levels": sample((4, 2, 2), size=3, terms=(1, 1, 1), categories=2, link="cloglog"),
    "probit": sample((5, 3), link="probit", crossed=True),
    "cloglog, far from Laplace": sample((6, 2), 3, sds=(2, 2), categories=4, link="cloglog"),
}
EXTRAS = with_extras(sample((5, 2, 2), terms=(1, 2, 1), crossed=True))


def persons(size, sd, count=600, seed=0):
    rng = np.random.default_rng(seed)
    person = np.repeat(np.arange(count), size)
    data = pd.DataFrame({"person": person, "x": rng.normal(size=len(person))})
    latent = 0.5 * data.x + sd * rng.normal(size=count)[person] + rng.logistic(size=len(person))
    return data.assign(y=latent > 0, item=rng.integers(30, size=len(person)), area=person // 10)


def test_the_salamanders_have_their_exact_fit():
    path = Path(__file__).parents[2] / "reference" / "inference" / "salamander_exact.json"
    case = json.loads(path.read_text())
    fit, exact = ls.fit(case["formula"], load_salamanders()), pd.Series(case["estimates"])
    assert fit.params.to_numpy() == pytest.approx(exact.iloc[:4], abs=0.005)
    assert np.ravel(fit.estimate.covariances) == pytest.approx(exact.iloc[4:6], rel=0.01)
    assert fit.llf == pytest.approx(exact["loglik"], abs=0.02)
    assert "Laplace" not in fit.summary().as_text()


@pytest.mark.parametrize("name", CASES)
def test_the_approximation_equals_the_dense_one(name):
    form, fit = StandardForm(CASES[name]), estimate(CASES[name], "penalised", points=1)
    found = Propagation(form).by_row(form.locate(fit), share=0.0).value
    assert found == pytest.approx(dense_propagation(CASES[name], fit, sweeps=12), abs=1e-4)


@pytest.mark.parametrize("problem", [*CASES.values(), EXTRAS])
def test_the_gradient_equals_finite_differences(problem):
    form = StandardForm(problem)
    propagation, phi = Propagation(form), 1.3 * starting_values(form) + 0.05

    def evaluate(at):
        return as_evaluation(form, at, propagation.by_row(at, share=0.0))

    steps = 1e-3 * np.eye(len(phi))
    expected = [(evaluate(phi + step).value - evaluate(phi - step).value) / 2e-3 for step in steps]
    assert evaluate(phi).gradient == pytest.approx(expected, abs=2e-3)


def test_the_standardised_parameters_have_their_jacobian():
    form = StandardForm(EXTRAS)
    phi = starting_values(form) + 0.1
    weights = np.random.default_rng(0).normal(size=len(phi))
    expected = differences(lambda at: weights @ standardised(form, at)[0], phi)
    assert weights @ standardised(form, phi)[1] == pytest.approx(expected, abs=1e-7)


def test_the_correction_takes_most_of_the_error_out_of_three_levels():
    problem = sample((30, 2), size=2, sds=(2.5, 2.0), categories=2)
    form, fit = StandardForm(problem), estimate(problem)
    propagation, phi = Propagation(form), form.locate(fit)
    error = grid_logliks(problem, fit).sum() - propagation.by_row(phi, share=0.0).value
    assert error > 0.3
    assert Correction(propagation).terms(phi, 32).sum() == pytest.approx(error, rel=0.1)


@pytest.mark.parametrize("size", [2, 3])
@pytest.mark.parametrize("idle", ["(1 | item)", "(1 | area) + (1 | region)"])
def test_a_factor_without_variance_leaves_the_other_as_quadrature_has_it(size, idle):
    data = persons(size, 2.2).assign(region=lambda table: table.area // 6)
    exact = ls.fit("y ~ x + (1 | person)", data)
    fit = ls.fit(f"y ~ x + (1 | person) + {idle}", data)
    assert fit.record.approximation == PROPAGATION
    total = sum(one.iloc[0, 0] for one in fit.random_cov.values())
    assert total == pytest.approx(exact.random_cov["person"].iloc[0, 0], rel=0.03)
    assert fit.llf > exact.llf - 0.01


def test_estimates_errors_and_scores_are_those_of_nested_quadrature():
    problem = sample((60, 3), size=2, sds=(2.0, 1.0), categories=2)
    exact, fit = estimate(problem), fit_corrected(StandardForm(problem), None)
    assert np.abs((abs(fit.vector) - abs(exact.vector)) / exact.standard_errors).max() < 0.05
    assert fit.standard_errors == pytest.approx(exact.standard_errors, rel=0.03)
    ours, theirs = (cluster_scores(problem, one, problem.factors[1].codes) for one in (fit, exact))
    assert np.linalg.norm(ours, axis=0)[:3] == pytest.approx(
        np.linalg.norm(theirs, axis=0)[:3], rel=0.04
    )


def test_five_terms_agree_with_quadrature_and_repeat():
    rng = np.random.default_rng(0)
    person, trait = np.divmod(np.arange(2400) // 4, 5)
    effects = rng.multivariate_normal(np.zeros(5), 0.8 * np.eye(5) + 0.5, 120)
    data = pd.DataFrame({"person": person, "trait": trait})
    data["y"] = effects[person, trait] + rng.logistic(size=2400) > 0
    formula = "y ~ 1 + (0 + C(trait) | person)"
    fit, again = ls.fit(formula, data), ls.fit(formula, data)
    assert np.array_equal(fit.estimate.vector, again.estimate.vector)
    exact = estimate(fit.design.problem, points=5, start=fit.estimate)
    assert fit.estimate.covariances[0] == pytest.approx(exact.covariances[0], abs=0.05)
    assert fit.llf == pytest.approx(exact.loglik, abs=0.2)
    table = fit.variance_components()
    assert (table.ci_low <= table.estimate).all() and (table.estimate <= table.ci_high).all()


def test_frequencies_count_as_rows():
    weighted, expanded = estimate(EXTRAS), estimate(expand(EXTRAS)[0])
    assert weighted.loglik == pytest.approx(expanded.loglik, abs=2e-3)
    assert weighted.coefficients == pytest.approx(expanded.coefficients, abs=1e-3)


def test_a_doubtful_correction_asks_for_a_choice():
    problem = sample((500, 2), size=2, sds=(1.5, 4.0), categories=2)
    idle = Factor(np.arange(len(problem.y)) % 7, np.ones((len(problem.y), 1)))
    problem = replace(problem, factors=(*problem.factors, idle))
    refused = estimate(problem).record
    assert refused.status == "failed" and f"points={refused.points}" in refused.message
    assert estimate(problem, points=refused.points).record.converged


def test_a_tilted_profile_has_the_limits_of_the_exact_one(monkeypatch):
    from latentscale.estimators import surfaces
    from latentscale.inference.profile import profile_limits

    problem = sample((40,), size=12, terms=(3,), categories=4)
    fit = estimate(problem, points=9)
    (tilted,) = profile_limits(problem, fit, 0.05, restricted=True)
    monkeypatch.setattr(surfaces, "_MANY_NODES", np.inf)
    (exact,) = profile_limits(problem, fit, 0.05, restricted=True)
    assert tilted == pytest.approx(exact, abs=0.015, nan_ok=True)

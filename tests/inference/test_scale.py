import numpy as np
import pandas as pd
import pytest
from scipy import special

import latentscale as ls
from latentscale.errors import ConvergenceError, ModelError
from latentscale.estimators.several_factors.corrected import fit_corrected
from latentscale.estimators.standard_form import StandardForm
from latentscale.inference.probabilities import (
    category_probabilities,
    summed_with_jacobian,
    with_jacobian,
)
from levelled import dense_gaussian
from plain import differences

FORMULA = "y ~ x + group + (1 + x | school)"


@pytest.fixture(scope="module")
def data():
    rng, school = np.random.default_rng(0), np.arange(1500) // 15
    table = pd.DataFrame({"school": school, "area": school // 5, "x": rng.normal(size=1500)})
    table["group"], table["age"] = rng.choice(["a", "b"], 1500), rng.normal(size=1500)
    sd = np.exp(0.5 * (table.group == "b") + 0.2 * table.age)
    random = rng.normal(size=100)[school] + 0.6 * rng.normal(size=100)[school] * table.x
    latent = table.x + 0.5 * (table.group == "b") + random + sd * rng.logistic(size=1500)
    return table.assign(y=pd.qcut(latent, 4, labels=False), yes=latent > 0, latent=latent)


@pytest.fixture(scope="module")
def fit(data):
    return ls.fit(FORMULA, data, scale=["group", "age"])


@pytest.mark.parametrize("outcome", ["y", "yes"])
def test_the_fit_is_the_top_of_the_plain_likelihood(data, outcome):
    fit = ls.fit(f"{outcome} ~ x + (1 | school)", data, scale=["group"], points=15)
    nodes, y, in_b = (
        np.linspace(-6, 6, 61),
        data[outcome].to_numpy(int),
        (data.group == "b").to_numpy(),
    )

    def loglik(vector):
        *cuts, slope, zeta, sd = vector
        ends = np.array([-np.inf, *(cuts if outcome == "y" else [-cuts[0]]), np.inf])
        eta = slope * data.x.to_numpy()[:, None] + sd * nodes
        low, high = (
            special.expit((ends[y + k, None] - eta) / np.exp(zeta * in_b)[:, None]) for k in (0, 1)
        )
        logs = np.log(high - low).reshape(100, 15, -1).sum(axis=1)
        return special.logsumexp(logs + special.log_softmax(-(nodes**2) / 2), axis=1).sum()

    vector, errors = fit.estimate.vector, fit.estimate.standard_errors
    assert loglik(vector) == pytest.approx(fit.llf, abs=1e-4)
    assert differences(loglik, vector) == pytest.approx(0, abs=1e-2)
    steps = 1e-3 * np.eye(len(vector))
    hessian = [
        differences(loglik, vector + step) - differences(loglik, vector - step) for step in steps
    ]
    assert np.sqrt(np.diag(np.linalg.inv(-np.array(hessian) / 2e-3))) == pytest.approx(
        errors, rel=5e-3
    )


@pytest.mark.parametrize(
    ("outcome", "family"), [("y", "ordinal"), ("yes", "binary"), ("latent", "linear")]
)
@pytest.mark.parametrize("shift", [2.5, 2000, -50])
def test_a_number_far_from_zero_is_taken_from_its_mean(data, outcome, family, shift):
    moved, formula = data.assign(age=data.age + shift), f"{outcome} ~ x + (1 | school)"
    fit, centred = (
        ls.fit(formula, moved, family=family, scale=[term]) for term in ("age", "center(age)")
    )
    for table in (lambda one: one.tidy(profile=False), lambda one: one.prediction_table(moved[:5])):
        found, expected = (table(one)[["estimate", "se"]].to_numpy() for one in (fit, centred))
        assert found == pytest.approx(expected, rel=1e-5, nan_ok=True)
    assert f"age at its mean of {moved.age.mean():.6g}." in ls.table(fit).note


def test_a_small_reference_group_still_sets_the_unit(data):
    rare = data.assign(group=data.group.where(data.index < 300, "b"))
    assert "scale columns at zero" in ls.table(ls.fit("y ~ x", rare, scale=["group"])).note


def test_the_origin_of_a_scale_does_not_bear_on_nesting(data):
    data = data.assign(band=5 + pd.qcut(data.age, 3, labels=False))
    line, steps = (ls.fit("y ~ x", data, scale=[term]) for term in ("band", "C(band)"))
    assert steps.lr_test(line).df == 1


def test_propagation_agrees_with_quadrature(fit, data):
    other = fit_corrected(StandardForm(fit.design.problem), None)
    assert abs(other.vector) == pytest.approx(abs(fit.estimate.vector), abs=5e-3)
    assert other.standard_errors == pytest.approx(fit.estimate.standard_errors, rel=0.03)
    nested = ls.fit(FORMULA + " + (1 | area)", data, scale=["group", "age"])
    assert nested.scale_effects.to_numpy() == pytest.approx(fit.scale_effects, abs=0.01)


def test_robust_errors_are_a_jackknifes(data):
    """The sandwich of three levels, by expectation propagation, against refits of two."""
    few = data[data.area < 12]
    formula, options = "y ~ x + group + (1 | school)", {"scale": ["age"], "inference": "asymptotic"}
    left_out = [ls.fit(formula, few[few.area != k], **options).scale_effects for k in range(12)]
    nested = ls.fit(formula + " + (1 | area)", few, **options).robust()
    assert nested.scale_effects_se.to_numpy() == pytest.approx(
        np.sqrt(11 * np.var(left_out, axis=0)), rel=0.1
    )


def test_predictions_have_their_derivatives(fit):
    rows, estimate = fit.design.problem.take(slice(0, 5)), fit.estimate
    values, jacobian = with_jacobian(rows, estimate, "population")
    expected = differences(
        lambda at: category_probabilities(rows, estimate.with_vector(at))[2, 1], estimate.vector
    )
    assert jacobian[2, 1] == pytest.approx(expected, abs=1e-7)
    ((each, summed),) = summed_with_jacobian(
        rows, estimate, "population", np.ones(5), np.zeros((1, 2))
    )
    assert each == pytest.approx(values) and summed == pytest.approx(jacobian.sum(axis=0))


def test_a_clusters_effect_answers_to_the_parameters_as_the_errors_assume(fit):
    from latentscale.estimators.integrators import integrator_for
    from latentscale.inference.conditional import random_part_error

    problem, estimate = fit.design.problem, fit.estimate
    form = StandardForm(problem)

    def random_part(vector):
        phi = form.locate(estimate.with_vector(np.append(vector, estimate.roots[0])))
        return form.z[0][:, 0] @ integrator_for(form).conditional_modes(phi).modes[0][0]

    fixed = estimate.layout.fixed
    response = random_part_error(problem, estimate, problem.take(slice(0, 1)))[1]
    assert response[0, fixed] == pytest.approx(
        differences(random_part, estimate.vector[fixed]), abs=1e-4
    )


def test_simulated_outcomes_have_the_predicted_shares(fit, data):
    lowest = (fit.simulate(200, seed=0) == 0).mean(axis=1).groupby(data.group).mean()
    assert lowest.to_numpy() == pytest.approx(
        fit.predict()[0].groupby(data.group).mean(), abs=0.006
    )


def test_the_residual_variance_is_the_rows_mean(fit):
    sds = np.exp(fit.design.problem.scale @ fit.scale_effects)
    assert fit.latent_variance.residual == pytest.approx(np.pi**2 / 3 * np.mean(sds**2))


def test_tables_and_tests_know_the_scale(fit, data):
    assert list(fit.tidy().query("component == 'scale'").term) == [
        "scale: group[T.b]",
        "scale: age",
    ]
    assert "log of the error's SD" in str(fit.summary())
    assert fit.lr_test(ls.fit(FORMULA, data)).df == 2
    assert "age" in fit.marginal_effects().index.unique("variable")
    with pytest.raises(ModelError, match="scale age"):
        ls.fit(FORMULA + " + age + I(age**2)", data).lr_test(ls.fit(FORMULA, data, scale=["age"]))
    assert fit.tidy().notna().ci_low.all()


def test_khb_takes_a_scale(data):
    models = ls.compare(["y ~ group", "y ~ group + x"], data, scale=["group"], method="khb")
    assert models.params.iloc[0, 1] == models.full.params.iloc[0]
    with pytest.raises(ModelError, match='method="khb"'):
        ls.compare(["y ~ group", FORMULA], data, scale=["group"])


@pytest.mark.parametrize("formula", ["yes ~ group", "yes ~ group * x + (1 | school)"])
def test_a_binary_scale_that_nothing_anchors_is_refused(data, formula):
    if "school" in formula:  # the variance is then the one effect that the groups share
        assert ls.fit(formula, data, scale=["group"]).scale_effects_se.iloc[0] > 0.15
        formula = "yes ~ group * x"
    with pytest.raises(ConvergenceError, match="cannot tell the scale"):
        ls.fit(formula, data, scale=["group"])


def test_other_estimators_are_refused_by_name(data):
    with pytest.raises(ModelError, match="scale= needs"):
        ls.fit(FORMULA, data, scale=["group"], method="pql")


@pytest.mark.parametrize("method", ["ml", "reml"])
def test_a_linear_fit_is_the_top_of_the_dense_likelihood(data, method):
    fit = ls.fit(
        "latent ~ x + (1 | school)",
        data[:300],
        family="linear",
        method=method,
        scale=["group", "age"],
    )
    problem = fit.design.problem

    def loglik(point):
        variances = point[0] * np.exp(2 * problem.scale @ point[2:])
        return dense_gaussian(
            problem, problem.y, [point[1].reshape(1, 1)], variances, method == "reml"
        )[0]

    top = np.array([fit.residual_variance, fit.estimate.roots[0][0, 0], *fit.scale_effects])
    assert loglik(top) == pytest.approx(fit.llf, abs=1e-4)
    assert differences(loglik, top) == pytest.approx(0, abs=0.02)
    assert fit.scale_effects_se.iloc[1] == pytest.approx((2 * 300) ** -0.5, rel=0.2)
    assert fit.tidy().ci_low.iloc[:-1].notna().all() and fit.df["Intercept"] < 25
    assert fit.residuals().std() == pytest.approx(1, abs=0.05)
    assert fit.prediction_table(data[:2], kind="cluster").se.between(0.3, 1).all()

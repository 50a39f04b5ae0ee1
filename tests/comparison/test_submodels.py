import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import optimize

import latentscale as ls
from latentscale.estimators import Record
from latentscale.estimators.several_factors.propagation import posterior_means

CROSSED = [f"y ~ x + w + {more}(1 | person) + (1 | item)" for more in ("", "m + ")]


def answers(count=120, seed=0):
    rng = np.random.default_rng(seed)
    person = np.repeat(np.arange(count), rng.integers(3, 16, count))
    n = len(person)
    item = rng.integers(20, size=n)
    data = pd.DataFrame(
        {"person": person, "item": item, "area": person // 4, "region": person // 12}
    )
    data["x"], data["w"] = rng.normal(size=n), rng.normal(size=count)[person]
    between = 0.7 * rng.normal(size=count)[person] + 0.5 * rng.normal(size=20)[item]
    data["m"] = 0.5 * data.x + 0.5 * data.w + between + rng.normal(size=n)
    random = rng.normal(size=count)[person] + 0.6 * rng.normal(size=20)[item]
    latent = 0.4 * data.x + 0.7 * data.m + random + rng.logistic(size=n)
    return data.assign(y=pd.qcut(latent, 4, labels=False), latent=latent)


def test_a_crossed_comparison_can_be_pickled():
    models = ls.compare(CROSSED, answers(40))
    copy = pickle.loads(pickle.dumps(models))
    assert copy.decompose("x", detail=True).equals(models.decompose("x", detail=True))


def test_the_submodel_minimises_the_dense_deviance():
    data = answers(40)
    models = ls.compare(CROSSED, data)
    problem, fitted = models.full.design.problem, models.full.estimate
    parts = [np.equal.outer(f.codes, f.codes) for f in problem.factors] + [np.eye(len(data))]
    implied = np.tensordot([*np.ravel(fitted.covariances), fitted.residual_variance], parts, 1)
    x, (random, scores) = problem.linear_design, posterior_means(problem, fitted)

    def least_squares(design, precision, values):
        return np.linalg.solve(design.T @ precision @ design, design.T @ precision @ values)

    mean = random + fitted.residual_variance * scores
    mean -= x @ least_squares(x, np.linalg.inv(implied), mean)

    def deviance(sds):
        precision = np.linalg.inv(np.tensordot(sds**2, parts, 1))
        eta = problem.x @ fitted.coefficients
        e = eta - x[:, :3] @ least_squares(x[:, :3], precision, eta + mean)
        return (
            np.vdot(precision, implied)
            - np.linalg.slogdet(precision)[1]
            + e @ precision @ (e + 2 * mean)
        )

    expected = optimize.minimize(deviance, np.ones(3), tol=1e-3).x ** 2
    found = [models.random_cov[0][name].iloc[0, 0] for name in ("person", "item")]
    assert [*found, models.residual_variance.iloc[0]] == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize("smaller", ["y ~ x + w + (1 | person)", "y ~ x + w"])
def test_propagation_gives_what_quadrature_does(smaller, monkeypatch):
    def tables():
        models = ls.compare([smaller, "y ~ x + w + m + (1 | person)"], answers())
        return models.decompose("x"), models.decompose("w"), models.variance_changes()

    expected = tables()
    monkeypatch.setattr(Record, "by_quadrature", False)
    for ours, theirs in zip(tables(), expected, strict=True):
        assert ours.se.to_numpy() == pytest.approx(theirs.se, rel=0.1)
        assert ((ours - theirs).abs().max(axis=1) < 0.2 * theirs.se).all()


def test_crossed_submodels_are_those_of_the_true_latent_response():
    data = answers(seed=3)
    models = ls.compare(CROSSED, data)
    small, large = (
        ls.fit(one.replace("y ~", "latent ~"), data, family="linear", method="ml")
        for one in CROSSED
    )
    table = models.decompose("w", detail=True).estimate
    assert table["via m"] == pytest.approx(table["indirect"])
    assert table["indirect"] == pytest.approx((small.params - large.params)["w"], abs=0.04)
    changes = np.ravel(large.estimate.covariances) - np.ravel(small.estimate.covariances)
    assert models.variance_changes().change.iloc[:2].to_numpy() == pytest.approx(changes, abs=0.05)
    assert pd.qcut(models.latent, 4, labels=False).corr(data.y) > 0.95


def test_frequencies_count_as_rows():
    data = answers(50).assign(n=lambda table: 1 + table.index % 2)
    weighted = ls.compare(CROSSED, data, weights="n").decompose("x")
    repeated = ls.compare(CROSSED, data.loc[data.index.repeat(data.n)]).decompose("x")
    assert weighted.to_numpy() == pytest.approx(repeated.to_numpy(), abs=3e-3)


def test_four_levels_have_the_robust_errors_of_a_jackknife():
    nested, data = "(1 | person) + (1 | area) + (1 | region)", answers(288)
    formulas = [f"y ~ x + {nested}", f"y ~ x + m + {nested}"]
    left_out = [
        ls.compare(formulas, data[data.region != region], points=1).decompose("x").estimate
        for region in range(24)
    ]
    robust = ls.compare(formulas, data, points=1).robust().decompose("x")
    assert robust.se.to_numpy() == pytest.approx(np.sqrt(23 * np.var(left_out, axis=0)), rel=0.08)

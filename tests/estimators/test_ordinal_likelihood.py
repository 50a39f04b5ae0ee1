from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import optimize, special

import plain
from latentscale import limits
from latentscale.errors import LimitError
from latentscale.estimators import (
    LINKS,
    Factor,
    cluster_scores,
    estimate,
    ordinal_likelihood,
    surface,
)
from latentscale.estimators.fixed_nodes import StillQuadrature
from latentscale.estimators.kernels.quadrature import _TILE
from latentscale.estimators.ordinal_likelihood import Quadrature, gauss_hermite
from latentscale.estimators.standard_form import StandardForm
from latentscale.estimators.starting_values import starting_values


def with_everything(problem):
    """The problem with frequency weights and, if it is ordinal, a threshold-specific effect."""
    rng, n = np.random.default_rng(1), len(problem.y)
    nominal = rng.integers(0, 2, (n, 1)) * 1.0 if problem.family == "ordinal" else None
    return replace(problem, weights=rng.integers(1, 3, n) * 1.0, nominal=nominal)


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("categories", [2, 4])
def test_the_likelihood_is_the_integral(link, categories):
    problem = with_everything(plain.sample(categories=categories, link=link, sd=0.5))
    fit = estimate(problem, points=41)
    assert fit.loglik == pytest.approx(plain.grid_loglik(problem, fit, step=0.15), abs=1e-5)


def test_three_correlated_terms_equal_the_integral():
    problem = plain.sample(clusters=12, q=3)
    fit = estimate(problem, points=15)
    assert fit.loglik == pytest.approx(plain.grid_loglik(problem, fit, 0.4, 5.2), abs=1e-4)


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize(("q", "points"), [(0, 1), (1, 1), (2, 1), (2, 2), (3, 3), (4, 1), (4, 2)])
def test_the_gradient_is_that_of_the_rule_however_coarse(link, q, points):
    form = StandardForm(with_everything(plain.sample(q=q, link=link)))
    rule = Quadrature(form)
    phi = starting_values(form) + np.random.default_rng(2).normal(0, 0.05, form.size)
    expected = plain.differences(lambda at: rule.evaluate(at, points).value, phi)
    assert rule.evaluate(phi, points).gradient == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("q", [0, 1, 2])
def test_louis_hessian_is_the_derivative_of_the_gradient(link, q):
    form = StandardForm(with_everything(plain.sample(q=q, link=link, sd=0.5)))
    rule, phi = Quadrature(form), starting_values(form)
    expected = plain.differences(lambda at: rule.evaluate(at, 31).gradient, phi)
    assert rule.evaluate(phi, 31).hessian == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(("sd", "size", "q"), [(0.3, 4, 2), (1, 20, 1), (3, 3, 1), (3, 4, 2)])
@pytest.mark.parametrize("categories", [2, 5])
def test_the_default_keeps_its_promise(sd, size, q, categories):
    problem = plain.sample(120, size, categories, q, sd=sd)
    fit, exact = estimate(problem), estimate(problem, points=61 if q == 2 else 151)
    fixed = slice(fit.coefficient_slice.stop)
    assert (abs(fit.vector - exact.vector) <= 0.02 * exact.standard_errors)[fixed].all()
    assert fit.covariances[0].diagonal() == pytest.approx(
        exact.covariances[0].diagonal(), rel=0.005, abs=0.001
    )


def test_the_default_asks_for_points_where_the_limit_is_too_low(monkeypatch):
    monkeypatch.setattr(limits, "MAX_NODES", 49)
    record = estimate(plain.sample(120, 3, 2, sd=3)).record
    assert record.status == "failed"
    assert "points=7" in record.message


def test_too_many_nodes_are_refused():
    with pytest.raises(LimitError, match="points=17"):
        estimate(plain.sample(q=4), points=25)


def test_four_independent_terms_stay_independent():
    problem = plain.sample(40, 10, q=4)
    factor = replace(problem.factors[0], blocks=(0, 1, 2, 3))
    covariance = estimate(replace(problem, factors=(factor,)), points=3).covariances[0]
    assert (covariance == np.diag(covariance.diagonal())).all()
    assert covariance[0, 0] > 0.1


def test_a_cluster_of_thousands_does_not_underflow():
    problem = plain.sample(3, 3000, q=1)
    fit = estimate(problem)
    assert fit.loglik < -3000
    assert fit.loglik == pytest.approx(plain.grid_loglik(problem, fit, 0.02, 3.0), abs=1e-4)


def test_blocks_and_threads_do_not_change_the_numbers(monkeypatch):
    problem = plain.sample(60)
    whole = estimate(problem, points=7)
    monkeypatch.setattr(ordinal_likelihood, "BLOCK_ROWS", 50)
    fits = []
    for threads in ("1", "3"):
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        fits.append(estimate(problem, points=7))
    assert (fits[0].vector == fits[1].vector).all()
    assert fits[0].vector == pytest.approx(whole.vector, abs=1e-6)
    assert fits[0].modes[0] == pytest.approx(whole.modes[0], abs=1e-6)


@pytest.mark.parametrize("name", ["Logit", "Probit", "CLogLog"])
def test_binary_fits_and_their_sandwich_equal_statsmodels(name):
    problem = plain.sample(50, categories=2, q=1, link=name.lower())
    codes, problem = problem.factors[0].codes, replace(problem, factors=())
    family = sm.families.Binomial(getattr(sm.families.links, name)())
    model = sm.GLM(problem.y, problem.x, family)
    peer, fit = model.fit(method="newton"), estimate(problem)
    assert fit.coefficients == pytest.approx(peer.params, abs=1e-5)
    assert fit.standard_errors == pytest.approx(peer.bse, rel=1e-3)
    assert fit.loglik == pytest.approx(peer.llf)
    options = {"groups": codes, "use_correction": False}
    robust = model.fit(method="newton", cov_type="cluster", cov_kwds=options)
    scores = cluster_scores(problem, fit, codes)
    assert scores.T @ scores == pytest.approx(robust.cov_params(), abs=1e-6)


def test_a_zero_variance_gives_the_single_level_fit():
    single = plain.sample(q=0)
    ranks = np.argsort(np.argsort(single.y, kind="stable"))  # deal each category out evenly
    mixed = replace(single, factors=(Factor(ranks % 10, np.ones((len(ranks), 1))),))
    fit, expected = estimate(mixed), estimate(single)
    assert fit.record.status == "boundary"
    assert fit.covariances[0] == pytest.approx(0, abs=1e-8)
    assert fit.loglik == pytest.approx(expected.loglik)
    assert fit.standard_errors[:-1] == pytest.approx(expected.standard_errors, rel=1e-3)


def test_modes_maximise_each_posterior():
    problem = plain.sample(40, categories=2, link="cloglog")
    fit, (factor,) = estimate(problem), problem.factors
    rows, root = np.flatnonzero(factor.codes == 3), fit.roots[0]

    def surprise(v):
        chances = plain.probabilities(problem, fit, rows, factor.z[rows] @ root @ v[:, None])
        return 0.5 * v @ v - np.log(chances).sum()

    mode = optimize.minimize(surprise, np.zeros(2)).x
    curvature = plain.differences(lambda v: plain.differences(surprise, v, 1e-3), mode, 1e-3)
    assert fit.modes[0][3] == pytest.approx(root @ mode, abs=1e-4)
    assert fit.mode_covariances[0][3] == pytest.approx(
        root @ np.linalg.solve(curvature, root.T), abs=1e-4
    )


def test_the_surface_peaks_at_the_estimate():
    problem = plain.sample()
    fit = estimate(problem)
    profile = surface(problem, fit)
    top = profile.evaluate(profile.optimum)
    assert top.value == pytest.approx(fit.loglik)
    assert top.gradient == pytest.approx(0, abs=1e-3)
    assert profile.covariances(profile.optimum)[0] == pytest.approx(fit.covariances[0], abs=1e-8)


def test_fixed_quadrature_maximises_the_plain_sum():
    problem = plain.sample(q=1, sd=2)
    fit = estimate(problem, points=5, adaptation="none")

    def loglik(vector):
        return plain.loglik_on_nodes(problem, fit.with_vector(vector), *gauss_hermite(5, 1))

    assert fit.loglik == pytest.approx(loglik(fit.vector))
    assert plain.differences(loglik, fit.vector) == pytest.approx(0, abs=1e-3)
    assert fit.loglik != pytest.approx(estimate(problem).loglik, abs=0.01)


def test_adapting_at_the_mean_differs_from_the_mode_and_tends_to_the_same_integral():
    problem = plain.sample(60, 4, categories=2, sd=2)
    exact = estimate(problem, points=41)
    coarse = [estimate(problem, points=5, adaptation=at).loglik for at in ("mean", "mode")]
    assert abs(coarse[0] - coarse[1]) > 1e-3
    fit = estimate(problem, points=25, adaptation="mean")
    assert fit.vector == pytest.approx(exact.vector, abs=1e-3)


@pytest.mark.parametrize("categories", [2, 4])
@pytest.mark.parametrize("stretch", [1, 12, 40])
def test_the_logit_shortcut_hands_over_far_in_the_tails(categories, stretch):
    problem = plain.sample(categories=categories)
    fit, form = estimate(problem, points=7), StandardForm(problem)
    rule = StillQuadrature(form, "")
    phi = stretch * form.locate(fit)
    far, (factor,) = fit.with_vector(form.vector_map @ phi), problem.factors
    nodes, log_weights = gauss_hermite(7, 2)
    eta = (problem.x @ far.coefficients)[:, None] + factor.z @ far.roots[0] @ nodes
    cuts = np.array([-np.inf, *(far.thresholds if categories > 2 else [0]), np.inf])
    a, b = cuts[problem.y + 1, None], cuts[problem.y, None]
    logs = special.log_expit(a - eta) + special.log_expit(eta - b) + np.log(-np.expm1(b - a))
    clusters = [logs[factor.codes == j].sum(axis=0) for j in range(factor.n_clusters)]
    expected = special.logsumexp(clusters + log_weights, axis=1).sum()
    assert rule.evaluate(phi, 7).value == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_clusters_of_several_tiles_equal_their_weighted_rows(link):
    problem = plain.sample(clusters=4, link=link)
    (factor,), copies = problem.factors, 300
    rows = np.repeat(np.arange(len(problem.y)), copies)
    assert np.bincount(factor.codes).max() * copies * 15**2 > 2 * _TILE
    repeated = replace(
        problem,
        y=problem.y[rows],
        x=problem.x[rows],
        factors=(Factor(factor.codes[rows], factor.z[rows]),),
    )
    weighted = StandardForm(replace(problem, weights=np.full(len(problem.y), float(copies))))
    ours, expected = (
        Quadrature(form).evaluate(starting_values(weighted), 15)
        for form in (StandardForm(repeated), weighted)
    )
    for found, wanted in zip(ours[:3], expected[:3], strict=True):
        assert found == pytest.approx(wanted, rel=1e-6, abs=1e-6)

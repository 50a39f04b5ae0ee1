import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from latentscale.estimators import Factor, Problem, estimate
from latentscale.estimators.several_factors import sparse
from latentscale.estimators.several_factors.sparse import SparseSystem
from levelled import dense_design


def crossed(counts, terms, reach, n, rng):
    """Rows along a line, in clusters that lie within `reach` of their place. 1 is any cluster."""
    place, factors = rng.random(n), []
    for count, q in zip(counts, terms, strict=True):
        codes = ((place + reach * rng.random(n)) % 1 * count).astype(int)
        z = np.column_stack([np.ones(n), rng.normal(size=(n, q - 1))])
        factors.append(Factor(np.unique(codes, return_inverse=True)[1], z))
    x = np.column_stack([np.ones(n), rng.normal(size=n)])
    latent = x[:, 1] + sum(rng.normal(size=f.n_clusters)[f.codes] for f in factors)
    return Problem("binary", (latent > rng.logistic(size=n)).astype(int), x, tuple(factors))


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(st.sampled_from([2, 10, 40, 120]), st.integers(1, 3)), min_size=1, max_size=3
    ),
    st.sampled_from([0, 0.02, 0.1, 1]),
)
def test_every_pattern_gives_the_dense_answers(shapes, reach):
    rng = np.random.default_rng(0)
    problem = crossed(*zip(*shapes, strict=True), reach, 400, rng)
    roots = [rng.normal(size=(q, q)) for _, q in shapes]
    design, weights = dense_design(problem, roots), rng.random(400)
    inverse = np.linalg.inv(np.eye(design.shape[1]) + design.T * weights @ design)
    system, right = SparseSystem(problem.factors), rng.normal(size=(design.shape[1], 2))
    system.set_roots(roots)
    system.factorise(weights)
    leverages, spread = system.leverages()
    own = system.columns[7]
    assert np.allclose(leverages, np.diag(design @ inverse @ design.T))
    assert np.allclose(spread, np.take_along_axis(design @ inverse, system.columns, axis=1))
    assert np.allclose(system.covariances(np.array([7]))[0], inverse[np.ix_(own, own)])
    assert np.allclose(system.solve(right), inverse @ right)
    assert system.log_determinant() == pytest.approx(-np.linalg.slogdet(inverse)[1])


@pytest.mark.parametrize("options", [{"points": 1}, {}, {"method": "reml"}, None])
@pytest.mark.parametrize("reach", [1, 0.04])
def test_an_incomplete_factor_gives_the_fit_of_the_whole_factor(options, reach, monkeypatch):
    problem = crossed((300, 150, 150), (1, 1, 1), reach, 3000, np.random.default_rng(1))
    if options is None:
        problem, options = problem.as_linear(problem.y * 1.0), {}
    whole, sketches = estimate(problem, **options), []
    monkeypatch.setattr(sparse, "_LEAST_INCOMPLETE", 1)
    monkeypatch.setattr(sparse, "_SOLVE_COST", 0)
    calibrate = sparse.IncompleteFactor.calibrate
    monkeypatch.setattr(
        sparse.IncompleteFactor, "calibrate", lambda one: sketches.append(1) or calibrate(one)
    )
    sketched = estimate(problem, **options)
    assert sketches
    assert sketched.vector == pytest.approx(whole.vector, abs=2e-3)
    assert sketched.standard_errors == pytest.approx(whole.standard_errors, rel=0.01)
    assert sketched.loglik == pytest.approx(whole.loglik, abs=5e-3)

"""A problem's two kinds of weights, and the layout of its parameters."""

from dataclasses import replace

import numpy as np
import pytest

from latentscale.errors import ModelError
from latentscale.estimators import estimate
from latentscale.inference.drawing import expand
from latentscale.uncertainty.sandwich import Units
from plain import sample


def test_sampling_weights_count_in_the_likelihood_and_add_no_observations():
    problem = replace(sample(clusters=40), factors=())
    weights = np.random.default_rng(0).integers(1, 4, len(problem.y)).astype(float)
    counted = replace(problem, weights=weights)
    errors = []
    for scale in (1, 100):
        weighted = replace(problem, sampling_weights=scale * weights)
        fit = estimate(weighted)
        assert fit.vector == pytest.approx(estimate(counted).vector, abs=1e-4)
        errors.append(Units(weighted).sandwich(weighted, fit, corrected=False).se)
    assert errors[0] == pytest.approx(errors[1], rel=1e-3)
    assert (errors[0] > 1.2 * Units(counted).sandwich(counted, fit, corrected=False).se).all()
    assert [len(expand(one)[1]) for one in (weighted, counted)] == [len(weights), weights.sum()]


def test_fractional_frequencies_are_not_rounded_in_silence():
    problem = sample()
    with pytest.raises(ModelError, match="whole numbers"):
        expand(replace(problem, weights=np.full(len(problem.y), 1.5)))


def test_the_layout_names_every_entry_of_the_vector_once():
    problem = sample(clusters=60)
    problem = replace(problem, x=problem.x[:, 1:], nominal=problem.x[:, :1])
    fit, layout = estimate(problem, points=3), problem.layout
    parts = (layout.thresholds, layout.nominal, layout.coefficients, *layout.roots)
    named = (fit.thresholds, fit.nominal, fit.coefficients, *fit.roots)
    for part, values in zip(parts, named, strict=True):
        np.testing.assert_array_equal(fit.vector[part], values)
    places = np.concatenate([np.arange(layout.size)[part].ravel() for part in parts])
    assert sorted(places) == list(range(len(fit.vector)))

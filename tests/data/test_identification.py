"""A model that the data cannot identify is refused, and its neighbours fit."""

import numpy as np
import pandas as pd
import pytest

import latentscale as ls
from latentscale.data.build import build_design
from latentscale.errors import ModelError

FAMILIES = pytest.mark.parametrize(
    ("outcome", "family"), [("score", "linear"), ("rating", "ordinal"), ("passed", "binary")]
)


def panel(waves, people=60):
    rng = np.random.default_rng(1)
    t, g = np.tile(np.arange(waves), people), np.repeat(np.arange(people), waves)
    score = 0.5 * t + rng.normal(0, 0.7, people)[g] + rng.normal(size=len(g)) * (1 + 0.3 * t)
    data = pd.DataFrame({"score": score, "t": t, "g": g, "when": t + rng.random(len(g))})
    return data.assign(rating=np.digitize(score, [0, 1]), passed=score > 0.5, site=g % 3)


@FAMILIES
@pytest.mark.parametrize(
    ("waves", "random"), [(2, "1 + t"), (2, "0 + C(t)"), (3, "C(t)"), (3, "t + I(t**2)")]
)
def test_as_many_random_terms_as_waves_are_refused(outcome, family, waves, random):
    with pytest.raises(ModelError, match=r"random slope of .*t.* cannot be told from the residual"):
        ls.fit(f"{outcome} ~ t + ({random} | g)", panel(waves), family=family)


@pytest.mark.parametrize(
    ("waves", "random", "rows"),
    [(3, "1 + t |", 1), (2, "1 + t ||", 1), (2, "1 + when |", 1), (2, "1 + t |", 2)],
)
def test_a_third_wave_or_one_parameter_fewer_is_enough(waves, random, rows):
    data = panel(waves).assign(n=rows)
    design = build_design(f"score ~ t + ({random} g)", data, family="linear", weights="n")
    assert design.problem.factors[0].z.shape == (60 * waves, 2)


@FAMILIES
@pytest.mark.parametrize(
    ("terms", "named"),
    [
        ("C(site) + (1 | site)", "Intercept"),
        ("site + I(site**2) + (1 | site)", "Intercept"),
        ("C(site) + (1 | site/g)", "Intercept"),
        ("C(site):t + (0 + t | site)", "t"),
    ],
)
def test_a_term_cannot_be_both_fixed_and_random(outcome, family, terms, named):
    with pytest.raises(ModelError, match=f"3 clusters of 'site'.* random term {named} has no"):
        ls.fit(f"{outcome} ~ {terms}", panel(4), family=family)


@pytest.mark.parametrize("terms", ["site + (1 | site)", "C(site) + t + (0 + t | site)"])
def test_fixed_intercepts_leave_room_for_random_slopes(terms):
    assert ls.fit(f"score ~ {terms}", panel(4), family="linear").record.converged

"""Each computed sentence turns when the results behind it do."""

import pandas as pd
import pytest

from latentscale.book.veilahti import verdicts
from latentscale.book.veilahti.tables import FACTOR_NAMES


@pytest.mark.parametrize(
    ("ours", "said"),
    [
        ([1, 2, 3, 4, 5], "**Fitted variances (9) has the lowest mean, as in the paper.**\n"),
        ([2, 1, 3, 4, 5], "**Error SD (8) has the lowest mean, unlike in the paper.**\n"),
        ([1, 2, 1.05, 4, 5], "Within one Monte Carlo error of it: y-standardisation (6)."),
    ],
)
def test_the_best_factor(ours, said):
    table = pd.DataFrame({"scale_factor": list(FACTOR_NAMES), "ours": ours, "value": range(5)})
    assert said in verdicts.best_factor(table.assign(statistic="mean", mcse=0.1))


@pytest.mark.parametrize(("mean", "said"), [(99.5, "noise and not bias"), (97, "bias as well")])
def test_noise_is_told_from_bias(mean, said):
    table = pd.DataFrame({"statistic": ["mean", "mean", "sd", "sd"], "ours": [100, mean, 2, 3]})
    assert said in verdicts.orthogonal_effects(table)


@pytest.mark.parametrize(("mixed", "wins"), [(1.5, 2), (2.5, 1)])
def test_an_effect_is_steadier_only_if_both_adjustments_are(mixed, wins):
    methods = ["latent_fixed_adjustment", "latent_mixed_adjustment", "rescaled_binary"]
    table = pd.DataFrame({"effect": [*"aaabbb"], "method": methods * 2, "statistic": "sd"})
    said = verdicts.steadier(table.assign(ours=[1, 1, 2, 1, mixed, 2]))
    assert f"smaller SD for {wins} of 2 kinds" in said

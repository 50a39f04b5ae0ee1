import numpy as np
import pandas as pd
import pytest

import latentscale as ls

RIGHT_SIDES = [f"{fixed} + (1 | school/group)" for fixed in ("x", "x + m")]


def test_a_three_level_comparison_recovers_the_linear_models_of_the_latent_response():
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(1200), 8)
    school, n = group // 6, len(group)

    def at_each_level(*sds):
        parts = (rng.normal(size=n), rng.normal(size=1200)[group], rng.normal(size=200)[school])
        return np.dot(sds, parts)

    x = at_each_level(1.0, 0.0, 0.0)
    m = 0.5 * x + at_each_level(1.0, 0.6, 0.6)
    latent = 0.4 * x + 0.8 * m + at_each_level(1.0, 0.7, 0.7)
    y = np.digitize(latent, [-1.5, 0.0, 1.5])
    data = pd.DataFrame(
        {"y": y, "latent": latent, "x": x, "m": m, "school": school, "group": group}
    )

    formulas = [f"y ~ {side}" for side in RIGHT_SIDES]
    models = ls.compare(formulas, data, link="probit")
    linear = [ls.fit(f"latent ~ {s}", data, family="linear", method="ml") for s in RIGHT_SIDES]
    for k, truth in enumerate(linear):
        assert models.params.loc["x"].iloc[k] == pytest.approx(truth.params["x"], abs=0.04)
        assert models.residual_variance.iloc[k] == pytest.approx(truth.residual_variance, rel=0.05)
        for level, covariance in truth.random_cov.items():
            ours = models.random_cov[k][level].to_numpy()
            assert ours == pytest.approx(covariance.to_numpy(), rel=0.1)

    # The reduced model fitted on its own is on another scale, and misses.
    assert ls.fit(formulas[0], data, link="probit").params["x"] < linear[0].params["x"] - 0.1

import numpy as np
import pandas as pd
import pytest

import latentscale as ls
from latentscale.book.beyond.few_clusters import ESTIMATORS, FewClusters
from latentscale.study.streams import stream

DESIGN = {
    "design": "",
    "sizes": [20, 45],
    "icc": 0.2,
    "slope_sd": 0.8,
    "mediator_between": 0.3,
    "coefficients": [0.5, -0.2, 0.4, 0.3],
    "path": 0.6,
    "thresholds": [-1, 0, 1],
}


@pytest.mark.parametrize("outcome", ["binary", "ordinal", "linear"])
def test_a_large_sample_gives_back_the_truth(outcome):
    rows = one_sample(FewClusters(clusters=1500, outcome=outcome, **DESIGN), ["default"])
    np.testing.assert_allclose(rows["estimate"], rows["truth"], atol=0.07)


def test_the_rows_are_what_a_user_would_get():
    condition = FewClusters(clusters=8, outcome="ordinal", **DESIGN)
    rows = one_sample(condition, ESTIMATORS).set_index(["estimator", "parameter"]).sort_index()
    problem = condition.draw(stream(0, 1))
    data = pd.DataFrame(problem.x[:, :3], columns=list("xwm"))
    data = data.assign(y=problem.y, g=problem.factors[0].codes)
    formulas = ["y ~ x * w + (1 + x | g)", "y ~ x * w + m + (1 + x | g)"]
    for inference, plain, robust in (
        ("small-sample", "default", "robust"),
        ("asymptotic", "ml_z", "robust_z"),
    ):
        models = ls.compare(formulas, data, inference=inference)
        sds = models.full.variance_components().head(2).set_axis(["sd_intercept", "sd_slope"])
        for name, table in (
            (plain, models.full.conf_int()),
            (plain, models.decompose("w")),
            (plain, sds),
            (robust, models.full.robust().conf_int()),
        ):
            limits = ["ci_low", "ci_high"]
            ours = rows.loc[name].loc[table.index, limits]
            np.testing.assert_allclose(ours, table[limits], rtol=1e-3, atol=1e-4)


def one_sample(condition, estimators):
    return pd.DataFrame(condition.fit(condition.draw(stream(0, 1)), estimators))

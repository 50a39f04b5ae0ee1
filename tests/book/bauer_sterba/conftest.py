"""Made-up results over the paper's whole design, with answers that are known in advance."""

import numpy as np
import pandas as pd
import pytest

from latentscale.book.bauer_sterba import design
from latentscale.book.bauer_sterba.design import FACTORS
from latentscale.book.bauer_sterba.results import Results
from latentscale.book.published import load_published
from latentscale.study import load_study

PARAMETERS = ["gamma10", "gamma01", "gamma11", "sqrt_tau00", "sqrt_tau11"]
NOISE = np.array([-0.03, -0.01, 0.01, 0.03])  # one value per replication


@pytest.fixture(scope="session")
def declared():
    """The conditions of the params file, as a condition notebook gets them."""
    study = load_study(f"original/{design.STUDY}")
    return list(map(study.flat, study.conditions))


@pytest.fixture(scope="session")
def make_results():
    """The intercept SD averages to the printed Table 3.

    Other estimates average to their truth, times `shrinkage` for the estimators that it names.
    """
    printed = load_published("bauer_sterba_2011_table3").query("statistic == 'mean'")
    keys = ["categories", "random_effect_size", "estimator"]

    def make(conditions, shrinkage=None, estimators=design.ESTIMATORS):
        table = pd.DataFrame(conditions)
        fits = pd.MultiIndex.from_product(
            [range(len(NOISE)), estimators, PARAMETERS],
            names=["replication", "estimator", "parameter"],
        )
        rows = table[list(FACTORS)].merge(fits.to_frame(index=False), how="cross")
        table3 = rows.merge(printed, how="left", on=keys)["value"]
        mean = rows["estimator"].map(shrinkage or {}).fillna(1.0)
        estimate = mean.mask(rows["parameter"] == "sqrt_tau00", table3) + NOISE[rows["replication"]]
        rows = rows.assign(truth=1.0, estimate=estimate, se=0.1, converged=True)

        def read(columns, parameters=PARAMETERS, estimators=estimators, only=None):
            wanted = rows["parameter"].isin(parameters) & rows["estimator"].isin(estimators)
            for factor, level in (only or {}).items():
                wanted &= rows[factor] == level
            return rows[wanted]

        return Results(table, estimators, len(NOISE), read)

    return make

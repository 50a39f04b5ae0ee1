"""The verdicts on one real set of results, when it is thinned and when noise is added to it."""

import numpy as np
import pandas as pd
import pytest

from latentscale.book.veilahti import reasons, scores
from latentscale.book.veilahti.simulated import TwoLevels

DESIGN = TwoLevels(
    contexts=50, context_size=60, distribution="normal", constant=1, omitted=[["x3"]], redraws=1
)
REPLICATIONS = 48


@pytest.fixture(scope="module")
def results(simulate):
    return simulate(DESIGN, ["latent-fixed", "latent-mixed"], REPLICATIONS)


def reproduced(results):
    rows = pd.concat(scores.simulated_table(table, results) for table in (5, 6))
    rows = rows[rows["verdict"] == "reproduced"]
    assert (rows["difference"].abs() <= np.maximum(rows["published"].abs() / 4, 0.05)).all()
    return len(rows)


@pytest.mark.parametrize("kept", [4, 12])
def test_fewer_replications_reproduce_no_more(results, kept):
    parts = results.groupby((results["replication"] - 1) // kept)
    assert 0 < np.mean([reproduced(part) for _, part in parts]) <= reproduced(results)


@pytest.mark.parametrize("sd", [0.01, 0.05, 0.3])
def test_noisier_results_reproduce_no_more(results, sd):
    rng = np.random.default_rng(0)
    noises = rng.lognormal(0, sd, (5, len(results)))
    counts = [reproduced(results.assign(estimate=results["estimate"] * one)) for one in noises]
    assert np.mean(counts) <= reproduced(results)


@pytest.mark.parametrize(
    ("second", "error", "explained"),
    [(5.1, 0.1, True), (9, 0.1, True), (3, 0.1, False), (0.1, 0.1, False), (9, 10, False)],
)
def test_a_reason_needs_a_clear_move_as_far_as_print(second, error, explained):
    entry = {"value": 5.0, "decimals": 1, "kind": "spread", "ours": 1.0, "mcse": 0.1}
    other = pd.DataFrame({"ours": [second], "mcse": [error]})
    causes = reasons.by_another_reading(pd.DataFrame([entry]), other, "this way")
    assert causes.notna().item() == explained

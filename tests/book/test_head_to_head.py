import pandas as pd
import pytest

from latentscale.book.head_to_head import exhibits
from latentscale.book.head_to_head.population import HeadToHead
from latentscale.book.head_to_head.scoring import method_rows
from latentscale.comparison.methods import METHODS
from latentscale.study.streams import stream

BASE = {"clusters": 200, "cluster_size": 5, "icc": 0.2, "omitted": "normal", "level": "both"}
BASE |= {"correlation": 0.4, "slopes": "none", "link": "probit", "categories": 2}


def _run(replications, methods=("posterior",), **changes):
    condition = HeadToHead(**BASE | changes)
    return pd.DataFrame(
        {"replication": number, **row}
        for number in range(1, replications + 1)
        for row in method_rows(
            condition, condition.draw(stream(1, number)), {m: stream(1, number, m) for m in methods}
        )
    )


@pytest.mark.parametrize(
    "changes",
    [
        {"omitted": "skewed", "link": "logit", "categories": 5},
        {"omitted": "binary", "level": "cluster"},
        {"omitted": "uniform", "level": "person", "slopes": "kept"},
    ],
)
def test_a_large_samples_answers_are_the_population_values(changes):
    rows = _run(1, ["khb"], clusters=5000, **changes)
    assert list(rows.truth) == pytest.approx(list(rows.population), rel=0.08, abs=0.03)


def test_the_default_recovers_the_variance_in_clusters_of_five_and_covers():
    rows = _run(150).set_index("parameter")
    variance, indirect = rows.loc["intercept_variance"], rows.loc["indirect"]
    assert variance.estimate.mean() / variance.truth.mean() == pytest.approx(1, abs=0.05)
    covered = indirect.population.between(indirect.ci_low, indirect.ci_high)
    assert 0.9 < covered.mean() < 0.995


def test_a_methods_results_do_not_depend_on_which_others_run():
    together = _run(1, METHODS)
    for method in ("latent-mixed", "naive"):
        expected = together[together.estimator == method].reset_index(drop=True)
        pd.testing.assert_frame_equal(_run(1, [method]), expected)


def test_a_fit_that_fails_is_a_row_with_a_status():
    rows = _run(12, clusters=5, cluster_size=2)
    failed = ~rows.status.isin(["converged", "boundary"])
    assert failed.any()
    assert rows.estimate[failed].isna().all()
    assert rows.replication.nunique() == 12


def test_a_miss_counts_only_if_it_is_clear():
    cells = pd.DataFrame({"cell": ["A", "B", "C"], "relative_bias_mcse": 0.01})
    biases = {"posterior": [0.0, 0.06, -0.04], "khb": [0.0, 0.06, -0.2]}
    rows = pd.concat(
        [cells.assign(estimator=name, relative_bias=bias) for name, bias in biases.items()],
        ignore_index=True,
    ).assign(parameter="total", coverage=0.95, coverage_mcse=0.01, n_coverage=500)
    assert exhibits.record(rows).iloc[:, 0].to_dict() == {"KHB": 2, "Posterior": 3}

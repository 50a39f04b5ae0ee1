import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from latentscale.book import scorecard
from latentscale.book.agreement import gap_figure
from latentscale.book.published import load_published
from latentscale.book.scoring import BANDS, UNEXPLAINED, count_within, marks, score, tally


def scored(**changes):
    """The band is .05, and chance adds 3 * .005."""
    entry = {"entry": "e", "kind": "estimate", "value": 1.0, "decimals": 2, "relation": "=", "n": 9}
    entry |= {"mcse": 0.004, "published_mcse": 0.003}
    return score(pd.DataFrame([entry | changes]), paper="p", table="t")


@pytest.mark.parametrize(
    ("changes", "verdict"),
    [
        ({"ours": 1.049}, "reproduced"),
        ({"ours": 0.949}, "inconclusive"),
        ({"ours": 0.934}, "differs"),
        ({"ours": 1.04, "kind": "share"}, "differs"),
        ({"ours": 1.04, "kind": "share", "decimals": 1}, "reproduced"),
        ({"ours": 1.2, "published_mcse": 0.1}, "inconclusive"),
        ({"ours": 1.0, "mcse": 0.03}, "inconclusive"),
        ({"ours": 0.3, "value": 0.1, "kind": "spread", "mcse": 0.1}, "inconclusive"),
        ({"ours": 150.6, "value": 101.1, "kind": "variance percent", "mcse": 20}, "inconclusive"),
        ({"ours": 0.2, "relation": "<", "mcse": 0.1}, "reproduced"),
        ({"ours": 0.99, "relation": "<", "mcse": 0.1}, "inconclusive"),
        ({"ours": 1.2, "relation": "<"}, "differs"),
        ({"ours": 1.2, "misprint": "A slip."}, "misprint"),
        ({"ours": 1.0, "impossible": "A proof."}, "impossible"),
        ({"ours": 1.0, "withheld": "Other data."}, "not comparable"),
        ({"ours": np.nan}, "not comparable"),
        ({"ours": 1.0, "mcse": np.nan}, "not comparable"),
    ],
)
def test_verdicts_and_a_reason_for_each_that_is_not_reproduced(changes, verdict):
    rows = scored(**changes)
    assert rows["verdict"].item() == verdict
    assert bool(rows["reason"].item()) == (verdict != "reproduced")
    assert bool(marks(rows).item()) == (verdict not in ("reproduced", "not comparable"))
    assert tally(rows)[verdict].item() == 1


def test_a_difference_is_unexplained_unless_a_cause_is_given():
    assert scored(ours=2.0)["reason"].item() == UNEXPLAINED
    assert scored(ours=2.0, cause="Tested.")["reason"].item() == "Tested."


@given(
    kind=st.sampled_from(list(BANDS)),
    value=st.floats(-200, 200),
    gap=st.floats(-6, 6),
    decimals=st.integers(0, 4),
    errors=st.tuples(st.floats(0, 50), st.floats(0, 50)),
)
def test_the_band_ignores_our_errors_and_is_at_most_a_quarter(kind, value, gap, decimals, errors):
    entry = {"kind": kind, "value": value, "ours": value + gap, "decimals": decimals}
    exact = scored(**entry, mcse=0.0, published_mcse=0.0).iloc[0]
    noisy = scored(**entry, mcse=errors[0], published_mcse=errors[1]).iloc[0]
    assert noisy["band"] == exact["band"] <= max(abs(value) / 4, 0.05)
    assert (exact["verdict"] == "reproduced") == (abs(exact["difference"]) <= exact["band"] + 1e-12)
    assert noisy["verdict"] in (exact["verdict"], "inconclusive")


def test_hundreds_of_true_matches_raise_no_alarm_and_a_planted_error_does():
    """Each true gap lies anywhere within the band, as a faithful re-run's may."""
    rng, count = np.random.default_rng(0), 645
    entries = pd.concat([scored(ours=1.0)] * count, ignore_index=True)
    gaps = rng.uniform(-0.05, 0.05, count)

    def alarms(shift=0.0):
        ours = 1 + gaps + shift + rng.normal(0, 0.005, count)
        return score(entries.assign(ours=ours), paper="p", table="t")["verdict"] == "differs"

    assert sum(alarms().any() for _ in range(100)) <= 10
    assert alarms(0.1 - gaps).all()


def test_a_bound_counts_as_close_when_we_are_under_it():
    rows = pd.concat([scored(ours=0.5, relation="<"), scored(ours=0.5), scored(ours=np.nan)])
    assert count_within(rows, 0.02) == 1


def test_trailing_zeros_count_as_printed_decimals():
    table = load_published("bauer_sterba_2011_table4")
    assert 0.2 in table["value"].tolist()
    assert set(table["decimals"]) == {2}


def test_the_scorecard_counts_each_verdict_and_draws_each_gap_over_its_band():
    changes = [{"ours": 1.01}, {"ours": 0.5, "relation": "<"}, {"ours": 0.9}, {"ours": np.nan}]
    rows = pd.concat([scored(**one) for one in changes], ignore_index=True)
    assert scorecard.headline(rows) == (
        "- **p:** of 4 published numbers, 2 are reproduced, 1 differs and 1 cannot be compared."
    )
    dots = gap_figure(rows).axes[0].collections
    gaps = {one.get_label(): one.get_offsets()[:, 0].round(6).tolist() for one in dots}
    assert gaps == {"reproduced": [0.2, 0.0], "differs": [-2.0]}

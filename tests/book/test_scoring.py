import numpy as np
import pandas as pd
import pytest

from latentscale.book import scorecard
from latentscale.book.published import load_published
from latentscale.book.scoring import count_within, score, tally


def scored(**changes):
    entry = {"entry": "e", "value": 1.0, "decimals": 2, "relation": "=", "note": "noted", "n": 9}
    entry |= {"mcse": 0.004, "published_mcse": 0.003}  # the tolerance is .005 + 3 * .005
    return score(pd.DataFrame([entry | changes]), paper="p", table="t")


@pytest.mark.parametrize(
    ("changes", "verdict"),
    [
        ({"ours": 1.019}, "reproduced"),
        ({"ours": 0.979}, "differs"),
        ({"ours": 1.06, "decimals": 1}, "reproduced"),
        ({"ours": 1.019, "published_mcse": 0.0}, "differs"),
        ({"ours": 0.2, "relation": "<"}, "reproduced"),
        ({"ours": 1.2, "relation": "<"}, "differs"),
        ({"ours": 1.2, "misprint": True}, "misprint"),
        ({"ours": 1.0, "misprint": True}, "reproduced"),
        ({"ours": np.nan}, "not comparable"),
        ({"ours": 1.0, "mcse": np.nan}, "not comparable"),
    ],
)
def test_verdicts_and_a_reason_for_each_that_is_not_reproduced(changes, verdict):
    rows = scored(**changes)
    assert rows["verdict"].item() == verdict
    assert bool(rows["reason"].item()) == (verdict != "reproduced")
    assert tally(rows)[verdict].item() == 1


def test_a_bound_counts_as_close_when_we_are_under_it():
    rows = pd.concat([scored(ours=0.5, relation="<"), scored(ours=0.5), scored(ours=np.nan)])
    assert count_within(rows, 0.02) == 1


def test_trailing_zeros_count_as_printed_decimals():
    table = load_published("bauer_sterba_2011_table4")
    assert 0.2 in table["value"].tolist()
    assert set(table["decimals"]) == {2}


def test_the_scorecard_counts_each_verdict_and_draws_each_gap_over_its_tolerance():
    changes = [{"ours": 1.01}, {"ours": 0.5, "relation": "<"}, {"ours": 0.9}, {"ours": np.nan}]
    rows = pd.concat([scored(**one) for one in changes], ignore_index=True)
    assert scorecard.headline(rows) == (
        "Of 4 published numbers, **2** are reproduced, **1** differ, **0** are misprints and "
        "**1** cannot be compared."
    )
    dots = scorecard.gap_figure(rows).axes[0].collections
    gaps = {one.get_label(): one.get_offsets()[:, 0].round(6).tolist() for one in dots}
    assert gaps == {"reproduced": [0.5, 0.0], "differs": [-5.0]}

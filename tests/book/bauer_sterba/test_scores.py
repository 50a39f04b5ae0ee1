import pytest
from pytest import approx

from latentscale.book.bauer_sterba import design
from latentscale.book.bauer_sterba.scores import scorecard_rows, scored_table


@pytest.fixture(scope="module")
def results(make_results, declared):
    return make_results(declared)


def means(results, table):
    return scored_table(results, table).query("statistic == 'mean'")


def test_the_params_file_declares_the_papers_design(declared):
    assert len(declared) == 396
    assert all(map(design.is_in_paper, declared))


def test_each_printed_entry_meets_its_own_conditions(results):
    rows = means(results, 3)
    assert rows["ours"].tolist() == approx(rows["published"].tolist())
    assert (rows["difference"].abs() <= rows["band"]).all()
    assert set(rows["n"]) == {12 * 2 * 4, 12 * 3 * 4}


def test_every_number_has_one_row_and_no_untested_reason(results):
    rows = scorecard_rows(results)
    assert rows["table"].value_counts(sort=False).tolist() == [6, 21, 42, 72, 72, 216, 216]
    assert not rows.duplicated(["table", "entry"]).any()
    assert rows.query("verdict == 'misprint'")["published"].tolist() == [264, 2.45]
    assert set(rows.query("verdict == 'differs'")["reason"]) == {"Unexplained."}


def test_an_entry_needs_all_of_its_conditions(make_results, declared):
    rows = scored_table(make_results(declared[1:]), 5)
    lacking = rows.query("verdict == 'not comparable'")
    assert len(lacking) == 6
    assert lacking[design.FACTORS[:3]].drop_duplicates().to_numpy().tolist() == [[25, 5, "small"]]


@pytest.mark.parametrize(
    "change", [{"gamma11": 0.0}, {"probabilities": [0.4, 0.6]}, {"link": "probit"}]
)
def test_other_population_values_are_not_the_papers(declared, change):
    assert not design.is_in_paper(declared[0] | change)

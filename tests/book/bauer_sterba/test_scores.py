import pytest
from pytest import approx

from latentscale.book.bauer_sterba import design
from latentscale.book.bauer_sterba.scores import agreement, scorecard_rows, scored_table


@pytest.fixture(scope="module")
def results(make_results, declared):
    return make_results(declared)


def means(results, table):
    return scored_table(results, table).query("statistic == 'mean'")


def test_the_params_file_declares_the_papers_design(results):
    assert len(results.conditions) == 396
    assert results.is_papers_design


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


def test_a_new_level_stays_out_of_the_comparison(make_results, declared):
    added = [c | {"cluster_size": 8} for c in declared if c["cluster_size"] == 5]
    rows = means(make_results(declared + added), 3)
    assert rows["ours"].tolist() == approx(rows["published"].tolist())


def test_a_changed_variance_is_not_compared_under_its_old_name(make_results, declared):
    changed = {"covariance": [[0.5, 0.03], [0.03, 0.36]]}
    edited = [c | changed if c["random_effect_size"] == "small" else c for c in declared]
    results = make_results(edited)
    for table in (2, 3):
        rows = scored_table(results, table)
        assert rows["ours"].isna().equals(rows["random_effect_size"] == "small")
    assert agreement(results, [1]) == (0, 0, 21)


def test_an_entry_needs_all_of_its_conditions(make_results, declared):
    rows = scored_table(make_results(declared[1:]), 5)
    lacking = rows.query("verdict == 'not comparable'")
    assert len(lacking) == 6
    assert lacking[design.FACTORS[:3]].drop_duplicates().to_numpy().tolist() == [[25, 5, "small"]]


@pytest.mark.parametrize("change", [{"gamma11": 0.0}, {"probabilities": [0.4, 0.6]}])
def test_other_population_values_are_not_the_papers(declared, change):
    assert not design.is_in_paper(declared[0] | change)

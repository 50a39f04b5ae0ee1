"""What a reader sees after editing the params file."""

import json
import re

import pandas as pd
import pytest

from latentscale.book.bauer_sterba import figures, printed, tables
from latentscale.book.bauer_sterba.explorer import explorer_html
from latentscale.book.findings import LINEAR, ML
from latentscale.book.yours import Yours
from latentscale.publishing.sources import copy_sources
from latentscale.simulation.bauer_sterba import FIXED_EFFECTS
from tweaks import edit


@pytest.fixture
def shown(monkeypatch):
    """The HTML or Markdown of each output that a chapter would display."""
    outputs = []
    monkeypatch.setattr(
        "latentscale.book.display.display", lambda output: outputs.append(output.data)
    )
    return outputs


@pytest.fixture
def tweaked(make_results, declared, tmp_path, monkeypatch):
    """The paper's whole design, and beside it a reader's with other numbers altogether."""
    copy_sources(tmp_path)
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "params" / "bauer_sterba.yml"
    edit(
        path,
        "  cluster_size: [5, 10, 20]",
        "  cluster_size: [5, 10, 13, 20]\n  gamma11: [1.0, 0.3]",
    )
    results, yours = make_results(declared), Yours("bauer_sterba")
    rows = pd.DataFrame(map(yours.levels, yours.conditions))
    numbers = results.summary.query("cluster_size == 5").drop(columns="cluster_size")
    vars(results)["your_summary"] = rows.merge(numbers).assign(mean=9.0)
    return results


@pytest.mark.parametrize("table", [3, 5])
def test_a_readers_conditions_stand_beside_the_published_table(
    make_results, declared, tweaked, shown, table
):
    untouched = make_results(declared)
    vars(untouched)["your_summary"] = pd.DataFrame()
    for results in (untouched, tweaked):
        printed.show_printed_table(results, table, "Subject")
    before, after = (re.findall(r"<td >([^–]*?)</td>", html) for html in shown)
    assert [cell for cell in after if not cell.startswith("9.00")] == before != after
    assert "yours: gamma11 = 0.3" in shown[1]


def test_table_7_keeps_its_published_rows(tweaked):
    table, note = tables.recommendation_table(tweaked)
    lines = set(table.index.get_level_values(-1))
    assert lines == {"ours", "published", "yours: gamma11 = 0.3"}
    assert "of the 13 published cells" in note


@pytest.mark.parametrize("estimators", [[LINEAR], [ML, "mine"]])
def test_tables_and_figures_survive_other_estimators(make_results, declared, shown, estimators):
    results = make_results(declared[:2], estimators=estimators)  # and binary outcomes only
    for table in range(1, 7):
        printed.show_printed_table(results, table, "Subject")
    assert sum(printed.NONE_COMPARABLE in output for output in shown) == 6
    assert tables.recommendation_table(results)[0].shape == (4, 4)
    assert len(figures.bias_by_shape(results.beside(figures.BY_SHAPE)).axes) == len(estimators)
    figure, _ = figures.mse_bars(results, FIXED_EFFECTS)
    assert (figure is None) == (estimators == [LINEAR])


def test_a_levels_name_stays_text_in_the_explorer(make_results, declared):
    name = "</script><b>$x"
    results = make_results([declared[0] | {"shape": name}])
    html = explorer_html(results, {(25, 5, "small", 2, name): "notebook.ipynb"})
    data = json.loads(re.search(r'application/json">(.*?)</script>', html)[1])
    assert data["conditions"][0]["levels"][-1] == name

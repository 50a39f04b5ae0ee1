"""What a reader sees after editing the params file."""

import json
import re
import subprocess
import sys

import pytest
import yaml

from latentscale.book.bauer_sterba import figures, printed, tables
from latentscale.book.bauer_sterba.explorer import explorer_html
from latentscale.book.findings import LINEAR, ML
from latentscale.publishing.sources import copy_sources
from latentscale.simulation.bauer_sterba import FIXED_EFFECTS


@pytest.fixture
def shown(monkeypatch):
    """The HTML or Markdown of each output that a chapter would display."""
    outputs = []
    monkeypatch.setattr(
        "latentscale.book.display.display", lambda output: outputs.append(output.data)
    )
    return outputs


def test_a_new_cluster_size_and_slope_variance_reach_the_built_page(tmp_path):
    copy_sources(tmp_path)
    path = tmp_path / "params" / "bauer_sterba.yml"
    params = yaml.safe_load(path.read_text(encoding="utf-8"))
    params["factors"]["cluster_size"].append(13)
    params["factors"]["random_effect_size"]["small"]["covariance"][1][1] = 0.36
    params["profiles"]["smoke"]["only"] |= {"cluster_size": 13, "shape": "bell"}
    path.write_text(yaml.safe_dump(params, sort_keys=False), encoding="utf-8")

    command = ["build", "--profile=smoke", "--workers=1", "--chapter=bauer_sterba/random-effects"]
    subprocess.run([sys.executable, "-m", "latentscale.cli", *command], cwd=tmp_path, check=True)

    page = (tmp_path / "_build/preview/html/bauer_sterba/random-effects.html").read_text("utf-8")
    table6 = page.partition("Table 6b.")[2]
    assert "Small variances: true SD 0.60" in table6
    assert re.search(r"<th[^>]*>25</th>\s*<th[^>]*>13</th>\s*<td[^>]*>\d\.\d\d \(", table6)
    assert printed.NONE_COMPARABLE in page
    assert "smoke profile" in page


def test_a_new_level_gets_its_own_table_and_leaves_the_comparison(make_results, declared, shown):
    added = [c | {"cluster_size": 13} for c in declared if c["cluster_size"] == 5]
    printed.show_printed_table(make_results(declared + added), 5, "Subject")
    beside_print, everything = shown
    assert ">published</th>" in beside_print
    assert ">13</th>" not in beside_print
    assert ">13</th>" in everything
    assert ">published</th>" not in everything


@pytest.mark.parametrize("estimators", [[LINEAR], [ML, "mine"]])
def test_tables_and_figures_survive_other_estimators(make_results, declared, shown, estimators):
    results = make_results(declared[:2], estimators=estimators)  # and binary outcomes only
    for table in range(1, 7):
        printed.show_printed_table(results, table, "Subject")
    assert sum(printed.NONE_COMPARABLE in output for output in shown) == 6
    assert tables.recommendation_table(results)[0].shape == (4, 4)
    assert len(figures.bias_by_shape(results)[0].axes) == len(estimators)
    figure, _ = figures.mse_lines(results, FIXED_EFFECTS)
    assert (figure is None) == (estimators == [LINEAR])


def test_a_levels_name_stays_text_in_the_explorer(make_results, declared):
    name = "</script><b>$x"
    results = make_results([declared[0] | {"shape": name}])
    html = explorer_html(results, {(25, 5, "small", 2, name): "notebook.ipynb"})
    data = json.loads(re.search(r'application/json">(.*?)</script>', html)[1])
    assert data["conditions"][0]["levels"][-1] == name

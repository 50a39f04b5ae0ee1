"""Files as R, SAS, Stata and web surveys really write them."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import latentscale as ls
from latentscale.errors import DataError

WORKSPACE = Path(__file__).parent / "files" / "workspace.RData"


def test_a_workspace_gives_its_data_frame_with_every_kind_of_label():
    data = ls.read_data(WORKSPACE)
    np.testing.assert_array_equal(data.trust, [1, 2, 3, np.nan, 4, np.nan])
    assert data.sex.fillna("").tolist() == ["f", "m", "f", "", "m", "f"]
    labels = {"trust": {1: "None", 4: "Full"}, "sex": {"f": "Female", "m": "Male"}}
    assert data.attrs["value_labels"] == labels
    assert data.attrs["variable_labels"] == {"trust": "Trust in others"}


@pytest.mark.parametrize("version", [5, 8])
def test_each_table_of_a_transport_file_is_read_by_name(tmp_path, version):
    tables = {"VISITS": {"Y": [1.0, 2, 3], "X": [4.0, 5, 6]}, "SITES": {"SIZE": [7.0, 8]}}
    file, parts = tmp_path / "trial.xpt", []
    for name, columns in tables.items():
        options = {"table_name": name, "file_format_version": version}
        pyreadstat.write_xport(pd.DataFrame(columns), file, **options)
        parts.append(file.read_bytes())
    file.write_bytes(parts[0] + parts[1][240:])  # the library's header comes once
    with pytest.raises(DataError, match="'VISITS', 'SITES'"):
        ls.read_data(file)
    for name, columns in tables.items():
        assert ls.read_data(file, sheet=name).to_dict("list") == columns


@pytest.mark.parametrize(
    ("suffix", "shown", "count", "expected"),
    [
        *((".xpt", own, 2, 2) for own in ("TIMEF.", "DATEGRP.", "TODAY.", "DATETIMEF.", "BEST12.")),
        (".xpt", "TIME8.", 2, pd.Timedelta(seconds=2)),
        (".xpt", "DATE9.", 2, pd.Timestamp("1960-01-03")),
        (".xpt", "YYMMDDN8.", 2, pd.Timestamp("1960-01-03")),
        (".xpt", "DATETIME20.3", 2, pd.Timestamp("1960-01-01 00:00:02")),
        (".dta", "%tm", 721, pd.Timestamp("2020-02-01")),
        (".dta", "%tmMon_CCYY", -1, pd.Timestamp("1959-12-01")),
        (".dta", "%tq", 241, pd.Timestamp("2020-04-01")),
        (".dta", "%th", 121, pd.Timestamp("2020-07-01")),
        (".dta", "%tw", 3122, pd.Timestamp("2020-01-15")),
        (".dta", "%ty", 2020, 2020),
    ],
)
def test_a_format_says_whether_a_number_is_a_time(tmp_path, suffix, shown, count, expected):
    write = pyreadstat.write_xport if suffix == ".xpt" else pyreadstat.write_dta
    data, file = pd.DataFrame({"A": [count, np.nan], "B": 1.0}), tmp_path / f"a{suffix}"
    write(data, file, variable_format={"A": shown})
    first, second = ls.read_data(file).A
    assert first == expected
    assert pd.isna(second)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
@pytest.mark.parametrize("boxes", [2, 12])
def test_surveymonkeys_second_heading_names_the_parts_of_a_question(tmp_path, suffix, boxes):
    pools = [f"Pool {at}" for at in range(boxes)]
    rows = [
        ["Respondent ID", "Collector ID", "How often?", "Age", "Where?", *[None] * (boxes - 1)],
        [None, None, "Response", "Open-Ended Response", *pools],
        *([1000 + at, 41, 1 + at % 5, 18 + at, *pools] for at in range(9)),
    ]
    file = tmp_path / f"a{suffix}"
    if suffix == ".csv":
        with file.open("w", encoding="utf-8", newline="") as lines:
            csv.writer(lines).writerows(rows)
    else:
        pd.DataFrame(rows).to_excel(file, header=False, index=False)
    data = ls.read_data(file)
    assert list(data)[2:] == ["How often?", "Age", *(f"Where?: {pool}" for pool in pools)]
    assert data.Age.tolist() == list(range(18, 27))

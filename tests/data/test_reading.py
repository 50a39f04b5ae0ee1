import csv

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

import latentscale as ls
from latentscale.errors import DataError

MODEL = "y ~ x + arm + (1 | school)"
SCALE = {1: "never", 2: "rarely", 3: "often", 4: "always"}


@pytest.fixture
def table(survey):
    """With a gap, awkward labels, and numbers that need more than three decimals."""
    data = survey.replace({"control": "NA", "drug": "None", "talk": "São Tomé; north, east"})
    return data.assign(x=data.x.mask(data.index == 3), m=data.m / 7 + 1500)


@pytest.fixture
def read(tmp_path):
    def from_text(text, **options):
        path = tmp_path / "data.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return ls.read_data(path, **options)

    return from_text


def text(data, **options):
    return data.to_csv(index=False, **{"lineterminator": "\n", **options})


@pytest.mark.parametrize(
    "save",
    [
        text,
        lambda data: text(data, sep=";", decimal=","),
        lambda data: text(data, sep=";"),
        lambda data: text(data, decimal=","),
        lambda data: text(data, sep="\t"),
        lambda data: text(data, sep="|", na_rep="."),
        lambda data: text(data, na_rep="NA"),
        lambda data: text(data, quoting=csv.QUOTE_ALL),
        lambda data: text(data, lineterminator="\r\n"),
        lambda data: text(data, lineterminator="\r"),
        lambda data: text(data, lineterminator=",\n"),
        lambda data: text(data, lineterminator="\n\n,,,,\n  \n"),
        lambda data: text(data, float_format="{:,.14f}".format),
        lambda data: text(data).rstrip(),
        lambda data: "\ufeff" + text(data),
        lambda data: "School survey\n\n" + text(data),
        lambda data: "School survey,,,,\n,,,,\n" + text(data),
        lambda data: "sep=;\n" + text(data, sep=";"),
        lambda data: text(data.rename(columns=" {} ".format)),
    ],
)
def test_text_files_as_people_save_them(read, table, save):
    pd.testing.assert_frame_equal(read(save(table)), table)


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.tsv", lambda data, path: data.to_csv(path, sep="\t")),
        ("a.xlsx", lambda data, path: data.to_excel(path, index=False, startrow=2, startcol=1)),
        ("text.xlsx", lambda data, path: data.map(str).to_excel(path, index=False)),
        ("a.parquet", lambda data, path: data.set_index("school").to_parquet(path)),
        ("A.SAV", pyreadstat.write_sav),
        ("a.dta", pyreadstat.write_dta),
    ],
)
def test_every_format_gives_the_same_fit(tmp_path, table, name, save):
    save(table, tmp_path / name)
    fit, expected = ls.fit(MODEL, ls.read_data(tmp_path / name)), ls.fit(MODEL, table)
    pd.testing.assert_series_equal(fit.params, expected.params)


@pytest.mark.parametrize(
    ("content", "cause", "option", "values"),
    [
        ("a;b\n1.234;x\n12.000;y\n", "'a'.*1.234.*decimal=", {"decimal": ","}, [1234, 12000]),
        ("a;b\n1,234;x\n2;y\n", "'a'.*1,234.*decimal=", {"decimal": ","}, [1.234, 2]),
        ('a,b\n"1,234",x\n2,y\n', "'a'.*1,234.*decimal=", {"decimal": "."}, [1234, 2]),
        ("a,b\né,1\n".encode("cp1252"), "encoding=", {"encoding": "cp1252"}, ["é"]),
        ("a\tb\né\t1\n".encode("utf-16"), "encoding=", {"encoding": "utf-16"}, ["é"]),
        ("Survey, 2024\na,b,c,d\n1,2,3,4\n", "skip_rows=1", {"skip_rows": 1}, [1]),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(read, content, cause, option, values):
    with pytest.raises(DataError, match=cause):
        read(content)
    assert read(content, **option)["a"].tolist() == values


def test_other_columns_settle_the_decimal_mark(read):
    assert read("a;b\n1.234;0,5\n").iloc[0].tolist() == [1234, 0.5]
    assert read("a;b\n1.234;0.5\n").iloc[0].tolist() == [1.234, 0.5]


@pytest.mark.parametrize(
    "identifiers",
    [["01", "1", "001"], ["1.1", "1.10", "1.2"], [str(10**20 + at) for at in range(3)]],
)
def test_identifiers_stay_distinct(read, identifiers):
    assert read("id,y\n" + "".join(f"{name},1\n" for name in identifiers))["id"].nunique() == 3


def test_a_bare_na_is_missing_where_r_has_quoted_all_text(read):
    data = read('"country","ok"\n"NA",TRUE\nNA,FALSE\n"SE",NA\n')
    assert data.country.isna().tolist() == [False, True, False]
    assert data.ok.tolist() == [True, False, pd.NA]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ("a,b,c\n1,2,3\n4,5\n", "3 column names, but 2 cells in data row 2"),
        ("a,b\n1,2,5\n3,4,5\n", "2 column names, but 3 cells"),
        ('a,b\n1,x\n2,"y\n3,z\n', "never closed"),
    ],
)
def test_a_damaged_text_file_is_explained(read, content, cause):
    with pytest.raises(DataError, match=cause):
        read(content)


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.sav", "a.dta", "a.xls", "a"])
def test_a_file_of_another_kind_is_explained(tmp_path, name):
    with pytest.raises(DataError, match="no file"):
        ls.read_data(tmp_path / name)
    (tmp_path / name).write_text("a,b\n1,2\n")
    with pytest.raises(DataError, match=f"Cannot .* {name}"):
        ls.read_data(tmp_path / name)


def test_an_option_of_another_format_is_refused(read):
    with pytest.raises(DataError, match="does not take the option 'sheet'"):
        read("a,b\n1,2\n", sheet="Wave 1")


def test_sheets_titles_and_merged_cells(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes only"])
    first = workbook.create_sheet("Wave 1")
    for row in (["Title"], ["school", "y"], ["north", 1], [None, 2], ["south", 3]):
        first.append(row)
    first.merge_cells("A1:B1")
    first.merge_cells("A3:A4")
    workbook.save(path := tmp_path / "a.xlsx")
    assert ls.read_data(path).school.tolist() == ["north", "north", "south"]

    workbook.copy_worksheet(first).title = "Wave 2"
    workbook.save(path)
    with pytest.raises(DataError, match=r"'Wave 1', 'Wave 2'.*sheet="):
        ls.read_data(path)
    assert len(ls.read_data(path, sheet="Wave 2")) == 3


@pytest.fixture(params=[".sav", ".dta"])
def labelled(request, tmp_path, survey):
    """Rows 0 and 1 have outcomes that the file declares missing; two regions share a label."""
    path = tmp_path / f"a{request.param}"
    data = survey.assign(region=survey.school % 3 + 1)
    regions = {1: "West", 2: "East", 3: "East"}
    if request.param == ".sav":
        data.loc[:1, "y"] = [7, 8]
        labels = {"y": SCALE | {7: "Refusal"}, "region": regions}
        declared = {"missing_ranges": {"y": [{"lo": 7, "hi": 9}]}}
        pyreadstat.write_sav(data, path, variable_value_labels=labels, **declared)
    else:
        data["y"] = ["a", "b", *data.y[2:].tolist()]
        labels = {"y": SCALE | {"a": "Refusal"}, "region": regions}
        declared = {"missing_user_values": {"y": ["a", "b"]}}
        pyreadstat.write_dta(data, path, variable_value_labels=labels, **declared)
    return path


def test_codes_keep_their_order_and_declared_missing_values_are_missing(labelled, survey):
    data, expected = ls.read_data(labelled), ls.fit(MODEL, survey[2:])
    assert data.attrs["value_labels"]["y"] == SCALE
    for fit in (
        ls.fit(MODEL, data),
        ls.fit(MODEL, data, order=list(SCALE.values())),
        ls.fit(MODEL, ls.read_data(labelled, labels=["y"])),
    ):
        np.testing.assert_allclose(fit.thresholds, expected.thresholds)
        assert not fit.design.empty_categories
        assert "rarely" in str(fit.summary())


def test_codes_that_share_a_label_stay_apart(labelled):
    fit = ls.fit("y ~ region", ls.read_data(labelled, labels=["region"]))
    assert list(fit.params.index) == ["region[T.East (2)]", "region[T.East (3)]"]


def test_value_labels_survive_a_subset_but_not_a_recoding(labelled):
    data = ls.read_data(labelled)
    design = ls.fit(MODEL, data[data.y < 4]).design
    assert design.empty_categories == (4,)
    assert design.category_labels[1] == "never"
    assert not ls.fit(MODEL, data.assign(y=5 - data.y)).design.category_labels

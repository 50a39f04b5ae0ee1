"""A cell keeps its type, and a row that is no person is no row, in every format."""

import datetime
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
import rdata
from openpyxl.worksheet.table import Table

import latentscale as ls
from file_formats import WRITERS, save
from latentscale.errors import DataError

FILES = Path(__file__).parent / "files"
MODEL = "y ~ x + arm + (1 | school)"


def rows_file(path, rows, **table):
    if path.suffix == ".csv":
        lines = (",".join("" if cell is None else str(cell) for cell in row) for row in rows)
        path.write_text("\n".join(lines), encoding="utf-8")
        return path
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(list(row))
    if table:
        book.active.add_table(Table(displayName="People", **table))
    book.save(path)
    return path


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_gives_the_clean_fit(survey, tmp_path, suffix):
    data = survey.assign(x=survey.x.mask(survey.index == 3))
    fit = ls.fit(MODEL, ls.read_data(save(data, tmp_path / f"a{suffix}")))
    pd.testing.assert_series_equal(fit.params, ls.fit(MODEL, data).params)


@pytest.mark.parametrize("formula", ["y ~ (1 | school)", "y ~ C(school)"])
@pytest.mark.parametrize("gap", [False, True])
@pytest.mark.parametrize("source", [".csv", ".parquet", ".xlsx", "arrow", "decimals"])
def test_long_identifiers_stay_distinct(survey, tmp_path, formula, gap, source):
    ids = (survey.school + 10**17).astype("Int64").mask(gap & (survey.index == 0))
    data = survey.assign(school=ids.astype("string") if source == ".xlsx" else ids)
    if source == "arrow":
        data = pa.Table.from_pandas(data).replace_schema_metadata()
    elif source == "decimals":
        data = ls.read_data(
            save(data.assign(school="7." + ids.astype("string")), tmp_path / "a.csv")
        )
    else:
        data = ls.read_data(save(data, tmp_path / f"a{source}"))
    assert ls.fit(formula, data).llf == pytest.approx(ls.fit(formula, survey[int(gap) :]).llf)


@pytest.mark.parametrize(("start", "dtype"), [(10**17, np.float64), (10**8, np.float32)])
def test_identifiers_that_floats_have_run_together_are_refused(survey, start, dtype):
    with pytest.raises(DataError, match=r"'school'.*run together"):
        ls.fit(MODEL, survey.assign(school=(survey.school * 3 + start).astype(dtype)))
    assert ls.fit(MODEL, survey.assign(school=survey.school * 1e7)).n_clusters["school"] == 20


@pytest.mark.parametrize("suffix", [".xlsx", ".csv"])
@pytest.mark.parametrize("error", ["#N/A", "#DIV/0!", "#REF!"])
def test_a_spreadsheets_errors_are_missing(survey, tmp_path, suffix, error):
    data = survey.astype({"x": object})
    data.loc[:4, "arm"], data.loc[5, "x"] = error, error
    assert ls.fit(MODEL, ls.read_data(save(data, tmp_path / f"a{suffix}"))).nobs == len(data) - 6


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".ods", ".parquet", ".sav", ".dta", ".xpt"])
@pytest.mark.parametrize("kind", [datetime.date, datetime.datetime])
def test_a_date_is_never_dummies_unasked(survey, tmp_path, suffix, kind):
    days = [kind(2020, 1, 1 + at % 5) for at in survey.index]
    data = ls.read_data(save(survey.assign(day=days), tmp_path / f"a{suffix}"))
    assert list(pd.to_datetime(data.day)) == list(pd.to_datetime(days))
    with pytest.raises(DataError, match="'day' holds dates"):
        ls.fit("y ~ day", data)
    assert len(ls.fit("y ~ C(day)", data).params) == 4


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%d.%m.%y", "%d%b%Y", "%B %d, %Y", "%Y-%m-%dT%H:%M"])
def test_nor_is_a_date_that_is_text(survey, form):
    days = pd.to_datetime(survey.school, unit="D").dt.strftime(form)
    with pytest.raises(DataError, match="'day' holds dates"):
        ls.fit("y ~ day", survey.assign(day=days))


@pytest.mark.parametrize(
    ("suffix", "shown", "good"), [(".sav", "DATETIME20", 1.37e10), (".dta", "%td", 2e4)]
)
def test_an_impossible_date_is_missing_and_blocks_nothing(tmp_path, suffix, shown, good):
    data = pd.DataFrame({"y": [1, 2], "visited": [7e12, good]})
    WRITERS[suffix](data, tmp_path / f"a{suffix}", variable_format={"visited": shown})
    assert ls.read_data(tmp_path / f"a{suffix}").visited.isna().tolist() == [True, False]


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_ticked_boxes_are_labels_and_say_nothing_of_the_decimal_mark(tmp_path, separator):
    data = pd.DataFrame({"pets": ["1", "1,2", "2,3"], "income": ["43,113", "950", "7,200"]})
    data.to_csv(path := tmp_path / "a.csv", sep=separator, index=False)
    with pytest.raises(DataError, match=r"'income'.*decimal="):
        ls.read_data(path)
    assert ls.read_data(path, decimal=".").to_dict("list") == {
        "pets": ["1", "1,2", "2,3"],
        "income": [43113, 950, 7200],
    }


def test_half_marks_are_decimals(tmp_path):
    (path := tmp_path / "a.csv").write_text("grade;y\n1;0\n1,5;1\n2,5;0\n")
    assert ls.read_data(path).grade.tolist() == [1, 1.5, 2.5]


@pytest.mark.parametrize("late", ["NA", " 7 ", "1 234", "+3", "2.5", "x"])
def test_a_cell_far_down_a_column_reads_as_it_would_at_the_top(tmp_path, late):
    cells = [str(at % 50) for at in range(12_000)]
    first, last = (
        ls.read_data(rows_file(tmp_path / "a.csv", [["a", "b"], *([cell, 1] for cell in column)])).a
        for column in ([late, *cells], [*cells, late])
    )
    assert (first.dtype, str(first.iloc[0])) == (last.dtype, str(last.iloc[-1]))


@pytest.fixture
def people():
    rng = np.random.default_rng(0)
    return [[at, *rng.normal(50, 5, 2).round(1).tolist()] for at in range(1, 31)]


@pytest.mark.parametrize("suffix", [".xlsx", ".csv"])
@pytest.mark.parametrize(
    "below",
    [
        lambda sums: [["Total", *sums]],
        lambda sums: [["Yhteensä", *sums]],
        lambda sums: [[None, sums[0], None]],
        lambda sums: [["Sum", *sums], ["Mean", 50.1, 49.9], ["SD", 4.1, 5.2]],
        lambda sums: [[], ["Source: our own survey"], ["Provisional", None, None]],
        lambda sums: [["Total", *sums], [], ["Note: scores are rounded"]],
    ],
)
def test_totals_and_notes_under_a_table_are_not_data(tmp_path, people, suffix, below):
    rows = [["id", "score", "hours"], *people, *below(np.sum(people, axis=0)[1:].round(1).tolist())]
    data = ls.read_data(rows_file(tmp_path / f"a{suffix}", rows))
    assert data.astype(float).to_numpy().tolist() == people


def test_a_declared_totals_row_is_not_data_whatever_it_holds(tmp_path, people):
    rows = [["id", "score", "hours"], *people, [30, 50.2, 61.0]]
    for totals, expected in ((1, people), (0, rows[1:])):
        path = rows_file(tmp_path / "a.xlsx", rows, ref=f"A1:C{31 + totals}", totalsRowCount=totals)
        assert ls.read_data(path).to_numpy().tolist() == expected


@pytest.mark.parametrize("last", [["Average", 2], ["Poor", None], ["Good", 3], ["SD", 1]])
def test_a_last_person_is_not_taken_for_a_total(tmp_path, last):
    rows = [["rating", "n"], ["Average", 1], ["Poor", 1], ["Good", 1], ["Poor", 0], last]
    assert len(ls.read_data(rows_file(tmp_path / "a.csv", rows))) == 5


def test_a_short_row_of_words_within_the_table_is_still_refused(tmp_path):
    with pytest.raises(DataError, match="1 cells in data row 2"):
        ls.read_data(rows_file(tmp_path / "a.csv", [["a", "b"], [1, 2], ["Wave two"], [3, 4]]))


@pytest.mark.parametrize(("suffix", "extra"), [(".csv", 2), (".xlsx", 2), (".xlsx", 1)])
def test_a_qualtrics_export_is_read_as_it_is(tmp_path, suffix, extra):
    answers = pd.DataFrame({"ResponseId": ["R_1", "R_2"], "Q1": [1, 5], "Q2": [30.5, 41.0]})
    headings = [["Response ID", "How often,\nif ever?", "Age"], ['{"ImportId":"QID1"}'] * 3]
    export = pd.concat([pd.DataFrame(headings[:extra], columns=answers.columns), answers])
    pd.testing.assert_frame_equal(ls.read_data(save(export, tmp_path / f"a{suffix}")), answers)


def test_strict_ooxml_opens(survey, tmp_path):
    plain, old = save(survey, tmp_path / "a.xlsx"), b"schemas.openxmlformats.org"
    with zipfile.ZipFile(plain) as given, zipfile.ZipFile(tmp_path / "b.xlsx", "w") as strict:
        for name in given.namelist():
            part = given.read(name)
            for kind, end in ((b"spreadsheetml", b"main"), (b"officeDocument", b"relationships")):
                new = b"/".join([b"purl.oclc.org/ooxml", kind, end])
                part = part.replace(b"/".join([old, kind, b"2006", end]), new)
            strict.writestr(name, part)
    pd.testing.assert_frame_equal(ls.read_data(tmp_path / "b.xlsx"), survey)


def test_the_encoding_of_an_old_stata_file(tmp_path):
    label, path = "a “quoted” word", tmp_path / "a.dta"
    room = "x" * len(label.encode())
    data = pd.DataFrame({"y": [1, 2], "town": ["Åre", "Ume"]})
    data.to_stata(path, version=114)
    assert ls.read_data(path, encoding="latin-1").town.tolist() == ["Åre", "Ume"]
    data[["y"]].to_stata(path, version=114, value_labels={"y": {1: room}})
    path.write_bytes(path.read_bytes().replace(room.encode(), label.encode()))
    with pytest.raises(DataError, match="encoding='utf-8'"):
        ls.read_data(path)
    assert ls.read_data(path, encoding="utf-8").attrs["value_labels"]["y"] == {1: label}


@pytest.mark.parametrize("name", ["columns.rds", "columns.sas7bdat"])
def test_files_that_r_wrote(name):
    data = ls.read_data(FILES / name)
    np.testing.assert_array_equal(data.x, [0.5, 1.5, np.nan, 2, 3, 4.25])
    assert data.day[1] == pd.Timestamp("2020-01-06") and pd.isna(data.day[5])
    assert data["at"][1] == pd.Timestamp("2020-01-05 10:30:01")
    assert data.s[[0, 2]].tolist() == ["NA", "é"]


def test_the_classes_of_rs_columns():
    data = ls.read_data(FILES / "columns.rds")
    assert data.y.cat.ordered and list(data.y.cat.categories) == ["low", "mid", "high"]
    assert data.id[:2].tolist() == [10**17 + 1, 10**17 + 2]
    assert data.isna().sum()[["y", "k", "b", "s", "z", "id", "often"]].tolist() == [
        1,
        1,
        1,
        1,
        0,
        1,
        3,
    ]
    settled = {one["label"]: one["status"] for one in data.attrs["non_answers"]}
    assert settled == {"Don't know": "labelled missing", "Refused": "declared missing"}


def test_an_r_file_with_several_tables_or_none(tmp_path):
    tables = {"a": pd.DataFrame({"x": [1.0]}), "b": pd.DataFrame({"x": [2.0]})}
    rdata.write_rda(path := tmp_path / "a.rda", tables)
    with pytest.raises(DataError, match=r"'a', 'b'.*sheet="):
        ls.read_data(path)
    assert ls.read_data(path, sheet="b").x.tolist() == [2]
    rdata.write_rds(path := tmp_path / "a.rds", np.ones(3))
    with pytest.raises(DataError, match="no data frame"):
        ls.read_data(path)

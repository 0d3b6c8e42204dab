import numpy as np
import pandas as pd
import pytest

from optiforge import InputError, OptiforgeWarning, Study, read_table, write_table
from optiforge.tables import holds_only_plan, match, settings
from optiforge.tables.columns import find

STUDY = Study(
    factors={"T": {"low": 0, "high": 9, "step": 1, "column": "Melt temp"}, "m": {"levels": ["PA 6", "NA"]}},
    responses={"y": {"possible": [0, 20], "std_column": "sd"}, "n": {"kind": "count"}},
)
HEADER = "Trial 7\n\nMELT_TEMP,m,y,sd,n,Status\n"


@pytest.fixture
def file(tmp_path):
    def file(text):
        (tmp_path / "runs.csv").write_text(text)
        return tmp_path / "runs.csv"

    return file


def test_done_pending_and_failed_runs(file):
    runs = match(STUDY, file(HEADER + "1,pa6,2,.1,,ok\n12.5,NA,,,3,\n\n3,NA,n/a,,,bad\n4,NA,short shot,,-1,FAILED.\n"))
    assert runs.X.tolist() == [[1, 0], [12.5, 1], [3, 1], [4, 1]]
    np.testing.assert_equal(runs.y, {"y": [2, np.nan, np.nan, np.nan], "n": [np.nan, 3, np.nan, np.nan]})
    assert runs.scatter["y"][0] == 0.1
    assert runs.pending.tolist() == [False, False, True, False]
    assert runs.failed.tolist() == [False, False, False, True]
    assert runs.column("status")[0] == "ok"


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (",NA,1,1,1", "'MELT_TEMP': the cell has no value"),
        ("1,,1,1,1", "'m': the cell has no value"),
        ("hot,NA,1,1,1", "'MELT_TEMP': 'hot' is not a number"),
        ("1,PA 66,1,1,1", "'m': unknown m level 'PA 66'; did you mean 'PA 6'"),
        ("1,NA,21,1,1", "'y': 21 is outside the possible range 0 to 20"),
        ("1,NA,inf,1,1", "'y': inf is not finite"),
        ("1,NA,1,-1,1", "'sd': -1 is negative"),
        ("1,NA,1,1,1.5", "'n': 1.5 is not a whole number"),
    ],
)
def test_a_wrong_cell_is_named_as_the_spreadsheet_shows_it(file, row, message):
    with pytest.raises(InputError, match=f"runs.csv, row 6, column {message}"):
        match(STUDY, read_table(file(f"{HEADER}1,NA,1,1,1\n\n{row}\n")))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Melt tmp,m,y,sd,n\n", "no column 'Melt temp'; did you mean 'Melt tmp'"),
        ("T,m,y,y,sd,n\n", "2 columns named 'y'"),
        ("run,T,m,y,sd,n\n1,1,NA,1,1,1\nMean,1,NA,1,1,1\n", "row 3.*not a run"),
        ("T,m,y (min),y (max),sd,n\n", r"choose one of \['y \(min\)', 'y \(max\)'\]"),
        ("T,m,y,sd,n\n1,NA,1,1,1\nTotal,,1,1,1\n", "row 3.*not a run"),
        ("T,m,y (std),sd,n\n", "no column 'y'"),
        ("run,T,m,y,sd,n\nA,1,NA,1,1,1\nDay 2\nB,1,NA,99,1,1\n", "row 4.*outside"),
    ],
)
def test_a_wrong_layout(file, text, message):
    with pytest.raises(InputError, match=message):
        match(STUDY, file(text))


def test_a_filtered_table_is_not_given_the_wrong_row_number(file):
    table = read_table(file(HEADER + "1,NA,1,1,1\n1,NA,1,1,1\n1,NA,99,1,1\n"))
    with pytest.raises(InputError, match="row with index 2"):
        match(STUDY, table[1:])


def test_headers_that_differ_in_case_serve_different_factors():
    study = Study(factors={"T": {"low": 0, "high": 9}, "t": {"low": 0, "high": 9}})
    assert settings(study, {"t": 1, "T": 2}).tolist() == [[2, 1]]
    with pytest.raises(InputError, match="only the column 'T'"):
        settings(study, {"T": 2})


@pytest.mark.parametrize(
    ("keys", "cells", "expected"),
    [
        ({"levels": ["01", "1"]}, ["1", "01"], [1, 0]),
        ({"levels": ["01", "02"]}, [2, 1.0], [1, 0]),
        ({"levels": ["a", "A"]}, ["A", "a"], [1, 0]),
        ({"levels": [True, False]}, [False, "TRUE"], [1, 0]),
        ({"levels": [7, 2.5], "categorical": True}, ["2,5", 7.0], [1, 0]),
    ],
)
def test_levels_that_look_like_something_else(keys, cells, expected):
    assert settings(Study(factors={"m": keys}), {"m": cells})[:, 0].tolist() == expected


def test_a_number_that_may_be_either_of_two_levels():
    with pytest.raises(InputError, match="any of the levels"):
        settings(Study(factors={"m": {"levels": ["1.1", "1.10"]}}), {"m": 1.1})


def test_numbers_as_text():
    assert settings(STUDY, {"T": ["1,5", "2.5", 3], "m": "NA"})[:, 0].tolist() == [1.5, 2.5, 3]
    with pytest.raises(InputError, match=r"may mean 1234 or 1\.234"):
        settings(STUDY, {"T": "1,234", "m": "NA"})


def test_classes_take_the_spelling_of_the_target():
    study = Study(factors={"x": {"low": 0, "high": 9}}, responses={"q": {"kind": "class", "target": "Pass"}})
    runs = match(study, pd.DataFrame({"x": range(5), "q": ["pass ", "flash", "FLASH", None, "NA"]}))
    assert runs.y["q"].tolist() == ["Pass", "flash", "flash", None, "NA"]


POINT = {"T": 2.5, "m": "NA"}


@pytest.mark.parametrize("points", [POINT, [POINT], pd.Series(POINT), pd.DataFrame([POINT]), POINT | {"T": [2.5]}])
def test_every_form_of_points(points):
    assert settings(STUDY, points).tolist() == [[2.5, 1]]


@pytest.mark.parametrize("points", [[1, 2], np.ones((2, 2)), {"T": [1, 2], "m": ["NA"]}, {"T": [[1]], "m": "NA"}])
def test_points_without_a_clear_shape(points):
    with pytest.raises(InputError):
        settings(STUDY, points)


def one_factor(unit="", **keys):
    return Study(factors={"melt_temp": {"low": 800, "high": 1600, "unit": unit}}, responses={"y": {}}, **keys)


@pytest.mark.parametrize(
    ("header", "unit"),
    [
        ("Melt temp [°C]", ""),
        ("MELT-TEMP (degC)", "°C"),
        ("Melt temp / ℃", "C"),
        ("Melt temp in cm3/s", "cm³/s"),
        ("Melt temp [N/mm²]", "MPa"),
        ("Melt temp [U/min]", "rpm"),
        ("Melt temp [-]", "mm"),
        ("P3 - melt_temp [m s^-1]", "m/s"),
    ],
)
def test_a_unit_in_the_header(header, unit):
    assert settings(one_factor(unit), {header: 900}).tolist() == [[900]]


@pytest.mark.parametrize(("found", "unit"), [("°F", "°C"), ("K", "°C"), ("bar", "MPa"), ("mPa", "MPa"), ("%", "ppm")])
@pytest.mark.parametrize("header", ["Melt temp [{}],y", "melt_temp,y\n{},g"])
def test_a_unit_that_contradicts_the_study(tmp_path, header, found, unit):
    (tmp_path / "a.csv").write_text(f"{header.format(found)}\n900,1\n", encoding="utf-8")
    with pytest.raises(InputError, match=f"is in {found}, but the study has 'melt_temp' in {unit}"):
        match(one_factor(unit), tmp_path / "a.csv")


def test_the_unit_decides_between_columns_and_an_unknown_one_is_pointed_out():
    assert settings(one_factor("K"), {"Melt temp [°C]": 627, "Melt temp [K]": 900}).tolist() == [[900]]
    with pytest.warns(OptiforgeWarning, match="is in Skt"):
        settings(one_factor("mm"), {"Melt temp [Skt]": 900})


def test_a_doubt_counts_only_in_a_column_that_is_used(file):
    assert match(one_factor(), file('melt_temp,y,count\n900,2,"1,234"\n')).y["y"].tolist() == [2]
    path = file("melt_temp;y\n900;0,5\n1.200;2\n")
    with pytest.raises(InputError, match=r"row 3, column 'melt_temp': '1\.200' may mean"):
        match(one_factor(), path)
    assert match(one_factor(data=path, decimal=",")).X[:, 0].tolist() == [900, 1200]


def test_the_range_of_a_factor_gives_thousands_away(file):
    with pytest.raises(InputError, match=r"'1\.200' may mean"):
        match(one_factor(), file("melt_temp;y\n1.200;1\n1.400;2\n"))


def test_thousands_in_a_workbook_that_stores_its_numbers_as_text(tmp_path):
    write_table(pd.DataFrame({"melt_temp": ["1.200", "950"], "y": [1, 2]}), path := tmp_path / "a.xlsx")
    with pytest.raises(InputError, match=r"row 2, column 'melt_temp': '1\.200' may mean"):
        match(one_factor(), path)
    assert match(one_factor(data=path, decimal=",")).X[:, 0].tolist() == [1200, 950]


def ordered(cells, **keys):
    table = pd.DataFrame({"melt_temp": 900, "y": 1} | cells)
    return np.argsort(match(one_factor(order="when", **keys), table).column("when").to_numpy(), kind="stable").tolist()


@pytest.mark.parametrize(
    "form",
    [
        "%d.%m.%Y %H:%M",
        "%m/%d/%y %I:%M:%S %p",
        "%d/%m/%Y %H:%M",
        "%Y-%m-%dT%H:%M:%SZ",
        "%d-%b-%y %H:%M",
        "%b %d, %Y %H:%M",
    ],
)
def test_dates_sort_by_time(form):
    minutes = np.random.default_rng(0).permutation(200) * 997
    times = pd.Timestamp("2023-11-20") + pd.to_timedelta(minutes, unit="min")
    assert ordered({"when": times.strftime(form)}) == np.argsort(minutes).tolist()


def test_a_date_and_a_time_in_two_columns():
    days, times = ["01.11.2021", "05.10.2021", "05.10.2021"], ["7:00", "10:30", "9:15"]
    assert ordered({"when": days, "Time": times}) == ordered({"Datum": days, "when": times}) == [2, 1, 0]
    assert ordered({"when": days, "Cycle time": times}) == [1, 2, 0]
    assert ordered({"when": ["23:10", "23:50", "0:30"]}) == [0, 1, 2]


def test_day_and_month():
    cells = {"when": ["01/02/2024", "02/01/2024"]}
    with pytest.raises(InputError, match=r"2024-02-01 or 2024-01-02.*--dates"):
        ordered(cells)
    assert [ordered(cells, dates=dates) for dates in ("day-first", "month-first")] == [[1, 0], [0, 1]]
    with pytest.warns(OptiforgeWarning, match="the same either way"):
        assert ordered({"when": ["03/02/2024", "01/02/2024"]}) == [1, 0]
    with pytest.raises(InputError, match=r"'31\.02\.2024' is no valid date"):
        ordered({"when": ["13.02.2024", "31.02.2024"]})


def test_the_columns_of_minitab(file):
    table = read_table(file("\tC1\tC2\tC3\tC4-T\n\tRunOrder\tBlocks\tWP\tm\n1\t2\t1\t1\tNA\n2\t1\t2\t2\tB\n"))
    assert [find(table, name).name for name in ("order", "block", "whole_plot")] == ["RunOrder", "Blocks", "WP"]
    assert find(table.drop(columns="RunOrder"), "whole_plot") is None
    assert find(match(Study(factors={"Blocks": {"levels": [1, 2]}}), table).table, "block") is None


def test_marks_for_missing_among_classes():
    study = Study(factors={"x": {"low": 0, "high": 9}}, responses={"q": {"kind": "class"}})
    assert match(study, {"x": range(4), "q": ["---", "n/a", "NA", "-"]}).y["q"].tolist() == [None, None, "NA", "-"]


@pytest.mark.parametrize(
    "text", ["{}# 5.2 g\n", "{}weighed later\n", "Trial\n{}", "{}\nrun,y\n1,2\n", "{}\nx,y\n", "{0}{0}", "{}#2,900,5\n"]
)
def test_a_plan_with_anything_that_was_left_out_is_not_blank(file, text):
    plan = "run,melt_temp,y\n1,900,\n"
    assert holds_only_plan(file(plan), one_factor())
    assert not holds_only_plan(file(text.format(plan)), one_factor())


LINE = Study(factors={"a": {"low": 1, "high": 3}}, responses={"y": {}})


@pytest.mark.parametrize("summary", ["Std dev,,1,1", "Max,,3,5", "USL,,3,9", "Ø,,2,4", ",Mean,2,4"])
def test_a_row_of_statistics_is_no_run(file, summary):
    with pytest.raises(InputError, match=r"row 5.*sums up other rows"):
        match(LINE, file(f"id,run,a,y\n1,1,2,3\n2,2,3,4\n3,3,1,5\n{summary}\n"))


def test_min_and_max_may_name_runs(file):
    runs = match(LINE, file("run,a,y,shown\nmin,1,3,mean\nnominal,2,4,mean\nmax,3,5,mean\n"))
    assert runs.y["y"].tolist() == [3, 4, 5]


def test_a_response_of_hundreds_and_what_may_be_thousands_is_refused(file):
    with pytest.raises(InputError, match=r"'1,500' may mean 1500 or 1\.5"):
        match(LINE, file("a;y\n1;1,500\n2;980\n"))


@pytest.mark.parametrize(
    "text",
    [
        "m,a,y\nPP,1,980\nPA 6,2,1320\n\nChecked by QA\n",
        "m      a      y\nPP     1    980\nPA 6   2   1320\n\nChecked in March 2024\n",
        "   m     a    F max\n        mm        N\n  PP     1      980\nPA 6     2    1 320\n",
    ],
)
def test_closing_notes_and_spaces_in_thousands(file, text):
    assert read_table(file(text)).to_numpy().tolist() == [["PP", 1, 980], ["PA 6", 2, 1320]]


def test_an_empty_file_logs_nothing(file, caplog):
    with pytest.raises(InputError, match="is empty"):
        read_table(file(""))
    assert not caplog.records


@pytest.mark.parametrize("value", [{0: 1.0}, {1, 2}, [[1], [1, 2]], np.eye(2)])
def test_settings_by_name_are_single_values_or_flat_lists(value):
    study = Study(factors={"a": {"low": 0, "high": 1}})
    assert settings(study, {"a": np.array(0.5)}).tolist() == [[0.5]]
    with pytest.raises(InputError, match="flat list"):
        settings(study, {"a": value})

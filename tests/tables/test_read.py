import numpy as np
import pandas as pd
import pytest
import xlsxwriter

from optiforge import InputError, OptiforgeWarning, read_table

PLAIN = "T [°C],material,width\n210.5,NA,19.615\n-220,PA6 GF,\n"
EXPECTED = pd.DataFrame({"T [°C]": [210.5, -220], "material": ["NA", "PA6 GF"], "width": [19.615, np.nan]})
GERMAN = PLAIN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", **options):
        (tmp_path / "runs.csv").write_bytes(text.encode(encoding))
        return read_table(tmp_path / "runs.csv", **options)

    return read


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for i, row in enumerate(rows):
                sheet.write_row(i, 0, row)
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings(read, encoding):
    pd.testing.assert_frame_equal(read(PLAIN, encoding), EXPECTED)


@pytest.mark.parametrize(
    "text",
    [
        GERMAN,
        "sep=;\n" + GERMAN,
        "Trial 4, cavity 2, night shift, Monday\nOperator:;A\n\n" + GERMAN,
        GERMAN.replace(";", "\t"),
        PLAIN.replace(",", ";"),
        PLAIN.replace(",", " , "),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace("\n", ",,\r\n,,,,\r\n"),
        "".join(f",{line}\n" for line in PLAIN.splitlines()),
        PLAIN.replace("-", "−"),
        PLAIN.replace("GF,", "GF"),
        PLAIN.replace("\n-", "\nT [°C],material,width\n-"),
        PLAIN.replace("210.5", '"210,5"').replace("19.615", '"19,615"'),
        *(PLAIN.replace("GF,", f"GF,{marker}") for marker in ("---", "n/a", "NA", "#N/A", "*")),
    ],
)
def test_everyday_forms(read, text):
    pd.testing.assert_frame_equal(read(text), EXPECTED)


@pytest.mark.parametrize(
    ("text", "decimal", "expected"),
    [
        ('p\n"1,234"\n950', ".", [1234, 950]),
        ('p\n"1,234"\n950', ",", [1.234, 950]),
        ('p\n"1,234"\n950.5', None, [1234, 950.5]),
        ("p;q\n1.234,5;1\n1.000;2", None, [1234.5, 1000]),
        ("p;q\n1 234,5;1\n2;2", None, [1234.5, 2]),
        ("p;q\n1,234;1\n1,3E-2;2", None, [1.234, 0.013]),
        ("p;q\n1.328;1\n1.310;2", None, [1.328, 1.31]),
        ("p\n1,5\n2,25", None, [1.5, 2.25]),
        ("p\n01\n1", None, ["01", "1"]),
        ("p\nNA\nNone", None, ["NA", "None"]),
        ("p\n1_0\n2", None, ["1_0", "2"]),
    ],
)
def test_numbers_and_labels(read, text, decimal, expected):
    assert read(text, decimal=decimal)["p"].tolist() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('p,q\n\n950,1\n"1,234",2', "runs.csv, row 4, column 'p': '1,234' may mean 1234 or 1.234.*--decimal"),
        ("p;q\n1.234;0,5", "'1.234' may mean"),
        ("p;q\n1.050;1\n950;2", "'1.050' may mean"),
        ("p,q\n1,5,2,5", "row 2 has 4 cells"),
        ('p,q\n1,"2\n3,4\n', "row 2.*quotation mark"),
        ("p,q\n1,2\n\np,q,r\n3,4,5", "row 4: the header changes, as in 'r'.*--part"),
        ("p,q,r,s\n1,2,3,4\n\nx,y\n5,6", "row 4: the header changes"),
        ("p,q\n1,2\nx,y\n5,6", "row 3: the header changes"),
        ("p,q\nmm,g\n1,2\np,q\ncm,g\n3,4", "row 4: the header changes, as in 'p'"),
        ("p,q\nmm,g\n1,2\ncm,g\n3,4", "row 4: the units change"),
        ("1,2\np,q\n3,4", "row 1 holds numbers, but the header seems to be row 2"),
        ("p\tq\n1.050\t1\n950\t2", "'1.050' may mean"),
        ("T P y\n200 10 1.5\n210 120\n22 3 4", "row 3: the cells are parted by spaces"),
        ("1,2\n3,4", "row 1: expected headers"),
        ("\n \n", "is empty"),
        ("PK\0\0", "not a text file"),
    ],
)
def test_what_is_unclear_is_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_workbook_with_a_title_and_a_number_typed_as_text(tmp_path):
    rows = [["Trial"], [], ["", *EXPECTED], ["", "210,5", "NA", 19.615], ["", -220, "PA6 GF", "---"]]
    pd.testing.assert_frame_equal(read_table(workbook(tmp_path / "a.xlsx", empty=[], runs=rows)), EXPECTED)


def test_several_sheets_need_a_choice(tmp_path):
    path = workbook(tmp_path / "a.xlsx", old=[["a", "b"], [1, 2]], new=[["a", "b"], [3, 4]])
    assert read_table(path, sheet="new")["a"].tolist() == [3]
    with pytest.raises(InputError, match="'old', 'new'; choose one"):
        read_table(path)
    with pytest.raises(InputError, match="did you mean 'new'"):
        read_table(path, sheet="News")


def test_a_spreadsheet_error_is_not_a_blank(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["y", 1])
        sheet.write_formula(2, 0, "=1/0", None, "#DIV/0!")
    assert read_table(tmp_path / "a.xlsx")["y"].tolist() == ["1", "#DIV/0!"]


@pytest.mark.parametrize("name", ["a.xlsx", "a.xls", "a.json", "a.pdf"])
def test_a_file_that_is_not_what_its_name_says(tmp_path, name):
    (tmp_path / name).write_text("a,b\n1,2\n")
    with pytest.raises(InputError, match=name):
        read_table(tmp_path / name)


def test_public_tables_read_as_in_pandas(reference_data):
    paths = [*reference_data.glob("tables/*.csv"), *reference_data.glob("doe/*.csv")]
    assert paths
    for path in paths:
        pd.testing.assert_frame_equal(read_table(path), pd.read_csv(path), check_dtype=False)
    german = reference_data / "messy" / "molding_cap_doe_de.csv"
    expected = pd.read_csv(german, sep=";", decimal=",", na_values="---").iloc[:, :11]
    pd.testing.assert_frame_equal(read_table(german).iloc[:, :11], expected, check_dtype=False)


@pytest.mark.parametrize(
    "text",
    [
        "T P y\n200 10 1.5\n210 120 12\nEnd of list",
        "Trial 4 of 2024\n# T P y\n2.0e+02 1.0e+01 1.5\n2.1e+02 1.2e+02 12",
        "T\t\tP\ty\n200\t10\t\t1.5\n210\t120\t12",
        "```\n| T | P | y |\n|---|:--:|---|\n| 200 | 10 | 1.5 |\n| 210 | 120 | 12 |\n```",
        "C1;C2;C3;C4\nT;P;y;\n200;10;1,5;\n210;120;12;",
        "Settings,,Results\nT,P,y\n°C,bar,-\n200,10,1.5\n210,120,12",
        "Operator:,A\nLimits:,1,2\nT,P,y\n200,10,1.5\nDay 2\n#205,1,1\n210,120,12\n\nExported:,2024-01-01",
        "T,P,y\n200,10,1.5\n\nY,t,P\n12,210,120",
    ],
)
def test_layouts(read, text):
    assert read(text).to_dict("list") == {"T": [200, 210], "P": [10, 120], "y": [1.5, 12]}


def test_merged_cells_in_a_header(read):
    table = read("Run,T,Width,,Length,\n,,mean,std,mean,std\n,°C,mm,mm,cm,cm\n1,2,3,4,5,6\n")
    assert list(table) == ["Run", "T", "Width mean", "Width std", "Length mean", "Length std"]
    assert list(table.attrs["units"].values()) == ["°C", "mm", "mm", "cm", "cm"]


@pytest.mark.parametrize("first", ["-,-,", "low,low,n/a", "#1,+,2", "low,,", "R1,m,broken"])
def test_an_odd_first_run_is_no_header_and_no_comment(read, first):
    assert len(read(f"A,B,y\n{first}\n+,-,2\n-,+,3\nlow,low,4\n")) == 4


def test_the_parts_of_a_file(read):
    text = "p,q\n1,2\n\nq,r\n3,4\n"
    assert read(text, part=2).to_dict("list") == {"q": [3], "r": [4]}
    np.testing.assert_equal(read(text, part="all").to_numpy(), [[1, 2, np.nan], [np.nan, 3, 4]])
    with pytest.raises(InputError, match="no part 3"):
        read(text, part=3)
    with pytest.raises(InputError, match="changes from 'mm' to 'cm'"):
        read("p,q\nmm,g\n1,2\np,q\ncm,g\n3,4", part="all")


def test_the_line_that_says_how_it_was_read(read):
    assert read("Trial\n\nT;y\n°C;mm\n1;2,5\n# dried\n2;---\n").attrs["reading"].partition("runs.csv: ")[2] == (
        "2 rows, 2 columns; semicolons; decimal commas; '---' as blank; header in row 3; units in row 4; "
        "titles or notes in rows 1, 6 left out."
    )


def test_design_points_that_were_invalidated(read):
    start = "# ,P1 - h [mm],P2 - Stress, top [MPa]\nName,P1,P2\nDP 0,1,2\n"
    note = "# A non parametric change occurred and invalidated design point results.\n"
    with pytest.warns(OptiforgeWarning, match="above row 5.*--part all"):
        table = read(f"{start}{note}DP 0,1,3\n")
    assert table.to_dict("list") == {"Name": ["DP 0"], "h": [1], "Stress, top": [3]}
    assert table.attrs["units"] == {"h": "mm", "Stress, top": "MPa"}
    with pytest.raises(InputError, match="all of its results"):
        read(start + note)


def test_files_from_workbench_and_a_test_machine(reference_data):
    folder = reference_data / "messy"
    with pytest.warns(OptiforgeWarning, match="those 82 are left out"):
        log = read_table(folder / "ansys_DesignPointLog.csv")
    assert len(read_table(folder / "ansys_DesignPointLog.csv", part="all")) == 651
    export, tensile = map(
        read_table, (folder / "ansys_design_points_export.csv", folder / "molding_tensile_3row_header.csv")
    )
    for table, name, skip in (
        (log, "ansys_DesignPointLog", 152),
        (export, "ansys_design_points_export", 6),
        (tensile, "molding_tensile_3row_header", [1, 2]),
    ):
        expected = pd.read_csv(folder / f"{name}.csv", skiprows=skip, sep=";" if table is tensile else ",")
        np.testing.assert_allclose(table.select_dtypes("number"), expected.select_dtypes("number"), rtol=1e-12)
    assert (list(log)[2], list(export)[2]) == ("beam_width_1", "beam_width_2")
    assert tensile.attrs["units"]["E-Modul"] == "MPa"


def test_a_far_cell_is_refused_only_on_the_sheet_that_is_read_and_only_if_it_holds_something(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        for name, far in ("stray", "x"), ("formatted", None):
            sheet = book.add_worksheet(name)
            sheet.write_column("A1", ["a", 1, 2])
            sheet.write("CQ200000", far, book.add_format({"bold": True}))
    assert read_table(path, sheet="formatted")["a"].tolist() == [1, 2]
    with pytest.raises(InputError, match="sheet 'stray' spans 19,000,000 cells, out to CQ200000"):
        read_table(path)

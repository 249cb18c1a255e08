"""Tables in the shapes and spellings that people save, each with the values that it stands for."""

import datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest

import rkhs_langevin as rl
from rkhs_langevin.tables.options import ReadOptions


@pytest.fixture
def read(tmp_path):
    def read(content, expect=(), **options):
        (tmp_path / "table.csv").write_text(content, encoding="utf-8")
        return rl.read_table(tmp_path / "table.csv", ReadOptions(**options), expect=expect).frame

    return read


@pytest.fixture
def column(read):
    def column(cells, **options):
        lines = [f"{cell};{row}" for row, cell in enumerate(cells, 11)]
        return list(read("\n".join(["x;y", *lines]), **options)["x"])

    return column


@pytest.fixture
def workbook(tmp_path):
    def workbook(rows, merged=(), sheets=None):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        for cells in merged:
            book.active.merge_cells(cells)
        for title, other_rows in (sheets or {}).items():
            sheet = book.create_sheet(title, 0)
            for row in other_rows:
                sheet.append(row)
        book.save(tmp_path / "table.xlsx")
        return tmp_path / "table.xlsx"

    return workbook


def days(*texts):
    return [pd.Timestamp(text) for text in texts]


@pytest.mark.parametrize(
    "text",
    [
        '"x","y"\n"1",0.5,7\n"2",1.5,9\n"3",2.5,8\n',
        '"x" "y"\n"1" 0.5 7\n"2" 1.5 9\n"3" 2.5 8\n',
        "x\ty\nMazda RX4\t0.5\t7\nDatsun\t1.5\t9\nValiant\t2.5\t8\n",
        "x,y\n(mm),[kg]\n0.5,7\n1.5,9\n2.5,8\n",
        "x,y\n0.5,7\n1.5,9\n2.5,8\nSource: the lab, 2024\n",
        "x,y\n０．５,7\n1.5,９\n2.5,8\n",
    ],
)
def test_shapes_that_give_the_clean_table(text, read):
    assert read(text).to_dict("list") == {"x": [0.5, 1.5, 2.5], "y": [7, 9, 8]}


@pytest.mark.parametrize("rows", ["0.5,1,7\n1.5,2,9\n", "1,1,7\n1,2,9\n"])
def test_a_short_header_over_no_row_names_is_refused(rows, read):
    with pytest.raises(rl.InputError, match="line 1 names 2 columns, and the rows have 3"):
        read("x,y\n" + rows)


@pytest.mark.parametrize("text", ["0,1,5.5\n1,0,2.5\n1,1,3.5\n", "0,1,up\n1,0,down\n1,1,up\n", "a,u\nb,u\na,v\n"])
def test_a_first_row_of_data_is_kept(text, read):
    assert len(read(text)) == 3


def test_a_first_row_that_may_be_names_or_data_is_refused(read):
    with pytest.raises(rl.InputError, match=r"line 1 holds '0, 1, 2'.*--header-line"):
        read("0,1,2\n1,0,4\n1,1,3\n")


def test_the_names_that_pandas_gives_to_an_array_are_names(read):
    assert list(read(",0,1,2\n0,0.5,1.5,2.5\n1,1.5,2.5,3.5\n")) == ["unnamed 1", "0", "1", "2"]


def test_a_target_finds_a_header_of_numbers(read):
    assert list(read("2019,2020,2021\n1.5,2,3\n4,5,6\n", expect=["2021"])) == ["2019", "2020", "2021"]


@pytest.mark.parametrize(
    "closing",
    ["Total,7,60\nSource: the lab,,\n", "Total,7,60\n\nSource: the lab\n", ",7,60\n", "Average,2.3,20\n",
     "North total,7,60\nd,5,5\n"],
)  # fmt: skip
def test_totals_are_never_learned_from(closing, read):
    with pytest.raises(rl.InputError, match="line 5 looks like a row of totals"):
        read("site,x,y\na,1,10\nb,2,20\nc,4,30\n" + closing)


def test_total_may_be_a_category(read):
    assert len(read("operation,x,y\nTotal,1,10\nPartial,2,20\nTotal,4,35\nTotal,3,12\n")) == 4


def test_a_last_row_with_only_a_name_is_a_row(read):
    assert list(read("city,x,y\nParis,1,2\nRome,3,4\nNew York,,\n")["city"]) == ["Paris", "Rome", "New York"]


def test_one_column_with_decimal_commas(read):
    assert read("kg\n2,5\n3\n4,25\n").to_dict("list") == {"kg": [2.5, 3, 4.25]}
    assert read("Parcels\nkg\n2,5\n3,5\n", expect=["kg"]).to_dict("list") == {"kg": [2.5, 3.5]}


def test_merged_cells_all_hold_their_value(workbook):
    rows = [["Survey"], ["site", "Sizes", None, "y"], [None, "a", "b"], ["N", 1, 2, 3], [None, 4, None, 6]]
    path = workbook([*rows, ["S", 7, 8, 2]], merged=["A1:D1", "A2:A3", "B2:C2", "D2:D3", "A4:A5", "B5:C5"])
    expected = {"site": ["N", "N", "S"], "a": [1, 4, 7], "b": [2, 4, 8], "y": [3, 6, 2]}
    assert rl.read_table(path, expect=["y"]).frame.to_dict("list") == expected


def test_the_one_sheet_that_holds_the_table_is_found(workbook):
    rows = [["x", "y"], [1, 2], [3, 4]]
    assert list(rl.read_table(workbook(rows, sheets={"Read me": [["About the data"]]})).frame) == ["x", "y"]
    path = workbook(rows, sheets={"Key": [["code", "meaning"], ["a", "b"]]})
    assert list(rl.read_table(path, expect=["y"]).frame) == ["x", "y"]
    with pytest.raises(rl.InputError, match="--sheet"):
        rl.read_table(path)


def test_a_formula_without_a_saved_value_is_named(workbook):
    path = workbook([["x", "y"], [1, 5], [2, "=A3*2"]])
    with pytest.raises(rl.InputError, match="line 3: column 'y' holds a formula with no saved value"):
        rl.read_table(path)
    assert list(rl.read_table(path, ReadOptions(drop=["y"])).frame["x"]) == [1, 2]


@pytest.mark.parametrize("options", [{}, {"decimal": ","}])
def test_numbers_that_a_workbook_stores_are_not_parsed(options, workbook):
    path = workbook([["a", "b"], [1.125, "0,5"], [2.25, 1.375], [3, "1,5"]])
    frame = rl.read_table(path, ReadOptions(**options)).frame
    assert frame.to_dict("list") == {"a": [1.125, 2.25, 3], "b": [0.5, 1.375, 1.5]}


def test_parquet_keeps_its_types(tmp_path):
    stored = {
        "decimal": [Decimal("1.125"), Decimal("2.250")],
        "text": ["0,5", "1,5"],
        "class": pd.Categorical(["1", "2"]),
        "wait": pd.to_timedelta(["1h", "2h"]),
        "day": [datetime.date(2024, 1, 2), datetime.date(9999, 12, 31)],
        "single": np.array([-999.9, 2], "float32"),
    }
    pd.DataFrame(stored).to_parquet(tmp_path / "table.parquet")
    frame = rl.read_table(tmp_path / "table.parquet", ReadOptions(missing=[-999.9])).frame
    assert list(frame.iloc[0, :4]) == [1.125, 0.5, "1", pd.Timedelta("1h")]
    assert list(frame["day"]) == days("2024-01-02", "9999-12-31")
    np.testing.assert_array_equal(frame["single"], [np.nan, 2])


@pytest.mark.parametrize(
    "cells",
    [
        ["01", "001", "1"],
        ["12E3", "14E2", "12000"],
        ["01067", "10115", "80331", "2A004"],
        ["1.2.10", "1.3.11", "2.1.12"],
        ["1.2.10", "1.3.11", "2.1.12-beta"],
        ["12345678901234567890", "12345678901234567891"],
        ["Na", "K", "Ca"],
        ["NA", "DE", "US"],
    ],
)
def test_codes_stay_as_written(cells, column):
    assert column(cells) == cells


def test_text_keeps_every_word_and_spelling(column):
    cells = ["NA", "null", "1.0", "1", "Male", "male"]
    assert column(cells, text=["x"]) == cells


def test_padded_quantities(column):
    assert column(["007", "012"], numbers=["x"]) == [7, 12]
    assert column(["007", "01.5"]) == [7, 1.5]


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["03.04.2024"], {}, ["2024-04-03"]),
        (["12/25/2023", "03.04.2024"], {}, ["2023-12-25", "2024-04-03"]),
        (["23-01-05"], {"dates": "ymd"}, ["2023-01-05"]),
        (["99-01-05", "23-02-06"], {}, ["1999-01-05", "2023-02-06"]),
        (["15/03/55", "01/02/04"], {}, ["1955-03-15", "2004-02-01"]),
        (["15-Mar-55", "Jan 5, 2024 3:15 PM"], {}, ["1955-03-15", "2024-01-05 15:15"]),
    ],
)
def test_dates(cells, options, expected, column):
    assert column(cells, **options) == days(*expected)


@pytest.mark.parametrize("options", [{}, {"dates": "mdy"}])
def test_each_column_has_its_own_order_of_dates(options, read):
    frame = read("us,german\n12/25/2023,03.04.2024\n01/02/2023,05.06.2024\n", **options)
    assert list(frame["us"]) == days("2023-12-25", "2023-01-02")
    assert list(frame["german"]) == days("2024-04-03", "2024-06-05")


def test_durations(column):
    assert column(["1:30:00", "2 days 01:00:00"]) == [pd.Timedelta("90min"), pd.Timedelta("49h")]


def test_negative_numbers_as_accountants_write_them(column):
    assert column(["(2.25)", "3.5-", "($1,000.5)", "4"]) == [-2.25, -3.5, -1000.5, 4]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["23-01-05", "23-02-06"], "line 2: column 'x' holds '23-01-05'.*--dates dmy or ymd"),
        (["15/03/28", "15/03/36"], "line 3: column 'x' holds '15/03/36'.*four digits"),
        (["5%", "7", "12%"], "line 3: column 'x' holds '7' beside '5%'"),
        (["$5", "€7"], "line 3: column 'x' holds '€7'.*one unit"),
    ],
)
def test_what_is_truly_open_is_refused(cells, message, column):
    with pytest.raises(rl.InputError, match=message):
        column(cells)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["Yes", "YES", "no", "Yes", "No"], ["Yes", "Yes", "no", "Yes", "no"]),
        (["North", "north", "North", "Co", "CO"], ["North", "North", "North", "Co", "CO"]),
        (["True", "1", "False", "0", "True", "False"], ["True", "True", "False", "False", "True", "False"]),
        (["Süd", "Su\u0308d", "Süd"], ["Süd"] * 3),
    ],
)
def test_spellings_of_one_category_are_joined(cells, expected, column):
    assert column(cells) == expected


def test_labels_whose_case_is_meant_stay_apart(column):
    genotypes = ["AaBb", "AABB", "aabb", "AaBb"]
    assert list(column(genotypes)) == genotypes


@pytest.mark.parametrize("cells", [["AABB", "aabb", "AABB"], ["TP53", "Tp53", "MYC"]])
def test_case_is_kept_where_nothing_else_tells_labels_apart(cells, column):
    assert column(cells) == cells


@pytest.mark.parametrize("cells", [["01", "02", "11", "12"], ["001", "050", "300", "360"], ["0830", "1200", "0000"]])
def test_padded_months_days_and_times_are_quantities(cells, column):
    assert column(cells) == [int(cell) for cell in cells]


@pytest.mark.parametrize("ending", ["", ":00"])
def test_times_of_day_are_durations(ending, column):
    times = column([f"{hour:02}:30{ending}" for hour in range(7, 13)])
    assert times == [pd.Timedelta(hours=hour, minutes=30) for hour in range(7, 13)]


def test_unpadded_dates_are_not_taken_for_versions(column):
    cells = ["1.2.24", "15.3.24", "28.11.24"]
    with pytest.raises(rl.InputError, match=r"line 2.*date or a version"):
        column(cells)
    assert column(cells, dates="dmy") == list(pd.to_datetime(["2024-02-01", "2024-03-15", "2024-11-28"]))


@pytest.mark.parametrize(
    "text",
    [
        "k,grade,y\npartial,1,1\nnone,1,0\ntotal,2,1\npartial,3,0\ntotal,1,1\nnone,2,0",
        "rating,a,y\nGood,1,2\nPoor,3,5\nGreat,4,1\nAverage,2,9",
        "a,b,y\n0,1,1\n1,0,0\n0,1,0\n1,0,1\n2,2,0",
        "text,y\nhello there,1\nbye,2\nNote: call back,3",
    ],
)
def test_rows_that_only_resemble_totals_and_remarks_are_kept(text, read):
    assert len(read(text)) == text.count("\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("k,a,y\nTotal,8,8.5\np,1,2\nq,3,5.5\nr,4,1", "line 2 looks like a row of totals"),
        ("k,a,y\np,1,2\nq,3,5\nr,4,1\nAverage,2.7,2.7", "line 5 looks like a row of totals"),
        ("id,x\n1,2.5,7\n2,3.5,8\n3,1.5,4", "add the missing name"),
    ],
)
def test_summaries_and_a_header_without_its_last_name_are_refused(text, message, read):
    with pytest.raises(rl.InputError, match=message):
        read(text)

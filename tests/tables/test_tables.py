import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rkhs_langevin as rl
from rkhs_langevin.tables.encoding import Encoder
from rkhs_langevin.tables.options import ReadOptions

CLEAN = "size,kind,day,y\n1.5,a,2024-01-25,1000\n,b,2024-02-03,-2\n3.25,,2024-03-04,3\n4,a,2024-04-05,4.5\n"
EXPECTED = pd.DataFrame(
    {
        "size": [1.5, np.nan, 3.25, 4],
        "kind": pd.array(["a", "b", None, "a"], "str"),
        "day": pd.to_datetime(["2024-01-25", "2024-02-03", "2024-03-04", "2024-04-05"]),
        "y": [1000, -2, 3, 4.5],
    }
)


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "table.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return rl.read_table(tmp_path / "table.csv", ReadOptions(**options))

    return read


def assert_clean(table):
    pd.testing.assert_frame_equal(table.frame.reset_index(drop=True), EXPECTED, check_dtype=False)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace(".", ",").replace("1000", "1.000"),
        CLEAN.replace("1000", '"1,000"'),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "Survey of 2024\nExported by the lab\n\n" + CLEAN,
        "Survey,,,\n,,,\n" + CLEAN,
        CLEAN.replace("\n", "\n\n"),
        CLEAN + ",,,\nSource: the lab\n",
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n,b", "\nNA,b").replace(",,", ",?,"),
        CLEAN.replace("-2,", "x").replace(",-2", ",−2"),
        CLEAN.replace("2024-01-25", "25/01/2024")
        .replace("2024-02-03", "03/02/2024")
        .replace("2024-03-04", "4 Mar 2024"),
    ],
)
def test_files_as_people_save_them_give_the_clean_result(text, read):
    assert_clean(read(text))


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_workbooks_and_parquet_give_the_clean_result(suffix, tmp_path):
    path = tmp_path / f"table.{suffix}"
    if suffix == "xlsx":
        EXPECTED.to_excel(path, index=False, startrow=2, startcol=1)
    else:
        EXPECTED.to_parquet(path)
    assert_clean(rl.read_table(path))
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(rl.InputError, match=f"table.{suffix}: it is not a whole"):
        rl.read_table(path)


def test_a_file_without_a_header_keeps_its_first_row(read):
    frame = read(CLEAN.split("\n", 1)[1]).frame
    assert list(frame) == ["1", "2", "3", "4"]
    assert list(frame["4"]) == list(EXPECTED["y"])


def test_rows_keep_their_source_lines(read):
    assert list(read('Title\n\nx,note\n1,"two\nlines"\n\n2,b\n').frame.index) == [4, 7]


@pytest.mark.parametrize(
    ("text", "message", "remedy"),
    [
        (
            CLEAN.replace("\n,b", "\nbroken,b"),
            r"line 3: column 'size' holds 'broken'.*--missing",
            {"missing": ["broken"]},
        ),
        (CLEAN + "size,kind,day,y\n", "line 6.*--skip-lines", {"skip_lines": [6]}),
        (CLEAN + "1,a\n", "line 6 has 2 cells", {"skip_lines": [6]}),
        (CLEAN + "Total,,,1005.5\n", "line 6 looks like a row of totals", {"skip_lines": [6]}),
        (CLEAN.replace("2024-02-03", "03/02/2024"), "line 3.*--dates", {"dates": "dmy"}),
        (CLEAN.encode("utf-16"), "not utf-8 text: give --encoding", {"encoding": "utf-16"}),
        (CLEAN.replace("3.25", "inf"), "line 4: column 'size' holds 'inf'", None),
        (CLEAN.replace("3.25", '"3,25"'), "line 4.*decimal mark", None),
        (CLEAN.replace("2024-02-03", "2024-02-31"), "line 3.*no date", None),
        (CLEAN.replace("kind", "size"), "two columns are named 'size'", None),
        (CLEAN.replace(",b,", ',"b,'), "line 3.*stray quote", None),
        ("x;y\n1.234;2\n3;4\n", "line 2.*--decimal", None),
        ("", "it is empty", None),
        ("x,y\n", "no rows", None),
    ],
)
def test_doubt_gets_a_message_that_names_the_line_and_the_option(text, message, remedy, read):
    with pytest.raises(rl.InputError, match=message):
        read(text)
    if remedy:
        assert_clean(read(text, **remedy))


@given(
    st.lists(
        st.tuples(
            st.floats(allow_nan=False, allow_infinity=False),
            st.text('abc ,;"é', min_size=1).map(lambda text: f"k{text}k"),
        ),
        min_size=2,
        max_size=8,
    ),
    st.sampled_from([(",", "."), ("\t", "."), (";", ",")]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_any_table_survives_being_written_and_read(tmp_path_factory, rows, marks, ending):
    delimiter, decimal = marks
    frame = pd.DataFrame([(0.5, "k"), *rows], columns=["number", "word"])
    path = tmp_path_factory.mktemp("table") / "t.csv"
    frame.to_csv(path, sep=delimiter, decimal=decimal, lineterminator=ending, index=False)
    pd.testing.assert_frame_equal(rl.read_table(path).frame.reset_index(drop=True), frame, check_exact=True)


def test_the_public_messy_tables(public_data):
    penguins = rl.read_table(public_data / "messy_penguins_raw.csv")
    notes = " ".join(Encoder.fit(penguins.split("Sex")[0]).notes)
    assert all(f"Set aside column {name!r}" in notes for name in ("Sample Number", "Individual ID", "Region"))
    assert penguins.frame["Date Egg"].dtype.kind == "M"
    assert rl.read_table(public_data / "messy_horse_colic.csv").frame.shape == (300, 28)
    with pytest.raises(rl.InputError, match="line 126"):
        rl.read_table(public_data / "messy_algerian_fires.csv")

import pandas as pd

from rkhs_langevin.tables.spreadsheet import write_csv


def test_text_that_a_spreadsheet_would_run_is_made_inert(tmp_path):
    write_csv(pd.DataFrame({"=name": ["=1+1", "@x", "-2", "+a", "plain", None], "n": [-1.5] * 6}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().split() == [
        "'=name,n",
        "'=1+1,-1.5",
        "'@x,-1.5",
        "-2,-1.5",
        "'+a,-1.5",
        "plain,-1.5",
        ",-1.5",
    ]

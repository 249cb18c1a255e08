import numpy as np
import pandas as pd
import pytest
from helpers import python

from rkhs_langevin.cli import main
from rkhs_langevin.pipeline import fitting, training_table

NASTY = "=<img src=x onerror=alert(1)>$\\frac$"


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"id": range(120), NASTY: rng.random(120), "site": np.repeat(list("abcdef"), 20), "t": np.arange(120) / 7}
    )
    frame["y"] = np.sin(6 * frame[NASTY]) + 0.1 * rng.standard_normal(120)
    frame["label"] = np.where(frame["y"] > 0, "=up", "down")
    frame.loc[7, "y"] = 40.0
    frame.loc[9, "y"] = np.nan
    frame.to_csv("table.csv", index=False)
    return frame


def run(command):
    return main(command.split())


def test_fit_then_predict_a_number(table, capsys, tmp_path):
    assert run("fit table.csv --target y --drop label -o model.nc --suspects suspects.csv --report report.html") == 0
    printed = capsys.readouterr().out
    assert all(text in printed for text in ("Left out 1 row", "Set aside column 'id'", "RMSE", "Converged"))
    suspects = pd.read_csv("suspects.csv")
    assert list(suspects["source_line"]) == [9]
    assert f"'{NASTY}" in suspects
    assert "<img src=x" not in (tmp_path / "report.html").read_text()
    assert run("predict model.nc table.csv -o first.csv") == 0
    table.drop(columns=["y", "id"]).iloc[::-1, ::-1].to_csv("turned.csv", sep=";", decimal=",", index=False)
    assert run("predict model.nc turned.csv -o second.csv") == 0
    first = pd.read_csv("first.csv")
    second = pd.read_csv("second.csv")
    assert list(first) == ["prediction", "std", "lower", "upper", "outlier_score"]
    np.testing.assert_allclose(second[::-1], first.iloc[:, :4])
    assert abs(first["prediction"] - np.sin(6 * table[NASTY])).max() < 0.25
    assert first["outlier_score"].idxmax() == 7
    assert list(first.index[first["outlier_score"].isna()]) == [9]


@pytest.mark.parametrize(
    ("option", "how"), [("--group site", "whole groups of 'site'"), ("--time t", "the latest by 't'")]
)
def test_fit_then_predict_a_class(table, option, how, capsys):
    assert run(f"fit table.csv --target label --drop y -o model.nc {option}") == 0
    assert how in capsys.readouterr().out
    assert run("predict model.nc table.csv -o out.csv") == 0
    out = pd.read_csv("out.csv")
    assert list(out) == ["prediction", "probability_=up", "probability_down", "outlier_score"]
    assert (out["prediction"] == table["label"].replace("=up", "'=up")).mean() > 0.9


def test_a_large_table_is_fitted_once_and_its_held_out_rows_are_still_scored(table, capsys, monkeypatch):
    for module in (fitting, training_table):
        monkeypatch.setattr(module, "MOST_ROWS_TO_REFIT", 100)
    monkeypatch.setattr(training_table, "HELD_OUT_OF_LARGE_TABLE", 10)
    monkeypatch.setattr(fitting, "SUSPECT_SCORE", -1)  # lists every row that has a score
    assert run("fit table.csv --target y --drop label -o model.nc --suspects suspects.csv") == 0
    assert "The 10 held-out rows are not in the model" in capsys.readouterr().out
    assert len(pd.read_csv("suspects.csv")) == 119


def test_the_same_seed_gives_the_same_predictions(table, tmp_path):
    for name in "ab":
        run(f"fit table.csv --target y --holdout 0 -o {name}.nc")
        run(f"predict {name}.nc table.csv -o {name}.csv")
    assert (tmp_path / "a.csv").read_text() == (tmp_path / "b.csv").read_text()


@pytest.mark.parametrize(
    ("command", "text", "message"),
    [
        ("fit absent.csv --target y -o model.nc", "", "absent.csv: no such file"),
        ("fit table.csv --target lable -o model.nc", "", "did you mean 'label'"),
        ("fit table.csv --target y -o table.csv", "", "cannot be written"),
        ("fit table.csv --target site --task counts -o model.nc", "", "holds no numbers"),
        ("fit table.csv --target y --decimal x -o model.nc", "", "--decimal"),
        ("fit bad.csv --target y -o model.nc", "", "is empty"),
        ("fit bad.csv --target y -o model.nc", "x,y\n1,2\n", "two rows or more"),
        ("fit bad.csv --target y -o model.nc", "x,y\n1,a\n2,a\n", "1 class"),
        ("fit bad.csv --target y -o model.nc", "x,y\n1,\n2,\n", "column 'y' is empty"),
        ("fit bad.csv --target y -o model.nc", "x,y\n1,2\n1,3\n1,5\n", "no column is left"),
        ("predict table.csv table.csv -o out.csv", "", "table.csv is truncated, or not a netCDF file"),
        ("init .", "", "already exists"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(table, command, text, message, capsys, tmp_path):
    (tmp_path / "bad.csv").write_text(text)
    (tmp_path / "Snakefile").write_text("mine")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert run(command) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_import_and_help_load_no_heavy_library():
    script = "import sys, rkhs_langevin.cli; print({'numpy', 'numba', 'pandas', 'torch'} & set(sys.modules))"
    assert python("-c", script).stdout.strip() == "set()"


def test_the_sampling_core_runs_without_the_workflows_libraries():
    script = """
import sys
sys.modules.update(dict.fromkeys(["netCDF4", "snakemake", "arviz_stats", "torch", "sklearn", "matplotlib", "pydantic"]))
import helpers, pytest, rkhs_langevin as rl
print(rl.sample(helpers.regression(), 5.0, draws=3)["posterior"].sizes["draw"])
print(rl.minimize(helpers.regression()).settled)
with pytest.raises(rl.InputError, match="needs the torch package"):
    rl.sample(helpers.regression(), 5.0, backend="torch")
"""
    assert python("-c", script).stdout.split() == ["3", "True"]


def test_a_request_past_a_memory_cap_is_refused():
    script = """
import resource, helpers, rkhs_langevin as rl
resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9,) * 2)
rl.sample(helpers.regression(), 1.0, scheme="explicit", chains=1000, draws=100_000)
"""
    assert "would take 3.2 GB, and 2.0 GB is usable" in python("-c", script, check=False).stderr

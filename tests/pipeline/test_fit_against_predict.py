"""What a fit decided holds for every later prediction."""

import warnings

import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import NOISE, RAMP, ROWS, SWITCH

import rkhs_langevin as rl
from rkhs_langevin.cli import main

pytestmark = pytest.mark.usefixtures("in_new_folder")


def fit(columns, options="--target y", **writing):
    pd.DataFrame(columns).to_csv("train.csv", index=False, **writing)
    assert main(f"fit train.csv --holdout 0 -o model.nc {options}".split()) == 0


def predict(text):
    with open("new.csv", "w", encoding="utf-8") as file:
        file.write(text)
    if main(["predict", "model.nc", "new.csv", "-o", "out.csv"]):
        return None
    return pd.read_csv("out.csv")


def test_the_number_for_a_missing_value_is_remembered():
    x = np.where(np.arange(ROWS) % 10 == 0, -999, 10 * RAMP)
    fit({"x": x, "y": 160 * RAMP + NOISE}, "--target y --missing -999")
    model = rl.load_estimator("model.nc")
    (expected,) = model.predict(pd.DataFrame({"x": [np.nan]}))
    np.testing.assert_allclose(predict("x\n-999\n-999.0\nNA\n")["prediction"], expected)
    np.testing.assert_allclose(model.predict(pd.DataFrame({"x": [-999]})), expected)


def test_the_decimal_mark_and_the_order_of_dates_are_remembered():
    day = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(ROWS) * 7 % ROWS * 3, "D")
    columns = {"x": 2000 * RAMP, "day": day.strftime("%d/%m/%Y"), "y": 10 * RAMP + day.day_of_year / 30 + NOISE}
    fit(columns, sep=";", decimal=",")
    plain = predict("x,day\n1234,2024-04-03\n")
    pd.testing.assert_frame_equal(predict("x;day\n1.234;03/04/2024\n"), plain)
    pd.testing.assert_frame_equal(predict("x,day\n1.234,2024-04-03\n"), predict("x;day\n1,234;03/04/2024\n"))


def test_percentages_must_stay_percentages(capsys):
    fit({"x": [f"{share:.1%}" for share in RAMP], "y": RAMP + NOISE})
    assert predict("x\n70%\n0\n")["prediction"][0] == pytest.approx(0.7, abs=0.1)
    assert predict("x\n70\n") is None
    assert "line 2: column 'x' holds '70', but in training its numbers had the sign %" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("trained", "later"),
    [
        (("Yes", "No"), ("YES", "no")),
        ((True, False), ("1", "0")),
        ((1, 0), ("TRUE", "FALSE")),
        (("NA", "US"), ("NA", "US")),
        (("01", "1"), ("01", "1")),
    ],
)
def test_categories_are_recognised(trained, later):
    fit({"x": np.where(SWITCH, *trained), "y": 10 * SWITCH + NOISE})
    for spelling, expected in zip(later, (10, 0), strict=True):
        result = predict(f"x\n{spelling}\n")
        assert result["prediction"][0] == pytest.approx(expected, abs=0.2)
        assert result["std"][0] < 0.5
    assert rl.load_estimator("model.nc").encoder_.notes == []


def test_classes_keep_their_names_and_are_recognised_in_another_case():
    fit({"x": RAMP, "y": np.where(RAMP > 0.5, "Na", "Iron")})
    result = predict("x,y\n0.9,Na\n0.1,IRON\n")
    assert list(result["prediction"]) == ["Na", "Iron"]
    assert (result["outlier_score"] < 0.1).all()


def test_the_output_has_a_row_for_every_row():
    fit({"city": np.where(SWITCH, "Paris", "Rio de Janeiro"), "x": RAMP, "z": NOISE[::-1], "y": RAMP + NOISE})
    result = predict("city,x,z\nParis,0.1,0\n,,\n\nParis,0.9,0\nRio de Janeiro,,\n\n")
    np.testing.assert_allclose(result["prediction"], [0.1, 0.5, 0.5, 0.9, 0.5], atol=0.1)
    assert len(predict("city,x,z\nParis,0.1,0\nLyon\n")) == 2
    assert len(predict("city,x,z\nParis,0.1,0\n,,\n")) == 2
    assert len(predict("city,x,z\nParis,0.1,0\n\nSource: the lab\n")) == 1


def test_columns_without_names_cannot_shift(capsys):
    fit({"y": RAMP + NOISE, "a": RAMP, "b": 1}, "--target 1", header=False)
    assert predict(",0.9,1\n")["prediction"][0] == pytest.approx(0.9, abs=0.1)
    assert predict("0.9,1\n") is None
    assert "no header and 2 columns, where the training table had 3" in capsys.readouterr().err


def test_names_are_recognised_in_another_case():
    fit({"Size": RAMP, "y": RAMP + NOISE})
    pd.testing.assert_frame_equal(predict("SIZE,Y\n0.9,1\n"), predict("Size,y\n0.9,1\n"))


def test_columns_named_by_integers_are_matched_by_name():
    frame = pd.DataFrame({1: RAMP, 2: NOISE[::-1]})
    model = rl.LangevinRegressor(random_state=0).fit(frame, RAMP + NOISE)
    rl.save_estimator(model, "model.nc")
    for copy in (model, rl.load_estimator("model.nc")):
        np.testing.assert_array_equal(copy.predict(frame[[2, 1]]), model.predict(frame.to_numpy()))
    assert predict("2,1\n0,0.9\n")["prediction"][0] == pytest.approx(0.9, abs=0.1)


def test_a_date_at_the_end_of_the_calendar():
    day = [f"2024-01-{1 + step // 2:02}" for step in range(ROWS - 1)]
    fit({"day": [*day, "9999-12-31"], "y": RAMP + NOISE})
    result = predict("day\n2024-01-03\n2024-01-28\n9999-12-31\n0001-01-01\n")
    np.testing.assert_allclose(result["prediction"][:2], [0.08, 0.92], atol=0.1)
    assert np.isfinite(result).all(axis=None)


def test_predictions_are_written_in_the_format_of_their_name(tmp_path, capsys):
    fit({"x": RAMP, "y": np.where(RAMP > 0.5, "=1+1", "low")})
    readers = {"xlsx": pd.read_excel, "parquet": pd.read_parquet, "tsv": lambda path: pd.read_csv(path, sep="\t")}
    expected = predict("x\n0.1\n0.9\n")
    for suffix, reader in readers.items():
        assert main(["predict", "model.nc", "new.csv", "-o", f"p.{suffix}"]) == 0
        pd.testing.assert_frame_equal(reader(f"p.{suffix}").iloc[:, 1:], expected.iloc[:, 1:])
    cell = openpyxl.load_workbook("p.xlsx").active["A3"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")
    assert main(["predict", "model.nc", "new.csv", "-o", "p.xls"]) == 1
    assert "not as .xls" in capsys.readouterr().err
    assert not (tmp_path / "p.xls").exists()


@pytest.mark.parametrize(
    ("name", "options", "rows"),
    [
        ("penguins_raw", "--target Sex", 344),
        ("penguins_raw", "--target Species", 344),
        ("horse_colic", "--target 24", 300),
    ],
)
def test_the_public_messy_tables_are_fitted_and_predicted(name, options, rows, public_data):
    table = str(public_data / f"messy_{name}.csv")
    with warnings.catch_warnings(action="error", category=UserWarning):
        assert main(["fit", table, "--holdout", "0", "-o", "model.nc", *options.split()]) == 0
        assert main(["predict", "model.nc", table, "-o", "out.csv"]) == 0
    assert len(pd.read_csv("out.csv").dropna(subset="prediction")) == rows


def test_a_target_that_may_or_may_not_be_missing_is_asked_about(capsys):
    pd.DataFrame({"x": RAMP, "y": ["NA"] * 6 + ["OK"] * 27 + ["NG"] * 27}).to_csv("train.csv", index=False)
    assert main(["fit", "train.csv", "--target", "y", "-o", "model.nc"]) == 1
    assert "--text y or --missing NA" in capsys.readouterr().err


def test_what_does_not_fit_the_training_table_is_refused(capsys):
    day = pd.date_range("2020-01-01", periods=ROWS, freq="3D").strftime("%d/%m/%Y")
    fit({"share": [f"{share:.1%}" for share in RAMP[::-1]], "day": day, "y": RAMP + NOISE})
    assert predict("share,day\n5%,03/04/2020\n5%,05/13/2020\n") is None
    assert "does not fit the order dmy" in capsys.readouterr().err
    pd.DataFrame({"share": [15.0], "day": ["03/04/2020"]}).to_parquet("new.parquet")
    assert main(["predict", "model.nc", "new.parquet", "-o", "out.csv"]) == 1
    assert "held percentages in training" in capsys.readouterr().err


def test_a_lone_column_does_not_inherit_the_decimal_mark(capsys):
    fit({"x": 3 * RAMP, "y": 3 * RAMP + NOISE})
    assert predict("x\n1,125\n2,250\n") is None
    assert "--decimal" in capsys.readouterr().err


def test_postal_codes_are_known_after_a_spreadsheet_dropped_their_zeros():
    fit({"code": np.where(SWITCH, "02134", "10001"), "y": 5 * SWITCH + NOISE})
    np.testing.assert_allclose(predict("code\n2134\n10001\n")["prediction"], [5, 0], atol=0.2)


def test_durations_are_fitted_and_predicted():
    fit({"t": [f"{minute // 6}:{minute % 6}0:00" for minute in range(ROWS)], "y": np.arange(ROWS) / 6 + NOISE})
    np.testing.assert_allclose(predict("t\n2:30:00\n7:00\n")["prediction"], [2.5, 7], atol=0.2)

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import ROOT, regression
from hypothesis import given
from hypothesis import strategies as st

import rkhs_langevin as rl
from rkhs_langevin.cli import main
from rkhs_langevin.report.experiment import experiment_page
from rkhs_langevin.report.overview import studies_page
from rkhs_langevin.stages.spectrum import load_spectrum
from rkhs_langevin.store import json_attr

FORMAT_1 = ROOT / "tests" / "formats" / "1"


@given(
    st.integers(1, 3), st.integers(1, 4), st.integers(0, 2**63 - 1), st.sampled_from(["float32", "float64"]), st.text()
)
def test_a_run_comes_back_as_it_was_saved(tmp_path_factory, chains, draws, seed, dtype, remark):
    run = rl.sample(
        regression(), 1.0, scheme="explicit", chains=chains, warmup=2, draws=draws, seed=seed, dtype=dtype, trace=True
    )
    rl.save(run, path := tmp_path_factory.mktemp("store") / "run.nc", remarks=[remark])
    loaded = rl.load(path)
    xr.testing.assert_equal(loaded, run)
    assert (loaded["posterior"]["x"].dtype, loaded.attrs["seed"], json_attr(loaded, "remarks")) == (
        dtype,
        seed,
        [remark],
    )


def test_truncated_foreign_and_newer_files_are_named(tmp_path):
    rl.save(xr.Dataset({"x": ("i", np.arange(5000.0))}), tmp_path / "whole.nc")
    (tmp_path / "cut.nc").write_bytes((tmp_path / "whole.nc").read_bytes()[:-2000])
    xr.Dataset({"x": 1}).to_netcdf(tmp_path / "foreign.nc")
    xr.Dataset(attrs={"kind": "run", "format_version": 99, "package_version": "9.0"}).to_netcdf(tmp_path / "newer.nc")
    for name, message in {
        "cut": "is truncated",
        "foreign": "was not written by",
        "newer": "needs rkhs-langevin 9.0",
        "whole": "holds a run",
    }.items():
        with pytest.raises(rl.InputError, match=f"{name}.nc {message}"):
            rl.load(tmp_path / f"{name}.nc", "model")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    rl.save(xr.Dataset({"x": 1}), tmp_path / "file.nc")
    with pytest.raises(TypeError):
        rl.save(xr.Dataset({"x": 2}, attrs={"bad": object()}), tmp_path / "file.nc")
    assert [path.name for path in tmp_path.iterdir()] == ["file.nc"]
    assert rl.load(tmp_path / "file.nc")["x"] == 1


@pytest.mark.parametrize("name", ["regressor", "classifier", "counts"])
def test_models_of_format_1_predict_what_they_did(name, tmp_path):
    assert (
        main(["predict", str(FORMAT_1 / f"{name}.nc"), str(FORMAT_1 / "table.csv"), "-o", str(tmp_path / "out.csv")])
        == 0
    )
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out.csv"), pd.read_csv(FORMAT_1 / f"{name}.csv"), rtol=1e-7)


def test_stage_files_of_format_1_open_and_still_serve():
    files = {
        kind: rl.load(FORMAT_1 / f"{kind}.nc", kind)
        for kind in ("dataset", "spectrum", "run", "minimum", "measure", "study")
    }
    assert files["run"]["posterior"]["x"].shape == (2, 10, 3)
    inputs = files["dataset"]["inputs"].values[~files["dataset"]["test"].values]
    basis = load_spectrum(FORMAT_1 / "spectrum.nc").features(inputs)
    np.testing.assert_allclose(basis.T @ basis / len(basis), np.eye(3), atol=1e-9)
    assert len(experiment_page("old", "", [({}, files)]).sections) == 4
    assert studies_page([files["study"]]).sections[0].charts

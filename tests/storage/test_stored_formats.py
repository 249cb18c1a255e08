"""The files that each format's release wrote still open, and still serve."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import ROOT

import rkhs_langevin as rl
from rkhs_langevin.cli import main
from rkhs_langevin.pipeline.stages.spectrum import load_spectrum
from rkhs_langevin.report.experiment import experiment_page
from rkhs_langevin.report.overview import studies_page
from rkhs_langevin.storage.netcdf import FORMAT_VERSION

FORMATS = sorted((ROOT / "tests" / "formats").iterdir(), key=lambda folder: int(folder.name))
every_format = pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)


def test_every_format_has_its_samples():
    assert [folder.name for folder in FORMATS] == [str(number) for number in range(1, FORMAT_VERSION + 1)]


@every_format
@pytest.mark.parametrize("name", ["regressor", "classifier", "counts"])
def test_models_of_every_format_predict_what_they_did(folder, name, tmp_path):
    """Also once they are saved again, which brings them to the current format."""
    rl.save(rl.load(folder / f"{name}.nc"), tmp_path / "migrated.nc")
    for model in (folder / f"{name}.nc", tmp_path / "migrated.nc"):
        assert main(["predict", str(model), str(folder / "table.csv"), "-o", str(tmp_path / "out.csv")]) == 0
        pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out.csv"), pd.read_csv(folder / f"{name}.csv"), rtol=1e-7)


@every_format
def test_stage_files_of_every_format_open_and_still_serve(folder):
    files = {
        kind: rl.load(folder / f"{kind}.nc", kind)
        for kind in ("dataset", "spectrum", "run", "minimum", "measure", "study")
    }
    assert files["run"]["posterior"]["x"].shape == (2, 10, 3)
    inputs = files["dataset"]["inputs"].values[~files["dataset"]["test"].values]
    basis = load_spectrum(folder / "spectrum.nc").features(inputs)
    np.testing.assert_allclose(basis.T @ basis / len(basis), np.eye(3), atol=1e-9)
    assert len(experiment_page("old", "", [({}, files)]).sections) == 4
    assert studies_page([files["study"]]).sections[0].charts


@every_format
def test_every_format_opens_whole_and_migrates_whole(folder, tmp_path):
    for path in folder.glob("*.nc"):
        tree = rl.load(path)
        assert tree.attrs["format_version"] == int(folder.name)
        xr.testing.assert_equal(tree, xr.load_datatree(path))
        assert set(tree.attrs) == set(xr.load_datatree(path).attrs) - {"encoded_attributes"}
        rl.save(tree, tmp_path / path.name)
        tree.attrs |= {"format_version": FORMAT_VERSION, "package_version": rl.__version__}
        xr.testing.assert_identical(rl.load(tmp_path / path.name), tree)

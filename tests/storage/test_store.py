import os
import stat
from datetime import date, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import ROOT, flipped, python, regression
from hypothesis import given
from hypothesis import strategies as st

import rkhs_langevin as rl
from rkhs_langevin.cli import main
from rkhs_langevin.pipeline.stages.spectrum import load_spectrum
from rkhs_langevin.report.experiment import experiment_page
from rkhs_langevin.report.overview import studies_page
from rkhs_langevin.storage.netcdf import FORMAT_VERSION, json_attr

FORMATS = sorted((ROOT / "tests" / "formats").iterdir(), key=lambda folder: int(folder.name))
every_format = pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)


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
    with pytest.raises(rl.InputError, match="attribute 'bad'"):
        rl.save(xr.Dataset({"x": 2}, attrs={"bad": object()}), tmp_path / "file.nc")
    assert [path.name for path in tmp_path.iterdir()] == ["file.nc"]
    assert rl.load(tmp_path / "file.nc")["x"] == 1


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


@pytest.mark.parametrize("name", ["regressor", "run"])
def test_a_flipped_bit_anywhere_is_refused_by_name(name, tmp_path):
    path = tmp_path / "flipped.nc"
    rl.save(rl.load(FORMATS[0] / f"{name}.nc"), path)
    whole = path.read_bytes()
    checksum_line = range(len(whole) - 90, len(whole), 3)
    for position in [*range(0, len(whole), 41), *checksum_line]:
        path.write_bytes(flipped(whole, position))
        with pytest.raises(rl.InputError, match=r"flipped\.nc is damaged"):
            rl.load(path)


def test_threads_save_and_load_at_once(tmp_path):
    script = """
from concurrent.futures import ThreadPoolExecutor
import numpy as np, xarray as xr, rkhs_langevin as rl
def work(number):
    tree = xr.DataTree.from_dict({f"g{i}": xr.Dataset({"x": ("i", np.full(999, number))}) for i in range(4)})
    for name in (f"{number}.nc", "shared.nc"):
        rl.save(tree, name, number=number)
        loaded = rl.load(name)
        assert (loaded["g3"]["x"] == loaded.attrs["number"]).all()
with ThreadPoolExecutor(4) as pool:
    list(pool.map(work, range(24)))
"""
    python("-c", script, cwd=tmp_path)


@pytest.mark.parametrize("mode", [0o640, 0o600, 0o444, 0o666])
def test_saving_goes_through_a_link_and_keeps_the_mode(mode, tmp_path):
    target = tmp_path / "elsewhere" / "file.nc"
    link = tmp_path / "link.nc"
    link.symlink_to("elsewhere/file.nc")
    rl.save(xr.Dataset({"x": 1}), link)
    target.chmod(mode)
    rl.save(xr.Dataset({"x": 2}), link)
    assert link.is_symlink()
    assert rl.load(target)["x"] == 2
    assert stat.S_IMODE(target.stat().st_mode) == mode


def test_what_is_not_a_regular_file_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(rl.InputError, match="pipe is not a regular file"):
        rl.save(xr.Dataset(), tmp_path / "pipe")
    assert (tmp_path / "pipe").is_fifo()


ATTRIBUTES = [
    None,
    True,
    (1, 2),
    (1,),
    (),
    ("a", None, (2.5, float("nan"))),
    [1],
    [],
    {"a": [None, (1, 2)], "$tuple": 1},
    {1: "one", (2, 3): False},
    {3},
    2**70,
    1 + 2j,
    b"\0\xff",
    "a\0b\ud800",
    Path("a/b"),
    date(2024, 2, 29),
    datetime(2024, 2, 29, 12, 30),
    np.True_,
    np.float16(0.5),
    np.datetime64("2024-02-29"),
    np.array([7]),
    np.eye(2, dtype=np.float32),
    np.array([True, False]),
    np.array(["a", "bc"]),
]


@pytest.mark.parametrize("value", ATTRIBUTES, ids=ascii)
def test_an_attribute_comes_back_as_it_was(value, tmp_path):
    group = xr.Dataset({"x": ("i", [1.0], {"note": value})}, {"i": ("i", [0], {"note": value})}, {"note": value})
    tree = xr.DataTree.from_dict({"group": group, "group/inner": xr.Dataset({"y": ("i", [2.0])})})
    rl.save(tree, tmp_path / "file.nc", note=value)
    for saved in (rl.load(tmp_path / "file.nc"), tree):  # the caller's tree is left alone
        for owner in (saved["group"], saved["group"]["x"], saved["group"]["i"]):
            assert repr(owner.attrs) == repr({"note": value})
    assert repr(rl.load(tmp_path / "file.nc").attrs["note"]) == repr(value)


def test_plain_attributes_stay_plain_for_other_readers(tmp_path):
    plain = {"text": "null", "empty": "", "whole": 3, "real": 0.5}
    rl.save(xr.Dataset(), tmp_path / "file.nc", **plain, config={"a": [1]})
    for attrs in (rl.load(tmp_path / "file.nc").attrs, xr.load_datatree(tmp_path / "file.nc").attrs):
        assert {name: attrs[name] for name in plain} == plain
        assert attrs["config"] == '{"a": [1]}'

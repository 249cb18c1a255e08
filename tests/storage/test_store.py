import os
import stat

import numpy as np
import pytest
import xarray as xr
from helpers import ROOT, flipped, python, regression
from hypothesis import given
from hypothesis import strategies as st

import rkhs_langevin as rl
from rkhs_langevin.storage.netcdf import json_attr

FORMAT_1 = ROOT / "tests" / "formats" / "1"


@given(
    st.integers(1, 3), st.integers(1, 4), st.integers(0, 2**63 - 1), st.sampled_from(["float32", "float64"]), st.text()
)
def test_a_run_comes_back_as_it_was_saved(tmp_path_factory, chains, draws, seed, dtype, remark):
    run = rl.sample(
        regression(), 1.0, scheme="explicit", chains=chains, warmup=2, draws=draws, seed=seed, dtype=dtype, trace=True
    )
    path = tmp_path_factory.mktemp("store") / "run.nc"
    rl.save(run, path, remarks=[remark])
    loaded = rl.load(path)
    xr.testing.assert_equal(loaded, run)
    assert loaded["posterior"]["x"].dtype == dtype
    assert loaded.attrs["seed"] == seed
    assert json_attr(loaded, "remarks") == [remark]


def test_truncated_foreign_and_newer_files_are_named(tmp_path):
    rl.save(xr.Dataset({"x": ("i", np.arange(5000.0))}), tmp_path / "whole.nc")
    (tmp_path / "cut.nc").write_bytes((tmp_path / "whole.nc").read_bytes()[:-2000])
    xr.Dataset({"x": 1}).to_netcdf(tmp_path / "foreign.nc")
    xr.Dataset(attrs={"kind": "run", "format_version": 99, "package_version": "9.0"}).to_netcdf(tmp_path / "newer.nc")
    messages = {
        "cut": "is truncated",
        "foreign": "was not written by",
        "newer": "needs rkhs-langevin 9.0",
        "whole": "holds a run",
    }
    for name, message in messages.items():
        with pytest.raises(rl.InputError, match=f"{name}.nc {message}"):
            rl.load(tmp_path / f"{name}.nc", "model")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    rl.save(xr.Dataset({"x": 1}), tmp_path / "file.nc")
    with pytest.raises(rl.InputError, match="attribute 'bad'"):
        rl.save(xr.Dataset({"x": 2}, attrs={"bad": object()}), tmp_path / "file.nc")
    assert [path.name for path in tmp_path.iterdir()] == ["file.nc"]
    assert rl.load(tmp_path / "file.nc")["x"] == 1


@pytest.mark.parametrize("name", ["regressor", "run"])
def test_a_flipped_bit_anywhere_is_refused_by_name(name, tmp_path):
    path = tmp_path / "flipped.nc"
    rl.save(rl.load(FORMAT_1 / f"{name}.nc"), path)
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

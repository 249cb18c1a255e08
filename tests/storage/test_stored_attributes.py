from datetime import date, datetime
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import rkhs_langevin as rl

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

import inspect

import numpy as np
import pytest

import rkhs_langevin as rl
from rkhs_langevin.tables.options import ReadKeywords, ReadOptions


def test_every_reading_option_is_a_keyword(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("x;y\n1.234;-999\n2;-999,0\n3;5\n")
    frame = rl.read_table(path, decimal=",", missing=[-999]).frame
    np.testing.assert_array_equal(frame, [[1234, np.nan], [2, np.nan], [3, 5]])
    assert list(rl.read_table(path, ReadOptions(decimal=",", drop=["x"]), drop=["y"]).frame) == ["x"]
    with pytest.raises(rl.InputError, match="did you mean 'decimal'"):
        rl.read_table(path, decimals=",")
    with pytest.raises(rl.InputError, match="decimal"):
        rl.read_table(path, decimal="x")


def test_type_checkers_know_every_option():
    assert list(ReadKeywords.__annotations__) == list(ReadOptions.model_fields)


def test_help_describes_every_option():
    lines = inspect.getdoc(rl.read_table).splitlines()
    for name, field in ReadOptions.model_fields.items():
        assert f"    {name}: {field.description}" in lines

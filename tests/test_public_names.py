"""What `import rkhs_langevin as rl` gives a user, a type checker and `help`."""

import inspect
import re

from helpers import ROOT, python

import rkhs_langevin as rl


def test_importing_the_package_loads_no_numerical_library():
    loaded = python("-c", "import sys, rkhs_langevin; print(*sys.modules)").stdout.split()
    assert not {"numpy", "numba", "xarray", "sklearn"} & set(loaded)


def test_type_checkers_are_shown_the_names_that_load():
    source = (ROOT / "src/rkhs_langevin/__init__.py").read_text("utf-8")
    shown = re.findall(r"^    from (\S+) import (\w+) as \2$", source, re.MULTILINE)
    assert sorted(name for _, name in shown) == rl.__all__
    for module, name in shown:
        assert getattr(__import__(module, fromlist=[name]), name) is getattr(rl, name)


def test_help_names_every_argument_of_sample():
    assert [name for name in inspect.signature(rl.sample).parameters if f"{name}:" not in rl.sample.__doc__] == []

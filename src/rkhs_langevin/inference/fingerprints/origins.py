"""Whose code is whose: this package's, an installed library's, or the user's."""

import os
import sys
import sysconfig
from enum import Enum, auto
from functools import cache
from pathlib import Path
from types import FunctionType

from rkhs_langevin._version import PACKAGE

STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib")).resolve()


class Origin(Enum):
    """Where code comes from. Only the user's is read; the rest is known by its version or digest."""

    PACKAGE = auto()
    LIBRARY = auto()  # Python's own, or installed
    USER = auto()


def origin_of(value: object) -> Origin:
    """Of a function's code, of a class, or of any other object's class."""
    if isinstance(value, FunctionType):
        return origin_of_file(value.__code__.co_filename)
    cls = value if isinstance(value, type) else type(value)
    return origin_of_module(cls.__module__)


@cache
def origin_of_file(file: str) -> Origin:
    """Code from a prompt, a notebook or `exec` has a made-up file name, and is the user's."""
    if file.startswith("<frozen "):
        return Origin.LIBRARY
    path = Path(os.path.realpath(file))
    if path.is_relative_to(PACKAGE):
        return Origin.PACKAGE
    if path.is_relative_to(STANDARD_LIBRARY) or {"site-packages", "dist-packages"} & set(path.parts):
        return Origin.LIBRARY
    return Origin.USER


def origin_of_module(name: str) -> Origin:
    """That of its file. A module without one is the user's, unless it is built into Python."""
    top = name.partition(".")[0]
    for candidate in (name, top):  # a compiled library's inner modules have no files of their own
        file = module_attribute(candidate, "__file__")
        if isinstance(file, str):
            return origin_of_file(file)
    return Origin.LIBRARY if top in sys.stdlib_module_names else Origin.USER


def module_attribute(module: str, name: str) -> object:
    """None if the module lacks it, or is not imported."""
    # Through __dict__, since a module's __getattr__ may answer to any name.
    return getattr(sys.modules.get(module), "__dict__", {}).get(name)

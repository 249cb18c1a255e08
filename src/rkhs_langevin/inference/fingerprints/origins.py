"""Whose code is whose: this package's, an installed library's, or the user's."""

import os
import sys
import sysconfig
from enum import Enum, auto
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[2]
STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib")).resolve()


class Origin(Enum):
    PACKAGE = auto()
    LIBRARY = auto()  # Python's own, or installed
    USER = auto()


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
    top = name.partition(".")[0]
    for candidate in (name, top):  # a compiled library's inner modules have no files of their own
        module = sys.modules.get(candidate)
        # Through __dict__, since a module's __getattr__ may answer to any name.
        if module is not None and isinstance(file := getattr(module, "__dict__", {}).get("__file__"), str):
            return origin_of_file(file)
    return Origin.LIBRARY if top in sys.stdlib_module_names else Origin.USER

"""Names from a user's Python file, written `file.py:name`."""

import sys
from functools import cache
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

from rkhs_langevin.errors import InputError, unknown


@cache
def _module(path: str) -> Any:
    spec: Any = spec_from_file_location(f"user_{Path(path).stem}", path)
    module = sys.modules[spec.name] = module_from_spec(spec)  # dataclasses and inspect look it up there
    spec.loader.exec_module(module)
    return module


def load_plugin(reference: str) -> Any:
    path, _, name = reference.rpartition(":")
    names = vars(_module(path))
    if name not in names:
        raise InputError(f"{path}: {unknown('name', name, names)}")
    return names[name]


def resolve(name: str, built_in: dict[str, Any]) -> Any:
    return built_in[name] if name in built_in else load_plugin(name)

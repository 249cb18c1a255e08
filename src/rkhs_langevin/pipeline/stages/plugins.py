"""Names from a user's Python file, written `file.py:name`."""

import sys
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, TypeVar, cast

from typing_extensions import override

from rkhs_langevin.errors import InputError, unknown
from rkhs_langevin.inference.fingerprints.origins import Origin, origin_of_file
from rkhs_langevin.pipeline.sources import search_path

BuiltIn = TypeVar("BuiltIn")


class SourceOnlyLoader(SourceFileLoader):
    """Python trusts cached bytecode whose source has the same size and date, to the second. This does not."""

    @override
    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


class SourceOnlyFinder(PathFinder):
    """Gives the user's modules that loader, and leaves all others to Python's own finder."""

    @classmethod
    @override
    def find_spec(
        cls, fullname: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = super().find_spec(fullname, path, target)
        if spec and isinstance(spec.loader, SourceFileLoader) and origin_of_file(spec.loader.path) is Origin.USER:
            spec.loader = SourceOnlyLoader(fullname, spec.loader.path)
            return spec
        return None


def load_plugin(reference: str) -> Any:  # noqa: ANN401
    """Whatever the user's file calls by that name. The file runs once in a process."""
    path, _, name = reference.rpartition(":")
    names = vars(_run_file(path))
    if name not in names:
        raise InputError(f"{path}: {unknown('name', name, names)}")
    return names[name]


def resolve(name: str, built_in: Mapping[str, BuiltIn]) -> BuiltIn:
    """The built-in thing of that name, else the user's."""
    return built_in[name] if name in built_in else load_plugin(name)


@cache
def _run_file(path: str) -> ModuleType:
    _prepare_imports(path)
    name = f"user_{Path(path).stem}"
    loader = SourceOnlyLoader(name, path)
    spec = cast(ModuleSpec, spec_from_file_location(name, path, loader=loader))  # never None, given a loader
    module = module_from_spec(spec)
    sys.modules[name] = module  # dataclasses and inspect look it up there
    loader.exec_module(module)
    return module


def _prepare_imports(plugin: str) -> None:
    """Let a plugin import the user's other modules, from their source."""
    for folder in map(str, search_path(plugin)):
        if folder not in sys.path:
            sys.path.append(folder)
    if SourceOnlyFinder not in sys.meta_path:
        sys.meta_path.insert(sys.meta_path.index(PathFinder), SourceOnlyFinder)

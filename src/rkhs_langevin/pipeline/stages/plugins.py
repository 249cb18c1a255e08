"""Names from a user's Python file, written `file.py:name`."""

import sys
from collections.abc import Sequence
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from rkhs_langevin.errors import InputError, unknown
from rkhs_langevin.inference.fingerprints.origins import Origin, origin_of_file
from rkhs_langevin.pipeline.sources import search_path


class SourceOnlyLoader(SourceFileLoader):
    """Python trusts cached bytecode whose source has the same size and date, to the second. This does not."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


class SourceOnlyFinder(PathFinder):
    """Gives the user's modules that loader, and leaves all others to Python's own finder."""

    @classmethod
    def find_spec(
        cls, fullname: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = super().find_spec(fullname, path, target)
        if spec and isinstance(spec.loader, SourceFileLoader) and origin_of_file(spec.loader.path) is Origin.USER:
            spec.loader = SourceOnlyLoader(fullname, spec.loader.path)
            return spec
        return None


@cache
def _module(path: str) -> Any:
    sys.path.extend(str(folder) for folder in search_path(path) if str(folder) not in sys.path)
    if SourceOnlyFinder not in sys.meta_path:
        sys.meta_path.insert(sys.meta_path.index(PathFinder), SourceOnlyFinder)
    name = f"user_{Path(path).stem}"
    spec: Any = spec_from_file_location(name, path, loader=SourceOnlyLoader(name, path))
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

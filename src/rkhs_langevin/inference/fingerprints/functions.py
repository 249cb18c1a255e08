"""What a function or a class refers to."""

import dis
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from types import CodeType, FunctionType, ModuleType

from rkhs_langevin.inference.fingerprints.origins import Origin, origin_of_file, origin_of_module

Parts = dict[str, object]  # what an object refers to, by name
IMPORTED = "import "  # starts the name of a module that a function imports when it is called


def function_parts(function: FunctionType) -> Parts:
    """Its defaults and closure; and for the user's own, its attributes and the globals that it names."""
    code = function.__code__
    is_users = origin_of_file(code.co_filename) is Origin.USER
    if not is_users and hasattr(function, "__wrapped__"):
        return {"wrapped": function.__wrapped__}  # the rest is a decorator's own bookkeeping
    parts: Parts = {}
    arguments = code.co_varnames[: code.co_argcount]
    parts.update(zip(reversed(arguments), reversed(function.__defaults__ or ()), strict=False))
    parts.update(function.__kwdefaults__ or {})
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # a cell that is still empty
            parts[name] = cell.cell_contents
    if not is_users:
        return parts
    parts["attributes"] = vars(function)
    for name in _operands(code, "LOAD_GLOBAL", "LOAD_NAME"):
        if name in function.__globals__:
            parts[f"global {name}"] = function.__globals__[name]
    for name in _operands(code, "IMPORT_NAME"):
        if name in sys.modules:
            parts[IMPORTED + name] = sys.modules[name]
    return _narrowed(parts, code)


def class_parts(kind: type) -> Parts:
    """The methods, constants and bases of a user's class."""
    if origin_of_module(kind.__module__) is not Origin.USER:
        return {}
    # Special attributes other than methods are Python's bookkeeping, and some appear only once used.
    parts = {name: value for name, value in vars(kind).items() if not _is_special(name) or _is_method(value)}
    return {**parts, "bases": kind.__bases__}


def module_parts(module: ModuleType) -> Parts:
    if origin_of_module(module.__name__) is not Origin.USER:
        return {}
    return {name: value for name, value in vars(module).items() if not _is_special(name)}


def _narrowed(parts: Parts, code: CodeType, within: tuple[ModuleType, ...] = ()) -> Parts:
    """In place of each module of the user's, only those of its attributes that `code` names."""
    named = {name for inner in _nested(code) for name in inner.co_names}
    narrowed = dict(parts)
    for name, value in parts.items():
        if isinstance(value, ModuleType) and (contents := module_parts(value)):
            used = {key: contents[key] for key in named & contents.keys() if contents[key] is not value}
            narrowed[name] = {} if value in within else _narrowed(used, code, (*within, value))
    return narrowed


@lru_cache(maxsize=1024)  # disassembly is slow, and is asked for at every checkpoint
def _operands(code: CodeType, *operations: str) -> list[str]:
    instructions = [instruction for inner in _nested(code) for instruction in dis.get_instructions(inner)]
    return sorted({instruction.argval for instruction in instructions if instruction.opname in operations})


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _is_special(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def _is_method(value: object) -> bool:
    return isinstance(value, FunctionType | staticmethod | classmethod)

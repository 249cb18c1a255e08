"""What a function, a class or a module refers to."""

import dis
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, partial
from types import CodeType, FunctionType, MethodType, ModuleType

from rkhs_langevin.inference.fingerprints.origins import Origin, origin_of, origin_of_module

Parts = dict[str, object]  # what an object refers to, by name
IMPORT_PREFIX = "import "  # starts the name of a module that a function imports when it is called


def function_parts(function: FunctionType) -> Parts:
    """Its defaults and closure; and for the user's own, its attributes and the globals that it names."""
    if origin_of(function) is Origin.USER:
        parts = {**_defaults(function), **_closure(function), "attributes": vars(function), **_globals(function)}
        return _narrowed(parts, function.__code__)
    if hasattr(function, "__wrapped__"):
        return {"wrapped": function.__wrapped__}  # the rest is a decorator's own bookkeeping
    return _defaults(function) | _closure(function)


def wrapper_parts(wrapper: partial | MethodType | staticmethod | classmethod | property) -> Parts:
    """The function within one of Python's own wrappers, and any arguments that are bound to it."""
    if isinstance(wrapper, partial):
        return {"function": wrapper.func, "arguments": wrapper.args, "keywords": wrapper.keywords}
    if isinstance(wrapper, MethodType):
        return {"method": wrapper.__func__, "self": wrapper.__self__}
    if isinstance(wrapper, property):
        return {"getter": wrapper.fget}
    return {"method": wrapper.__func__}


def class_parts(cls: type) -> Parts:
    """The methods, constants and bases of a user's class."""
    if origin_of(cls) is not Origin.USER:
        return {}
    # Special attributes other than methods are Python's bookkeeping, and some appear only once used.
    parts = {name: value for name, value in vars(cls).items() if not _is_special(name) or _is_method(value)}
    return {**parts, "bases": cls.__bases__}


def module_parts(module: ModuleType) -> Parts:
    """The contents of a user's module."""
    if origin_of_module(module.__name__) is not Origin.USER:
        return {}
    return {name: value for name, value in vars(module).items() if not _is_special(name)}


def _defaults(function: FunctionType) -> Parts:
    arguments = function.__code__.co_varnames[: function.__code__.co_argcount]
    defaults = function.__defaults__ or ()  # of the last arguments
    positional = dict(zip(reversed(arguments), reversed(defaults), strict=False))
    return positional | (function.__kwdefaults__ or {})


def _closure(function: FunctionType) -> Parts:
    parts = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # a cell that is still empty
            parts[name] = cell.cell_contents
    return parts


def _globals(function: FunctionType) -> Parts:
    """The globals that its code reads, and the modules that it imports, as far as they exist yet."""
    parts = {}
    for name in _operands(function.__code__, "LOAD_GLOBAL", "LOAD_NAME"):
        if name in function.__globals__:
            parts[f"global {name}"] = function.__globals__[name]
    for name in _operands(function.__code__, "IMPORT_NAME"):
        if name in sys.modules:
            parts[IMPORT_PREFIX + name] = sys.modules[name]
    return parts


def _narrowed(parts: Parts, code: CodeType, within: tuple[ModuleType, ...] = ()) -> Parts:
    """In place of each module of the user's, only those of its attributes that `code` names."""
    named = {name for inner in _nested(code) for name in inner.co_names}
    narrowed = dict(parts)
    for name, module in parts.items():
        if not isinstance(module, ModuleType):
            continue
        contents = module_parts(module)
        if not contents:
            continue
        if module in within:  # modules that import each other
            narrowed[name] = {}
        else:
            used = {key: contents[key] for key in named & contents.keys() if contents[key] is not module}
            narrowed[name] = _narrowed(used, code, (*within, module))
    return narrowed


@lru_cache(maxsize=1024)  # disassembly is slow, and is asked for at every checkpoint
def _operands(code: CodeType, *operations: str) -> list[str]:
    """The names that these bytecode operations are applied to."""
    instructions = [instruction for inner in _nested(code) for instruction in dis.get_instructions(inner)]
    return sorted({instruction.argval for instruction in instructions if instruction.opname in operations})


def _nested(code: CodeType) -> Iterator[CodeType]:
    """The code, and that of each function and class that it defines."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _is_special(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def _is_method(value: object) -> bool:
    return isinstance(value, FunctionType | staticmethod | classmethod)

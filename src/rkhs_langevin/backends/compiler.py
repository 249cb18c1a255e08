"""Compilation with a disk cache that is safe to share between jobs.

Numba names machine code, and its cache files, by a function's qualified name. Functions from one factory share that,
and are told apart only by a counter that starts afresh in each process. So cached code could be linked to the wrong
one (numba#10486). Everything is therefore compiled through this module, under a name made from what it computes.
"""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar

import numba
import numpy as np
from llvmlite import binding
from numba.extending import overload

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so reference counts, which threads would contend for, are left out.
OPTIONS = {"_nrt": False, "error_model": "numpy"}


def formula(function: Function) -> Function:
    """Let compiled code call a plain function, which stays callable on arrays."""
    compiled_as(function)(lambda *types: function)
    return function


def subroutine(function: Function) -> Function:
    """As `formula`, for a loop too large to inline."""
    compiled_as(function, inline=False)(lambda *types: function)
    return function


def compiled_as(function: Callable[..., Any], inline: bool = True) -> Callable[[Function], Function]:
    """Decorates a function of argument types, which returns what compiled code runs when it calls `function`."""

    def register(choose: Function) -> Function:
        options = {"forceinline": inline, **OPTIONS}
        overload(function, jit_options=options, strict=False)(lambda *types: _renamed(choose(*types)))
        return choose

    return register


def compile_kernel(function: Callable[..., Any], signature: Any) -> Any:
    """Compile `function` for one signature, or load it from the cache.

    The cache does not notice edits to the functions called, so the name also changes with any numerical source.
    """
    named = _renamed(function, str(signature), source_digest())
    return numba.njit(signature, cache=True, nogil=True, **OPTIONS)(named)


@cache
def source_digest() -> str:
    """A hash of the numerical code, and of the libraries and processor that run it."""
    package = Path(__file__).parents[1]
    files = sorted(path for folder in ("backends", "models", "dynamics") for path in (package / folder).rglob("*.py"))
    libraries = numba.__version__, np.__version__
    processor = binding.get_host_cpu_features().flatten(), numba.config.CPU_NAME, numba.config.CPU_FEATURES
    sources = b"".join(path.read_bytes() for path in files)
    return hashlib.sha256(sources + repr((libraries, processor)).encode()).hexdigest()[:12]


def _renamed(function: Any, *variant: str) -> FunctionType:
    """A copy of `function`, under a name that only functions with the same code and constants share."""
    copy = FunctionType(function.__code__, function.__globals__, None, function.__defaults__, function.__closure__)
    digest = hashlib.sha256(repr((_identity(function), variant)).encode()).hexdigest()
    copy.__qualname__ = f"{function.__name__}_{digest[:20]}"
    return copy


def _identity(value: object) -> object:
    """What a compiled function, or a value that one closes over, is made of. It is the same in every process."""
    if isinstance(value, FunctionType):
        place = value.__module__, value.__code__.co_qualname, value.__code__.co_firstlineno
        captured = tuple(cell.cell_contents for cell in value.__closure__ or ())
        return place, value.__code__.co_code, _identity(value.__defaults__), _identity(captured)
    if isinstance(value, tuple):
        return tuple(map(_identity, value))
    if value is None or isinstance(value, int | float | str):
        return value
    raise TypeError(f"compiled code may close over numbers, text, tuples and functions, and not over {value!r}")


def array_type(dtype: Any, dimensions: int) -> Any:
    return numba.types.Array(numba.from_dtype(np.dtype(dtype)), dimensions, "C")

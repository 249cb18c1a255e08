"""Compilation with a disk cache that is safe to share between jobs."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar

import numba
import numpy as np
from llvmlite import binding
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so reference counts, which threads would contend for, are left out.
OPTIONS = {"_nrt": False, "error_model": "numpy"}


def formula(function: Function) -> Function:
    """Let compiled code call a plain function, which stays callable on arrays."""
    register_jitable(forceinline=True, **OPTIONS)(function)
    return function


def subroutine(function: Function) -> Function:
    """As `formula`, for a loop too large to inline."""
    register_jitable(**OPTIONS)(function)
    return function


@cache
def source_digest() -> str:
    """A hash of the numerical code, and of the libraries and processor that run it."""
    package = Path(__file__).parents[1]
    files = sorted(path for folder in ("backends", "models", "dynamics") for path in (package / folder).rglob("*.py"))
    machine = f"{numba.__version__} {np.__version__} {binding.get_host_cpu_features().flatten()}"
    return hashlib.sha256(b"".join(path.read_bytes() for path in files) + machine.encode()).hexdigest()[:12]


def compile_kernel(function: Callable[..., Any], signature: Any, label: str) -> Any:
    """Compile `function` for one signature, which `label` tells from its others.

    Numba names cache files by qualified name and does not notice edits to the functions called. A name
    of its own for each variant and source version keeps stale code out and parallel jobs apart.
    """
    clone = FunctionType(function.__code__, function.__globals__, function.__name__, None, function.__closure__)
    clone.__qualname__ = f"{function.__name__}_{label}_{source_digest()}"
    return numba.njit(signature, cache=True, nogil=True, **OPTIONS)(clone)


def array_type(dtype: Any, dimensions: int) -> Any:
    return numba.types.Array(numba.from_dtype(np.dtype(dtype)), dimensions, "C")

"""Compilation with a disk cache that is safe to share between jobs.

Numba names machine code, and its cache files, by a function's qualified name. Functions from one factory share that,
and are told apart only by a counter that starts afresh in each process. So cached code could be linked to the wrong
one (numba#10486). Everything is therefore compiled through this module, under a name made from what it computes.
"""

import hashlib
from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import cast

import numba
import numpy as np
from llvmlite import binding
from numba.core.dispatcher import Dispatcher
from numba.core.typing import Signature
from numba.extending import overload
from numpy.typing import DTypeLike

from rkhs_langevin._version import PACKAGE
from rkhs_langevin.backends.primitives import FORMULAS, Function

# No sampler imports these folders, as the layers in pyproject.toml ensure. All other source counts, at any depth.
NOT_NUMERICAL = {"tables", "charts", "measure", "theory", "studies", "report", "pipeline", "project"}
# Kernels allocate nothing, so reference counts, which threads would contend for, are left out.
OPTIONS = {"_nrt": False, "error_model": "numpy"}

Chooser = Callable[..., Callable[..., object]]  # from a call's argument types to the code that it runs


_inlined: set[Callable[..., object]] = set()


def inlined(function: Function) -> Function:
    """Let compiled code call `function`, and merge it into its callers."""
    if function not in _inlined:
        compiled_as(function)(lambda *types: function)
        _inlined.add(function)
    return function


def inlined_closure(function: Function) -> Function:
    """As `inlined`, for an inner function that a kernel closes over.

    Numba's cache key holds a pickle of the kernel's closure. That is the same in every process only for functions
    that their module holds by name, so this one is put there.
    """
    named = _renamed(function)
    named.__globals__[named.__qualname__] = named
    return cast(Function, inlined(named))


def subroutine(function: Function) -> Function:
    """As `inlined`, for a loop too large to merge."""
    compiled_as(function, inline=False)(lambda *types: function)
    return function


def compiled_as(function: Callable[..., object], inline: bool = True) -> Callable[[Chooser], Chooser]:
    """Decorates a function of argument types, which returns what compiled code runs when it calls `function`."""

    def register(choose: Chooser) -> Chooser:
        options = {"forceinline": inline, **OPTIONS}
        overload(function, jit_options=options, strict=False)(lambda *types: _renamed(choose(*types)))
        return choose

    return register


def compile_kernel(function: Callable[..., object], signature: Signature) -> Dispatcher:
    """Compile `function` for one signature, or load it from the cache.

    The cache does not notice edits to the functions called, so the name also changes with any numerical source.
    """
    for formula in FORMULAS:
        inlined(formula)
    named = _renamed(function, str(signature), source_digest())
    return numba.njit(signature, cache=True, nogil=True, **OPTIONS)(named)


@cache
def source_digest() -> str:
    """A hash of the numerical code, and of the libraries and processor that run it."""
    folders = [path for path in PACKAGE.iterdir() if path.name not in NOT_NUMERICAL]
    files = [*PACKAGE.glob("*.py"), *(file for folder in folders for file in folder.rglob("*.py"))]
    sources = b"".join(file.read_bytes() for file in sorted(files))
    libraries = (numba.__version__, np.__version__)
    processor = (binding.get_host_cpu_features().flatten(), numba.config.CPU_NAME, numba.config.CPU_FEATURES)
    return hashlib.sha256(sources + repr((libraries, processor)).encode()).hexdigest()[:12]


def array_type(dtype: DTypeLike, dimensions: int) -> numba.types.Array:
    """Numba's type for a contiguous array."""
    return numba.types.Array(numba.from_dtype(np.dtype(dtype)), dimensions, "C")


def _renamed(function: Callable[..., object], *variant: str) -> FunctionType:
    """A copy of `function`, under a name that only functions with the same code and constants share."""
    original = cast(FunctionType, function)
    copy = FunctionType(original.__code__, original.__globals__, None, original.__defaults__, original.__closure__)
    digest = hashlib.sha256(repr((_identity(original), variant)).encode()).hexdigest()
    copy.__qualname__ = f"{original.__name__}_{digest[:20]}"
    return copy


def _identity(value: object) -> object:
    """What a compiled function, or a value that one closes over, is made of. It is the same in every process."""
    if isinstance(value, FunctionType):
        place = (value.__module__, value.__code__.co_qualname, value.__code__.co_firstlineno)
        captured = tuple(cell.cell_contents for cell in value.__closure__ or ())
        return place, value.__code__.co_code, _identity(value.__defaults__), _identity(captured)
    if isinstance(value, tuple):
        return tuple(map(_identity, value))
    if value is None or isinstance(value, int | float | str):
        return value
    raise TypeError(f"compiled code may close over numbers, text, tuples and functions, and not over {value!r}")

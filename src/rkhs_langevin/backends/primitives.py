"""The functions that a formula may call, element by element. Each takes NumPy arrays and torch tensors.

A formula is plain arithmetic over these. `backends.cpu.primitives` has their twins for SIMD vectors, so that the same
formula also runs in compiled loops.
"""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from rkhs_langevin.backends.arrays import Array, namespace

Function = TypeVar("Function", bound=Callable[..., object])

FORMULAS: list[Callable[..., object]] = []  # the compiler reads this, so that defining one need not import Numba


def formula(function: Function) -> Function:
    """Let compiled loops call `function`, which stays callable on arrays."""
    FORMULAS.append(function)
    return function


def exp(x: Array) -> Array:
    """e to the power `x`."""
    return namespace(x).exp(x)


def log(x: Array) -> Array:
    """The natural logarithm of `x`."""
    return namespace(x).log(x)


def log1p(x: Array) -> Array:
    """log(1 + `x`), accurate near 0."""
    return namespace(x).log1p(x)


def sqrt(x: Array) -> Array:
    """The square root of `x`."""
    return namespace(x).sqrt(x)


def where(condition: Array, yes: Array | float, no: Array | float) -> Array:
    """`yes` where `condition` holds, and `no` elsewhere."""
    return namespace(condition).where(condition, yes, no)


def cos_sin(angle: Array) -> tuple[Array, Array]:
    """The cosine and sine of an `angle` within ±π/2."""
    xp = namespace(angle)
    return xp.cos(angle), xp.sin(angle)


def erfcx(x: Array) -> Array:
    """exp(x²) erfc(x), for `x` ≥ 0."""
    from scipy import special

    xp = namespace(x)
    return special.erfcx(x) if xp is np else xp.special.erfcx(x)


@formula
def sigmoid(x: Array) -> Array:
    """1/(1 + exp(−`x`)), which cannot overflow."""
    small = exp(-abs(x))
    return where(x < 0, small, 1.0) / (1 + small)

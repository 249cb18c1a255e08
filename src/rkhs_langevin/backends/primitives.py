"""The functions that formulas may call. Each takes NumPy arrays, torch tensors and compiled lanes."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from rkhs_langevin.backends import lanes
from rkhs_langevin.backends.compiler import compiled_as, formula

Array = Any  # a NumPy array, a torch tensor, or lanes

LN2_HIGH = 0.693359375  # few enough bits that whole multiples are exact
LN2_LOW = -2.1219444005469057e-4


def namespace(x: Array) -> Any:
    """The module, NumPy or torch, that `x` belongs to."""
    if hasattr(x, "is_cuda"):  # only a tensor has this, so torch is imported only where it is in use
        import torch

        return torch
    return np


def placement(x: Array) -> str:
    """The precision and device of an array, as a key that torch can trace."""
    return f"{x.dtype} on {x.device}"


def converted_like(x: Array, like: Array) -> Array:
    """The array `x` in the precision of `like`."""
    return x if x.dtype == like.dtype else namespace(like).asarray(x, dtype=like.dtype)


def doubled(x: Array) -> Array:
    """The array `x` in float64."""
    return namespace(x).asarray(x, dtype=namespace(x).float64)


def matvec(matrices: Array, vectors: Array) -> Array:
    """Each chain's own matrix times its vector: (chains, m, n) and (chains, n) give (chains, m)."""
    xp = namespace(vectors)
    if xp is not np and xp.compiler.is_compiling():
        # Written as a sum, the product merges with the gather before it, whose result is then never stored.
        return (matrices * vectors[:, None, :]).sum(2)
    return (matrices @ vectors[:, :, None])[:, :, 0]


def exp(x: Array) -> Array:
    return namespace(x).exp(x)


def log(x: Array) -> Array:
    return namespace(x).log(x)


def log1p(x: Array) -> Array:
    return namespace(x).log1p(x)


def sqrt(x: Array) -> Array:
    return namespace(x).sqrt(x)


def where(condition: Array, yes: Array, no: Array) -> Array:
    return namespace(condition).where(condition, yes, no)


def cos_sin(angle: Array) -> tuple[Array, Array]:
    """The cosine and sine of an angle within ±π/2."""
    return namespace(angle).cos(angle), namespace(angle).sin(angle)


def erfcx(x: Array) -> Array:
    """exp(x²) erfc(x), for x ≥ 0."""
    from scipy import special

    return (special if namespace(x) is np else namespace(x).special).erfcx(x)


@formula
def sigmoid(x: Array) -> Array:
    small = exp(-abs(x))
    return where(x < 0, small, 1.0) / (1 + small)


def _polynomial(ascending: Any) -> Callable[[Array], Array]:
    leading, second, *others = (float(c) for c in reversed(list(ascending)))
    rest = tuple(others)

    @formula
    def horner(x: Array) -> Array:
        result = x * leading + second
        for coefficient in rest:
            result = result * x + coefficient
        return result

    return horner


def _by_precision(x: Any, single: Any, double: Any) -> Any:
    return single if x.dtype.bitwidth == 32 else double


@compiled_as(sqrt)
def _sqrt(x: Any) -> Any:
    return lambda x: lanes.root(x)


@compiled_as(where)
def _where(condition: Any, yes: Any, no: Any) -> Any:
    return lambda condition, yes, no: lanes.select(condition, yes, no)


@compiled_as(exp)
def _exp(x: Any) -> Any:
    series = _polynomial(1 / math.factorial(k) for k in range(_by_precision(x, 7, 13)))
    # Results become zero well above the subnormal range, where some processors slow down a hundredfold.
    lowest, highest = _by_precision(x, (-60.0, 88.0), (-600.0, 709.0))

    def implementation(x: Any) -> Any:
        doublings = lanes.nearest_integer(x * 1.4426950408889634)
        result = series(x - doublings * LN2_HIGH - doublings * LN2_LOW) * lanes.power_of_two(doublings)
        return lanes.select(x < lowest, 0.0, lanes.select(x > highest, math.inf, result))

    return implementation


@compiled_as(log)
def _log(x: Any) -> Any:
    artanh_series = _polynomial(2 / (2 * k + 1) for k in range(_by_precision(x, 5, 10)))

    def implementation(x: Any) -> Any:
        doublings = lanes.binary_exponent(x * 1.4142135623730951)
        near_one = x * lanes.power_of_two(-doublings)
        ratio = (near_one - 1) / (near_one + 1)
        return ratio * artanh_series(ratio * ratio) + doublings * 0.6931471805599453

    return implementation


@compiled_as(log1p)
def _log1p(x: Any) -> Any:
    def implementation(x: Any) -> Any:
        rounded = 1 + x
        return log(rounded) + (x - (rounded - 1)) / rounded

    return implementation


@compiled_as(cos_sin)
def _cos_sin(angle: Any) -> Any:
    terms = range(_by_precision(angle, 7, 11))
    even = _polynomial((-1) ** k / math.factorial(2 * k) for k in terms)
    odd = _polynomial((-1) ** k / math.factorial(2 * k + 1) for k in terms)
    return lambda angle: (even(angle * angle), angle * odd(angle * angle))


@compiled_as(erfcx)
def _erfcx(x: Any) -> Any:
    # (x + 3) erfcx(x) is smooth in t = (x − 3)/(x + 3), which maps [0, ∞) onto [−1, 1).
    fit = np.polynomial.chebyshev.chebinterpolate(
        lambda t: 6 / (1 - t) * erfcx(3 * (1 + t) / (1 - t)), _by_precision(x, 10, 22)
    )
    series = _polynomial(np.polynomial.chebyshev.cheb2poly(fit))

    def implementation(x: Any) -> Any:
        inverse = 1 / (x + 3)
        return series(1 - 6 * inverse) * inverse

    return implementation

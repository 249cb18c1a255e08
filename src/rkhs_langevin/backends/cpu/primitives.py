"""The SIMD twins of `backends.primitives`. Numba's own `exp` and `log` do not vectorise, so these are polynomials.

Each is chosen by the type of its argument, when compiling. A series has the fewest terms that reach its precision.
"""

import math
from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np
from numba import types

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.backends.cpu import lanes
from rkhs_langevin.backends.cpu.compiler import compiled_as, inlined
from rkhs_langevin.backends.cpu.lanes import Lanes
from rkhs_langevin.backends.primitives import cos_sin, erfcx, exp, log, log1p, sqrt, where

LN2 = 0.6931471805599453
LN2_HIGH = 0.693359375  # few enough bits that whole multiples are exact
LN2_LOW = -2.1219444005469057e-4
LOG2_E = 1.4426950408889634
SQRT2 = 1.4142135623730951

Elementwise = Callable[[Array], Array]
Choice = TypeVar("Choice")


def _polynomial(ascending: Iterable[float]) -> Elementwise:
    leading, second, *others = (float(coefficient) for coefficient in reversed(list(ascending)))
    rest = tuple(others)

    @inlined
    def horner(x: Array) -> Array:
        result = x * leading + second
        for coefficient in rest:
            result = result * x + coefficient
        return result

    return horner


def _by_precision(kind: Lanes, single: Choice, double: Choice) -> Choice:
    return single if kind.dtype.bitwidth == 32 else double


@compiled_as(sqrt)
def _sqrt(kind: Lanes) -> Elementwise:
    return lambda x: lanes.root(x)


@compiled_as(where)
def _where(*kinds: types.Type) -> Callable[[Array, Array, Array], Array]:
    return lambda condition, yes, no: lanes.select(condition, yes, no)


@compiled_as(exp)
def _exp(kind: Lanes) -> Elementwise:
    terms = _by_precision(kind, single=7, double=13)
    series = _polynomial(1 / math.factorial(k) for k in range(terms))
    # Results become zero well above the subnormal range, where some processors slow down a hundredfold.
    lowest = _by_precision(kind, single=-60.0, double=-600.0)
    highest = _by_precision(kind, single=88.0, double=709.0)  # beyond it the result overflows

    def implementation(x: Array) -> Array:
        doublings = lanes.nearest_integer(x * LOG2_E)
        result = series(x - doublings * LN2_HIGH - doublings * LN2_LOW) * lanes.power_of_two(doublings)
        return lanes.select(x < lowest, 0.0, lanes.select(x > highest, math.inf, result))

    return implementation


@compiled_as(log)
def _log(kind: Lanes) -> Elementwise:
    terms = _by_precision(kind, single=5, double=10)
    artanh_series = _polynomial(2 / (2 * k + 1) for k in range(terms))

    def implementation(x: Array) -> Array:
        doublings = lanes.binary_exponent(x * SQRT2)
        near_one = x * lanes.power_of_two(-doublings)
        ratio = (near_one - 1) / (near_one + 1)
        return ratio * artanh_series(ratio * ratio) + doublings * LN2

    return implementation


@compiled_as(log1p)
def _log1p(kind: Lanes) -> Elementwise:
    def implementation(x: Array) -> Array:
        rounded = 1 + x
        return log(rounded) + (x - (rounded - 1)) / rounded

    return implementation


@compiled_as(cos_sin)
def _cos_sin(kind: Lanes) -> Callable[[Array], tuple[Array, Array]]:
    terms = _by_precision(kind, single=7, double=11)
    even = _polynomial((-1) ** k / math.factorial(2 * k) for k in range(terms))
    odd = _polynomial((-1) ** k / math.factorial(2 * k + 1) for k in range(terms))
    return lambda angle: (even(angle * angle), angle * odd(angle * angle))


@compiled_as(erfcx)
def _erfcx(kind: Lanes) -> Elementwise:
    # (x + 3) erfcx(x) is smooth in t = (x − 3)/(x + 3), which maps [0, ∞) onto [−1, 1).
    degree = _by_precision(kind, single=10, double=22)
    fit = np.polynomial.chebyshev.chebinterpolate(lambda t: 6 / (1 - t) * erfcx(3 * (1 + t) / (1 - t)), degree)
    series = _polynomial(np.polynomial.chebyshev.cheb2poly(fit))

    def implementation(x: Array) -> Array:
        inverse = 1 / (x + 3)
        return series(1 - 6 * inverse) * inverse

    return implementation

"""Functions of vectors that touch no memory. `backends.cpu.primitives` builds `exp` and `log` from these."""

from typing import NamedTuple

from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.typing import Context, Signature
from numba.extending import intrinsic

from rkhs_langevin.backends.cpu.lanes.codegen import (
    INT32,
    Definition,
    Operands,
    as_vectors,
    call_llvm,
    call_on_each_lane,
    common_kind,
    consecutive,
    type_suffix,
    zeros,
)
from rkhs_langevin.backends.cpu.lanes.vector import LANES, Lanes


class FloatFormat(NamedTuple):
    """IEEE 754 stores a float as its sign, then its exponent plus a bias, then its fraction."""

    fraction_bits: int
    exponent_bias: int


FLOAT_FORMATS = {
    32: FloatFormat(fraction_bits=23, exponent_bias=127),
    64: FloatFormat(fraction_bits=52, exponent_bias=1023),
}


@intrinsic
def root(typing: Context, x: Lanes) -> Definition:
    """The square root of each lane."""

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Operands) -> ir.Value:
        return call_on_each_lane(builder, "sqrt", x, values[0])

    return x(x), emit


@intrinsic
def nearest_integer(typing: Context, x: Lanes) -> Definition:
    """Each lane rounded, and still a float."""

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Operands) -> ir.Value:
        return call_on_each_lane(builder, "rint", x, values[0])

    return x(x), emit


@intrinsic
def select(typing: Context, mask: Lanes, yes: types.Type, no: types.Type) -> Definition | None:
    """`yes` in the lanes where `mask` holds, and `no` in the others. One of the two may be a plain number."""
    kind = common_kind((yes, no))
    if kind is None:
        return None

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Operands) -> ir.Value:
        condition, *choices = values
        return builder.select(condition, *as_vectors(context, builder, choices, (yes, no)))

    return kind(mask, yes, no), emit


@intrinsic
def total(typing: Context, x: Lanes) -> Definition:
    """The sum of the lanes, in whatever order is quickest."""

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Operands) -> ir.Value:
        (vector,) = values
        element = vector.type.element
        result = call_llvm(builder, f"llvm.vector.reduce.fadd.{type_suffix(x)}", element, [element(0), vector])
        result.fastmath.add("reassoc")
        return result

    return x.dtype(x), emit


@intrinsic
def zero_like(typing: Context, x: Lanes) -> Definition:
    """Zeros of the length and precision of `x`."""

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Operands) -> ir.Value:
        return zeros(values[0].type)

    return x(x), emit


@intrinsic
def lane_numbers(typing: Context) -> Definition:
    """The integers from 0 to `LANES` − 1."""

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Operands) -> ir.Value:
        return consecutive(0, LANES, ir.IntType(64))

    return Lanes(types.int64)(), emit


@intrinsic
def converted(typing: Context, x: Lanes, like: types.Array) -> Definition:
    """float32 lanes, or unsigned 32-bit words, in the precision of the array `like`."""
    kind = Lanes(like.dtype)

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Operands) -> ir.Value:
        vector = values[0]
        wanted = context.get_value_type(kind)
        if isinstance(x.dtype, types.Integer):
            words = builder.trunc(vector, ir.VectorType(INT32, LANES))
            return builder.uitofp(words, wanted)
        return vector if x == kind else builder.fpext(vector, wanted)

    return kind(x, like), emit


@intrinsic
def power_of_two(typing: Context, exponent: Lanes) -> Definition:
    """2 to the power of whole numbers that are given as floats, by writing them into a float's exponent bits."""
    fraction_bits, bias = FLOAT_FORMATS[exponent.dtype.bitwidth]
    integers = _integers_as_wide_as(exponent)

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Operands) -> ir.Value:
        (vector,) = values
        floats = vector.type
        # Adding 2^fraction_bits leaves the whole number in the lowest bits, also where the exponent is NaN.
        in_lowest_bits = builder.fadd(vector, floats(2.0**fraction_bits + bias))
        in_exponent_bits = builder.shl(builder.bitcast(in_lowest_bits, integers), integers(fraction_bits))
        return builder.bitcast(in_exponent_bits, floats)

    return exponent(exponent), emit


@intrinsic
def binary_exponent(typing: Context, x: Lanes) -> Definition:
    """floor(log2 x) for positive x, read from its exponent bits."""
    fraction_bits, bias = FLOAT_FORMATS[x.dtype.bitwidth]
    integers = _integers_as_wide_as(x)

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Operands) -> ir.Value:
        (vector,) = values
        biased = builder.lshr(builder.bitcast(vector, integers), integers(fraction_bits))
        return builder.sitofp(builder.sub(biased, integers(bias)), vector.type)

    return x(x), emit


def _integers_as_wide_as(kind: Lanes) -> ir.VectorType:
    return ir.VectorType(ir.IntType(kind.dtype.bitwidth), kind.count)

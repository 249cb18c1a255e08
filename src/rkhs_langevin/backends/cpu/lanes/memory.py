"""Moving vectors to and from contiguous arrays. `start` counts elements, as if the array were flat."""

from contextlib import AbstractContextManager

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Context, Signature
from numba.extending import intrinsic

from rkhs_langevin.backends.cpu.lanes.codegen import (
    INT32,
    MAY_FUSE,
    Definition,
    Operands,
    call_llvm,
    consecutive,
    in_every_lane,
    type_suffix,
    zeros,
)
from rkhs_langevin.backends.cpu.lanes.vector import LANES, LINE_BYTES, PANEL_BYTES, Lanes

UNALIGNED = 1  # the alignment promised to LLVM, in bytes: a vector may start anywhere


@intrinsic
def per_panel(typing: Context, array: types.Array) -> Definition:
    """How many of the array's elements make a panel's width. The compiler sees a constant."""
    return _constant(array, _elements_in(PANEL_BYTES, array.dtype))


@intrinsic
def per_line(typing: Context, array: types.Array) -> Definition:
    """How many of the array's elements fill a cache line. The compiler sees a constant."""
    return _constant(array, _elements_in(LINE_BYTES, array.dtype))


@intrinsic
def load(typing: Context, array: types.Array, start: types.Integer) -> Definition:
    """`LANES` elements from `array[start]` on. Lanes past the array's end read as zero."""
    return _checked_load(array, LANES)


@intrinsic
def load_panel(typing: Context, array: types.Array, start: types.Integer) -> Definition:
    """A panel's width of elements. Lanes past the array's end read as zero."""
    return _checked_load(array, _elements_in(PANEL_BYTES, array.dtype))


@intrinsic
def load_whole_panel(typing: Context, array: types.Array, start: types.Integer) -> Definition:
    """A panel's width of elements, which must all lie within the array."""
    return _unchecked_load(array, _elements_in(PANEL_BYTES, array.dtype))


@intrinsic
def load_line(typing: Context, array: types.Array, start: types.Integer) -> Definition:
    """A cache line of elements, which must all lie within the array."""
    return _unchecked_load(array, _elements_in(LINE_BYTES, array.dtype))


@intrinsic
def store(typing: Context, array: types.Array, start: types.Integer, x: Lanes) -> Definition | None:
    """Write `x` from `array[start]` on, leaving out lanes past the array's end."""
    if x.dtype != array.dtype:
        return None

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Operands) -> ir.Value:
        address, remaining = _locate(context, builder, array, values)
        vector = values[2]
        with _if_whole(builder, remaining, x.count) as (whole, part):
            with whole:
                _store_whole(builder, vector, address)
            with part:
                arguments = [vector, address, INT32(UNALIGNED), _first_lanes(builder, remaining, x.count)]
                call_llvm(builder, f"llvm.masked.store.{type_suffix(x)}.p0", ir.VoidType(), arguments)
        return context.get_dummy_value()

    return types.none(array, types.intp, x), emit


@intrinsic
def add_folded(typing: Context, array: types.Array, start: types.Integer, a: Lanes, b: Lanes) -> Definition:
    """Add the products of two panels into the cache line at `array[start]`, whose total then grows by a·b."""
    line_kind = Lanes(a.dtype, _elements_in(LINE_BYTES, a.dtype))

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Operands) -> ir.Value:
        address, _ = _locate(context, builder, array, values)
        left, right = values[2:]
        line = builder.load(address, typ=context.get_value_type(line_kind), align=UNALIGNED)
        for first in range(0, a.count, line_kind.count):
            part = consecutive(first, line_kind.count)
            left_part = builder.shuffle_vector(left, left, part)
            right_part = builder.shuffle_vector(right, right, part)
            products = builder.fmul(left_part, right_part, flags=MAY_FUSE)
            line = builder.fadd(line, products, flags=MAY_FUSE)
        _store_whole(builder, line, address)
        return context.get_dummy_value()

    return types.none(array, types.intp, a, b), emit


@intrinsic
def prefetch(typing: Context, array: types.Array, start: types.Integer) -> Definition:
    """Ask for `array[start]` to be brought into the cache. It is only a hint, and so is safe past the array's end."""
    for_reading = INT32(0)
    to_second_level = INT32(2)
    as_data = INT32(1)

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Operands) -> ir.Value:
        address, _ = _locate(context, builder, array, values)
        arguments = [builder.bitcast(address, cgutils.voidptr_t), for_reading, to_second_level, as_data]
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), arguments)
        return context.get_dummy_value()

    return types.none(array, types.intp), emit


def _elements_in(n_bytes: int, dtype: types.Number) -> int:
    return 8 * n_bytes // dtype.bitwidth


def _constant(array: types.Array, number: int) -> Definition:
    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Operands) -> ir.Value:
        return context.get_constant(types.intp, number)

    return types.intp(array), emit


def _unchecked_load(array: types.Array, count: int) -> Definition:
    kind = Lanes(array.dtype, count)

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Operands) -> ir.Value:
        address, _ = _locate(context, builder, array, values)
        return builder.load(address, typ=context.get_value_type(kind), align=UNALIGNED)

    return kind(array, types.intp), emit


def _checked_load(array: types.Array, count: int) -> Definition:
    kind = Lanes(array.dtype, count)

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Operands) -> ir.Value:
        address, remaining = _locate(context, builder, array, values)
        vector_type = context.get_value_type(kind)
        result = cgutils.alloca_once(builder, vector_type)  # a variable that both branches set
        with _if_whole(builder, remaining, count) as (whole, part):
            with whole:
                builder.store(builder.load(address, typ=vector_type, align=UNALIGNED), result)
            with part:
                arguments = [address, INT32(UNALIGNED), _first_lanes(builder, remaining, count), zeros(vector_type)]
                padded = call_llvm(builder, f"llvm.masked.load.{type_suffix(kind)}.p0", vector_type, arguments)
                builder.store(padded, result)
        return builder.load(result)

    return kind(array, types.intp), emit


def _locate(
    context: BaseContext, builder: ir.IRBuilder, kind: types.Array, values: Operands
) -> tuple[ir.Value, ir.Value]:
    """For `values` that begin (array, start): the address of `array[start]`, and the elements left from there on."""
    array = context.make_array(kind)(context, builder, values[0])
    start = values[1]
    return builder.gep(array.data, [start]), builder.sub(array.nitems, start)


def _if_whole(
    builder: ir.IRBuilder, remaining: ir.Value, count: int
) -> AbstractContextManager[tuple[AbstractContextManager[None], AbstractContextManager[None]]]:
    """A branch on whether `count` elements remain, so that only an array's last vector pays for a mask."""
    fits = builder.icmp_signed(">=", remaining, remaining.type(count))
    return builder.if_else(fits, likely=True)


def _first_lanes(builder: ir.IRBuilder, remaining: ir.Value, count: int) -> ir.Value:
    """A mask of `count` lanes, of which the first `remaining` hold."""
    limit = in_every_lane(builder, builder.trunc(remaining, INT32), count)
    return builder.icmp_signed("<", consecutive(0, count), limit)


def _store_whole(builder: ir.IRBuilder, vector: ir.Value, address: ir.Value) -> None:
    builder.store(vector, builder.bitcast(address, vector.type.as_pointer()), align=UNALIGNED)

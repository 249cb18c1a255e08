"""A SIMD vector type for Numba.

Plain arithmetic on `Lanes` compiles to vector instructions, and a Python literal takes the vector's
precision. So a formula written for NumPy arrays runs vectorised, and float32 stays float32.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

from rkhs_langevin.backends.noise import COUNTERS

LANES = COUNTERS  # 16, so that one vector of counters makes a block of noise
LINE_BYTES = 64
# A product keeps six rows of this many bytes in registers: 24 of AVX-512's 32, or 12 of AVX2's 16.
PANEL_BYTES = 256 if binding.get_host_cpu_features().get("avx512f") else 64

_I32 = ir.IntType(32)
_FUSE = ("contract",)  # allows fused multiply-add, and unlike fastmath keeps NaN and infinity


class Lanes(types.Type):
    def __init__(self, dtype: Any, count: int = LANES) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.count))


def _splat(builder: Any, scalar: Any, count: int) -> Any:
    empty = ir.VectorType(scalar.type, count)(ir.Undefined)
    first = builder.insert_element(empty, scalar, _I32(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(_I32, count)(None))


def _spread(context: Any, builder: Any, value: Any, given: Any, wanted: Lanes) -> Any:
    if isinstance(given, Lanes):
        return value
    return _splat(builder, context.cast(builder, value, given, wanted.dtype), wanted.count)


def _call(builder: Any, name: str, returns: Any, arguments: list[Any]) -> Any:
    kind = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _suffix(kind: Lanes) -> str:
    return f"v{kind.count}f{kind.dtype.bitwidth}"


def _common(kinds: Any) -> Lanes | None:
    vectors = {kind for kind in kinds if isinstance(kind, Lanes)}
    mixable = all(isinstance(kind, Lanes | types.Number) for kind in kinds)
    return vectors.pop() if mixable and len(vectors) == 1 else None


def _define(function: Any, arity: int, emit: Callable[..., Any], compares: bool = False) -> None:
    @infer_global(function)
    class Typing(AbstractTemplate):
        def generic(self, kinds: Any, keywords: Any) -> Any:
            if len(kinds) != arity or (kind := _common(kinds)) is None:
                return None
            return (Lanes(types.boolean, kind.count) if compares else kind)(*kinds)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind: Any = _common(signature.args)
        spread = [_spread(context, builder, *pair, kind) for pair in zip(values, signature.args, strict=True)]
        return emit(builder, kind, *spread)

    mixed = [(Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)]
    for kinds in [(Lanes,)] if arity == 1 else mixed:
        lower_builtin(function, *kinds)(lower)


def _instruction(on_floats: str, on_integers: str) -> Callable[..., Any]:
    def emit(builder: Any, kind: Lanes, left: Any, right: Any) -> Any:
        if isinstance(kind.dtype, types.Float):
            return getattr(builder, on_floats)(left, right, flags=_FUSE)
        return getattr(builder, on_integers)(left, right)

    return emit


def _unary(name: str) -> Callable[..., Any]:
    return lambda builder, kind, x: _call(builder, f"llvm.{name}.{_suffix(kind)}", x.type, [x])


for _operators, _names in {
    (operator.add, operator.iadd): ("fadd", "add"),
    (operator.sub, operator.isub): ("fsub", "sub"),
    (operator.mul,): ("fmul", "mul"),
    (operator.truediv,): ("fdiv", ""),
    (operator.and_,): ("", "and_"),
    (operator.xor,): ("", "xor"),
    (operator.rshift,): ("", "ashr"),
}.items():
    for _operator in _operators:
        _define(_operator, 2, _instruction(*_names))
_define(operator.lt, 2, lambda builder, kind, a, b: builder.fcmp_ordered("<", a, b), compares=True)
_define(operator.gt, 2, lambda builder, kind, a, b: builder.fcmp_ordered(">", a, b), compares=True)
_define(operator.neg, 1, lambda builder, kind, x: builder.fneg(x))
_define(abs, 1, _unary("fabs"))


def _elementwise(name: str) -> Any:
    @intrinsic
    def function(typing: Any, x: Any) -> Any:
        return x(x), lambda context, builder, signature, values: _unary(name)(builder, x, *values)

    return function


root = _elementwise("sqrt")
nearest_integer = _elementwise("rint")


@intrinsic
def select(typing: Any, mask: Any, yes: Any, no: Any) -> Any:
    kind: Any = _common((yes, no))

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        branches = (_spread(context, builder, *pair, kind) for pair in ((values[1], yes), (values[2], no)))
        return builder.select(values[0], *branches)

    return kind(mask, yes, no), emit


@intrinsic
def total(typing: Any, x: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        element = values[0].type.element
        result = _call(builder, f"llvm.vector.reduce.fadd.{_suffix(x)}", element, [element(0), *values])
        result.fastmath.add("reassoc")
        return result

    return x.dtype(x), emit


@intrinsic
def zero_like(typing: Any, x: Any) -> Any:
    return x(x), lambda context, builder, signature, values: values[0].type(None)


@intrinsic
def lane_numbers(typing: Any) -> Any:
    return Lanes(types.int64)(), lambda *_: ir.VectorType(ir.IntType(64), LANES)(list(range(LANES)))


@intrinsic
def converted(typing: Any, x: Any, like: Any) -> Any:
    """float32 lanes, or unsigned 32-bit words, in the precision of the array `like`."""
    kind = Lanes(like.dtype)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        wanted = context.get_value_type(kind)
        if isinstance(x.dtype, types.Integer):
            return builder.uitofp(builder.trunc(values[0], ir.VectorType(_I32, LANES)), wanted)
        return values[0] if x == kind else builder.fpext(values[0], wanted)

    return kind(x, like), emit


def _float_layout(kind: Lanes) -> tuple[Any, int, int]:
    """The integer vector of the same size, the bits of the fraction, and the exponent's bias."""
    fraction, bias = (23, 127) if kind.dtype.bitwidth == 32 else (52, 1023)
    return ir.VectorType(ir.IntType(kind.dtype.bitwidth), kind.count), fraction, bias


@intrinsic
def power_of_two(typing: Any, exponent: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits, fraction, bias = _float_layout(exponent)
        # Adding 2^fraction leaves the whole number in the lowest bits, also where the exponent is NaN.
        shifted = builder.fadd(values[0], values[0].type(2.0**fraction + bias))
        return builder.bitcast(builder.shl(builder.bitcast(shifted, bits), bits(fraction)), values[0].type)

    return exponent(exponent), emit


@intrinsic
def binary_exponent(typing: Any, x: Any) -> Any:
    """floor(log2 x) for positive x."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits, fraction, bias = _float_layout(x)
        biased = builder.lshr(builder.bitcast(values[0], bits), bits(fraction))
        return builder.sitofp(builder.sub(biased, bits(bias)), values[0].type)

    return x(x), emit


def _address(context: Any, builder: Any, signature: Any, values: Any) -> tuple[Any, Any]:
    """The address of `array[start]`, counted in elements, and how many elements lie from there on."""
    array = context.make_array(signature.args[0])(context, builder, values[0])
    return builder.gep(array.data, [values[1]]), builder.sub(array.nitems, values[1])


def _whole_or_part(builder: Any, remaining: Any, count: int) -> Any:
    """A branch, so that only an array's last vector pays for a mask."""
    return builder.if_else(builder.icmp_signed(">=", remaining, remaining.type(count)), likely=True)


def _mask(builder: Any, remaining: Any, count: int) -> Any:
    numbers = ir.VectorType(_I32, count)(list(range(count)))
    return builder.icmp_signed("<", numbers, _splat(builder, builder.trunc(remaining, _I32), count))


def _loader(count: Callable[[Any], int], masked: bool) -> Any:
    @intrinsic
    def function(typing: Any, array: Any, start: Any) -> Any:
        kind = Lanes(array.dtype, count(array))

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            address, remaining = _address(context, builder, signature, values)
            vector = context.get_value_type(kind)
            if not masked:
                return builder.load(address, typ=vector, align=1)
            result = cgutils.alloca_once(builder, vector)
            with _whole_or_part(builder, remaining, kind.count) as (whole, part):
                with whole:
                    builder.store(builder.load(address, typ=vector, align=1), result)
                with part:
                    arguments = [address, _I32(1), _mask(builder, remaining, kind.count), vector(None)]
                    builder.store(_call(builder, f"llvm.masked.load.{_suffix(kind)}.p0", vector, arguments), result)
            return builder.load(result)

        return kind(array, types.intp), emit

    return function


def _panel_width(array: Any) -> int:
    return int(8 * PANEL_BYTES // array.dtype.bitwidth)


def _line_width(array: Any) -> int:
    return int(8 * LINE_BYTES // array.dtype.bitwidth)


def _constant(count: Callable[[Any], int]) -> Any:
    @intrinsic
    def function(typing: Any, array: Any) -> Any:
        return types.intp(array), lambda context, *_: context.get_constant(types.intp, count(array))

    return function


per_panel, per_line = _constant(_panel_width), _constant(_line_width)  # elements, known when compiling
load = _loader(lambda array: LANES, masked=True)  # lanes past the array's end read as zero
load_panel = _loader(_panel_width, masked=True)
load_whole_panel = _loader(_panel_width, masked=False)


@intrinsic
def store(typing: Any, array: Any, start: Any, x: Any) -> Any:
    """Write `x` from `array[start]` on, leaving out lanes past the array's end."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, remaining = _address(context, builder, signature, values)
        with _whole_or_part(builder, remaining, x.count) as (whole, part):
            with whole:
                builder.store(values[2], builder.bitcast(address, values[2].type.as_pointer()), align=1)
            with part:
                arguments = [values[2], address, _I32(1), _mask(builder, remaining, x.count)]
                _call(builder, f"llvm.masked.store.{_suffix(x)}.p0", ir.VoidType(), arguments)
        return context.get_dummy_value()

    return (types.none(array, types.intp, x), emit) if x.dtype == array.dtype else None


load_line = _loader(_line_width, masked=False)


@intrinsic
def add_folded(typing: Any, array: Any, start: Any, a: Any, b: Any) -> Any:
    """Add the products of two panels into the cache line at `array[start]`, whose total then grows by a·b."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, count = _address(context, builder, signature, values)[0], _line_width(a)
        line = builder.load(address, typ=context.get_value_type(Lanes(a.dtype, count)), align=1)
        for first in range(0, a.count, count):
            part = ir.VectorType(_I32, count)(list(range(first, first + count)))
            left, right = (builder.shuffle_vector(panel, panel, part) for panel in values[2:])
            line = builder.fadd(line, builder.fmul(left, right, flags=_FUSE), flags=_FUSE)
        builder.store(line, builder.bitcast(address, line.type.as_pointer()), align=1)
        return context.get_dummy_value()

    return types.none(array, types.intp, a, b), emit


@intrinsic
def prefetch(typing: Any, array: Any, start: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.bitcast(_address(context, builder, signature, values)[0], cgutils.voidptr_t)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), [address, _I32(0), _I32(2), _I32(1)])
        return context.get_dummy_value()

    return types.none(array, types.intp), emit

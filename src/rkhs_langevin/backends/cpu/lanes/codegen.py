"""What the operations share in writing LLVM's instructions. A `kind` is a Numba type, and a `value` is LLVM's."""

from collections.abc import Callable, Sequence

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature

from rkhs_langevin.backends.cpu.lanes.vector import Lanes

INT32 = ir.IntType(32)
MAY_FUSE = ("contract",)  # allows fused multiply-add, and unlike fastmath keeps NaN and infinity

Operands = Sequence[ir.Value]
Emitter = Callable[[BaseContext, ir.IRBuilder, Signature, Operands], ir.Value]
Definition = tuple[Signature, Emitter]  # what an `@intrinsic` returns


def common_kind(kinds: Sequence[types.Type]) -> Lanes | None:
    """The one vector type among `kinds`, if there is just one and the others are numbers."""
    if not all(isinstance(kind, Lanes | types.Number) for kind in kinds):
        return None
    vectors = {kind for kind in kinds if isinstance(kind, Lanes)}
    return vectors.pop() if len(vectors) == 1 else None


def as_vectors(context: BaseContext, builder: ir.IRBuilder, values: Operands, kinds: Sequence[types.Type]) -> Operands:
    """`values`, with each plain number made a vector of their common kind."""
    wanted = common_kind(kinds)
    assert wanted is not None  # stage 1 has refused any other types
    vectors = []
    for value, kind in zip(values, kinds, strict=True):
        if isinstance(kind, Lanes):
            vectors.append(value)
        else:
            number = context.cast(builder, value, kind, wanted.dtype)
            vectors.append(in_every_lane(builder, number, wanted.count))
    return vectors


def in_every_lane(builder: ir.IRBuilder, number: ir.Value, count: int) -> ir.Value:
    """A vector of `count` copies of `number`."""
    empty = ir.VectorType(number.type, count)(ir.Undefined)
    in_first_lane = builder.insert_element(empty, number, INT32(0))
    all_from_first = zeros(ir.VectorType(INT32, count))
    return builder.shuffle_vector(in_first_lane, empty, all_from_first)


def zeros(vector_type: ir.VectorType) -> ir.Constant:
    """The constant vector of zeros."""
    return vector_type(None)


def consecutive(first: int, count: int, element: ir.IntType = INT32) -> ir.Constant:
    """The constant vector first, first + 1, and so on."""
    return ir.VectorType(element, count)(list(range(first, first + count)))


def call_llvm(builder: ir.IRBuilder, name: str, returns: ir.Type, arguments: Operands) -> ir.CallInstr:
    """Call one of LLVM's built-in functions."""
    function_type = ir.FunctionType(returns, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, function_type, name)
    return builder.call(function, arguments)


def call_on_each_lane(builder: ir.IRBuilder, name: str, kind: Lanes, x: ir.Value) -> ir.Value:
    """Apply LLVM's function of one float, such as "sqrt", to the vector `x`."""
    return call_llvm(builder, f"llvm.{name}.{type_suffix(kind)}", x.type, [x])


def type_suffix(kind: Lanes) -> str:
    """How the names of LLVM's functions spell a vector of floats, such as "v16f32"."""
    return f"v{kind.count}f{kind.dtype.bitwidth}"

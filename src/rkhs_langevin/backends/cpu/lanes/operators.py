"""Python's operators on `Lanes`. Either operand may be a plain number.

An operator cannot be an `@intrinsic`, so its two stages are registered apart: `infer_global` gives the result's type,
and `lower_builtin` the instructions.
"""

import operator
from collections.abc import Callable, Sequence

from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from rkhs_langevin.backends.cpu.lanes.codegen import MAY_FUSE, Operands, as_vectors, call_on_each_lane, common_kind
from rkhs_langevin.backends.cpu.lanes.vector import Lanes

PythonOperator = Callable[..., object]
Instruction = Callable[..., ir.Value]  # (builder, kind, *vectors) to the result

OPERAND_TYPES: dict[int, list[tuple[type, ...]]] = {  # by arity
    1: [(Lanes,)],
    2: [(Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)],
}


def _define(function: PythonOperator, arity: int, instruction: Instruction, gives_mask: bool = False) -> None:
    """Make `function` of `arity` operands compile to `instruction`."""

    @infer_global(function)
    class Typing(AbstractTemplate):
        def generic(self, kinds: Sequence[types.Type], keywords: object) -> Signature | None:
            kind = common_kind(kinds)
            if kind is None or len(kinds) != arity:
                return None
            result = Lanes(types.boolean, kind.count) if gives_mask else kind
            return result(*kinds)

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Operands) -> ir.Value:
        vectors = as_vectors(context, builder, values, signature.args)
        return instruction(builder, common_kind(signature.args), *vectors)

    for operand_types in OPERAND_TYPES[arity]:
        lower_builtin(function, *operand_types)(emit)


def _define_arithmetic(function: PythonOperator, on_floats: str = "", on_integers: str = "") -> None:
    """The instructions are named as `ir.IRBuilder`'s methods. An operator that lacks one is not for those numbers."""

    def instruction(builder: ir.IRBuilder, kind: Lanes, left: ir.Value, right: ir.Value) -> ir.Value:
        if isinstance(kind.dtype, types.Float):
            return getattr(builder, on_floats)(left, right, flags=MAY_FUSE)
        return getattr(builder, on_integers)(left, right)

    _define(function, 2, instruction)


def _define_comparison(function: PythonOperator, symbol: str) -> None:
    """An ordered comparison of floats is false for NaN, as NumPy's is."""

    def instruction(builder: ir.IRBuilder, kind: Lanes, left: ir.Value, right: ir.Value) -> ir.Value:
        return builder.fcmp_ordered(symbol, left, right)

    _define(function, 2, instruction, gives_mask=True)


_define_arithmetic(operator.add, on_floats="fadd", on_integers="add")
_define_arithmetic(operator.iadd, on_floats="fadd", on_integers="add")
_define_arithmetic(operator.sub, on_floats="fsub", on_integers="sub")
_define_arithmetic(operator.isub, on_floats="fsub", on_integers="sub")
_define_arithmetic(operator.mul, on_floats="fmul", on_integers="mul")
_define_arithmetic(operator.truediv, on_floats="fdiv")
_define_arithmetic(operator.and_, on_integers="and_")
_define_arithmetic(operator.xor, on_integers="xor")
_define_arithmetic(operator.rshift, on_integers="ashr")
_define_comparison(operator.lt, "<")
_define_comparison(operator.gt, ">")
_define(operator.neg, 1, lambda builder, kind, x: builder.fneg(x))
_define(abs, 1, lambda builder, kind, x: call_on_each_lane(builder, "fabs", kind, x))

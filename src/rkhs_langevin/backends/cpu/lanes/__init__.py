"""A SIMD vector type for Numba, and the operations on it. They can be called only from compiled code.

Plain arithmetic on `Lanes` compiles to vector instructions, and a Python literal takes the vector's precision. So a
formula written for NumPy arrays runs vectorised, and float32 stays float32.

Each operation is a Numba `@intrinsic`, whose Python runs only while its caller is being compiled, in two stages:

    @intrinsic
    def negated(typing, x):                              # 1. called with the arguments' *types*
        def emit(context, builder, signature, values):   # 2. called with their LLVM *values*
            return builder.fneg(values[0])               #    `builder` writes an instruction into the caller

        return x(x), emit                                # `result(*arguments)` is how Numba writes a signature

Compiled code then calls `negated(x)`, without `typing`. If stage 1 returns None, Numba refuses those types.

`vector` has the type, `operators` gives it +, < and the like, `arithmetic` has its named functions, and `memory` moves
it to and from arrays. `codegen` has what they share.
"""

from rkhs_langevin.backends.cpu.lanes import operators
from rkhs_langevin.backends.cpu.lanes.arithmetic import (
    binary_exponent,
    converted,
    lane_numbers,
    nearest_integer,
    power_of_two,
    root,
    select,
    total,
    zero_like,
)
from rkhs_langevin.backends.cpu.lanes.memory import (
    add_folded,
    load,
    load_line,
    load_panel,
    load_whole_panel,
    per_line,
    per_panel,
    prefetch,
    store,
)
from rkhs_langevin.backends.cpu.lanes.vector import LANES, LINE_BYTES, PANEL_BYTES, Lanes

__all__ = [
    "LANES",
    "LINE_BYTES",
    "PANEL_BYTES",
    "Lanes",
    "add_folded",
    "binary_exponent",
    "converted",
    "lane_numbers",
    "load",
    "load_line",
    "load_panel",
    "load_whole_panel",
    "nearest_integer",
    "operators",  # importing it is what registers them
    "per_line",
    "per_panel",
    "power_of_two",
    "prefetch",
    "root",
    "select",
    "store",
    "total",
    "zero_like",
]

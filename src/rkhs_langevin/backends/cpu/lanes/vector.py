"""The vector type, and its three lengths: `LANES` for formulas, a panel for products, and a line for running sums.

LLVM splits a vector of any length over as many of the processor's registers as it needs.
"""

from llvmlite import binding, ir
from numba import types
from numba.core.datamodel import DataModelManager
from numba.extending import models, register_model

from rkhs_langevin.backends.noise import COUNTERS

LANES = COUNTERS  # 16, so that one vector of counters makes a block of noise
LINE_BYTES = 64  # a cache line
# A product keeps six rows of this many bytes in registers: 24 of AVX-512's 32, or 12 of AVX2's 16.
PANEL_BYTES = 256 if binding.get_host_cpu_features().get("avx512f") else 64


class Lanes(types.Type):
    """Numba's type for a vector of `count` numbers. An instance is a type, as `types.float32` is, and holds none."""

    def __init__(self, dtype: types.Type, count: int = LANES) -> None:
        self.dtype = dtype
        self.count = count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    """Tells Numba to hold `Lanes` as an LLVM vector."""

    def __init__(self, manager: DataModelManager, kind: Lanes) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.count))

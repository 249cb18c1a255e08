"""Loops over one contiguous array, for compiled code to call."""

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.backends.cpu.compiler import inlined
from rkhs_langevin.backends.cpu.lanes import LANES, load, store, total, zero_like


@inlined
def clear(array: Array) -> None:
    """Fill a vector with zeros."""
    for i in range(0, len(array), LANES):
        store(array, i, zero_like(load(array, 0)))


@inlined
def copy(source: Array, out: Array) -> None:
    """Fill `out` from the start of `source`, and with zeros past its end."""
    for i in range(0, out.size, LANES):
        store(out, i, load(source, i))


@inlined
def dot(a: Array, b: Array) -> float:
    """The inner product of two vectors."""
    sums = load(a, 0) * load(b, 0)
    for i in range(LANES, len(a), LANES):
        sums += load(a, i) * load(b, i)
    return total(sums)

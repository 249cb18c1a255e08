"""Blocks of rows laid out by column, for kernels that put one row in each lane."""

from rkhs_langevin.backends.compiler import formula, subroutine
from rkhs_langevin.backends.kernels import gather
from rkhs_langevin.backends.lanes import LANES, filled, load, total
from rkhs_langevin.backends.primitives import Array

BLOCK = 128


@subroutine
def gather_block(columns: Array, rows: Array, start: int, count: int, block: Array) -> None:
    for j in range(len(columns)):
        gather(columns[j], rows, start, block[j][:count])


@formula
def combine(coefficients: Array, block: Array, i: int) -> Array:
    """Σⱼ coefficientⱼ · columnⱼ, for the rows from `i` on."""
    result = filled(0, block)
    for j in range(len(coefficients)):
        result += coefficients[j] * load(block, j * BLOCK + i)
    return result


@formula
def add_projections(slopes: Array, block: Array, out: Array) -> None:
    """outⱼ += slopes · columnⱼ, where the slopes are zero past the block's last row."""
    for j in range(len(out)):
        sums = filled(0, block)
        for i in range(0, BLOCK, LANES):
            sums += load(slopes, i) * load(block, j * BLOCK + i)
        out[j] += total(sums)

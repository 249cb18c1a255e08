"""Arithmetic on one panel of data: (columns, width), with a row of the table in each lane."""

import numpy as np
from numpy.typing import DTypeLike

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.backends.cpu.compiler import inlined
from rkhs_langevin.backends.cpu.lanes import (
    LINE_BYTES,
    PANEL_BYTES,
    add_folded,
    load_line,
    load_whole_panel,
    per_line,
    per_panel,
    store,
    total,
    zero_like,
)


def panel_width(dtype: DTypeLike) -> int:
    """The lanes of a panel in this precision. Compiled code asks `per_panel`."""
    return PANEL_BYTES // np.dtype(dtype).itemsize


@inlined
def rows_for_sums(count: int, row_bytes: int) -> int:
    """The rows of scratch that `count` running sums take, at a cache line each."""
    return (count * LINE_BYTES + row_bytes - 1) // row_bytes


@inlined
def gather_panel(matrix: Array, rows: Array, out: Array) -> None:
    """Lay out the first of a batch's `rows` as a panel."""
    for lane in range(min(out.shape[1], len(rows))):
        for column in range(len(out)):
            out[column, lane] = matrix[rows[lane], column]


@inlined
def combine(coefficients: Array, panel: Array) -> Array:
    """Σⱼ coefficientⱼ · columnⱼ, over the panel's first columns."""
    result = coefficients[0] * load_whole_panel(panel, 0)
    for j in range(1, len(coefficients)):
        result += coefficients[j] * load_whole_panel(panel, j * per_panel(panel))
    return result


@inlined
def project(slopes: Array, panel: Array, sums: Array, first: int) -> None:
    """Add slopes · columnⱼ to running sum `first` + j. Sums stay spread over lanes until `collect`."""
    for j in range(len(panel)):
        start = (first + j) * per_line(sums)
        column = load_whole_panel(panel, j * per_panel(panel))
        add_folded(sums, start, slopes, column)


@inlined
def collect(sums: Array, first: int, out: Array) -> None:
    """Move running sums, from `first` on, to `out`, leaving zeros."""
    for j in range(len(out)):
        start = (first + j) * per_line(sums)
        line = load_line(sums, start)
        out[j] = total(line)
        store(sums, start, zero_like(line))

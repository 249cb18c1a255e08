"""Products with a matrix that stays fixed over many steps.

BLAS repacks its operands on every call, which dominates when a few chains meet a large matrix. Here
the matrix is packed once, and a chain's result does not depend on which chains it is computed with.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import types

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.backends.cpu.compiler import array_type, compile_kernel, subroutine
from rkhs_langevin.backends.cpu.lanes import load_panel, load_whole_panel, per_panel, prefetch, store
from rkhs_langevin.backends.cpu.panels import panel_width
from rkhs_langevin.backends.threads import in_shares

DEPTH = 512  # rows of a panel used at a time, so that they stay in the second-level cache
GROUP = 96  # chains that share each pass over the matrix


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


def aligned_copy(array: np.ndarray, dtype: Any = None) -> np.ndarray:
    copy = aligned_zeros(array.shape, dtype or array.dtype)
    copy[...] = array
    return copy


def pack(matrix: np.ndarray, dtype: Any) -> np.ndarray:
    """`matrix` as contiguous panels of columns, padded with zeros: (panels, rows, width)."""
    width = panel_width(dtype)
    panels = aligned_zeros((-(-matrix.shape[1] // width), len(matrix), width), dtype)
    for index, panel in enumerate(panels):
        columns = matrix[:, index * width : (index + 1) * width]
        panel[:, : columns.shape[1]] = columns
    return panels


def _tile(height: int) -> Callable[..., None]:
    """The innermost loop for `height` chains. The compiler drops the sums that are never stored."""

    @subroutine
    def tile(left: Array, row: int, first: int, panel: Array, ahead: Array, out: Array, column: int) -> None:
        r0, r1, r2 = row, row + min(1, height - 1), row + min(2, height - 1)
        r3, r4, r5 = row + min(3, height - 1), row + min(4, height - 1), row + height - 1
        s0, s1, s2 = load_panel(out[r0], column), load_panel(out[r1], column), load_panel(out[r2], column)
        s3, s4, s5 = load_panel(out[r3], column), load_panel(out[r4], column), load_panel(out[r5], column)
        a0, a1, a2 = left[r0, first:], left[r1, first:], left[r2, first:]
        a3, a4, a5 = left[r3, first:], left[r4, first:], left[r5, first:]
        width = per_panel(panel)
        half = width // 2 if row else 0
        for k in range(len(panel)):
            if height > 2:  # the first two tiles each fetch half of the next panel
                prefetch(ahead, k * width + half)
                prefetch(ahead, k * width + half + width // 4)
            right = load_whole_panel(panel, k * width)
            s0, s1, s2 = s0 + a0[k] * right, s1 + a1[k] * right, s2 + a2[k] * right
            s3, s4, s5 = s3 + a3[k] * right, s4 + a4[k] * right, s5 + a5[k] * right
        sums = (s0, s1, s2, s3, s4, s5)
        for i in range(height):
            store(out[row + i], column, sums[i])

    return tile


_six, _four, _two, _one = _tile(6), _tile(4), _tile(2), _tile(1)


@subroutine
def add_product(left: Array, panels: Array, start: int, stop: int, out: Array) -> None:
    """Add `left` times rows start:stop of a packed matrix to `out`."""
    for first in range(0, stop - start, DEPTH):
        for index in range(len(panels)):
            panel = panels[index][start + first : min(start + first + DEPTH, stop)]
            ahead = (
                panels[index + 1][start + first :]
                if index + 1 < len(panels)
                else panels[0][start + first + len(panel) :]
            )
            column, row = index * panels.shape[2], 0
            while row < len(left):
                remaining = len(left) - row
                if remaining >= 6 and remaining != 8:
                    _six(left, row, first, panel, ahead, out, column)
                    row += 6
                elif remaining >= 4:
                    _four(left, row, first, panel, ahead, out, column)
                    row += 4
                elif remaining >= 2:
                    _two(left, row, first, panel, ahead, out, column)
                    row += 2
                else:
                    _one(left, row, first, panel, ahead, out, column)
                    row += 1


def _multiply(left: Array, panels: Array, out: Array) -> None:
    for start in range(0, len(left), GROUP):
        add_product(left[start : start + GROUP], panels, 0, panels.shape[1], out[start : start + GROUP])


@cache
def _kernel(dtype: np.dtype) -> Any:
    signature = types.none(array_type(dtype, 2), array_type(dtype, 3), array_type(dtype, 2))
    return compile_kernel(_multiply, signature)


def multiply(left: np.ndarray, panels: np.ndarray, columns: int) -> np.ndarray:
    """`left` times a packed matrix of `columns` columns, in the matrix's precision."""
    left = np.ascontiguousarray(left, panels.dtype)
    out, kernel = np.zeros((len(left), columns), panels.dtype), _kernel(panels.dtype)
    work = len(left) * panels.size * panels.itemsize / 4
    in_shares(lambda share: kernel(left[share], panels, out[share]), len(left), work)
    return out


class PackedMatrix:
    """A matrix packed for the right of products: `left @ matrix`."""

    __array_ufunc__ = None  # so that NumPy leaves `@` to this class

    def __init__(self, matrix: np.ndarray, dtype: np.dtype) -> None:
        self.panels = pack(matrix, dtype)
        self.columns = matrix.shape[1]

    def __rmatmul__(self, left: np.ndarray) -> np.ndarray:
        return multiply(left, self.panels, self.columns)

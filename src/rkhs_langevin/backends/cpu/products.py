"""Products with a matrix that stays fixed over many steps.

BLAS repacks its operands on every call, which dominates when a few chains meet a large matrix. Here
the matrix is packed once, and a chain's result does not depend on which chains it is computed with.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from numba import types
from numba.core.dispatcher import Dispatcher
from numpy.typing import DTypeLike

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.backends.cpu.compiler import array_type, compile_kernel, subroutine
from rkhs_langevin.backends.cpu.lanes import LINE_BYTES, load_panel, load_whole_panel, per_panel, prefetch, store
from rkhs_langevin.backends.cpu.panels import panel_width
from rkhs_langevin.backends.threads import WORTH_A_THREAD, in_shares

PANEL_DEPTH = 512  # rows of a panel used at a time, so that they stay in the second-level cache
GROUP_CHAINS = 96  # chains that share each pass over the matrix


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + LINE_BYTES, np.uint8)
    start = -memory.ctypes.data % LINE_BYTES
    return memory[start : start + size].view(dtype).reshape(shape)


def aligned_copy(array: np.ndarray, dtype: DTypeLike | None = None) -> np.ndarray:
    """A copy that starts on a cache line; by default in the array's own precision."""
    copy = aligned_zeros(array.shape, dtype or array.dtype)
    copy[...] = array
    return copy


def pack(matrix: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """`matrix` as contiguous panels of columns, padded with zeros: (panels, rows, width)."""
    width = panel_width(dtype)
    n_panels = math.ceil(matrix.shape[1] / width)
    panels = aligned_zeros((n_panels, len(matrix), width), dtype)
    for index, panel in enumerate(panels):
        columns = matrix[:, index * width : (index + 1) * width]
        panel[:, : columns.shape[1]] = columns
    return panels


def _tile(height: int) -> Callable[..., None]:
    """The innermost loop, for `height` rows of `left`, which is at most six.

    Each sum has a variable of its own, so that it stays in registers. A lower tile repeats its last row in the spare
    ones, and the compiler drops those, since they are never stored.
    """

    @subroutine
    def tile(left: Array, row: int, first: int, panel: Array, next_panel: Array, out: Array, column: int) -> None:
        """Add left[row : row + height, first:] times `panel` to those rows of `out`, from `column` on."""
        row1 = row + min(1, height - 1)
        row2 = row + min(2, height - 1)
        row3 = row + min(3, height - 1)
        row4 = row + min(4, height - 1)
        row5 = row + height - 1

        sum0 = load_panel(out[row], column)
        sum1 = load_panel(out[row1], column)
        sum2 = load_panel(out[row2], column)
        sum3 = load_panel(out[row3], column)
        sum4 = load_panel(out[row4], column)
        sum5 = load_panel(out[row5], column)

        left0 = left[row, first:]
        left1 = left[row1, first:]
        left2 = left[row2, first:]
        left3 = left[row3, first:]
        left4 = left[row4, first:]
        left5 = left[row5, first:]

        width = per_panel(panel)
        # The first tile fetches the left half of the next panel, and later tiles the right half.
        half = width // 2 if row else 0
        for k in range(len(panel)):
            if height > 2:
                prefetch(next_panel, k * width + half)
                prefetch(next_panel, k * width + half + width // 4)
            right = load_whole_panel(panel, k * width)
            sum0 = sum0 + left0[k] * right
            sum1 = sum1 + left1[k] * right
            sum2 = sum2 + left2[k] * right
            sum3 = sum3 + left3[k] * right
            sum4 = sum4 + left4[k] * right
            sum5 = sum5 + left5[k] * right

        sums = (sum0, sum1, sum2, sum3, sum4, sum5)
        for i in range(height):
            store(out[row + i], column, sums[i])

    return tile


_six_rows = _tile(6)
_four_rows = _tile(4)
_two_rows = _tile(2)
_one_row = _tile(1)


@subroutine
def add_product(left: Array, panels: Array, start: int, stop: int, out: Array) -> None:
    """Add `left` times rows start:stop of a packed matrix to `out`."""
    for first in range(0, stop - start, PANEL_DEPTH):
        for index in range(len(panels)):
            panel = panels[index][start + first : min(start + first + PANEL_DEPTH, stop)]
            if index + 1 < len(panels):
                next_panel = panels[index + 1][start + first :]
            else:
                next_panel = panels[0][start + first + len(panel) :]
            column = index * panels.shape[2]
            row = 0
            while row < len(left):
                remaining = len(left) - row
                if remaining >= 6 and remaining != 8:  # eight go as two fours, since a low tile reuses each load less
                    _six_rows(left, row, first, panel, next_panel, out, column)
                    row += 6
                elif remaining >= 4:
                    _four_rows(left, row, first, panel, next_panel, out, column)
                    row += 4
                elif remaining >= 2:
                    _two_rows(left, row, first, panel, next_panel, out, column)
                    row += 2
                else:
                    _one_row(left, row, first, panel, next_panel, out, column)
                    row += 1


def _multiply(left: Array, panels: Array, out: Array) -> None:
    for start in range(0, len(left), GROUP_CHAINS):
        add_product(left[start : start + GROUP_CHAINS], panels, 0, panels.shape[1], out[start : start + GROUP_CHAINS])


@cache
def _kernel(dtype: np.dtype) -> Dispatcher:
    signature = types.none(array_type(dtype, 2), array_type(dtype, 3), array_type(dtype, 2))
    return compile_kernel(_multiply, signature)


def multiply(left: np.ndarray, panels: np.ndarray, columns: int) -> np.ndarray:
    """`left` times a packed matrix of `columns` columns, in the matrix's precision."""
    left = np.ascontiguousarray(left, panels.dtype)
    out = np.zeros((len(left), columns), panels.dtype)
    kernel = _kernel(panels.dtype)
    work = len(left) * panels.nbytes / 4  # in float32 multiply-adds; one in float64 counts as two
    if work < WORTH_A_THREAD:  # even slicing would take as long as a small product
        kernel(left, panels, out)
    else:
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

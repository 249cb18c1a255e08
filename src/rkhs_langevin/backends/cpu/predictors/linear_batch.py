"""The linear predictor's minibatch kernel: rows are read in place, and fetched a block ahead of their use.

A position counts through all chains' rows, so that fetching runs on into the next chain's batch.
"""

import numpy as np

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.backends.cpu.compiler import inlined
from rkhs_langevin.backends.cpu.interface import LOSS_SCRATCH_ROWS, KernelData, LossKernel, apply_to_block
from rkhs_langevin.backends.cpu.lanes import LANES, load, per_line, prefetch, store, total, zero_like
from rkhs_langevin.backends.cpu.vectors import clear

BATCH_SCRATCH = (LOSS_SCRATCH_ROWS + 1, LANES)  # the last row holds a block's predictions


def batch_gradient(
    loss: LossKernel, data: KernelData, x: Array, rows: Array, out: Array, values: Array, scratch: Array
) -> None:
    """A `GradientKernel`."""
    size = rows.shape[1]
    slopes = scratch[LOSS_SCRATCH_ROWS]
    for chain in range(len(x)):
        clear(out[chain])
        for row in rows[chain]:
            prefetch(data.y, row)
            prefetch(data.weights, row)
            prefetch(data.offsets, row)
        for start in range(0, size, LANES):
            u = slopes[: size - start]
            store(slopes, 0, zero_like(load(slopes, 0)))
            _predict(data, x[chain], rows, chain * size + start, u)
            apply_to_block(loss, data, u, rows, chain, start, values, scratch)
            _add_rows(data.matrix, rows, chain * size + start, len(u), slopes, out[chain])


@inlined
def _row(rows: Array, position: int, last: int) -> np.uint32:
    """Unsigned indices skip Numba's test for negative ones."""
    return np.uint32(rows.flat[np.uint64(min(position, last))])


@inlined
def _four_rows(rows: Array, position: int, last: int) -> tuple[np.uint32, np.uint32, np.uint32, np.uint32]:
    return (
        _row(rows, position, last),
        _row(rows, position + 1, last),
        _row(rows, position + 2, last),
        _row(rows, position + 3, last),
    )


@inlined
def _features(matrix: Array, chosen: tuple[np.uint32, ...]) -> tuple[Array, Array, Array, Array]:
    return matrix[chosen[0]], matrix[chosen[1]], matrix[chosen[2]], matrix[chosen[3]]


@inlined
def _two_rows(rows: Array, position: int) -> tuple[np.uint32, np.uint32]:
    return _row(rows, position, rows.size - 1), _row(rows, position + 1, rows.size - 1)


@inlined
def _fetch(matrix: Array, upcoming: tuple[np.uint32, np.uint32], k: int) -> None:
    for line in range(0, LANES, per_line(matrix)):
        prefetch(matrix[upcoming[0]], k + line)
        prefetch(matrix[upcoming[1]], k + line)


@inlined
def _predict(data: KernelData, x: Array, rows: Array, at: int, u: Array) -> None:
    """u = Φx for a block, four rows at a time. Fetches half of the next block meanwhile."""
    last = at + len(u) - 1
    for i in range(at, last + 1, 4):
        chosen = _four_rows(rows, i, last)
        a, b, c, d = _features(data.matrix, chosen)
        upcoming = _two_rows(rows, last + 1 + ((i - at) >> 1))
        sum_a = sum_b = sum_c = sum_d = zero_like(load(x, 0))
        for k in range(0, len(x), LANES):
            _fetch(data.matrix, upcoming, k)
            modes = load(x, k)
            sum_a += modes * load(a, k)
            sum_b += modes * load(b, k)
            sum_c += modes * load(c, k)
            sum_d += modes * load(d, k)
        sums = (total(sum_a), total(sum_b), total(sum_c), total(sum_d))
        for j in range(4):
            u[np.uint64(min(i + j, last) - at)] = sums[j] + data.offsets[chosen[j]]


@inlined
def _add_rows(matrix: Array, rows: Array, at: int, count: int, slopes: Array, out: Array) -> None:
    """out += Σ slopeᵢ Φᵢ, where slopes past `count` are zero. Fetches the other half of the next block."""
    last = at + count - 1
    for i in range(0, count, 4):
        a, b, c, d = _features(matrix, _four_rows(rows, at + i, last))
        s = (slopes[i], slopes[i + 1], slopes[i + 2], slopes[i + 3])
        upcoming = _two_rows(rows, last + 1 + ((count + i) >> 1))
        for k in range(0, len(out), LANES):
            _fetch(matrix, upcoming, k)
            store(out, k, load(out, k) + s[0] * load(a, k) + s[1] * load(b, k) + s[2] * load(c, k) + s[3] * load(d, k))

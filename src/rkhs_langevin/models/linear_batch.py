"""The linear model's compiled minibatch gradient: rows are read in place, a block ahead of their use."""

from typing import Any

import numpy as np

from rkhs_langevin.backends.compiler import formula
from rkhs_langevin.backends.kernels import KernelData, apply_rows, clear
from rkhs_langevin.backends.lanes import LANES, load, per_line, prefetch, store, total, zero_like
from rkhs_langevin.backends.primitives import Array


@formula
def _row(rows: Array, position: int, last: int) -> Any:
    """Positions count through all chains' rows. Unsigned indices skip Numba's test for negative ones."""
    return np.uint32(rows.flat[np.uint64(min(position, last))])


@formula
def _fetch(matrix: Array, first: Any, second: Any, k: int) -> None:
    for line in range(0, LANES, per_line(matrix)):
        prefetch(matrix[first], k + line)
        prefetch(matrix[second], k + line)


@formula
def _predict(data: KernelData, x: Array, rows: Array, at: int, u: Array) -> None:
    """u = Φx for a block, four rows at a time. Fetches half of the next block meanwhile."""
    matrix, last, end = data.matrix, at + len(u) - 1, rows.size - 1
    for i in range(at, last + 1, 4):
        chosen = _row(rows, i, last), _row(rows, i + 1, last), _row(rows, i + 2, last), _row(rows, i + 3, last)
        a, b, c, d = matrix[chosen[0]], matrix[chosen[1]], matrix[chosen[2]], matrix[chosen[3]]
        ahead = last + 1 + ((i - at) >> 1)
        first, second = _row(rows, ahead, end), _row(rows, ahead + 1, end)
        sa = sb = sc = sd = zero_like(load(x, 0))
        for k in range(0, len(x), LANES):
            _fetch(matrix, first, second, k)
            xk = load(x, k)
            sa, sb, sc, sd = sa + xk * load(a, k), sb + xk * load(b, k), sc + xk * load(c, k), sd + xk * load(d, k)
        sums = total(sa), total(sb), total(sc), total(sd)
        for j in range(4):
            u[np.uint64(min(i + j, last) - at)] = sums[j] + data.offsets[chosen[j]]


@formula
def _add_rows(matrix: Array, rows: Array, at: int, count: int, slopes: Array, out: Array) -> None:
    """out += Σ slopeᵢ Φᵢ, where slopes past `count` are zero. Fetches the other half of the next block."""
    last, end = at + count - 1, rows.size - 1
    for i in range(0, count, 4):
        a, b = matrix[_row(rows, at + i, last)], matrix[_row(rows, at + i + 1, last)]
        c, d = matrix[_row(rows, at + i + 2, last)], matrix[_row(rows, at + i + 3, last)]
        sa, sb, sc, sd = slopes[i], slopes[i + 1], slopes[i + 2], slopes[i + 3]
        ahead = last + 1 + ((count + i) >> 1)
        first, second = _row(rows, ahead, end), _row(rows, ahead + 1, end)
        for k in range(0, len(out), LANES):
            _fetch(matrix, first, second, k)
            store(out, k, load(out, k) + sa * load(a, k) + sb * load(b, k) + sc * load(c, k) + sd * load(d, k))


def batch_gradient(
    loss: Any, data: KernelData, x: Array, rows: Array, out: Array, values: Array, scratch: Array
) -> None:
    size, slopes = rows.shape[1], scratch[2]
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
            value = apply_rows(loss, data, u, rows[chain], start, len(values) > 0, scratch)
            if len(values):
                values[chain] += value
            _add_rows(data.matrix, rows, chain * size + start, len(u), slopes, out[chain])

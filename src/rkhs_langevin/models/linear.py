"""Predictions linear in the coefficients: u = Φx."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rkhs_langevin.backends.compiler import subroutine
from rkhs_langevin.backends.kernels import Kernel, KernelData, apply_rows, copy, fill
from rkhs_langevin.backends.lanes import LANES, filled, load, prefetch, store, total
from rkhs_langevin.backends.primitives import Array
from rkhs_langevin.backends.products import GROUP, add_product, multiply, pack
from rkhs_langevin.checks import finite_array
from rkhs_langevin.models.base import Operator, RowModel, Smoothness, take
from rkhs_langevin.models.losses import Loss, Squared

ROW_BLOCK = 256  # rows whose predictions stay in cache between the two products


class LinearModel(RowModel):
    """L(x) = mean of wᵢ ℓ(Φᵢ·x + offsetᵢ, yᵢ), with `features` Φ of shape (rows, modes)."""

    def __init__(
        self, features: Any, y: Any, loss: Loss | None = None, *, weights: Any = None, offsets: Any = None
    ) -> None:
        self.features = finite_array("features", features, (None, None))
        n_rows, n_modes = self.features.shape
        self.offsets = np.zeros(n_rows) if offsets is None else finite_array("offsets", offsets, (n_rows,))
        super().__init__(
            (n_rows, n_modes), y, loss or Squared(), weights, features=self.features, offsets=self.offsets
        )
        self.convex = self.loss.convex

    def forward(
        self, x: Array, data: dict[str, Array], rows: Array | None
    ) -> tuple[Array, Callable[[Array], Array]]:
        features, offsets = take(data["features"], rows), take(data["offsets"], rows)
        if rows is None:
            return x @ features.T + offsets, lambda slopes: slopes @ features
        return (features @ x[:, :, None])[:, :, 0] + offsets, lambda slopes: (slopes[:, None, :] @ features)[
            :, 0
        ]

    def smoothness(self) -> Smoothness | None:
        return self._cached(
            "smoothness", lambda: self._smoothness_from(self.top_eigenvalue, self.row_norms())
        )

    def row_norms(self) -> np.ndarray:
        """‖Φᵢ‖² for each row."""
        return np.einsum("ij,ij->i", self.features, self.features, dtype=float)

    def top_eigenvalue(self) -> float:
        """λ_max(ΦᵀWΦ/n)."""
        from scipy.sparse.linalg import LinearOperator, eigsh

        features, weights = self.features, self.weights / self.n_rows
        if min(features.shape) <= 32 or not features.any():
            return float(np.linalg.norm(features * np.sqrt(weights)[:, None], 2) ** 2)
        size = float(max(features.max(), -features.min()))  # keeps float32 products in range

        def gram(v: np.ndarray) -> np.ndarray:
            return (weights * (features @ (v / size).astype(features.dtype)) / size).astype(
                features.dtype
            ) @ features

        start = np.random.default_rng(0).standard_normal(self.n_modes)
        operator = LinearOperator((self.n_modes,) * 2, gram, dtype=float)
        return float(eigsh(operator, 1, v0=start, tol=1e-6, return_eigenvectors=False)[0]) * size**2

    def curvature(self, x: np.ndarray, widths: np.ndarray) -> Operator:
        forward, backward = self._panels(x.dtype)
        u = multiply(x[:16], forward, self.n_rows) + self.offsets
        weights = (self.loss.curvature(u, self.y).mean(0) * self.weights / self.n_rows).astype(x.dtype)

        def apply(directions: np.ndarray) -> np.ndarray:
            blocks = np.array_split(directions, -(-len(directions) * self.n_rows // 2**23))
            images = (multiply(block, forward, self.n_rows) * weights for block in blocks if len(block))
            return np.concatenate([multiply(image, backward, self.n_modes) for image in images])

        return apply

    def _panels(self, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
        return self._cached(
            ("panels", dtype), lambda: (pack(self.features.T, dtype), pack(self.features, dtype))
        )

    def _compile(self, dtype: np.dtype, batch_size: int | None) -> Kernel:
        work = (batch_size or self.n_rows) * (self.n_modes + 32) * dtype.itemsize / 2
        if batch_size:
            matrix = self._data_like(np.empty(0, dtype))["features"]
            return self._assemble(
                batch_gradient, dtype, (3, LANES), 8 * work, offsets=self.offsets, matrix=matrix
            )
        forward, backward = self._panels(dtype)
        arrays = {"offsets": self.offsets, "forward": forward, "backward": backward}
        return self._assemble(full_gradient, dtype, (GROUP, ROW_BLOCK), work, **arrays)


def full_gradient(
    loss: Any, data: KernelData, x: Array, rows: Array, out: Array, values: Array, scratch: Array
) -> None:
    n_rows, width = len(data.y), data.forward.shape[2]
    for first in range(0, len(x), GROUP):
        group, gradient = x[first : first + GROUP], out[first : first + GROUP]
        u = scratch[: len(group)]
        for chain in range(len(group)):
            fill(gradient[chain], 0)
        for start in range(0, n_rows, ROW_BLOCK):
            stop = min(start + ROW_BLOCK, n_rows)
            for chain in range(len(group)):
                copy(data.offsets[start:stop], u[chain])
            add_product(group, data.forward[start // width : (start + ROW_BLOCK) // width], 0, x.shape[1], u)
            y, weights = data.y[start:stop], data.weights[start:stop]
            for chain in range(len(group)):
                value = loss(
                    u[chain][: stop - start], y, weights, data.loss_parameters, 1 / n_rows, len(values) > 0
                )
                if len(values):
                    values[first + chain] += value
            add_product(u, data.backward, start, stop, gradient)


@subroutine
def _predict_rows(data: KernelData, x: Array, rows: Array, start: int, u: Array) -> None:
    """Four rows at a time, so that four reads from memory are under way at once."""
    last = start + len(u) - 1
    for i in range(start, last + 1, 4):
        chosen = rows[i], rows[min(i + 1, last)], rows[min(i + 2, last)], rows[min(i + 3, last)]
        a, b, c, d = (
            data.matrix[chosen[0]],
            data.matrix[chosen[1]],
            data.matrix[chosen[2]],
            data.matrix[chosen[3]],
        )
        sa = sb = sc = sd = filled(0, x)
        for k in range(0, len(x), LANES):
            xk = load(x, k)
            sa, sb, sc, sd = (
                sa + xk * load(a, k),
                sb + xk * load(b, k),
                sc + xk * load(c, k),
                sd + xk * load(d, k),
            )
        sums = total(sa), total(sb), total(sc), total(sd)
        for j in range(min(4, last + 1 - i)):
            u[i - start + j] = sums[j] + data.offsets[chosen[j]]


@subroutine
def _add_rows(matrix: Array, rows: Array, start: int, slopes: Array, out: Array) -> None:
    """out += Σ slopeᵢ Φᵢ, while fetching the next block of rows."""
    for i in range(0, len(slopes), 2):
        j = min(i + 1, len(slopes) - 1)
        a, b, slope_a, slope_b = (
            matrix[rows[start + i]],
            matrix[rows[start + j]],
            slopes[i],
            slopes[j] * (j - i),
        )
        next_a = matrix[rows[min(start + i + LANES, len(rows) - 1)]]
        next_b = matrix[rows[min(start + j + LANES, len(rows) - 1)]]
        for k in range(0, len(out), LANES):
            prefetch(next_a, k)
            prefetch(next_b, k)
            store(out, k, load(out, k) + slope_a * load(a, k) + slope_b * load(b, k))


def batch_gradient(
    loss: Any, data: KernelData, x: Array, rows: Array, out: Array, values: Array, scratch: Array
) -> None:
    for chain in range(len(x)):
        batch = rows[chain]
        fill(out[chain], 0)
        for row in batch:
            prefetch(data.y, row)
            prefetch(data.weights, row)
            prefetch(data.offsets, row)
        for start in range(0, len(batch), LANES):
            u = scratch[2][: min(LANES, len(batch) - start)]
            _predict_rows(data, x[chain], batch, start, u)
            value = apply_rows(loss, data, u, batch, start, len(values) > 0, scratch)
            if len(values):
                values[chain] += value
            _add_rows(data.matrix, batch, start, u, out[chain])

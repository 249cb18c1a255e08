"""Predictions linear in the coefficients: u = Φx."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rkhs_langevin.backends.kernels import Kernel, KernelData, clear, copy
from rkhs_langevin.backends.lanes import LANES, load_whole_panel, per_panel
from rkhs_langevin.backends.panels import collect, panel_width, project, rows_for_sums
from rkhs_langevin.backends.primitives import Array, converted_like, matvec, namespace
from rkhs_langevin.backends.products import GROUP, PackedMatrix, add_product, aligned_copy
from rkhs_langevin.checks import finite_array
from rkhs_langevin.models.base import FEW_CHAINS, Operator, RowModel, Smoothness, take
from rkhs_langevin.models.linear_batch import batch_gradient
from rkhs_langevin.models.losses import Loss, Squared

ROW_BLOCK = 256  # rows whose predictions stay in cache between the two products
CURVATURE_POINTS = 16  # enough to average the Hessian over


class LinearModel(RowModel):
    """L(x) = mean of wᵢ ℓ(Φᵢ·x + offsetᵢ, yᵢ), with `features` Φ of shape (rows, modes)."""

    def __init__(
        self, features: Any, y: Any, loss: Loss | None = None, *, weights: Any = None, offsets: Any = None
    ) -> None:
        self.features = finite_array("features", features, (None, None))
        n_rows, n_modes = self.features.shape
        self.offsets = np.zeros(n_rows) if offsets is None else finite_array("offsets", offsets, (n_rows,))
        super().__init__((n_rows, n_modes), y, loss or Squared(), weights, features=self.features, offsets=self.offsets)
        self.convex = self.loss.convex

    def forward(self, x: Array, data: dict[str, Array], rows: Array | None) -> tuple[Array, Callable[[Array], Array]]:
        features, offsets = take(data["features"], rows), take(data["offsets"], rows)
        if rows is None:
            return x @ features.T + offsets, lambda slopes: slopes @ features
        return matvec(features, x) + offsets, lambda slopes: matvec(features.mT, slopes)

    def smoothness(self) -> Smoothness | None:
        return self._cached("smoothness", lambda: self._smoothness_from(self.top_eigenvalue, self.row_norms()))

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
            return (weights * (features @ (v / size).astype(features.dtype)) / size).astype(features.dtype) @ features

        start = np.random.default_rng(0).standard_normal(self.n_modes)
        operator = LinearOperator((self.n_modes,) * 2, gram, dtype=float)
        return float(eigsh(operator, 1, v0=start, tol=1e-6, return_eigenvectors=False)[0]) * size**2

    def curvature(self, x: Array, widths: Array) -> Operator:
        xp = namespace(x)
        data = self.arrays if xp is np else self._data_like(x)
        forward, backward = self._packed(x.dtype) if xp is np else (data["features"].T, data["features"])
        u = x[:CURVATURE_POINTS] @ forward + data["offsets"]
        weights = converted_like(self.loss.curvature(u, data["y"]).mean(0) * data["weights"] / self.n_rows, x)
        # A GPU needs many directions at a time to be busy, and has the memory for them.
        block = max(1, (2**23 if xp is np else 2**27) // self.n_rows)

        def apply(directions: Array) -> Array:
            blocks = (
                converted_like(directions[start : start + block], x) for start in range(0, len(directions), block)
            )
            return xp.concatenate([((part @ forward) * weights) @ backward for part in blocks])

        return apply

    def _packed(self, dtype: np.dtype) -> tuple[PackedMatrix, PackedMatrix]:
        """Φᵀ and Φ."""
        features = self.features
        return self._cached(("packed", dtype), lambda: (PackedMatrix(features.T, dtype), PackedMatrix(features, dtype)))

    def _rows(self, dtype: np.dtype) -> np.ndarray:
        """Φ aligned to cache lines, which is a third faster, unless a copy would weigh on memory."""
        return (
            aligned_copy(self.features, dtype)
            if self.features.nbytes < 5e8
            else self.features.astype(dtype, "C", copy=False)
        )

    def _compile(self, dtype: np.dtype, batch_size: int | None, few_chains: bool) -> Kernel:
        work = (batch_size or self.n_rows) * (self.n_modes + 32) * dtype.itemsize / 2
        if batch_size:
            matrix = self._cached(("rows", dtype), lambda: self._rows(dtype))
            return self._assemble(batch_gradient, dtype, (3, LANES), 8 * work, offsets=self.offsets, matrix=matrix)
        forward, backward = (matrix.panels for matrix in self._packed(dtype))
        width = panel_width(dtype)
        block = ROW_BLOCK
        # Modes that would leave a panel mostly empty take their gradient from the forward panels instead.
        # So do all modes when chains are few: reading one copy of Φ, not two, is then what counts.
        spare = self.n_modes % width if self.n_modes % width <= width // 2 else 0
        if few_chains and self.n_modes <= 160:
            spare, block = self.n_modes, width * max(1, min(4, 128 // self.n_modes))
        arrays = {
            "offsets": self.offsets,
            "forward": forward,
            "backward": backward[: -(-(self.n_modes - spare) // width)],
        }
        chains = FEW_CHAINS if few_chains else GROUP
        scratch = GROUP + rows_for_sums(chains * spare, block * dtype.itemsize), block
        return self._assemble(full_gradient, dtype, scratch, work, **arrays)


def full_gradient(
    loss: Any, data: KernelData, x: Array, rows: Array, out: Array, values: Array, scratch: Array
) -> None:
    n_rows, modes, width, block = len(data.y), x.shape[1], per_panel(x), scratch.shape[1]
    packed, sums = min(modes, len(data.backward) * width), scratch[GROUP:]
    for first in range(0, len(x), GROUP):
        group, gradient = x[first : first + GROUP], out[first : first + GROUP]
        u = scratch[: len(group)]
        for chain in range(len(group)):
            clear(gradient[chain])
        for start in range(0, n_rows, block):
            stop, panels = min(start + block, n_rows), data.forward[start // width : (start + block) // width]
            for chain in range(len(group)):
                copy(data.offsets[start:stop], u[chain])
            add_product(group, panels, 0, modes, u)
            y, weights = data.y[start:stop], data.weights[start:stop]
            for chain in range(len(group)):
                value = loss(u[chain][: stop - start], y, weights, data.loss_parameters, 1 / n_rows, len(values) > 0)
                if len(values):
                    values[first + chain] += value
            for chain in range(len(group)):
                for index in range(len(panels)):
                    project(
                        load_whole_panel(u[chain], index * width),
                        panels[index][packed:],
                        sums,
                        chain * (modes - packed),
                    )
            add_product(u, data.backward, start, stop, gradient)
        for chain in range(len(group)):
            collect(sums, chain * (modes - packed), gradient[chain][packed:])

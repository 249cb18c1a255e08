"""The low-rank nonparametric tensor model of the paper's §2.4 (ii)."""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from rkhs_langevin.backends.kernels import Kernel, KernelData, apply_rows, fill
from rkhs_langevin.backends.lanes import LANES, filled, load, store
from rkhs_langevin.backends.primitives import Array, namespace
from rkhs_langevin.checks import finite_array, whole
from rkhs_langevin.models.base import RowModel, take
from rkhs_langevin.models.columns import BLOCK, add_projections, combine, gather_block
from rkhs_langevin.models.losses import Loss, Squared


class TensorModel(RowModel):
    """u = Σᵣ Πₖ fᵣₖ(zₖ), with `features` (rows, inputs, modes). x is (rank, inputs, modes), flattened."""

    def __init__(
        self, features: Any, y: Any, rank: int, loss: Loss | None = None, *, weights: Any = None
    ) -> None:
        self.features = finite_array("features", features, (None, None, None))
        self.shape = whole("rank", rank, 1, 10_000), *self.features.shape[1:]
        super().__init__(
            (len(self.features), prod(self.shape)), y, loss or Squared(), weights, features=self.features
        )

    def eigenvalues(self, per_mode: Any) -> np.ndarray:
        """One eigenvalue for each coefficient, from one for each mode of a factor."""
        return np.broadcast_to(finite_array("per_mode", per_mode, self.shape[2:]), self.shape).ravel()

    def forward(
        self, x: Array, data: dict[str, Array], rows: Array | None
    ) -> tuple[Array, Callable[[Array], Array]]:
        features, coefficients = take(data["features"], rows), x.reshape(len(x), *self.shape)
        inputs = range(self.shape[1])
        factors = [coefficients[:, :, k] @ features[..., k, :].mT for k in inputs]

        def pull_back(slopes: Array) -> Array:
            others = (
                prod(factors[:k] + factors[k + 1 :], start=slopes[:, None] + 0 * factors[k]) for k in inputs
            )
            parts = [other @ features[..., k, :] for k, other in enumerate(others)]
            return namespace(x).stack(parts, 2).reshape(x.shape)

        return prod(factors[1:], start=factors[0]).sum(1), pull_back

    def _compile(self, dtype: np.dtype, batch_size: int | None) -> Kernel:
        rank, inputs, modes = self.shape
        arrays = {"matrix": self.features.reshape(self.n_rows, -1).T, "coefficients": np.array([inputs])}
        scratch = 4 + inputs * modes + rank * inputs, BLOCK
        return self._assemble(
            tensor_gradient, dtype, scratch, 8 * (batch_size or self.n_rows) * self.n_modes, **arrays
        )


def tensor_gradient(
    loss: Any, data: KernelData, x: Array, rows: Array, out: Array, values: Array, scratch: Array
) -> None:
    inputs, n_rows = int(data.coefficients[0]), rows.shape[1] or len(data.y)
    modes = len(data.matrix) // inputs
    u, slopes, block, factors = scratch[2], scratch[3], scratch[4:], scratch[4 + inputs * modes :]
    for start in range(0, n_rows, BLOCK):
        count = min(BLOCK, n_rows - start)
        for chain in range(len(x)):
            if start == 0:
                fill(out[chain], 0)
            if chain == 0 or rows.shape[1]:
                gather_block(data.matrix, rows[chain], start, count, block)
            fill(u, 0)
            for first in range(0, len(factors), inputs):
                for i in range(0, count, LANES):
                    term = filled(1, u)
                    for k in range(inputs):
                        factor = combine(x[chain][(first + k) * modes :][:modes], block[k * modes :], i)
                        store(factors[first + k], i, factor)
                        term = term * factor
                    store(u[:count], i, load(u, i) + term)
            value = apply_rows(loss, data, u[:count], rows[chain], start, len(values) > 0, scratch)
            if len(values):
                values[chain] += value
            for first in range(0, len(factors), inputs):
                for k in range(inputs):
                    for i in range(0, BLOCK, LANES):
                        term = load(u, i)
                        for other in range(inputs):
                            if other != k:
                                term = term * load(factors[first + other], i)
                        store(slopes, i, term)
                    add_projections(slopes, block[k * modes :], out[chain][(first + k) * modes :][:modes])

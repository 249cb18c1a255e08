"""The low-rank nonparametric tensor model of the paper's §2.4 (ii)."""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from rkhs_langevin.backends.kernels import Kernel, KernelData, apply_rows
from rkhs_langevin.backends.lanes import load_panel, load_whole_panel, per_panel, store, zero_like
from rkhs_langevin.backends.panels import collect, combine, gather_panel, project
from rkhs_langevin.backends.primitives import Array, namespace
from rkhs_langevin.checks import finite_array, whole
from rkhs_langevin.models.base import RowModel, take
from rkhs_langevin.models.losses import Loss, Squared


class TensorModel(RowModel):
    """u = Σᵣ Πₖ fᵣₖ(zₖ), with `features` (rows, inputs, modes). x is (rank, inputs, modes), flattened."""

    def __init__(self, features: Any, y: Any, rank: int, loss: Loss | None = None, *, weights: Any = None) -> None:
        self.features = finite_array("features", features, (None, None, None))
        self.shape = whole("rank", rank, 1, 10_000), *self.features.shape[1:]
        super().__init__((len(self.features), prod(self.shape)), y, loss or Squared(), weights, features=self.features)

    def eigenvalues(self, per_mode: Any) -> np.ndarray:
        """One eigenvalue for each coefficient, from one for each mode of a factor."""
        return np.broadcast_to(finite_array("per_mode", per_mode, self.shape[2:]), self.shape).ravel()

    def forward(self, x: Array, data: dict[str, Array], rows: Array | None) -> tuple[Array, Callable[[Array], Array]]:
        features, coefficients = take(data["features"], rows), x.reshape(len(x), *self.shape)
        inputs = range(self.shape[1])
        factors = [coefficients[:, :, k] @ features[..., k, :].mT for k in inputs]

        def pull_back(slopes: Array) -> Array:
            others = (prod(factors[:k] + factors[k + 1 :], start=slopes[:, None] + 0 * factors[k]) for k in inputs)
            parts = [other @ features[..., k, :] for k, other in enumerate(others)]
            return namespace(x).stack(parts, 2).reshape(x.shape)

        return prod(factors[1:], start=factors[0]).sum(1), pull_back

    def _compile(self, dtype: np.dtype, batch_size: int | None, few_chains: bool) -> Kernel:
        columns, factors = self.features.reshape(self.n_rows, -1), prod(self.shape[:2])
        return self._by_panels(
            tensor_gradient, dtype, batch_size, columns, factors, 3 * self.n_modes, coefficients=np.array(self.shape)
        )


def tensor_gradient(
    loss: Any, data: KernelData, x: Array, rows: Array, out: Array, values: Array, scratch: Array
) -> None:
    rank, inputs, modes = int(data.coefficients[0]), int(data.coefficients[1]), int(data.coefficients[2])
    n_rows, buffer, factors = (
        rows.shape[1] or len(data.y),
        scratch[3 : 3 + inputs * modes],
        scratch[3 + inputs * modes :],
    )
    sums = factors[rank * inputs :]
    for chain in range(len(x)):
        for start in range(0, n_rows, per_panel(x)):
            gather_panel(data.matrix, rows[chain][start:], buffer)
            panel = buffer if rows.shape[1] else data.forward[start // per_panel(x)]
            u = scratch[2][: n_rows - start]
            prediction = zero_like(load_panel(u, 0))
            for first in range(0, rank * inputs, inputs):
                term = zero_like(prediction) + 1
                for k in range(inputs):
                    factor = combine(x[chain][(first + k) * modes : (first + k + 1) * modes], panel[k * modes :])
                    store(factors[first + k], 0, factor)
                    term = term * factor
                prediction += term
            store(u, 0, prediction)
            value = apply_rows(loss, data, u, rows[chain], start, len(values) > 0, scratch)
            if len(values):
                values[chain] += value
            for first in range(0, rank * inputs, inputs):
                for k in range(inputs):
                    term = load_panel(u, 0)
                    for other in range(inputs):
                        if other != k:
                            term = term * load_whole_panel(factors[first + other], 0)
                    project(term, panel[k * modes : (k + 1) * modes], sums, (first + k) * modes)
        collect(sums, 0, out[chain])

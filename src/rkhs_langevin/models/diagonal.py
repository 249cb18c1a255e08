"""One row for each mode, so that a step costs O(n_modes)."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rkhs_langevin.backends.kernels import Kernel, KernelData
from rkhs_langevin.backends.lanes import LANES, load, store
from rkhs_langevin.backends.primitives import Array, doubled
from rkhs_langevin.checks import finite_array
from rkhs_langevin.errors import InputError
from rkhs_langevin.models.base import Operator, RowModel, Smoothness
from rkhs_langevin.models.losses import Loss, Squared


class DiagonalModel(RowModel):
    """L(x) = Σₖ wₖ ℓ(gainₖ xₖ, yₖ): the sequence model, in which each mode is observed alone."""

    def __init__(self, gains: Any, y: Any, loss: Loss | None = None, *, weights: Any = None) -> None:
        self.gains = finite_array("gains", gains, (None,))
        count = len(self.gains)
        weights = np.ones(count) if weights is None else finite_array("weights", weights, (count,))
        super().__init__((count, count), y, loss or Squared(), weights * count, gains=self.gains)
        self.convex, self.n_rows = self.loss.convex, 0

    def forward(self, x: Array, data: dict[str, Array], rows: Array | None) -> tuple[Array, Callable[[Array], Array]]:
        if rows is not None:
            raise InputError("a DiagonalModel has no rows to draw a batch from")
        return x * data["gains"], lambda slopes: slopes * data["gains"]

    def smoothness(self) -> Smoothness | None:
        squares = self.gains**2 / self.n_modes
        return self._smoothness_from(lambda: float((self.weights * squares).max()), squares)

    def curvature(self, x: Array, widths: Array) -> Operator:
        data = self._data_like(doubled(x))
        gains = data["gains"]
        diagonal = self.loss.curvature(x * gains, data["y"]).mean(0) * data["weights"] * gains**2 / self.n_modes
        return lambda directions: directions * diagonal

    def _compile(self, dtype: np.dtype, batch_size: int | None, few_chains: bool) -> Kernel:
        return self._assemble(diagonal_gradient, dtype, (0, 0), 100 * self.n_modes, coefficients=self.gains)


def diagonal_gradient(
    loss: Any, data: KernelData, x: Array, rows: Array, out: Array, values: Array, scratch: Array
) -> None:
    for chain in range(len(x)):
        u = out[chain]
        for k in range(0, len(u), LANES):
            store(u, k, load(x[chain], k) * load(data.coefficients, k))
        value = loss(u, data.y, data.weights, data.loss_parameters, 1 / len(u), len(values) > 0)
        if len(values):
            values[chain] = value
        for k in range(0, len(u), LANES):
            store(u, k, load(u, k) * load(data.coefficients, k))

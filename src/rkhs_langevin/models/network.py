"""The two-layer network of the paper's §2.4 (i)."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rkhs_langevin.backends.compiler import formula
from rkhs_langevin.backends.kernels import Kernel, KernelData, apply_rows, fill
from rkhs_langevin.backends.lanes import LANES, load, store
from rkhs_langevin.backends.primitives import Array, sigmoid
from rkhs_langevin.checks import finite_array
from rkhs_langevin.models.base import RowModel, take
from rkhs_langevin.models.columns import BLOCK, add_projections, combine, gather_block
from rkhs_langevin.models.losses import Loss, Squared


@formula
def neuron_slope(slope: Array, output_weight: Array, activation: Array) -> Array:
    return slope * output_weight * activation * (1 - activation)


class NetworkModel(RowModel):
    """u = Σₘ aₘ sigmoid(wₘ·z), with fixed `output_weights` a. x lists w₁, w₂, … in turn."""

    def __init__(
        self, inputs: Any, y: Any, output_weights: Any, loss: Loss | None = None, *, weights: Any = None
    ) -> None:
        self.inputs = finite_array("inputs", inputs, (None, None))
        self.output_weights = finite_array("output_weights", output_weights, (None,))
        shape = len(self.inputs), len(self.output_weights) * self.inputs.shape[1]
        super().__init__(
            shape, y, loss or Squared(), weights, inputs=self.inputs, output_weights=self.output_weights
        )

    def eigenvalues(self, per_neuron: Any) -> np.ndarray:
        """One eigenvalue for each coefficient, from one for each neuron."""
        return np.repeat(
            finite_array("per_neuron", per_neuron, self.output_weights.shape), self.inputs.shape[1]
        )

    def forward(
        self, x: Array, data: dict[str, Array], rows: Array | None
    ) -> tuple[Array, Callable[[Array], Array]]:
        inputs, output_weights = take(data["inputs"], rows), data["output_weights"]
        hidden = sigmoid(x.reshape(len(x), len(output_weights), -1) @ inputs.mT)

        def pull_back(slopes: Array) -> Array:
            return (neuron_slope(slopes[:, None], output_weights[:, None], hidden) @ inputs).reshape(x.shape)

        return output_weights @ hidden, pull_back

    def _compile(self, dtype: np.dtype, batch_size: int | None) -> Kernel:
        width, dimension = len(self.output_weights), self.inputs.shape[1]
        work = (batch_size or self.n_rows) * width * (4 * dimension + 40)
        arrays = {"matrix": self.inputs.T, "coefficients": self.output_weights}
        return self._assemble(network_gradient, dtype, (3 + dimension + width, BLOCK), work, **arrays)


def network_gradient(
    loss: Any, data: KernelData, x: Array, rows: Array, out: Array, values: Array, scratch: Array
) -> None:
    dimension, n_rows = len(data.matrix), rows.shape[1] or len(data.y)
    u, block, hidden = scratch[2], scratch[3 : 3 + dimension], scratch[3 + dimension :]
    for chain in range(len(x)):
        fill(out[chain], 0)
        for start in range(0, n_rows, BLOCK):
            count = min(BLOCK, n_rows - start)
            gather_block(data.matrix, rows[chain], start, count, block)
            fill(u, 0)
            for m in range(len(hidden)):
                weights = x[chain][m * dimension : (m + 1) * dimension]
                for i in range(0, count, LANES):
                    store(hidden[m], i, combine(weights, block, i))
                for i in range(0, count, LANES):
                    activation = sigmoid(load(hidden[m], i))
                    store(hidden[m], i, activation)
                    store(u[:count], i, load(u, i) + data.coefficients[m] * activation)
            value = apply_rows(loss, data, u[:count], rows[chain], start, len(values) > 0, scratch)
            if len(values):
                values[chain] += value
            for m in range(len(hidden)):
                for i in range(0, BLOCK, LANES):
                    store(hidden[m], i, neuron_slope(load(u, i), data.coefficients[m], load(hidden[m], i)))
                add_projections(hidden[m], block, out[chain][m * dimension : (m + 1) * dimension])

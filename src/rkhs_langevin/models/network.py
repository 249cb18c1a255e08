"""The two-layer network of the paper's §2.4 (i)."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rkhs_langevin.backends.compiler import formula
from rkhs_langevin.backends.kernels import Kernel, KernelData, apply_rows
from rkhs_langevin.backends.lanes import load_panel, load_whole_panel, per_panel, store, zero_like
from rkhs_langevin.backends.panels import collect, combine, gather_panel, project
from rkhs_langevin.backends.primitives import Array, sigmoid
from rkhs_langevin.checks import finite_array
from rkhs_langevin.models.base import RowModel, take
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
        super().__init__(shape, y, loss or Squared(), weights, inputs=self.inputs, output_weights=self.output_weights)

    def eigenvalues(self, per_neuron: Any) -> np.ndarray:
        """One eigenvalue for each coefficient, from one for each neuron."""
        return np.repeat(finite_array("per_neuron", per_neuron, self.output_weights.shape), self.inputs.shape[1])

    def forward(self, x: Array, data: dict[str, Array], rows: Array | None) -> tuple[Array, Callable[[Array], Array]]:
        inputs, output_weights = take(data["inputs"], rows), data["output_weights"]
        hidden = sigmoid(x.reshape(len(x), len(output_weights), -1) @ inputs.mT)

        def pull_back(slopes: Array) -> Array:
            return (neuron_slope(slopes[:, None], output_weights[:, None], hidden) @ inputs).reshape(x.shape)

        return output_weights @ hidden, pull_back

    def _compile(self, dtype: np.dtype, batch_size: int | None, few_chains: bool) -> Kernel:
        width = len(self.output_weights)
        work = 2 * self.n_modes + 30 * width
        return self._by_panels(
            network_gradient, dtype, batch_size, self.inputs, width, work, coefficients=self.output_weights
        )


def network_gradient(
    loss: Any, data: KernelData, x: Array, rows: Array, out: Array, values: Array, scratch: Array
) -> None:
    width, n_rows, outputs = len(data.coefficients), rows.shape[1] or len(data.y), data.coefficients
    dimension = x.shape[1] // width
    buffer, hidden, sums = (scratch[3 : 3 + dimension], scratch[3 + dimension :], scratch[3 + dimension + width :])
    for chain in range(len(x)):
        for start in range(0, n_rows, per_panel(x)):
            gather_panel(data.matrix, rows[chain][start:], buffer)
            panel = buffer if rows.shape[1] else data.forward[start // per_panel(x)]
            u = scratch[2][: n_rows - start]
            prediction = zero_like(load_panel(u, 0))
            for m in range(width):
                store(hidden[m], 0, combine(x[chain][m * dimension : (m + 1) * dimension], panel))
            for m in range(width):
                activation = sigmoid(load_whole_panel(hidden[m], 0))
                store(hidden[m], 0, activation)
                prediction += outputs[m] * activation
            store(u, 0, prediction)
            value = apply_rows(loss, data, u, rows[chain], start, len(values) > 0, scratch)
            if len(values):
                values[chain] += value
            slopes = load_panel(u, 0)
            for m in range(width):
                project(neuron_slope(slopes, outputs[m], load_whole_panel(hidden[m], 0)), panel, sums, m * dimension)
        collect(sums, 0, out[chain])

"""The two-layer network of the paper's §2.4 (i). The compiled twin is `backends.cpu.predictors.network`."""

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import override

from rkhs_langevin.backends.arrays import Array, take
from rkhs_langevin.backends.cpu.gradient import Layout, Workload
from rkhs_langevin.backends.cpu.predictors.network import network_layout
from rkhs_langevin.backends.primitives import sigmoid
from rkhs_langevin.likelihoods.loss import Loss
from rkhs_langevin.models.predictor import Predictor, PullBack
from rkhs_langevin.models.rows import RowModel, checked_loss
from rkhs_langevin.validation import finite_array


class NetworkPredictor(Predictor):
    """u = Σₘ aₘ sigmoid(wₘ·z)."""

    def __init__(self, inputs: np.ndarray, output_weights: np.ndarray) -> None:
        n_modes = len(output_weights) * inputs.shape[1]
        super().__init__(len(inputs), n_modes, inputs=inputs, output_weights=output_weights)

    @override
    def forward(self, x: Array, rows: Array | None) -> tuple[Array, PullBack]:
        arrays = self.arrays.like(x)
        inputs = take(arrays["inputs"], rows)
        output_weights = arrays["output_weights"]
        hidden = sigmoid(x.reshape(len(x), len(output_weights), -1) @ inputs.mT)  # (chains, neurons, rows)

        def pull_back(slopes: Array) -> Array:
            by_neuron = slopes[:, None] * output_weights[:, None] * hidden * (1 - hidden)
            return (by_neuron @ inputs).reshape(x.shape)

        return output_weights @ hidden, pull_back

    @override
    def layout(self, workload: Workload) -> Layout:
        arrays = self.arrays.on_host
        return network_layout(arrays["inputs"], arrays["output_weights"], workload)


class NetworkModel(RowModel):
    """A two-layer network, u = Σₘ aₘ sigmoid(wₘ·z). x lists w₁, w₂, … in turn.

    Args:
        inputs: z, (rows, inputs).
        y: Targets, (rows,).
        output_weights: a, (neurons,). They stay fixed.
        loss: ℓ; by default the squared loss.
        weights: Of the rows in L, (rows,); by default 1.
    """

    def __init__(
        self,
        inputs: ArrayLike,
        y: ArrayLike,
        output_weights: ArrayLike,
        loss: Loss | None = None,
        *,
        weights: ArrayLike | None = None,
    ) -> None:
        self.inputs = finite_array("inputs", inputs, (None, None))
        self.output_weights = finite_array("output_weights", output_weights, (None,))
        super().__init__(NetworkPredictor(self.inputs, self.output_weights), y, checked_loss(loss), weights)

    def eigenvalues(self, per_neuron: ArrayLike) -> np.ndarray:
        """Spread eigenvalues over x.

        Args:
            per_neuron: One for each neuron, (neurons,).

        Returns:
            One for each coefficient, (neurons × inputs,).
        """
        return np.repeat(finite_array("per_neuron", per_neuron, self.output_weights.shape), self.inputs.shape[1])

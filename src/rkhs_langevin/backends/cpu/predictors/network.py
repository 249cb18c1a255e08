"""The compiled twin of `models.network`. It saves each neuron's activation for the pull-back."""

import numpy as np

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.backends.cpu.compiler import inlined
from rkhs_langevin.backends.cpu.gradient import Layout, Workload
from rkhs_langevin.backends.cpu.lanes import load_whole_panel, store, zero_like
from rkhs_langevin.backends.cpu.panels import combine, project
from rkhs_langevin.backends.cpu.predictors.panel_loop import panel_layout
from rkhs_langevin.backends.primitives import sigmoid

SIGMOID_WORK = 30  # in multiply-adds


def network_layout(inputs: np.ndarray, output_weights: np.ndarray, workload: Workload) -> Layout:
    """The kernel for u = Σₘ aₘ sigmoid(wₘ·z)."""
    neurons = len(output_weights)
    n_modes = neurons * inputs.shape[1]
    return panel_layout(
        _predict,
        _pull_back,
        workload,
        inputs=inputs,
        constants=output_weights,
        n_modes=n_modes,
        saved_rows=neurons,
        work_per_row=2 * n_modes + SIGMOID_WORK * neurons,
    )


@inlined
def _predict(output_weights: Array, x: Array, panel: Array, hidden: Array) -> Array:
    dimension = len(panel)
    # In two loops, so that the processor overlaps the neurons' sigmoids.
    for m in range(len(output_weights)):
        store(hidden[m], 0, combine(x[m * dimension : (m + 1) * dimension], panel))
    prediction = zero_like(load_whole_panel(panel, 0))
    for m in range(len(output_weights)):
        activation = sigmoid(load_whole_panel(hidden[m], 0))
        store(hidden[m], 0, activation)
        prediction += output_weights[m] * activation
    return prediction


@inlined
def _pull_back(output_weights: Array, slopes: Array, panel: Array, hidden: Array, sums: Array) -> None:
    for m in range(len(output_weights)):
        activation = load_whole_panel(hidden[m], 0)
        project(slopes * output_weights[m] * activation * (1 - activation), panel, sums, m * len(panel))

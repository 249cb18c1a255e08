"""The compiled twin of `models.tensor`. It saves each factor's value for the pull-back."""

import numpy as np

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.backends.cpu.compiler import inlined
from rkhs_langevin.backends.cpu.gradient import Layout, Workload
from rkhs_langevin.backends.cpu.lanes import load_whole_panel, store, zero_like
from rkhs_langevin.backends.cpu.panels import combine, project
from rkhs_langevin.backends.cpu.predictors.panel_loop import panel_layout


def tensor_layout(features: np.ndarray, rank: int, workload: Workload) -> Layout:
    """The kernel for u = Σᵣ Πₖ fᵣₖ(zₖ), with `features` (rows, inputs, modes)."""
    n_rows, inputs, modes = features.shape
    n_modes = rank * inputs * modes
    return panel_layout(
        _predict,
        _pull_back,
        workload,
        inputs=features.reshape(n_rows, -1),
        constants=np.array([rank, inputs, modes]),
        n_modes=n_modes,
        saved_rows=rank * inputs,
        work_per_row=3 * n_modes,
    )


@inlined
def _lengths(shape: Array) -> tuple[int, int, int]:
    return int(shape[0]), int(shape[1]), int(shape[2])


@inlined
def _predict(shape: Array, x: Array, panel: Array, factors: Array) -> Array:
    rank, inputs, modes = _lengths(shape)
    prediction = zero_like(load_whole_panel(panel, 0))
    for first in range(0, rank * inputs, inputs):
        product = zero_like(prediction) + 1
        for k in range(inputs):
            factor = combine(x[(first + k) * modes : (first + k + 1) * modes], panel[k * modes :])
            store(factors[first + k], 0, factor)
            product = product * factor
        prediction += product
    return prediction


@inlined
def _pull_back(shape: Array, slopes: Array, panel: Array, factors: Array, sums: Array) -> None:
    rank, inputs, modes = _lengths(shape)
    for first in range(0, rank * inputs, inputs):
        for k in range(inputs):
            product = slopes
            for other in range(inputs):
                if other != k:
                    product = product * load_whole_panel(factors[first + other], 0)
            project(product, panel[k * modes : (k + 1) * modes], sums, (first + k) * modes)

"""The loop of the predictors that are not linear: for each chain, a panel of rows at a time."""

from collections.abc import Callable
from functools import cache

import numpy as np

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.backends.cpu.gradient import Layout, Workload
from rkhs_langevin.backends.cpu.interface import (
    LOSS_SCRATCH_ROWS,
    GradientKernel,
    KernelData,
    LossKernel,
    apply_to_block,
)
from rkhs_langevin.backends.cpu.lanes import PANEL_BYTES, load_panel, per_panel, store
from rkhs_langevin.backends.cpu.panels import collect, gather_panel, panel_width, rows_for_sums
from rkhs_langevin.backends.cpu.products import pack

# Scratch holds, by rows: the loss's; the predictions; a batch's panel; the gradient's sums; what `predict` saves.
PREDICTIONS = LOSS_SCRATCH_ROWS
BATCH_PANEL = PREDICTIONS + 1

# (constants, x, panel, saved) → u, with a row in each lane
PanelPredict = Callable[[Array, Array, Array, Array], Array]
# (constants, slopes, panel, saved, sums)
PanelPullBack = Callable[[Array, Array, Array, Array, Array], None]


def panel_layout(
    predict: PanelPredict,
    pull_back: PanelPullBack,
    workload: Workload,
    *,
    inputs: np.ndarray,
    constants: np.ndarray,
    n_modes: int,
    saved_rows: int,
    work_per_row: float,
) -> Layout:
    """The kernel for a predictor of `inputs` (rows, columns), which saves so many rows for its pull-back."""
    n_rows, columns = inputs.shape
    arrays = {"constants": constants}
    if workload.batch_size:
        arrays["matrix"] = inputs
    else:
        arrays["forward"] = pack(inputs.T, workload.dtype)
    scratch_rows = BATCH_PANEL + columns + rows_for_sums(n_modes, PANEL_BYTES) + saved_rows
    return Layout(
        function=_loop(predict, pull_back),
        arrays=arrays,
        scratch_shape=(scratch_rows, panel_width(workload.dtype)),
        work=work_per_row * (workload.batch_size or n_rows),
    )


@cache
def _loop(predict: PanelPredict, pull_back: PanelPullBack) -> GradientKernel:
    def gradient(
        loss: LossKernel, data: KernelData, x: Array, rows: Array, out: Array, values: Array, scratch: Array
    ) -> None:
        batch_size = rows.shape[1]
        n_rows = batch_size or len(data.y)
        columns = data.matrix.shape[1] if batch_size else data.forward.shape[1]
        batch_panel = scratch[BATCH_PANEL : BATCH_PANEL + columns]
        sums = scratch[BATCH_PANEL + columns :]
        saved = sums[rows_for_sums(x.shape[1], PANEL_BYTES) :]
        for chain in range(len(x)):
            for start in range(0, n_rows, per_panel(x)):
                gather_panel(data.matrix, rows[chain][start:], batch_panel)
                panel = batch_panel if batch_size else data.forward[start // per_panel(x)]
                u = scratch[PREDICTIONS][: n_rows - start]
                store(u, 0, predict(data.constants, x[chain], panel, saved))
                apply_to_block(loss, data, u, rows, chain, start, values, scratch)
                pull_back(data.constants, load_panel(u, 0), panel, saved, sums)
            collect(sums, 0, out[chain])

    return gradient

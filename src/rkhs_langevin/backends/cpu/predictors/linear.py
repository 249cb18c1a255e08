"""The compiled twin of `models.linear`: both products and the loss between them, a block of rows at a time."""

import math

import numpy as np

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.backends.caches import Cache
from rkhs_langevin.backends.cpu.compiler import inlined
from rkhs_langevin.backends.cpu.gradient import FEW_CHAINS, Layout, Workload
from rkhs_langevin.backends.cpu.interface import KernelData, LossKernel, call_loss
from rkhs_langevin.backends.cpu.lanes import load_whole_panel, per_panel
from rkhs_langevin.backends.cpu.panels import collect, panel_width, project, rows_for_sums
from rkhs_langevin.backends.cpu.predictors.linear_batch import BATCH_SCRATCH, batch_gradient
from rkhs_langevin.backends.cpu.products import GROUP_CHAINS, PackedMatrix, add_product, aligned_copy
from rkhs_langevin.backends.cpu.vectors import clear, copy

CACHED_ROWS = 256  # whose predictions stay in cache between the two products
FEW_MODES = 160  # up to here, a panel of rows stays in the first-level cache for its second use
CACHED_MODES = 128  # summed over a block's panels, likewise
MOST_PANELS = 4  # in such a block; more no longer lower the cost of calling the loss
LOSS_WORK = 32  # a row's loss, in modes that take as long
BATCH_SLOWDOWN = 8  # of scattered rows, against packed ones that chains share
COPIED_BYTES = 5e8  # larger features are not copied just to align them


class PackedFeatures:
    """Features Φ (rows, modes), kept in each form that a product has needed."""

    def __init__(self, features: np.ndarray, offsets: np.ndarray) -> None:
        self.features = features
        self.offsets = offsets
        self.packed: Cache[PackedMatrix] = Cache()
        self.aligned: Cache[np.ndarray] = Cache()

    def forward(self, dtype: np.dtype) -> PackedMatrix:
        """Φᵀ."""
        return self.packed.get(("forward", dtype), lambda: PackedMatrix(self.features.T, dtype))

    def backward(self, dtype: np.dtype) -> PackedMatrix:
        """Φ."""
        return self.packed.get(("backward", dtype), lambda: PackedMatrix(self.features, dtype))

    def layout(self, workload: Workload) -> Layout:
        """The kernel for u = Φx + offsets."""
        dtype = workload.dtype
        n_rows, n_modes = self.features.shape
        work = (workload.batch_size or n_rows) * (n_modes + LOSS_WORK) * dtype.itemsize / 2
        if not workload.batch_size:
            return self._full_layout(workload, work)
        matrix = self.aligned.get(dtype, lambda: self._by_rows(dtype))
        return Layout(batch_gradient, {"offsets": self.offsets, "matrix": matrix}, BATCH_SCRATCH, BATCH_SLOWDOWN * work)

    def _by_rows(self, dtype: np.dtype) -> np.ndarray:
        """Φ aligned to cache lines, which is a third faster, unless a copy would weigh on memory."""
        if self.features.nbytes < COPIED_BYTES:
            return aligned_copy(self.features, dtype)
        return self.features.astype(dtype, "C", copy=False)

    def _full_layout(self, workload: Workload, work: float) -> Layout:
        dtype = workload.dtype
        n_modes = self.features.shape[1]
        width = panel_width(dtype)
        block = CACHED_ROWS
        # Modes that would leave a backward panel mostly empty take their gradient from the forward panels instead.
        left_over = n_modes % width
        projected = left_over if left_over <= width // 2 else 0
        # So do all modes when chains are few: reading one copy of Φ, not two, is then what counts.
        if workload.few_chains and n_modes <= FEW_MODES:
            projected = n_modes
            block = width * max(1, min(MOST_PANELS, CACHED_MODES // n_modes))
        arrays = {
            "offsets": self.offsets,
            "forward": self.forward(dtype).panels,
            "backward": self.backward(dtype).panels[: math.ceil((n_modes - projected) / width)],
        }
        chains = FEW_CHAINS if workload.few_chains else GROUP_CHAINS
        scratch_rows = GROUP_CHAINS + rows_for_sums(chains * projected, block * dtype.itemsize)
        return Layout(_full_gradient, arrays, (scratch_rows, block), work, shares_pass=True)


def _full_gradient(
    loss: LossKernel, data: KernelData, x: Array, rows: Array, out: Array, values: Array, scratch: Array
) -> None:
    """Scratch holds a block's predictions for each chain of a group, and then the projected modes' running sums."""
    n_rows = len(data.y)
    modes = x.shape[1]
    width = per_panel(x)
    block = scratch.shape[1]
    packed = min(modes, len(data.backward) * width)  # the other modes are projected
    sums = scratch[GROUP_CHAINS:]
    for first in range(0, len(x), GROUP_CHAINS):
        group = x[first : first + GROUP_CHAINS]
        gradient = out[first : first + GROUP_CHAINS]
        u = scratch[: len(group)]
        for chain in range(len(group)):
            clear(gradient[chain])
        for start in range(0, n_rows, block):
            stop = min(start + block, n_rows)
            panels = data.forward[start // width : (start + block) // width]
            for chain in range(len(group)):
                copy(data.offsets[start:stop], u[chain])
            add_product(group, panels, 0, modes, u)
            y = data.y[start:stop]
            weights = data.weights[start:stop]
            for chain in range(len(group)):
                call_loss(loss, data, first + chain, u[chain][: stop - start], y, weights, n_rows, values)
            _project_modes(u, panels, packed, sums)
            add_product(u, data.backward, start, stop, gradient)
        for chain in range(len(group)):
            collect(sums, chain * (modes - packed), gradient[chain][packed:])


@inlined
def _project_modes(slopes: Array, panels: Array, first_mode: int, sums: Array) -> None:
    """Add a block's share of the gradient, from `first_mode` on, to each chain's running sums."""
    count = panels.shape[1] - first_mode
    for chain in range(len(slopes)):
        for index in range(len(panels)):
            panel_slopes = load_whole_panel(slopes[chain], index * per_panel(slopes))
            project(panel_slopes, panels[index][first_mode:], sums, chain * count)

"""The compiled twin of `models.diagonal`."""

import numpy as np

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.backends.cpu.gradient import Layout
from rkhs_langevin.backends.cpu.interface import KernelData, LossKernel, call_loss
from rkhs_langevin.backends.cpu.lanes import LANES, load, store

WORK_PER_MODE = 100  # a loss takes about as long as this many multiply-adds of a product


def diagonal_layout(gains: np.ndarray) -> Layout:
    """The kernel for uₖ = gainₖ xₖ."""
    return Layout(_gradient, {"constants": gains}, scratch_shape=(0, 0), work=WORK_PER_MODE * len(gains))


def _gradient(
    loss: LossKernel, data: KernelData, x: Array, rows: Array, out: Array, values: Array, scratch: Array
) -> None:
    gains = data.constants
    for chain in range(len(x)):
        u = out[chain]
        for k in range(0, len(u), LANES):
            store(u, k, load(x[chain], k) * load(gains, k))
        call_loss(loss, data, chain, u, data.y, data.weights, len(u), values)
        for k in range(0, len(u), LANES):
            store(u, k, load(u, k) * load(gains, k))

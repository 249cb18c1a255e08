"""The state of fixed-step chains, as the compiled loop and the array loop both advance it."""

from typing import NamedTuple, Self

import numpy as np

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.backends.primitives import formula


class ChainState(NamedTuple):
    """All arrays have a row for each chain."""

    x: Array
    anchor: Array  # SVRG-LD's x̃; without columns otherwise
    anchor_gradient: Array  # its ∇L(x̃)
    mean: Array  # of the reported draws, over all steps after warm-up, in float64
    squares: Array  # the sum of their squared deviations
    diverged_at: Array  # the step, counted from 1, or 0

    @classmethod
    def at(cls, start: np.ndarray, dtype: np.dtype, with_anchor: bool) -> Self:
        """The state before the first step from `start` (chains, modes)."""
        chains, modes = start.shape
        anchor_shape = (chains, modes if with_anchor else 0)
        return cls(
            x=np.array(start, dtype, order="C"),
            anchor=np.zeros(anchor_shape, dtype),
            anchor_gradient=np.zeros(anchor_shape, dtype),
            mean=np.zeros(start.shape),
            squares=np.zeros(start.shape),
            diverged_at=np.zeros(chains, np.int64),
        )


@formula
def welford(mean: Array, squares: Array, value: Array, share: Array | float) -> tuple[Array, Array]:
    """The running mean and sum of squared deviations, after one more value of weight `share` = 1/count."""
    deviation = value - mean
    mean = mean + deviation * share
    return mean, squares + deviation * (value - mean)

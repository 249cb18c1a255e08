"""One row for each mode, so that a step costs O(n_modes). The compiled twin is `backends.cpu.predictors.diagonal`."""

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import override

from rkhs_langevin.backends.arrays import Array, doubled
from rkhs_langevin.backends.cpu.gradient import Layout, Workload
from rkhs_langevin.backends.cpu.predictors.diagonal import diagonal_layout
from rkhs_langevin.errors import InputError
from rkhs_langevin.likelihoods.loss import Loss
from rkhs_langevin.models.base import Operator, Smoothness
from rkhs_langevin.models.predictor import Predictor, PullBack
from rkhs_langevin.models.rows import RowModel, checked_loss, has_bounded_curvature
from rkhs_langevin.validation import finite_array, row_weights


class DiagonalPredictor(Predictor):
    """uₖ = gainₖ xₖ."""

    def __init__(self, gains: np.ndarray) -> None:
        super().__init__(len(gains), len(gains), gains=gains)

    @override
    def forward(self, x: Array, rows: Array | None) -> tuple[Array, PullBack]:
        if rows is not None:
            raise InputError("a DiagonalModel has no rows to draw a batch from")
        gains = self.arrays.like(x)["gains"]
        return x * gains, lambda slopes: slopes * gains

    @override
    def layout(self, workload: Workload) -> Layout:
        return diagonal_layout(self.arrays.on_host["gains"])


class DiagonalModel(RowModel):
    """L(x) = Σₖ wₖ ℓ(gainₖ xₖ, yₖ): the sequence model, in which each mode is observed alone. It has no batches.

    Args:
        gains: (modes,).
        y: Targets, (modes,).
        loss: ℓ; by default the squared loss.
        weights: w, (modes,); by default 1.
    """

    def __init__(
        self, gains: ArrayLike, y: ArrayLike, loss: Loss | None = None, *, weights: ArrayLike | None = None
    ) -> None:
        self.gains = finite_array("gains", gains, (None,))
        count = len(self.gains)
        summing_weights = row_weights("weights", weights, count) * count  # a row model takes the mean
        super().__init__(DiagonalPredictor(self.gains), y, checked_loss(loss), summing_weights)
        self.convex = self.loss.convex
        self.n_rows = 0

    @override
    def smoothness(self) -> Smoothness | None:
        if not has_bounded_curvature(self.loss):
            return None
        steepest = self.loss.bounds[1] * float((self.weights * (self.gains**2 / self.n_modes)).max())
        return Smoothness(steepest, steepest)

    @override
    def curvature(self, x: Array, prior_sd: Array) -> Operator:
        targets = self._row_arrays.like(doubled(x))
        gains = self.predictor.arrays.like(doubled(x))["gains"]
        diagonal = self.loss.curvature(x * gains, targets["y"]).mean(0) * targets["weights"] * gains**2 / self.n_modes
        return lambda directions: directions * diagonal

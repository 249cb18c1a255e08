"""The low-rank tensor model of the paper's §2.4 (ii). The compiled twin is `backends.cpu.predictors.tensor`."""

from math import prod

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import override

from rkhs_langevin.backends.arrays import Array, namespace, take
from rkhs_langevin.backends.cpu.gradient import Layout, Workload
from rkhs_langevin.backends.cpu.predictors.tensor import tensor_layout
from rkhs_langevin.likelihoods.loss import Loss
from rkhs_langevin.limits import MAX_TENSOR_RANK
from rkhs_langevin.models.predictor import Predictor, PullBack
from rkhs_langevin.models.rows import RowModel, checked_loss
from rkhs_langevin.validation import finite_array, whole


class TensorPredictor(Predictor):
    """u = Σᵣ Πₖ fᵣₖ(zₖ)."""

    def __init__(self, features: np.ndarray, rank: int) -> None:
        self.shape = (rank, *features.shape[1:])
        super().__init__(len(features), prod(self.shape), features=features)

    @override
    def forward(self, x: Array, rows: Array | None) -> tuple[Array, PullBack]:
        features = take(self.arrays.like(x)["features"], rows)
        coefficients = x.reshape(len(x), *self.shape)
        inputs = range(self.shape[1])
        factors = [coefficients[:, :, k] @ features[..., k, :].mT for k in inputs]  # each (chains, rank, rows)

        def pull_back(slopes: Array) -> Array:
            parts = []
            for k in inputs:
                for_each_rank = slopes[:, None] + 0 * factors[k]
                parts.append(_product(for_each_rank, factors[:k] + factors[k + 1 :]) @ features[..., k, :])
            return namespace(x).stack(parts, 2).reshape(x.shape)

        return _product(factors[0], factors[1:]).sum(1), pull_back

    @override
    def layout(self, workload: Workload) -> Layout:
        return tensor_layout(self.arrays.on_host["features"], self.shape[0], workload)


def _product(first: Array, others: list[Array]) -> Array:
    for factor in others:
        first = first * factor
    return first


class TensorModel(RowModel):
    """A sum of products of functions of one input each, u = Σᵣ Πₖ fᵣₖ(zₖ). x is (rank, inputs, modes), flattened.

    Args:
        features: Each input's basis functions, (rows, inputs, modes).
        y: Targets, (rows,).
        rank: The number of products.
        loss: ℓ; by default the squared loss.
        weights: Of the rows in L, (rows,); by default 1.
    """

    def __init__(
        self,
        features: ArrayLike,
        y: ArrayLike,
        rank: int,
        loss: Loss | None = None,
        *,
        weights: ArrayLike | None = None,
    ) -> None:
        self.features = finite_array("features", features, (None, None, None))
        predictor = TensorPredictor(self.features, whole("rank", rank, 1, MAX_TENSOR_RANK))
        self.shape = predictor.shape
        super().__init__(predictor, y, checked_loss(loss), weights)

    def eigenvalues(self, per_mode: ArrayLike) -> np.ndarray:
        """Spread eigenvalues over x.

        Args:
            per_mode: One for each mode of a factor, (modes,).

        Returns:
            One for each coefficient, (rank × inputs × modes,).
        """
        return np.broadcast_to(finite_array("per_mode", per_mode, self.shape[2:]), self.shape).ravel()

"""The loss of an inverse problem: half the squared, whitened residual of its forward map."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import override

from rkhs_langevin.bayesian.field_prior import FieldPrior
from rkhs_langevin.bayesian.whitening import whiten
from rkhs_langevin.errors import InputError
from rkhs_langevin.models.linear import LinearModel
from rkhs_langevin.models.objective import HostModel
from rkhs_langevin.validation import finite_array

ForwardMap = Callable[[np.ndarray], ArrayLike]
Jacobian = Callable[[np.ndarray], np.ndarray]
Adjoint = Callable[[np.ndarray, np.ndarray], ArrayLike]


def linear_misfit(prior: FieldPrior, forward: ArrayLike, data: np.ndarray, whitener: np.ndarray) -> LinearModel:
    """The misfit of a forward map that is a matrix. It is a least-squares loss, and so runs compiled."""
    n_observations = len(data)
    matrix = finite_array("forward", forward, (n_observations, len(prior.mean)))
    features = whiten(whitener, (matrix @ prior.vectors).T).T
    targets = whiten(whitener, data - matrix @ prior.mean)
    weights = np.full(n_observations, n_observations)  # they turn the model's mean over rows into a sum
    return LinearModel(features, targets, weights=weights)


class Misfit(HostModel):
    """The misfit of a forward map that is a function. It is NaN where the solve fails, which rejects the proposal."""

    def __init__(
        self, prior: FieldPrior, forward: ForwardMap, adjoint: Adjoint | None, data: np.ndarray, whitener: np.ndarray
    ) -> None:
        self.prior = prior
        self.forward = forward
        self.adjoint = adjoint
        self.data = data
        self.whitener = whitener
        self.has_gradient = adjoint is not None

    @override
    def identity(self) -> list[object]:
        return [self.forward, self.adjoint, self.data, self.whitener, self.prior.mean, self.prior.vectors]

    @override
    def on_host(self, x: np.ndarray, rows: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        fields = self.prior.field(x)
        values = np.full(len(x), np.nan)
        field_gradients = np.zeros_like(fields)
        for chain in np.flatnonzero(np.isfinite(fields.sum(1))):
            with suppress(ArithmeticError, np.linalg.LinAlgError):
                residual = whiten(self.whitener, self._observe(fields[chain]) - self.data)
                if self.adjoint and np.isfinite(residual.sum()):
                    field_gradients[chain] = self.adjoint(fields[chain], whiten(self.whitener.T, residual))
                values[chain] = residual @ residual / 2  # last, so that it stays NaN if the adjoint fails
        return values, field_gradients @ self.prior.vectors

    def _observe(self, field: np.ndarray) -> np.ndarray:
        observed = np.asarray(self.forward(field.copy()))
        if observed.shape != self.data.shape and observed.size != 1:
            raise InputError(f"forward returned shape {observed.shape}, and the data have shape {self.data.shape}")
        return observed


def adjoint_from(jacobian: Jacobian, field: np.ndarray, w: np.ndarray) -> np.ndarray:
    """Jᵀw. With `jacobian` bound, this is an `Adjoint`."""
    return w @ jacobian(field)

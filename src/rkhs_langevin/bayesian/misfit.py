"""The loss of an inverse problem: half the squared, whitened residual of its forward map."""

import copy
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import override

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.bayesian.field_prior import FieldPrior
from rkhs_langevin.bayesian.forward_maps import Adjoint, ForwardMap, shaped
from rkhs_langevin.bayesian.solves import Solves
from rkhs_langevin.bayesian.whitening import whiten
from rkhs_langevin.errors import InputError
from rkhs_langevin.models.base import Operator
from rkhs_langevin.models.linear import LinearModel
from rkhs_langevin.models.objective import HostModel
from rkhs_langevin.validation import finite_array

# Each mode that is differenced costs a solve. They are the prior's largest, up to either limit.
MOST_DIFFERENCED_MODES = 2048
UNDIFFERENCED_VARIANCE = 1e-6  # of the prior's; only data a thousand times more exact than it could inform so little
SOLVE_STEP = 1e-4  # of a mode's prior sd: short beside the posterior's, and long beside a float32 solver's rounding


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

    checks_gradient = False

    def __init__(
        self, prior: FieldPrior, forward: ForwardMap, adjoint: Adjoint | None, data: np.ndarray, whitener: np.ndarray
    ) -> None:
        self.prior = prior
        self.forward = forward
        self.adjoint = adjoint
        self.data = data
        self.whitener = whitener
        self.has_gradient = adjoint is not None
        self.solves = Solves()

    def for_run(self, solves: Solves) -> Self:
        """A copy that counts there. Without an adjoint, it takes its gradient by finite differences."""
        counted = copy.copy(self)
        counted.solves = solves
        counted.has_gradient = True
        counted.by_differences = self.adjoint is None
        return counted

    def residuals(self, x: np.ndarray) -> np.ndarray:
        """Whitened, (points, observations), at the rows of `x`. They are NaN where the solve fails."""
        fields = self.prior.field(x)
        observed = np.full((len(x), len(self.data)), np.nan)
        for row in np.flatnonzero(np.isfinite(fields.sum(1))):
            self.solves.spend()
            observed[row] = self._attempt("forward", self.forward, self.data.shape, fields[row].copy())
        return whiten(self.whitener, observed - self.data)

    @override
    def identity(self) -> list[object]:
        return [self.forward, self.adjoint, self.data, self.whitener, self.prior.mean, self.prior.vectors]

    @override
    def value_on_host(self, x: np.ndarray) -> np.ndarray:
        residuals = self.residuals(x)
        return np.vecdot(residuals, residuals) / 2

    @override
    def on_host(self, x: np.ndarray, rows: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        values = np.empty(len(x))
        gradient = np.zeros(x.shape)
        for row, point in enumerate(x):  # one at a time, since a user's adjoint may reuse the last forward solve
            (residual,) = self.residuals(point[None])
            values[row] = residual @ residual / 2
            if self.has_gradient and np.isfinite(values[row]):
                gradient[row] = self._pulled_back(point, residual)
        return values, gradient

    @override
    def curvature(self, x: Array, scales: Array) -> Operator:
        """By differences it is Gauss–Newton's, which needs first derivatives only."""
        if not self.by_differences:
            return super().curvature(x, scales)
        points = x[: self.curvature_points]
        jacobians = [
            self._jacobian(point, residual) for point, residual in zip(points, self.residuals(points), strict=True)
        ]
        transposed = np.hstack(jacobians)
        return lambda directions: directions @ transposed @ transposed.T / len(points)

    def _pulled_back(self, x: np.ndarray, residual: np.ndarray) -> np.ndarray:
        if self.adjoint is None:
            return self._jacobian(x, residual) @ residual
        field = self.prior.field(x)
        w = whiten(self.whitener.T, residual)
        return self._attempt("adjoint", self.adjoint, field.shape, field, w) @ self.prior.vectors

    def _jacobian(self, x: np.ndarray, residual: np.ndarray) -> np.ndarray:
        """Of the residual, transposed: (modes, observations). It is 0 along modes whose solve fails or is left out."""
        variances = self.prior.eigenvalues
        needed = np.searchsorted(variances.cumsum(), (1 - UNDIFFERENCED_VARIANCE) * variances.sum()) + 1
        steps = SOLVE_STEP * np.sqrt(variances[: min(needed, MOST_DIFFERENCED_MODES), None])
        slopes = (self.residuals(x + steps * np.eye(len(steps), len(x))) - residual) / steps
        return np.pad(np.where(np.isfinite(slopes), slopes, 0), [(0, len(x) - len(steps)), (0, 0)])

    def _attempt(
        self, name: str, function: ForwardMap | Adjoint, shape: tuple[int, ...], *arguments: np.ndarray
    ) -> np.ndarray:
        """What the user's function returns; or NaN, with the failure counted."""
        try:
            answer = function(*arguments)
        except InputError:
            raise
        except Exception as error:  # a solver may raise anything
            self.solves.fail(f"{name} raised {error!r}")
            return np.full(shape, np.nan)
        values = shaped(name, answer, shape)
        if not np.isfinite(values).all():
            self.solves.fail(f"{name} returned NaN or infinity")
        return values

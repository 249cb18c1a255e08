"""Bayesian inverse problems: data = forward(field) + Gaussian noise, with a Gaussian prior on the field."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg

from rkhs_langevin.errors import InputError
from rkhs_langevin.limits import MAX_MODES
from rkhs_langevin.models.base import Model
from rkhs_langevin.models.linear import LinearModel
from rkhs_langevin.models.objective import HostModel
from rkhs_langevin.models.problem import Problem
from rkhs_langevin.spectra.landmarks import eigenpairs
from rkhs_langevin.spectra.spectrum import Spectrum, as_inputs
from rkhs_langevin.validation import finite_array, whole

Adjoint = Callable[[np.ndarray, np.ndarray], np.ndarray]


class InverseProblem(Problem):
    """The posterior of a field on a grid. `rl.sample(problem)["posterior"]["field"]` holds its draws.

    forward: a function from the field (points,) to the observations, or a matrix.
    noise_covariance: one variance, one for each observation, or a matrix.
    prior_covariance: a kernel or a `Spectrum` (with `grid`), a matrix, or (eigenvalues, vectors as columns).
    jacobian(field), or adjoint(field, w) = jacobianᵀ w: optional; without either, sampling uses pCN.
    """

    def __init__(
        self,
        forward: Any,
        data: Any,
        noise_covariance: Any,
        prior_mean: Any,
        prior_covariance: Any,
        *,
        grid: Any = None,
        jacobian: Callable[[np.ndarray], np.ndarray] | None = None,
        adjoint: Adjoint | None = None,
        n_modes: int | None = None,
    ) -> None:
        self.grid = None if grid is None else as_inputs(grid)
        values, vectors = _prior_eigenpairs(prior_covariance, self.grid)
        kept = np.argsort(-values, kind="stable")[
            : None if n_modes is None else whole("n_modes", n_modes, 1, MAX_MODES)
        ]
        values, self.vectors = values[kept], vectors[:, kept]
        self.prior_mean = _vector("prior_mean", prior_mean, len(vectors))
        data = finite_array("data", data, (None,))
        whitener = _whitener(noise_covariance, len(data))
        model: Model
        if callable(forward):
            if jacobian and not adjoint:
                adjoint = partial(_through, jacobian)
            model = _Misfit(self, forward, adjoint, data, whitener)
            model.check(np.sqrt(np.abs(values)))
        else:
            matrix = finite_array("forward", forward, (len(data), len(vectors)))
            features = _whiten(whitener, (matrix @ self.vectors).T).T
            model = LinearModel(
                features, _whiten(whitener, data - matrix @ self.prior_mean), weights=np.full(len(data), len(data))
            )
        super().__init__(model, values, lam=1.0)
        self.beta = 1.0

    def field(self, x: np.ndarray) -> np.ndarray:
        return self.prior_mean + x @ self.vectors.T

    def derived(self, draws: np.ndarray) -> dict[str, Any]:
        variables: dict[str, Any] = {"field": (("chain", "draw", "point"), self.field(draws))}
        if self.grid is not None and self.grid.shape[1] == 1:
            variables["point"] = "point", self.grid[:, 0]
        return variables


class _Misfit(HostModel):
    """Half the squared, whitened residual. It is NaN where the solve fails, which rejects the proposal."""

    def __init__(
        self, problem: InverseProblem, forward: Any, adjoint: Adjoint | None, data: np.ndarray, whitener: np.ndarray
    ) -> None:
        self.problem, self.forward, self.adjoint, self.data, self.whitener = (problem, forward, adjoint, data, whitener)
        self.has_gradient = adjoint is not None

    def identity(self) -> list[Any]:
        return [self.forward, self.adjoint, self.data, self.whitener, self.problem.prior_mean, self.problem.vectors]

    def on_host(self, x: np.ndarray, rows: np.ndarray | None) -> tuple[Any, Any]:
        fields = self.problem.field(x)
        values, pulls = np.full(len(x), np.nan), np.zeros_like(fields)
        for chain in np.flatnonzero(np.isfinite(fields.sum(1))):
            with suppress(ArithmeticError, np.linalg.LinAlgError):
                residual = _whiten(self.whitener, self._observe(fields[chain]) - self.data)
                if self.adjoint and np.isfinite(residual.sum()):
                    pulls[chain] = self.adjoint(fields[chain], _whiten(self.whitener.T, residual))
                values[chain] = residual @ residual / 2
        return values, pulls @ self.problem.vectors

    def _observe(self, field: np.ndarray) -> np.ndarray:
        observed = np.asarray(self.forward(field.copy()))
        if observed.shape != self.data.shape and observed.size != 1:
            raise InputError(f"forward returned shape {observed.shape}, and the data have shape {self.data.shape}")
        return observed

    def check(self, widths: np.ndarray) -> None:
        """Compare the gradient with central differences, near the prior mean."""
        point, *directions = np.random.default_rng(0).standard_normal((4, len(widths))) * widths
        value, gradient = self.value_and_grad(0.1 * point[None])
        if not self.has_gradient or not np.isfinite(value[0]):
            return
        claimed = np.array(directions) @ gradient[0]
        # Several step lengths, since a solver's own tolerance swamps the shortest.
        offsets = np.array([1e-2, 1e-4, 1e-6])[:, None, None] * directions
        ahead, behind = (self.value(0.1 * point + sign * offsets.reshape(9, -1)).reshape(3, 3) for sign in (1, -1))
        measured = (ahead - behind) / np.array([[2e-2], [2e-4], [2e-6]])
        errors = np.linalg.norm(measured - claimed, axis=1) / (np.linalg.norm(measured, axis=1) + 1e-12)
        if not (errors < 1e-2).any():
            raise InputError(
                f"the supplied gradient disagrees with finite differences of forward, by {np.fmin.reduce(errors):.0%}"
            )


def _through(jacobian: Callable[[np.ndarray], np.ndarray], field: np.ndarray, w: np.ndarray) -> np.ndarray:
    return w @ jacobian(field)


def _vector(name: str, values: Any, length: int) -> np.ndarray:
    return finite_array(name, np.full(length, values) if np.ndim(values) == 0 else values, (length,))


def _prior_eigenpairs(covariance: Any, grid: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    points = None if grid is None else len(grid)
    if isinstance(covariance, tuple):
        values = finite_array("the prior's eigenvalues", covariance[0], (None,))
        return values, finite_array("the prior's eigenvectors", covariance[1], (points, len(values)))
    if isinstance(covariance, Spectrum) or callable(covariance):
        if grid is None:
            raise InputError("a kernel or spectrum as prior_covariance needs the grid's points")
        if isinstance(covariance, Spectrum):
            return covariance.eigenvalues, covariance.features(grid)
        covariance = covariance(grid, grid)
    points = points or len(np.atleast_1d(covariance))
    return eigenpairs(finite_array("prior_covariance", covariance, (points, points)), "prior_covariance")


def _whitener(covariance: Any, count: int) -> np.ndarray:
    """W with WᵀW the noise precision: a vector where that is diagonal."""
    if np.ndim(covariance) < 2:
        if (variances := _vector("noise_covariance", covariance, count)).min() <= 0:
            raise InputError("noise_covariance must be positive")
        return variances**-0.5
    matrix = finite_array("noise_covariance", covariance, (count, count))
    if np.allclose(matrix, matrix.T, atol=1e-10 * np.abs(matrix).max()):
        with suppress(np.linalg.LinAlgError):
            return linalg.solve_triangular(linalg.cholesky(matrix, lower=True), np.eye(count), lower=True)
    raise InputError("noise_covariance must be symmetric and positive definite")


def _whiten(whitener: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return rows * whitener if whitener.ndim == 1 else rows @ whitener.T

"""A model with its regulariser."""

import copy
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from rkhs_langevin.errors import InputError
from rkhs_langevin.limits import MAX_MODES
from rkhs_langevin.models.base import Model
from rkhs_langevin.models.gradient_check import check_gradient
from rkhs_langevin.models.objective import Objective
from rkhs_langevin.validation import finite_array, positive, whole

POINTS_AT_A_TIME = 1024  # bounds the memory of a model that holds points × rows
GATHERED_SHARE = 8  # a batch's features are passed over this many times less often than a step's other numbers

Variable = tuple[str | tuple[str, ...], np.ndarray]  # dimensions and values, as xarray takes them


class Problem:
    """The objective F(x) = L(x) + ½ xᵀDx, with D = diag(λ/μₖ + λ₀).

    Args:
        model: L. Models keep the arrays that they are given, so do not change those afterwards.
        eigenvalues: μ, (modes,): positive, in any order.
        lam: λ.
        lam0: The extra ridge λ₀.

    Attributes:
        precision: The diagonal of D, (modes,).
    """

    beta: float | None = None  # set by problems that know their own temperature

    def __init__(self, model: Model, eigenvalues: ArrayLike, lam: float = 1e-3, lam0: float = 0.0) -> None:
        if not hasattr(model, "value_and_grad"):
            raise InputError("model must have a value_and_grad method; wrap a plain function in rl.Objective")
        self.model = model if isinstance(model, Model) else Objective(model.value_and_grad)
        self.eigenvalues = finite_array("eigenvalues", eigenvalues, (self.model.n_modes,)).astype(float)
        self.n_modes = whole("the number of modes", len(self.eigenvalues), 1, MAX_MODES)
        self.lam = positive("lam", lam, or_zero=True)
        self.lam0 = positive("lam0", lam0, or_zero=True)
        with np.errstate(all="ignore"):
            self.precision = self.lam / self.eigenvalues + self.lam0
        bad = np.flatnonzero((self.eigenvalues <= 0) | ~np.isfinite(self.precision))
        if bad.size:
            raise InputError(
                f"eigenvalues must be positive, and number {bad[0]} is {self.eigenvalues[bad[0]]:g}: leave "
                "that mode out"
            )

    def value_and_grad(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """F and its gradient.

        Args:
            x: Coefficients, (chains, modes).

        Returns:
            F (chains,) and ∇F (chains, modes).
        """
        values, gradient = self.model.value_and_grad(x)
        ridge_gradient = self.precision * x
        return values + 0.5 * np.einsum("ij,ij->i", ridge_gradient, x), gradient + ridge_gradient

    def value(self, x: np.ndarray) -> np.ndarray:
        """F alone.

        Args:
            x: Coefficients, (..., modes).

        Returns:
            F at each point, (...).
        """
        return self.loss(x) + x**2 @ self.precision / 2

    def loss(self, x: np.ndarray) -> np.ndarray:
        """L alone, as at a run's draws.

        Args:
            x: Coefficients, (..., modes).

        Returns:
            L at each point, (...).
        """
        points = np.reshape(x, (-1, self.n_modes))
        blocks = (points[start : start + POINTS_AT_A_TIME] for start in range(0, len(points), POINTS_AT_A_TIME))
        return np.concatenate([self.model.value(block) for block in blocks]).reshape(np.shape(x)[:-1])

    def with_model(self, model: Model) -> Self:
        """A copy that has this model in place of its own."""
        problem = copy.copy(self)
        problem.model = model
        return problem

    def check_gradient(self, start: np.ndarray, beta: float, room: np.ndarray | float = 1.0) -> None:
        """Refuse a user's gradient that disagrees with the values near `start` (modes,), and within `room` of it."""
        model = self.model
        if model.checks_gradient and model.has_gradient and not model.built_in:
            check_gradient(model, start, np.minimum((beta * self.precision) ** -0.5, np.minimum(room, 1)))

    def start(self, init: ArrayLike | None, chains: int) -> np.ndarray:
        """Starting points (chains, modes), from one point, one for each chain, or None for zero."""
        if init is None:
            return np.zeros((chains, self.n_modes))
        shape = (self.n_modes,) if np.ndim(init) < 2 else (chains, self.n_modes)
        return np.broadcast_to(finite_array("init", init, shape), (chains, self.n_modes)).astype(float, order="C")

    def numbers_per_gradient(self, batch_size: int | None = None) -> int:
        """About how many numbers one chain's step passes over, outside its matrix products."""
        if batch_size:
            return self.n_modes + batch_size * self.n_modes // GATHERED_SHARE
        return self.n_modes + self.model.n_rows

    def require_prior(self, user: str) -> None:
        """Refuse a problem without a regulariser, which `user` needs."""
        if not self.precision.min() > 0:
            raise InputError(f"{user} needs lam > 0 or lam0 > 0; without either, use scheme='explicit'")

    def derived(self, draws: np.ndarray) -> dict[str, Variable]:
        """Further variables of the posterior group."""
        return {}

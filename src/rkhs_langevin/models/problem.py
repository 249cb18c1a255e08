"""A model with its regulariser."""

from typing import Any

import numpy as np

from rkhs_langevin.checks import finite_array, positive, whole
from rkhs_langevin.errors import InputError
from rkhs_langevin.limits import MAX_MODES
from rkhs_langevin.models.base import Model
from rkhs_langevin.models.objective import Objective


class Problem:
    """F(x) = L(x) + ½ xᵀDx, with D = diag(λ/μₖ + λ₀) and `eigenvalues` μ in any order."""

    beta: float | None = None  # set by problems that know their own temperature

    def __init__(self, model: Model, eigenvalues: Any, lam: float = 1e-3, lam0: float = 0.0) -> None:
        if not hasattr(model, "value_and_grad"):
            raise InputError("model must have a value_and_grad method; wrap a plain function in rl.Objective")
        self.model = model if isinstance(model, Model) else Objective(model.value_and_grad)
        self.eigenvalues = finite_array("eigenvalues", eigenvalues, (self.model.n_modes,)).astype(float)
        self.n_modes = whole("the number of modes", len(self.eigenvalues), 1, MAX_MODES)
        self.lam, self.lam0 = positive("lam", lam, or_zero=True), positive("lam0", lam0, or_zero=True)
        with np.errstate(all="ignore"):
            self.precision = self.lam / self.eigenvalues + self.lam0
        if (bad := np.flatnonzero((self.eigenvalues <= 0) | ~np.isfinite(self.precision))).size:
            raise InputError(
                f"eigenvalues must be positive, and number {bad[0]} is {self.eigenvalues[bad[0]]:g}: leave "
                "that mode out"
            )

    def value_and_grad(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """F (chains,) and ∇F (chains, modes)."""
        values, gradient = self.model.value_and_grad(x)
        pull = self.precision * x
        return values + 0.5 * np.einsum("ij,ij->i", pull, x), gradient + pull

    def loss(self, x: np.ndarray) -> np.ndarray:
        """L at each point of x (..., modes)."""
        points = np.reshape(x, (-1, self.n_modes))
        blocks = (points[start : start + 1024] for start in range(0, len(points), 1024))
        return np.concatenate([self.model.value(block) for block in blocks]).reshape(np.shape(x)[:-1])

    def start(self, init: Any, chains: int) -> np.ndarray:
        """Starting points (chains, modes), from one point, one for each chain, or None for zero."""
        if init is None:
            return np.zeros((chains, self.n_modes))
        shape = (self.n_modes,) if np.ndim(init) < 2 else (chains, self.n_modes)
        return np.broadcast_to(finite_array("init", init, shape), (chains, self.n_modes)).astype(float, order="C")

    def numbers_per_gradient(self, batch_size: int | None = None) -> int:
        """About how many numbers one chain's step passes over, outside its matrix products."""
        if batch_size:
            return self.n_modes + batch_size * self.n_modes // 8  # gathered features get an eighth of the passes
        return self.n_modes + self.model.n_rows

    def require_prior(self, user: str) -> None:
        if not self.precision.min() > 0:
            raise InputError(f"{user} needs lam > 0 or lam0 > 0; without either, use scheme='explicit'")

    def derived(self, draws: np.ndarray) -> dict[str, Any]:
        """Further variables of the posterior group, as xarray takes them."""
        return {}

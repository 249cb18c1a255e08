"""A closed-form basis on a regular grid, by fast cosine and sine transforms."""

from typing import Any

import numpy as np
from scipy import fft

from rkhs_langevin.backends.threads import in_shares
from rkhs_langevin.checks import finite_array, whole
from rkhs_langevin.errors import InputError
from rkhs_langevin.models.base import Smoothness
from rkhs_langevin.models.losses import Loss, Squared
from rkhs_langevin.models.objective import HostModel
from rkhs_langevin.spectra.closed_form import Family


class GridModel(HostModel):
    """The kernel model with one y at each midpoint (i + ½)/n of [0, 1]. A gradient costs O(n log n), not n·modes."""

    def __init__(self, family: Family, n_modes: int, y: Any, loss: Loss | None = None, gamma: float = 0.0) -> None:
        if family.fast_transform is None:
            raise InputError(f"{type(family).__name__} has no fast transform: use its spectrum's model instead")
        self.y, self.loss, self.transform = (finite_array("y", y, (None,)), loss or Squared(), family.fast_transform)
        self.loss.check_targets(self.y)
        self.n_modes, self.convex = (
            whole("n_modes, below the grid's size,", n_modes, 1, len(self.y) - 1),
            self.loss.convex,
        )
        self.gains = family.eigenvalues(np.arange(float(n_modes))) ** (gamma / 2) * np.sqrt(len(self.y))

    def predict(self, x: np.ndarray) -> np.ndarray:
        name, kind = self.transform
        return getattr(fft, name)(x * self.gains.astype(x.dtype), kind, len(self.y), norm="ortho")

    def on_host(self, x: np.ndarray, rows: np.ndarray | None) -> tuple[Any, Any]:
        values, gradient, y = np.empty(len(x)), np.empty_like(x), self.y.astype(x.dtype)
        name, kind = self.transform

        def run(share: slice) -> None:
            u = self.predict(x[share])
            values[share] = self.loss(u, y).mean(1, dtype=float)
            projected = getattr(fft, "i" + name)(self.loss.derivative(u, y), kind, norm="ortho")
            gradient[share] = projected[:, : self.n_modes] * (self.gains / len(y))

        in_shares(run, len(x), 500 * len(x) * len(y))
        return values, gradient

    def smoothness(self) -> Smoothness | None:
        bound = self.loss.bounds[1] * float(self.gains.max()) ** 2 / len(self.y)
        return Smoothness(bound, bound) if np.isfinite(bound) else None

    def identity(self) -> list[Any]:
        return [self.transform, self.gains, self.y, repr(self.loss)]

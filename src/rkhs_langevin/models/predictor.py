"""What a predictor is: a map from coefficients to each row's latent value, which knows nothing of the loss."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from typing_extensions import override

from rkhs_langevin.backends.arrays import Array, namespace
from rkhs_langevin.backends.caches import PlacedArrays
from rkhs_langevin.backends.cpu.gradient import Layout, Workload

PullBack = Callable[[Array], Array]  # from ∂L/∂u, in the shape of u, to ∇L (chains, modes)


class Predictor(ABC):
    """u(x), for arrays and as a compiled kernel."""

    latents = 1  # latent functions for each row

    def __init__(self, n_rows: int, n_modes: int, **arrays: np.ndarray) -> None:
        self.n_rows = n_rows
        self.n_modes = n_modes
        self.arrays = PlacedArrays(**arrays)

    @abstractmethod
    def forward(self, x: Array, rows: Array | None) -> tuple[Array, PullBack]:
        """u (chains, rows) at `x` (chains, modes), for each chain's `rows` or for all; and the pull-back there."""

    def layout(self, workload: Workload) -> Layout:
        """The compiled twin of `forward`, from `backends.cpu.predictors`. Only one latent function needs it."""
        raise NotImplementedError


class SeveralLatents(Predictor):
    """Latent functions that share a predictor. x lists their coefficients in turn, and u is (latents, chains, rows).

    Each function passes for a chain of its own, so that all share the predictor's products.
    """

    def __init__(self, shared: Predictor, latents: int) -> None:
        super().__init__(shared.n_rows, latents * shared.n_modes)
        self.arrays = shared.arrays
        self.shared = shared
        self.latents = latents

    @override
    def forward(self, x: Array, rows: Array | None) -> tuple[Array, PullBack]:
        chains = len(x)
        if rows is not None:
            rows = namespace(x).stack([rows] * self.latents, 1).reshape(chains * self.latents, -1)
        u, shared_pull_back = self.shared.forward(x.reshape(chains * self.latents, -1), rows)

        def pull_back(slopes: Array) -> Array:
            return shared_pull_back(slopes.swapaxes(0, 1).reshape(u.shape)).reshape(x.shape)

        return u.reshape(chains, self.latents, -1).swapaxes(0, 1), pull_back

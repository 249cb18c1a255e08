"""A closed-form basis on a regular grid, by fast cosine and sine transforms.

torch has neither transform, so SciPy's have a twin for it that goes through a complex FFT.
"""

from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft
from typing_extensions import override

from rkhs_langevin.backends.arrays import Array, namespace
from rkhs_langevin.backends.caches import Cache, PlacedArrays
from rkhs_langevin.backends.threads import in_shares
from rkhs_langevin.errors import InputError
from rkhs_langevin.likelihoods.loss import Loss
from rkhs_langevin.models.base import Model, Smoothness, checked_points
from rkhs_langevin.models.rows import checked_loss, checked_targets, has_bounded_curvature, require_latents
from rkhs_langevin.validation import whole

# Each of scipy.fft's transforms sums the real part of phase · exp(iπ(k + shift)z) over the modes k.
PHASE_AND_SHIFT = {("dct", 3): (1, 0.0), ("dst", 4): (-1j, 0.5), ("dst", 3): (-1j, 1.0)}
WORK_PER_POINT = 500  # two transforms and the loss take about as long as this many multiply-adds of a product


class GridBasis(Protocol):
    """What a grid needs of one of `rl.bases`."""

    @property
    def fast_transform(self) -> tuple[str, int] | None:
        """The name and type in scipy.fft of the transform that gives the basis at the midpoints, if there is one."""

    def eigenvalues(self, k: np.ndarray) -> np.ndarray:
        """μₖ."""


class GridModel(Model):
    """The kernel model with one y at each midpoint (i + ½)/n of [0, 1]. It has no batches.

    A gradient costs O(n log n), not n·modes.

    Args:
        family: `bases.PowerLaw`, `bases.BrownianMotion` or `bases.BrownianBridge`.
        n_modes: Modes to keep, fewer than n.
        y: Targets, (n,).
        loss: ℓ; by default the squared loss.
        gamma: γ; the features are μ^(γ/2) f.
    """

    n_modes: int

    def __init__(
        self, family: GridBasis, n_modes: int, y: ArrayLike, loss: Loss | None = None, gamma: float = 0.0
    ) -> None:
        if family.fast_transform is None:
            raise InputError(f"{type(family).__name__} has no fast transform: use its spectrum's model instead")
        self.transform = family.fast_transform
        self.loss = checked_loss(loss)
        require_latents(self.loss, 1)
        self.y = checked_targets(y, None, self.loss)
        self.n_modes = whole("n_modes, below the grid's size,", n_modes, 1, len(self.y) - 1)
        self.convex = self.loss.convex
        self.built_in = self.loss.built_in
        self.gains = family.eigenvalues(np.arange(float(n_modes))) ** (gamma / 2) * np.sqrt(len(self.y))
        self._torch_arrays: Cache[PlacedArrays] = Cache()

    def predict(self, x: np.ndarray) -> np.ndarray:
        """The predictions at the model's own grid.

        Args:
            x: Coefficients, (chains, modes).

        Returns:
            u, (chains, n).
        """
        name, kind = self.transform
        return getattr(fft, name)(x * self.gains.astype(x.dtype), kind, len(self.y), norm="ortho")

    @override
    def value_and_grad(self, x: Array, rows: Array | None = None) -> tuple[Array, Array]:
        x = checked_points(x, self.n_modes)
        return self._with_scipy(x) if namespace(x) is np else self._with_torch(x)

    @override
    def prepare(self, like: Array) -> None:
        if namespace(like) is not np:
            self._for_torch(like)

    @override
    def smoothness(self) -> Smoothness | None:
        if not has_bounded_curvature(self.loss):
            return None
        steepest = self.loss.bounds[1] * float(self.gains.max()) ** 2 / len(self.y)
        return Smoothness(steepest, steepest)

    @override
    def identity(self) -> list[object]:
        return [self.transform, self.gains, self.y, self.loss]

    def _with_scipy(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values = np.empty(len(x))
        gradient = np.empty_like(x)
        y = self.y.astype(x.dtype)
        name, kind = self.transform

        def run(share: slice) -> None:
            u = self.predict(x[share])
            values[share] = self.loss(u, y).mean(1, dtype=float)
            projected = getattr(fft, "i" + name)(self.loss.derivative(u, y), kind, norm="ortho")
            gradient[share] = projected[:, : self.n_modes] * (self.gains / len(y))

        in_shares(run, len(x), WORK_PER_POINT * len(x) * len(y))
        return values, gradient

    def _with_torch(self, x: Array) -> tuple[Array, Array]:
        arrays = self._for_torch(x)
        y = arrays["y"]
        u = _fourier_sum(x, arrays["by_mode"], arrays["by_point"], 2 * len(y))
        values = self.loss(u, y).mean(1, dtype=namespace(x).float64)
        slopes = self.loss.derivative(u, y) / len(y)
        return values, _fourier_sum(slopes, arrays["by_point"], arrays["by_mode"], 2 * len(y))

    def _for_torch(self, like: Array) -> dict[str, Array]:
        return self._torch_arrays.get("all", lambda: PlacedArrays(y=self.y, **self._twiddles())).like(like)

    def _twiddles(self) -> dict[str, np.ndarray]:
        """Complex factors, as real pairs, such that Φ[i, k] is the real part of by_modeₖ by_pointᵢ exp(2πi·ik/2n)."""
        phase, shift = PHASE_AND_SHIFT[self.transform]
        n = len(self.y)
        modes = np.arange(self.n_modes)
        normalisers = np.sqrt(np.where(modes + shift == 0, 1, 2) / n)
        by_mode = phase * self.gains * normalisers * np.exp(1j * np.pi * modes / (2 * n))
        by_point = np.exp(1j * np.pi * shift * (np.arange(n) + 0.5) / n)
        return {"by_mode": by_mode.view(float).reshape(-1, 2), "by_point": by_point.view(float).reshape(-1, 2)}


def _fourier_sum(values: Array, before: Array, after: Array, length: int) -> Array:
    """The real part of afterⱼ Σₖ beforeₖ valuesₖ exp(2πi·jk/length). Complex numbers are pairs, which torch fuses."""
    torch = namespace(values)
    terms = torch.view_as_complex(values[..., None] * before)
    sums = torch.view_as_real(torch.fft.ifft(terms, length, norm="forward"))[:, : len(after)]
    return sums[..., 0] * after[:, 0] - sums[..., 1] * after[:, 1]

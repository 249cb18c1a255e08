"""A closed-form basis on a regular grid, by fast cosine and sine transforms."""

from typing import Any

import numpy as np
from scipy import fft

from rkhs_langevin.backends.primitives import Array, namespace, placement
from rkhs_langevin.backends.threads import in_shares
from rkhs_langevin.checks import finite_array, whole
from rkhs_langevin.errors import InputError
from rkhs_langevin.models.base import Model, Smoothness, check_points
from rkhs_langevin.models.losses import Loss, Squared
from rkhs_langevin.spectra.closed_form import Family

# Each of scipy.fft's transforms sums the real part of phase · exp(iπ(k + shift)z) over the modes k.
PHASE_AND_SHIFT = {("dct", 3): (1, 0.0), ("dst", 4): (-1j, 0.5), ("dst", 3): (-1j, 1.0)}


class GridModel(Model):
    """The kernel model with one y at each midpoint (i + ½)/n of [0, 1]. A gradient costs O(n log n), not n·modes.

    torch has no cosine or sine transform, so SciPy's have a twin there that goes through a complex FFT.
    """

    n_modes: int

    def __init__(self, family: Family, n_modes: int, y: Any, loss: Loss | None = None, gamma: float = 0.0) -> None:
        if family.fast_transform is None:
            raise InputError(f"{type(family).__name__} has no fast transform: use its spectrum's model instead")
        self.transform = family.fast_transform
        self.y = finite_array("y", y, (None,))
        self.loss = loss or Squared()
        self.loss.check_targets(self.y)
        self.n_modes = whole("n_modes, below the grid's size,", n_modes, 1, len(self.y) - 1)
        self.convex = self.loss.convex
        self.gains = family.eigenvalues(np.arange(float(n_modes))) ** (gamma / 2) * np.sqrt(len(self.y))
        self._on_device: dict[str, list[Array]] = {}

    @property
    def traceable(self) -> bool:
        return self.loss.built_in

    def predict(self, x: np.ndarray) -> np.ndarray:
        name, kind = self.transform
        return getattr(fft, name)(x * self.gains.astype(x.dtype), kind, len(self.y), norm="ortho")

    def value_and_grad(self, x: Array, rows: Array | None = None) -> tuple[Array, Array]:
        check_points(x, self.n_modes)
        return self._with_scipy(x) if namespace(x) is np else self._with_torch(x)

    def prepare(self, like: Array) -> None:
        xp = namespace(like)
        if xp is not np and placement(like) not in self._on_device:
            arrays = [xp.tensor(array, dtype=like.dtype, device=like.device) for array in (self.y, *self._twiddles())]
            self._on_device[placement(like)] = arrays

    def smoothness(self) -> Smoothness | None:
        bound = self.loss.bounds[1] * float(self.gains.max()) ** 2 / len(self.y)
        return Smoothness(bound, bound) if np.isfinite(bound) else None

    def identity(self) -> list[Any]:
        return [self.transform, self.gains, self.y, self.loss]

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_on_device": {}}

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

        in_shares(run, len(x), 500 * len(x) * len(y))
        return values, gradient

    def _with_torch(self, x: Array) -> tuple[Array, Array]:
        self.prepare(x)
        y, by_mode, by_point = self._on_device[placement(x)]
        u = _fourier_sum(x, by_mode, by_point, 2 * len(y))
        values = self.loss(u, y).mean(1, dtype=namespace(x).float64)
        return values, _fourier_sum(self.loss.derivative(u, y) / len(y), by_point, by_mode, 2 * len(y))

    def _twiddles(self) -> list[np.ndarray]:
        """Complex a and b, as real pairs, such that Φ[i, k] is the real part of aₖ bᵢ exp(2πi·ik/2n)."""
        phase, shift = PHASE_AND_SHIFT[self.transform]
        n = len(self.y)
        modes = np.arange(self.n_modes)
        normalisers = np.sqrt(np.where(modes + shift == 0, 1, 2) / n)
        by_mode = phase * self.gains * normalisers * np.exp(1j * np.pi * modes / (2 * n))
        by_point = np.exp(1j * np.pi * shift * (np.arange(n) + 0.5) / n)
        return [np.stack([factor.real, factor.imag], axis=1) for factor in (by_mode, by_point)]


def _fourier_sum(values: Array, before: Array, after: Array, length: int) -> Array:
    """The real part of afterⱼ Σₖ beforeₖ valuesₖ exp(2πi·jk/length). Complex numbers are pairs, which torch fuses."""
    torch = namespace(values)
    terms = torch.view_as_complex(values[..., None] * before)
    sums = torch.view_as_real(torch.fft.ifft(terms, length, norm="forward"))[:, : len(after)]
    return sums[..., 0] * after[:, 0] - sums[..., 1] * after[:, 1]

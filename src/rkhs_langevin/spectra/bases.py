"""Kernels whose eigenpairs are known, and their products over several inputs."""

import heapq
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from rkhs_langevin.limits import MAX_MODES
from rkhs_langevin.spectra.kernels import Matern
from rkhs_langevin.spectra.spectrum import Spectrum
from rkhs_langevin.validation import positive, whole

SMALLEST = 1e-100  # geometric decay soon underflows: modes below this are left out


class ClosedForm(ABC):
    """Eigenpairs in one input, under the uniform measure on [0, 1] unless stated."""

    # scipy.fft's name and type for the transform that gives the basis on a midpoint grid
    fast_transform: ClassVar[tuple[str, int] | None] = None

    @abstractmethod
    def eigenvalues(self, k: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def functions(self, z: np.ndarray, k: np.ndarray) -> np.ndarray:
        """fₖ(z), for a column z and k = 0, 1, 2, …"""

    @abstractmethod
    def trace(self) -> float: ...

    def spectrum(self, n_modes: int, dimension: int = 1) -> Spectrum:
        """The `n_modes` largest eigenpairs of the product kernel over `dimension` inputs."""
        single = self.eigenvalues(np.arange(whole("n_modes", n_modes, 1, MAX_MODES), dtype=float))
        single = single[single > SMALLEST]
        indices = _largest_products(single, n_modes, whole("dimension", dimension, 1, 1000))
        return Spectrum(single[indices].prod(1), partial(self._products, indices), dimension, self.trace() ** dimension)

    def _products(self, indices: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        factors = (self.functions(z[:, None], np.arange(k.max() + 1)) for z, k in zip(inputs.T, indices.T, strict=True))
        if indices.shape[1] == 1:
            return next(factors)
        return math.prod(factor[:, k] for factor, k in zip(factors, indices.T, strict=True))  # type: ignore[return-value]


def _largest_products(single: np.ndarray, count: int, dimension: int) -> np.ndarray:
    """Index tuples (count, dimension) in decreasing order of their product, by best-first search."""
    if dimension == 1:
        return np.arange(len(single))[:, None]
    cost = -np.log(single)
    heap: list[tuple[float, tuple[int, ...], int]] = [(0.0, (0,) * dimension, 0)]
    found: list[tuple[int, ...]] = []
    while heap and len(found) < count:
        total, index, first_axis = heapq.heappop(heap)
        found.append(index)
        for axis in range(first_axis, dimension):  # raising only later axes reaches each tuple once
            if (k := index[axis] + 1) < len(cost):
                heapq.heappush(heap, (total + cost[k] - cost[k - 1], (*index[:axis], k, *index[axis + 1 :]), axis))
    return np.array(found)


@dataclass(frozen=True)
class PowerLaw(ClosedForm):
    decay: float = 2.0
    fast_transform = "dct", 3

    def __post_init__(self) -> None:
        positive("decay − 1", self.decay - 1)

    def eigenvalues(self, k: np.ndarray) -> np.ndarray:
        return (k + 1) ** -self.decay

    def functions(self, z: np.ndarray, k: np.ndarray) -> np.ndarray:
        return np.where(k, math.sqrt(2), 1) * np.cos(k * np.pi * z)

    def trace(self) -> float:
        from scipy.special import zeta

        return float(zeta(self.decay))


class _Sines(ClosedForm):
    shift: ClassVar[float]

    def eigenvalues(self, k: np.ndarray) -> np.ndarray:
        return ((k + self.shift) * np.pi) ** -2

    def functions(self, z: np.ndarray, k: np.ndarray) -> np.ndarray:
        return math.sqrt(2) * np.sin((k + self.shift) * np.pi * z)


class BrownianMotion(_Sines):
    """min(s, t)."""

    shift, fast_transform = 0.5, ("dst", 4)

    def trace(self) -> float:
        return 1 / 2


class BrownianBridge(_Sines):
    """min(s, t) − st."""

    shift, fast_transform = 1.0, ("dst", 3)

    def trace(self) -> float:
        return 1 / 6


@dataclass(frozen=True)
class PeriodicMatern(ClosedForm):
    """The Matérn kernel wrapped around a circle of length 1."""

    length_scale: float = 0.2
    nu: float = 1.5

    def __post_init__(self) -> None:
        Matern(self.length_scale, self.nu)

    def eigenvalues(self, k: np.ndarray) -> np.ndarray:
        corner = 2 * self.nu / self.length_scale**2
        peak = 2 * math.sqrt(math.pi / corner) * math.gamma(self.nu + 0.5) / math.gamma(self.nu)
        return peak * (1 + (2 * np.pi * np.ceil(k / 2)) ** 2 / corner) ** -(self.nu + 0.5)

    def functions(self, z: np.ndarray, k: np.ndarray) -> np.ndarray:
        phase = np.where((k % 2 == 0) & (k > 0), np.pi / 2, 0)
        return np.where(k, math.sqrt(2), 1) * np.cos(2 * np.pi * np.ceil(k / 2) * z - phase)

    def trace(self) -> float:
        laps = np.arange(1, 2 + min(40 * self.length_scale / math.sqrt(min(self.nu, 0.5)), 1e6))
        return 1 + 2 * float(Matern(1.0, self.nu).profile((laps / self.length_scale) ** 2).sum())


@dataclass(frozen=True)
class Gaussian(ClosedForm):
    """exp(−(s − t)²/2ℓ²) under the standard normal measure: Hermite functions."""

    length_scale: float = 1.0

    def __post_init__(self) -> None:
        positive("length_scale", self.length_scale)

    @property
    def _stretch(self) -> float:
        return math.sqrt(1 + 4 / self.length_scale**2)

    def eigenvalues(self, k: np.ndarray) -> np.ndarray:
        ratio = (self._stretch - 1) / (self._stretch + 1)
        return (1 - ratio) * ratio**k

    def functions(self, z: np.ndarray, k: np.ndarray) -> np.ndarray:
        t, stretch = z[:, 0] * math.sqrt(self._stretch), self._stretch
        values = [0 * t, stretch**0.25 * np.exp(-(stretch - 1) * z[:, 0] ** 2 / 4)]
        for order in range(1, len(k)):
            values.append((t * values[-1] - math.sqrt(order - 1) * values[-2]) / math.sqrt(order))
        return np.column_stack(values[1:])

    def trace(self) -> float:
        return 1.0


BY_NAME: dict[str, type[ClosedForm]] = {
    "power_law": PowerLaw,
    "brownian_motion": BrownianMotion,
    "brownian_bridge": BrownianBridge,
    "periodic_matern": PeriodicMatern,
    "gaussian": Gaussian,
}

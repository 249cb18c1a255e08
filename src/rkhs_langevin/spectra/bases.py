"""Kernels whose eigenpairs are known. Each gives a `Spectrum` by `.spectrum(n_modes, dimension)`."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from typing_extensions import override

from rkhs_langevin.spectra.closed_form import ClosedForm
from rkhs_langevin.spectra.kernels import Matern
from rkhs_langevin.validation import positive

MATERN_REACH = 40  # length scales, and more for a small ν; further out the kernel is lost in rounding
MOST_LAPS = 1e6  # bounds the memory that the trace takes, for a length scale far longer than the circle


@dataclass(frozen=True)
class PowerLaw(ClosedForm):
    """Cosines on [0, 1], with μₖ = (k + 1)^(−decay) for k ≥ 0.

    Args:
        decay: Above 1. The larger it is, the smoother the functions.
    """

    decay: float = 2.0
    fast_transform = ("dct", 3)

    def __post_init__(self) -> None:
        positive("decay − 1", self.decay - 1)

    @override
    def eigenvalues(self, k: np.ndarray) -> np.ndarray:
        return (k + 1) ** -self.decay

    @override
    def functions(self, z: np.ndarray, k: np.ndarray) -> np.ndarray:
        return _cosine_amplitudes(k) * np.cos(k * np.pi * z)

    @override
    def trace(self) -> float:
        from scipy.special import zeta

        return float(zeta(self.decay))


class _Sines(ClosedForm):
    """Sines of frequency (k + shift)π, whose eigenvalues are its inverse square."""

    shift: ClassVar[float]

    @override
    def eigenvalues(self, k: np.ndarray) -> np.ndarray:
        return ((k + self.shift) * np.pi) ** -2

    @override
    def functions(self, z: np.ndarray, k: np.ndarray) -> np.ndarray:
        return math.sqrt(2) * np.sin((k + self.shift) * np.pi * z)


class BrownianMotion(_Sines):
    """The kernel min(s, t): sines on [0, 1], with μₖ = ((k + ½)π)⁻² for k ≥ 0."""

    shift = 0.5
    fast_transform = ("dst", 4)

    @override
    def trace(self) -> float:
        return 1 / 2


class BrownianBridge(_Sines):
    """The kernel min(s, t) − st: sines on [0, 1], with μₖ = ((k + 1)π)⁻² for k ≥ 0."""

    shift = 1.0
    fast_transform = ("dst", 3)

    @override
    def trace(self) -> float:
        return 1 / 6


@dataclass(frozen=True)
class PeriodicMatern(ClosedForm):
    """The Matérn kernel wrapped around a circle: the Fourier basis on [0, 1], with the Matérn spectral density as μ.

    The modes are the constant, and then a cosine and a sine for each frequency.

    Args:
        length_scale: As a share of the circle, whose length is 1.
        nu: The smoothness ν, at most 20.
    """

    length_scale: float = 0.2
    nu: float = 1.5

    def __post_init__(self) -> None:
        Matern(self.length_scale, self.nu)  # checks both

    @override
    def eigenvalues(self, k: np.ndarray) -> np.ndarray:
        squared_corner = 2 * self.nu / self.length_scale**2  # of the frequency at which the density starts to fall
        peak = 2 * math.sqrt(math.pi / squared_corner) * math.gamma(self.nu + 0.5) / math.gamma(self.nu)
        return peak * (1 + _fourier_frequencies(k) ** 2 / squared_corner) ** -(self.nu + 0.5)

    @override
    def functions(self, z: np.ndarray, k: np.ndarray) -> np.ndarray:
        is_sine = (k % 2 == 0) & (k > 0)
        phase = np.where(is_sine, np.pi / 2, 0)
        return _cosine_amplitudes(k) * np.cos(_fourier_frequencies(k) * z - phase)

    @override
    def trace(self) -> float:
        # A point's covariance with itself, and with its images at each whole lap in both directions.
        reach = MATERN_REACH * self.length_scale / math.sqrt(min(self.nu, 0.5))
        laps = np.arange(1, 2 + min(reach, MOST_LAPS))
        covariances = Matern(1.0, self.nu).profile((laps / self.length_scale) ** 2)
        return 1 + 2 * float(covariances.sum())


@dataclass(frozen=True)
class Gaussian(ClosedForm):
    """The kernel exp(−(s − t)²/2ℓ²) under N(0, 1): Hermite functions, whose eigenvalues decay geometrically.

    Args:
        length_scale: ℓ.
    """

    length_scale: float = 1.0

    def __post_init__(self) -> None:
        positive("length_scale", self.length_scale)

    @property
    def _stretch(self) -> float:
        """The functions are Hermite polynomials of z times the root of this, under a Gaussian envelope."""
        return math.sqrt(1 + 4 / self.length_scale**2)

    @override
    def eigenvalues(self, k: np.ndarray) -> np.ndarray:
        ratio = (self._stretch - 1) / (self._stretch + 1)
        return (1 - ratio) * ratio**k

    @override
    def functions(self, z: np.ndarray, k: np.ndarray) -> np.ndarray:
        stretch = self._stretch
        points = z[:, 0]
        t = points * math.sqrt(stretch)
        envelope = stretch**0.25 * np.exp(-(stretch - 1) * points**2 / 4)
        values = [0 * t, envelope]  # the recurrence starts from orders −1 and 0
        for order in range(1, len(k)):
            values.append((t * values[-1] - math.sqrt(order - 1) * values[-2]) / math.sqrt(order))
        return np.column_stack(values[1:])

    @override
    def trace(self) -> float:
        return 1.0


def _cosine_amplitudes(k: np.ndarray) -> np.ndarray:
    """What gives each cosine a mean square of 1. Mode 0 is the constant."""
    return np.where(k == 0, 1, math.sqrt(2))


def _fourier_frequencies(k: np.ndarray) -> np.ndarray:
    """0, 2π, 2π, 4π, 4π, and so on."""
    return 2 * np.pi * np.ceil(k / 2)


BY_NAME: dict[str, type[ClosedForm]] = {
    "power_law": PowerLaw,
    "brownian_motion": BrownianMotion,
    "brownian_bridge": BrownianBridge,
    "periodic_matern": PeriodicMatern,
    "gaussian": Gaussian,
}

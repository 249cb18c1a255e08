"""Kernels. Any function k(a, b) of (n, d) and (m, d) inputs that returns an (n, m) matrix serves as one."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import override

from rkhs_langevin.backends.arrays import Array, namespace
from rkhs_langevin.backends.primitives import exp, sqrt
from rkhs_langevin.errors import InputError
from rkhs_langevin.validation import positive

CovarianceFunction = Callable[[np.ndarray, np.ndarray], np.ndarray]

CENTRING_POINTS = 16  # a centre need only lie among the points, so the median of a few will do
NORM_ROUNDING = 1e-14  # a squared norm's relative error in float64, with room for a long sum
MAX_NU = 20  # beyond it, the Bessel function soon overflows at `LEAST_BESSEL_ARGUMENT`
LEAST_BESSEL_ARGUMENT = 1e-12  # the function is infinite at 0, though the kernel is 1 there
GREATEST_BESSEL_ARGUMENT = 700  # the function underflows about here


@dataclass(frozen=True, eq=False)
class Stationary:
    """A kernel that is a function of distance. A subclass gives that function as `profile`.

    Args:
        length_scale: What the inputs are divided by: one number, or one for each input.
    """

    length_scale: ArrayLike = 1.0

    def __post_init__(self) -> None:
        for scale in np.ravel(self.length_scale):
            positive("length_scale", scale)

    def __call__(self, a: Array, b: Array) -> Array:
        """The kernel between two sets of points.

        Args:
            a: Points, (n, inputs).
            b: Points, (m, inputs).

        Returns:
            k(aᵢ, bⱼ), (n, m).
        """
        return self.profile(self.squared_distances(a, b))

    def profile(self, squared_distance: Array) -> Array:
        """The kernel as a function of distance.

        Args:
            squared_distance: In length scales, of any shape.

        Returns:
            The kernel's values, in the same shape.
        """
        raise NotImplementedError

    def squared_distances(self, a: Array, b: Array) -> Array:
        """Squared distances between two sets of points, in length scales.

        Args:
            a: Points, (n, inputs).
            b: Points, (m, inputs).

        Returns:
            The squared distance from aᵢ to bⱼ, (n, m).
        """
        n_scales = np.size(self.length_scale)
        if n_scales not in (1, a.shape[1]):
            raise InputError(f"{n_scales} length scales do not fit {a.shape[1]} inputs")
        xp = namespace(b)
        a = xp.asarray(a)
        b = xp.asarray(b)
        scales = xp.asarray(np.array(self.length_scale, float), device=a.device)
        centre = _rough_centre(b)  # far from the origin, the norms would swamp the distances
        return _squared_euclidean((a - centre) / scales, (b - centre) / scales)


class RBF(Stationary):
    """The kernel exp(−d²/2), where d is the distance in length scales.

    Args:
        length_scale: One number, or one for each input.
    """

    @override
    def profile(self, squared_distance: Array) -> Array:
        return exp(-0.5 * squared_distance)


@dataclass(frozen=True, eq=False)
class Matern(Stationary):
    """The Matérn kernel, with variance 1.

    Args:
        length_scale: One number, or one for each input.
        nu: The smoothness ν, at most 20. The values 0.5, 1.5 and 2.5 need no Bessel function, and so are quicker.
    """

    nu: float = 1.5

    def __post_init__(self) -> None:
        super().__post_init__()
        if positive("nu", self.nu) > MAX_NU:
            raise InputError(f"nu must be at most {MAX_NU}; beyond that, use the RBF kernel")

    @override
    def profile(self, squared_distance: Array) -> Array:
        r = sqrt(2 * self.nu * squared_distance)
        if self.nu == 0.5:
            return exp(-r)
        if self.nu == 1.5:
            return exp(-r) * (1 + r)
        if self.nu == 2.5:
            return exp(-r) * (1 + r + r * r / 3)
        from scipy.special import kv

        r = np.clip(r, LEAST_BESSEL_ARGUMENT, GREATEST_BESSEL_ARGUMENT)
        return 2 ** (1 - self.nu) / math.gamma(self.nu) * r**self.nu * kv(self.nu, r)


@dataclass(frozen=True)
class Linear:
    """The kernel a·b + offset.

    Args:
        offset: The prior variance of an intercept.
    """

    offset: float = 0.0

    def __call__(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """The kernel between two sets of points.

        Args:
            a: Points, (n, inputs).
            b: Points, (m, inputs).

        Returns:
            k(aᵢ, bⱼ), (n, m).
        """
        return a @ b.T + self.offset


def _rough_centre(points: Array) -> Array:
    xp = namespace(points)
    stride = 1 + len(points) // CENTRING_POINTS
    median = xp.median(points[::stride], 0)
    return median if xp is np else median.values  # torch's comes with its indices


def _squared_euclidean(a: Array, b: Array) -> Array:
    """‖a‖² − 2a·b + ‖b‖², as one matrix product."""
    xp = namespace(b)
    # Shrinking the norms by their rounding error makes equal points exactly zero apart.
    norms_a = xp.linalg.vecdot(a, a) * (1 - NORM_ROUNDING)
    norms_b = xp.linalg.vecdot(b, b) * (1 - NORM_ROUNDING)
    left = xp.column_stack([a, norms_a, xp.ones_like(norms_a)])
    right = xp.vstack([-2 * b.T, xp.ones_like(norms_b), norms_b])
    squares = left @ right
    return xp.clip(squares, min=0, out=squares)

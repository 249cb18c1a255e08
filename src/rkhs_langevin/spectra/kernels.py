"""Kernels. Any function k(a, b) of (n, d) and (m, d) inputs that returns an (n, m) matrix serves as one."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from rkhs_langevin.backends.arrays import Array, namespace
from rkhs_langevin.backends.primitives import exp, sqrt
from rkhs_langevin.errors import InputError
from rkhs_langevin.validation import positive


@dataclass(frozen=True, eq=False)
class Stationary:
    """A function of distance. `length_scale` is one number, or one for each input."""

    length_scale: Any = 1.0

    def __post_init__(self) -> None:
        for scale in np.ravel(self.length_scale):
            positive("length_scale", scale)

    def profile(self, squared_distance: Array) -> Array:
        raise NotImplementedError

    def __call__(self, a: Array, b: Array) -> Array:
        return self.profile(self.squared_distances(a, b))

    def squared_distances(self, a: Array, b: Array) -> Array:
        if np.size(self.length_scale) not in (1, a.shape[1]):
            raise InputError(f"{np.size(self.length_scale)} length scales do not fit {a.shape[1]} inputs")
        xp = namespace(b)
        a = xp.asarray(a)
        b = xp.asarray(b)
        scales = xp.asarray(np.array(self.length_scale, float), device=a.device)
        sample = b[:: 1 + len(b) // 16]
        centre = np.median(sample, axis=0) if xp is np else sample.median(0).values
        a = (a - centre) / scales
        b = (b - centre) / scales
        # Shrinking the norms by their rounding error makes equal points exactly zero apart.
        norms_a, norms_b = (xp.linalg.vecdot(z, z) * (1 - 1e-14) for z in (a, b))
        left = xp.column_stack([a, norms_a, xp.ones_like(norms_a)])
        right = xp.vstack([-2 * b.T, xp.ones_like(norms_b), norms_b])
        squares = left @ right
        return xp.clip(squares, min=0, out=squares)


class RBF(Stationary):
    def profile(self, squared_distance: Array) -> Array:
        return exp(-0.5 * squared_distance)


@dataclass(frozen=True, eq=False)
class Matern(Stationary):
    nu: float = 1.5

    def __post_init__(self) -> None:
        super().__post_init__()
        if positive("nu", self.nu) > 20:
            raise InputError("nu must be at most 20; beyond that, use the RBF kernel")

    def profile(self, squared_distance: Array) -> Array:
        r = sqrt(2 * self.nu * squared_distance)
        if self.nu in (0.5, 1.5, 2.5):
            return exp(-r) * (1 if self.nu == 0.5 else 1 + r if self.nu == 1.5 else 1 + r + r * r / 3)
        from scipy.special import kv

        r = np.clip(r, 1e-12, 700)
        return 2 ** (1 - self.nu) / math.gamma(self.nu) * r**self.nu * kv(self.nu, r)


@dataclass(frozen=True)
class Linear:
    offset: float = 0.0

    def __call__(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return a @ b.T + self.offset

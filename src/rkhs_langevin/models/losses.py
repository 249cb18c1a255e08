"""Losses ℓ(u, y) of a prediction u and a target y. Labels are ±1.

Each formula is plain arithmetic over `primitives`, so NumPy, torch and compiled loops all run it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import ClassVar

import numpy as np

from rkhs_langevin.backends.compiler import formula
from rkhs_langevin.backends.primitives import Array, doubled, erfcx, exp, log, log1p, sigmoid, sqrt, where
from rkhs_langevin.checks import positive
from rkhs_langevin.errors import InputError


@dataclass(frozen=True)
class Loss:
    """Subclasses give `value` and `slope` as static methods of (u, y, *fields)."""

    value: ClassVar[Callable[..., Array]]
    slope: ClassVar[Callable[..., Array]]
    convex: ClassVar[bool] = False
    target: ClassVar[str] = "real"  # or "label" or "count"
    thrice_differentiable: ClassVar[bool | None] = None

    def __post_init__(self) -> None:
        if self.built_in:
            for field in fields(self):
                # A plain float, since torch would take a NumPy one for an array on the host.
                value = positive(f"{type(self).__name__}'s {field.name}", getattr(self, field.name))
                object.__setattr__(self, field.name, value)

    @property
    def built_in(self) -> bool:
        return type(self).__module__ == __name__

    @property
    def parameters(self) -> tuple[float, ...]:
        return tuple(getattr(self, field.name) for field in fields(self))

    @property
    def bounds(self) -> tuple[float, float]:
        """sup |ℓ′| and sup |ℓ″|: infinite if there is none, NaN if not known."""
        return math.nan, math.nan

    def __call__(self, u: Array, y: Array) -> Array:
        return type(self).value(u, y, *self.parameters)

    def derivative(self, u: Array, y: Array) -> Array:
        return type(self).slope(u, y, *self.parameters)

    def curvature(self, u: Array, y: Array) -> Array:
        """ℓ″ by central differences: it only shapes proposals and steps, so eight digits are plenty."""
        u = doubled(u)
        h = 1e-4 * getattr(self, "scale", 1.0)
        return (self.derivative(u + h, y) - self.derivative(u - h, y)) / (2 * h)

    def check_targets(self, y: np.ndarray) -> None:
        name = type(self).__name__
        if self.target == "label" and (wrong := y[np.abs(y) != 1]).size:
            raise InputError(f"the {name} loss needs labels −1 and +1, and y holds {wrong[0]:g}")
        if self.target == "count" and y.min() < 0:
            raise InputError(f"the {name} loss needs counts, and y holds {y.min():g}")


class _Smooth(Loss):
    thrice_differentiable = True


class Squared(_Smooth):
    convex, bounds = True, (math.inf, 1.0)

    @staticmethod
    def value(u: Array, y: Array) -> Array:
        return (u - y) * (u - y) / 2

    @staticmethod
    def slope(u: Array, y: Array) -> Array:
        return u - y


class Logistic(_Smooth):
    convex, target, bounds = True, "label", (1.0, 0.25)

    @staticmethod
    def value(u: Array, y: Array) -> Array:
        return where(y * u < 0, -y * u, 0.0) + log1p(exp(-abs(u)))

    @staticmethod
    def slope(u: Array, y: Array) -> Array:
        return -y * sigmoid(-y * u)


@formula
def _normal_tail(z: Array) -> tuple[Array, Array]:
    """The standard normal density at z, and the mass beyond |z| divided by that density."""
    return exp(-z * z / 2) / math.sqrt(2 * math.pi), erfcx(abs(z) / math.sqrt(2)) * math.sqrt(math.pi / 2)


class Probit(_Smooth):
    convex, target, bounds = True, "label", (math.inf, 1.0)

    @staticmethod
    def value(u: Array, y: Array) -> Array:
        density, ratio = _normal_tail(u)
        return where(y * u < 0, u * u / 2 - log(ratio / math.sqrt(2 * math.pi)), -log1p(-density * ratio))

    @staticmethod
    def slope(u: Array, y: Array) -> Array:
        density, ratio = _normal_tail(u)
        return -y * where(y * u < 0, 1 / ratio, density / (1 - density * ratio))


class Poisson(_Smooth):
    convex, target, bounds = True, "count", (math.inf, math.inf)

    @staticmethod
    def value(u: Array, y: Array) -> Array:
        return _rate(u) * (1 + where(u > LOG_RATE_CAP, u - LOG_RATE_CAP, 0.0)) - y * u

    @staticmethod
    def slope(u: Array, y: Array) -> Array:
        return _rate(u) - y


LOG_RATE_CAP = 60.0  # past a rate of 10²⁶, exp continues along its tangent, and so cannot overflow


@formula
def _rate(u: Array) -> Array:
    return exp(where(u > LOG_RATE_CAP, LOG_RATE_CAP, u))


class Savage(_Smooth):
    target = "label"

    @property
    def bounds(self) -> tuple[float, float]:
        s = (15 - math.sqrt(33)) / 24
        return 16 / 27, 8 * s * s * (1 - s) * (2 - 3 * s)

    @staticmethod
    def value(u: Array, y: Array) -> Array:
        miss = sigmoid(-2 * y * u)
        return miss * miss

    @staticmethod
    def slope(u: Array, y: Array) -> Array:
        miss = sigmoid(-2 * y * u)
        return -4 * y * miss * miss * (1 - miss)


class Sigmoid(_Smooth):
    target, bounds = "label", (0.25, 1 / (6 * math.sqrt(3)))

    @staticmethod
    def value(u: Array, y: Array) -> Array:
        return sigmoid(-y * u)

    @staticmethod
    def slope(u: Array, y: Array) -> Array:
        miss = sigmoid(-y * u)
        return -y * miss * (1 - miss)


@dataclass(frozen=True)
class PseudoHuber(_Smooth):
    scale: float = 1.0
    convex = True

    @property
    def bounds(self) -> tuple[float, float]:
        return self.scale, 1.0

    @staticmethod
    def value(u: Array, y: Array, scale: float) -> Array:
        square = (u - y) * (u - y)
        return square / (sqrt(1 + square * scale**-2.0) + 1)

    @staticmethod
    def slope(u: Array, y: Array, scale: float) -> Array:
        return (u - y) / sqrt(1 + (u - y) * (u - y) * scale**-2.0)


@dataclass(frozen=True)
class Welsch(_Smooth):
    scale: float = 1.0

    @property
    def bounds(self) -> tuple[float, float]:
        return math.exp(-0.5) / self.scale, self.scale**-2

    @staticmethod
    def value(u: Array, y: Array, scale: float) -> Array:
        r = (u - y) * (1 / scale)
        return 1 - exp(-r * r / 2)

    @staticmethod
    def slope(u: Array, y: Array, scale: float) -> Array:
        r = (u - y) * (1 / scale)
        return r * (1 / scale) * exp(-r * r / 2)


@formula
def _inside(r: Array) -> Array:
    return where(r * r > 1, 0.0, 1 - r * r)


@dataclass(frozen=True)
class Tukey(Loss):
    scale: float = 1.0
    thrice_differentiable = False

    @property
    def bounds(self) -> tuple[float, float]:
        return 96 / (25 * math.sqrt(5) * self.scale), 6 / self.scale**2

    @staticmethod
    def value(u: Array, y: Array, scale: float) -> Array:
        inside = _inside((u - y) * (1 / scale))
        return 1 - inside * inside * inside

    @staticmethod
    def slope(u: Array, y: Array, scale: float) -> Array:
        inside = _inside((u - y) * (1 / scale))
        return 6 / scale**2 * (u - y) * inside * inside


@dataclass(frozen=True)
class StudentT(_Smooth):
    scale: float = 1.0
    df: float = 4.0

    @property
    def bounds(self) -> tuple[float, float]:
        return (self.df + 1) / (2 * math.sqrt(self.df) * self.scale), (self.df + 1) / (self.df * self.scale**2)

    @staticmethod
    def value(u: Array, y: Array, scale: float, df: float) -> Array:
        return (df + 1) / 2 * log1p((u - y) * (u - y) * (1 / (df * scale * scale)))

    @staticmethod
    def slope(u: Array, y: Array, scale: float, df: float) -> Array:
        return (df + 1) * (u - y) / (df * scale * scale + (u - y) * (u - y))


@formula
def _flipped_probit(u: Array, y: Array, flip: float) -> tuple[Array, Array]:
    """The probability of the label, and its derivative in the margin."""
    density, ratio = _normal_tail(u)
    return flip + (1 - 2 * flip) * where(y * u < 0, density * ratio, 1 - density * ratio), (1 - 2 * flip) * density


@dataclass(frozen=True)
class FlippedProbit(_Smooth):
    """Probit labels, each flipped with probability `flip`."""

    flip: float = 0.01
    target = "label"

    def __post_init__(self) -> None:
        if not 0 < self.flip < 0.5:
            raise InputError(f"FlippedProbit's flip must lie between 0 and 0.5, not {self.flip!r}")
        super().__post_init__()

    @staticmethod
    def value(u: Array, y: Array, flip: float) -> Array:
        return -log(_flipped_probit(u, y, flip)[0])

    @staticmethod
    def slope(u: Array, y: Array, flip: float) -> Array:
        probability, rise = _flipped_probit(u, y, flip)
        return -y * rise / probability


BY_NAME: dict[str, type[Loss]] = {
    "squared": Squared,
    "logistic": Logistic,
    "probit": Probit,
    "poisson": Poisson,
    "pseudo_huber": PseudoHuber,
    "savage": Savage,
    "sigmoid": Sigmoid,
    "welsch": Welsch,
    "tukey": Tukey,
    "student_t": StudentT,
}

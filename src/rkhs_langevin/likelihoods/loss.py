"""What a loss is, and what a likelihood adds to one."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import ClassVar, Literal

import numpy as np
import scipy

from rkhs_langevin.backends.arrays import Array, doubled, namespace
from rkhs_langevin.backends.primitives import exp, formula, where
from rkhs_langevin.errors import InputError
from rkhs_langevin.likelihoods.tilted import Tilted, TiltedDensity
from rkhs_langevin.validation import positive

BY_NAME: dict[str, type["Loss"]] = {}  # the built-in losses; each joins when its file is imported
LOG_RATE_CAP = 60.0  # a rate of 10²⁶, whose sums still fit in float32
CURVATURE_STEP = 1e-4  # of the loss's scale; gives eight digits, which is plenty for shaping proposals and steps

Parameters = tuple[float | Array, ...]  # in the order of a loss's fields; an array broadcasts against u


@formula
def capped_rate(u: Array) -> Array:
    """exp(u), which cannot overflow."""
    return exp(where(u > LOG_RATE_CAP, LOG_RATE_CAP, u))


@dataclass(frozen=True)
class Loss:
    """A loss ℓ(u, y) of a prediction u and a target y. Subclass it for [your own](extending.md#a-loss).

    A subclass gives ℓ as `value` and ∂ℓ/∂u as `slope`: static methods of (u, y, *fields), written with
    `rl.primitives`.

    Attributes:
        convex: Whether ℓ is convex in u.
        target: "real", "label" (±1) or "count".
        bounds: sup |ℓ′| and sup |ℓ″|; infinite if there is none, and NaN if not known.
        latents: The latent functions for each row. With more than one, u is (latents, chains, rows), and `slope`
            returns a tuple with an array (chains, rows) for each.
    """

    value: ClassVar[Callable[..., Array]]
    slope: ClassVar[Callable[..., Array]]
    name = ""  # of a built-in loss, in a config; not annotated, or it would come first among a subclass's fields
    convex: ClassVar[bool] = False
    target: ClassVar[Literal["real", "label", "count"]] = "real"
    latents: ClassVar[int] = 1
    thrice_differentiable: ClassVar[bool | None] = None  # which the report's check of the paper's assumptions asks
    built_in: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # Only this package's formulas are known to compile, wherever in it they stand. A user's subclass is not one.
        cls.built_in = cls.__module__.startswith("rkhs_langevin.")
        if cls.built_in and "name" in vars(cls):
            BY_NAME[cls.name] = cls

    def __post_init__(self) -> None:
        if self.built_in:
            for field in fields(self):
                # A plain float, since torch would take a NumPy one for an array on the host.
                value = positive(f"{type(self).__name__}'s {field.name}", getattr(self, field.name))
                object.__setattr__(self, field.name, value)

    @property
    def parameters(self) -> tuple[float, ...]:
        """The values of its fields."""
        return tuple(getattr(self, field.name) for field in fields(self))

    @property
    def bounds(self) -> tuple[float, float]:
        """sup |ℓ′| and sup |ℓ″|."""
        return math.nan, math.nan

    def __call__(self, u: Array, y: Array, parameters: Parameters = ()) -> Array:
        """The loss.

        Args:
            u: Predictions, of any shape.
            y: Targets, which broadcast against them.
            parameters: Numbers or such arrays in place of the loss's fields, in their order; by default its own.

        Returns:
            ℓ(u, y), element by element.
        """
        return type(self).value(u, y, *(parameters or self.parameters))

    def derivative(self, u: Array, y: Array, parameters: Parameters = ()) -> Array:
        """The loss's slope.

        Args:
            u: Predictions, of any shape.
            y: Targets, which broadcast against them.
            parameters: As for a call.

        Returns:
            ∂ℓ/∂u, in the shape of u.
        """
        slope = type(self).slope(u, y, *(parameters or self.parameters))
        if self.latents == 1:
            return slope
        if not isinstance(slope, tuple) or len(slope) != self.latents:
            raise InputError(f"{type(self).__name__}'s slope must return a tuple of {self.latents} arrays")
        return namespace(u).stack(slope)

    def curvature(self, u: Array, y: Array) -> Array:
        """∂²ℓ/∂u² of one latent function, in float64, by central differences over a small part of its `scale`."""
        u = doubled(u)
        h = CURVATURE_STEP * getattr(self, "scale", 1.0)
        return (self.derivative(u + h, y) - self.derivative(u - h, y)) / (2 * h)

    def response(self, u: np.ndarray) -> np.ndarray:
        """The inverse link.

        Args:
            u: Predictions, of any shape.

        Returns:
            The value, the rate, or the probability of +1 that each stands for.
        """
        if self.target == "count":
            return capped_rate(u)
        if self.target == "label":
            return scipy.special.expit(u)
        return u

    def tilted_mode(self, density: TiltedDensity) -> np.ndarray:
        """Where Laplace's method expands this loss's tilted `density`. Override it if you know a quicker way there."""
        return density.mode()

    def check_targets(self, y: np.ndarray) -> None:
        """Refuse targets that this loss is not for."""
        name = type(self).__name__
        if self.target == "label":
            wrong = y[np.abs(y) != 1]
            if wrong.size:
                raise InputError(f"the {name} loss needs labels −1 and +1, and y holds {wrong[0]:g}")
        if self.target == "count" and y.min() < 0:
            raise InputError(f"the {name} loss needs counts, and y holds {y.min():g}")


class Likelihood(Loss, ABC):
    """A loss that is minus a log density of y, up to a term free of u. It also gives that density, and draws.

    A subclass gives that term as `log_normaliser`, a static method of (y, *fields), so that −log p(y | u) is the sum
    of the two; and it gives `draw`.
    """

    log_normaliser: ClassVar[Callable[..., float | np.ndarray]]

    @abstractmethod
    def draw(self, u: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Simulate targets.

        Args:
            u: Predictions, of any shape.
            rng: A NumPy generator.

        Returns:
            A random target for each prediction.
        """

    def log_density(self, u: np.ndarray, y: np.ndarray, parameters: Parameters = ()) -> np.ndarray:
        """The normalised log density.

        Args:
            u: Predictions, of any shape.
            y: Targets, which broadcast against them.
            parameters: As for a call.

        Returns:
            log p(y | u), element by element.
        """
        return -self(u, y, parameters) - type(self).log_normaliser(y, *(parameters or self.parameters))

    def tilted(self, y: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> Tilted:
        """log p(y) for a Gaussian u, by Laplace's method. That is rough unless ℓ is convex: then give a closed form."""
        unnormalised = TiltedDensity(self, y, mean, variance).by_laplace()
        log_normaliser = type(self).log_normaliser(y, *self.parameters)
        return unnormalised._replace(log_density=unnormalised.log_density - log_normaliser)

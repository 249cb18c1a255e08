"""The fixed-step schemes, mode by mode. A line in `SCHEMES` registers one.

Here `noise` is σξ with σ = √(2η/β), `eta` is the step size, `g` is the gradient of L and `d` is the mode's entry of D.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.backends.primitives import formula, sqrt

Gradient = Callable[[Array], Array]
StepFunction = Callable[[Array, Gradient, Array, float, Array], Array]  # (x, gradient, noise, eta, d) → the next x


@formula
def unchanged(x: Array, noise: Array, eta: float, d: Array) -> Array:
    """x itself."""
    return x


@dataclass(frozen=True)
class Scheme:
    """A `StepFunction` in parts, so that it can be compiled."""

    name: str
    update: Callable[..., Array]  # the next x
    probe: Callable[..., Array] = unchanged  # where the gradient is taken
    report: Callable[..., Array] = unchanged  # the draw that x stands for, with noise of its own
    implicit: bool = True  # stable however large D is

    def __call__(self, x: Array, gradient: Gradient, noise: Array, eta: float, d: Array) -> Array:
        """One step of all chains."""
        return self.update(x, gradient(self.probe(x, noise, eta, d)), noise, eta, d)


@formula
def explicit(x: Array, g: Array, noise: Array, eta: float, d: Array) -> Array:
    """Euler–Maruyama, as in Xu et al."""
    return x - eta * (g + d * x) + noise


@formula
def semi_implicit(x: Array, g: Array, noise: Array, eta: float, d: Array) -> Array:
    """The paper's Eq. 5, in which the regulariser is implicit."""
    return (x - eta * g + noise) / (1 + eta * d)


DAMPING = (3 - math.sqrt(2)) / 2  # makes `postprocessed` exact for L = 0 (Bréhier and Vilmart 2016)


@formula
def _damped(noise: Array, eta: float, d: Array) -> Array:
    return noise / (1 + DAMPING * eta * d)


@formula
def _postprocessed_probe(x: Array, noise: Array, eta: float, d: Array) -> Array:
    return x + _damped(noise, eta, d) / 2


@formula
def postprocessed(x: Array, g: Array, noise: Array, eta: float, d: Array) -> Array:
    """The semi-implicit step with a share of its noise added afterwards, which is of second order."""
    w = _damped(noise, eta, d)
    return semi_implicit(x, g, (1 - DAMPING) * w, eta, d) + DAMPING * w


@formula
def _postprocessed_report(x: Array, noise: Array, eta: float, d: Array) -> Array:
    return x + noise / 2 / sqrt(1 + eta / 2 * d)


SCHEMES = {
    scheme.name: scheme
    for scheme in (
        Scheme("semi_implicit", semi_implicit),
        Scheme("explicit", explicit, implicit=False),
        Scheme("postprocessed", postprocessed, _postprocessed_probe, _postprocessed_report),
    )
}


def name_of(scheme: StepFunction) -> str:
    """The name of a built-in scheme, or of a user's function."""
    return scheme.name if isinstance(scheme, Scheme) else getattr(scheme, "__name__", "custom")


def report_of(scheme: StepFunction) -> Callable[..., Array]:
    """A scheme's `report`. A user's scheme reports x itself."""
    return scheme.report if isinstance(scheme, Scheme) else unchanged

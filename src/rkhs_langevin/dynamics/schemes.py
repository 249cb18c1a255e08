"""The fixed-step schemes, mode by mode.

Here `noise` is σξ with σ = √(2η/β), `eta` is the step size and `d` is the mode's entry of D.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

from rkhs_langevin.backends.compiler import formula
from rkhs_langevin.backends.primitives import Array, sqrt

Gradient = Callable[[Array], Array]
StepFunction = Callable[[Array, Gradient, Array, float, Array], Array]


@formula
def unchanged(x: Array, noise: Array, eta: float, d: Array) -> Array:
    return x


@dataclass(frozen=True)
class Scheme:
    """Where the gradient is taken, how the state is updated, and what is reported."""

    name: str
    update: Callable[..., Array]
    probe: Callable[..., Array] = unchanged
    report: Callable[..., Array] = unchanged
    implicit: bool = True  # stable however large D is

    def __call__(self, x: Array, gradient: Gradient, noise: Array, eta: float, d: Array) -> Array:
        return self.update(x, gradient(self.probe(x, noise, eta, d)), noise, eta, d)


@formula
def explicit(x: Array, g: Array, noise: Array, eta: float, d: Array) -> Array:
    return x - eta * (g + d * x) + noise


@formula
def semi_implicit(x: Array, g: Array, noise: Array, eta: float, d: Array) -> Array:
    return (x - eta * g + noise) / (1 + eta * d)


DAMPING = (3 - math.sqrt(2)) / 2


@formula
def _damped(noise: Array, eta: float, d: Array) -> Array:
    return noise / (1 + DAMPING * eta * d)


@formula
def postprocessed_probe(x: Array, noise: Array, eta: float, d: Array) -> Array:
    return x + _damped(noise, eta, d) / 2


@formula
def postprocessed(x: Array, g: Array, noise: Array, eta: float, d: Array) -> Array:
    w = _damped(noise, eta, d)
    return semi_implicit(x, g, (1 - DAMPING) * w, eta, d) + DAMPING * w


@formula
def postprocessed_report(x: Array, noise: Array, eta: float, d: Array) -> Array:
    return x + noise / 2 / sqrt(1 + eta / 2 * d)


SCHEMES = {
    scheme.name: scheme
    for scheme in (
        Scheme("explicit", explicit, implicit=False),
        Scheme("semi_implicit", semi_implicit),
        Scheme("postprocessed", postprocessed, postprocessed_probe, postprocessed_report),
    )
}


def name_of(scheme: StepFunction) -> str:
    return scheme.name if isinstance(scheme, Scheme) else getattr(scheme, "__name__", "custom")


def report_of(scheme: StepFunction) -> Callable[..., Array]:
    return scheme.report if isinstance(scheme, Scheme) else unchanged

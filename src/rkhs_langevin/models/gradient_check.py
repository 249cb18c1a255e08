"""A user's gradient, checked against finite differences.

It is refused only on good evidence: two step lengths that agree with each other and not with it, at two points. So
rounding, a solver's tolerance, a kink or an edge makes the check say nothing, and never makes it refuse.
"""

from typing import NamedTuple

import numpy as np

from rkhs_langevin.errors import InputError
from rkhs_langevin.models.base import Model

CHECK_DISTANCE = 0.1  # from the start, in scales: off any symmetry there
CHECK_STEPS = (1e-3, 1e-4, 1e-2, 1e-6)  # in scales; the first settles it for most functions
CHECK_TOLERANCE = 1e-2  # relative; it allows for an inexact solver, and still shows a wrong factor or sign
AGREEMENT = 0.1  # of the gap to the gradient, within which two differences confirm each other
MOST_GROUPS = 64  # of coordinates, that are checked together until one of them fails
ROUNDING = 1e-7  # of a value, that a function which works in float32 may lose
VANISHING = 1e-12  # a change that may be lost even in a value of 0, as in log(1 + x²)


class _Fault(NamedTuple):
    coordinate: int
    claimed: float
    measured: float


@np.errstate(all="ignore")
def check_gradient(model: Model, start: np.ndarray, scales: np.ndarray, groups: int = MOST_GROUPS) -> None:
    """Refuse a gradient that is wrong near `start`. `scales` are distances over which the model changes little."""
    offsets = CHECK_DISTANCE * scales * np.abs(np.random.default_rng(0).standard_normal((2, len(start))))
    fault = _first_fault(model, start + offsets[0], scales, np.arange(len(start)), groups)
    if fault and _first_fault(model, start + offsets[1], scales, np.array([fault.coordinate]), groups):
        raise InputError(
            f"the gradient disagrees with finite differences in coordinate {fault.coordinate}: near the start it is "
            f"{fault.claimed:.4g}, where the values change at the rate {fault.measured:.4g}"
        )


def _first_fault(
    model: Model, x: np.ndarray, scales: np.ndarray, coordinates: np.ndarray, groups: int
) -> _Fault | None:
    (value,), (gradient,) = model.value_and_grad(x[None].copy())
    parts = np.array_split(coordinates, min(groups, len(coordinates)))
    directions = np.zeros((len(parts), len(x)))
    for direction, part in zip(directions, parts, strict=True):
        direction[part] = scales[part] * np.where(gradient[part] < 0, -1, 1)  # so that no two parts cancel
    claimed = directions @ gradient
    measured = _contradictions(model, x, value, directions, claimed)
    for index in np.flatnonzero(np.isfinite(measured)):
        part = parts[index]
        if len(part) == 1:
            return _Fault(int(part[0]), gradient[part[0]], measured[index] / directions[index, part[0]])
        fault = _first_fault(model, x, scales, part, groups)
        if fault:
            return fault
    return None


def _contradictions(
    model: Model, x: np.ndarray, value: float, directions: np.ndarray, claimed: np.ndarray
) -> np.ndarray:
    """The slope along each direction in which differences contradict the `claimed` one, and NaN in the others."""
    slopes = np.full((len(CHECK_STEPS), len(directions)), np.nan)
    doubted = np.arange(len(directions))
    for measured, step in zip(slopes, CHECK_STEPS, strict=True):
        if not len(doubted):
            break
        ahead, behind = np.split(model.value(x + step * np.concatenate([directions[doubted], -directions[doubted]])), 2)
        measured[doubted] = (ahead - behind) / (2 * step)
        gaps = np.abs(measured - claimed)
        doubted = doubted[~(gaps[doubted] <= CHECK_TOLERANCE * np.abs(claimed[doubted]))]
        measured[gaps * step < ROUNDING * abs(value) + VANISHING] = np.nan  # too small a change to be evidence
    contradictions = np.full(len(directions), np.nan)
    for direction in doubted:
        found = np.sort(slopes[:, direction])
        confirmed = np.diff(found) < AGREEMENT * np.abs(found[1:] - claimed[direction])
        if confirmed.any():
            contradictions[direction] = found[confirmed.argmax()]
    return contradictions

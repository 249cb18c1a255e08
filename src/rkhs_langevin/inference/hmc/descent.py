"""Preconditioned L-BFGS from many starts at once, so that they share each product."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rkhs_langevin.models.base import Operator

MEMORY = 8  # pairs; the preconditioner already holds most of the curvature
ARMIJO = 1e-4  # the usual share of its predicted decrease that a step must achieve
LEAST_CURVATURE = 1e-10  # of the predicted decrease; a pair with less is rounding, and would spoil the direction
SHORTEST_STEP = 1e-12  # below it, only rounding is left to follow
# There is no line search, since each trial would hold up all starts. A step's length is carried to the next instead.
GROWTH_IF_CURVED = 8  # and up to 1, the natural length
GROWTH_IF_FLAT = 2
SHRINKAGE = 5
RETIRING_SHARE = 0.25  # of the starts must be done before copying the others pays

Evaluate = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


class Descent(NamedTuple):
    """Where each start ended."""

    x: np.ndarray
    value: np.ndarray
    converged: np.ndarray


class _Iterate(NamedTuple):
    """A row for each start that is still descending."""

    x: np.ndarray
    value: np.ndarray
    gradient: np.ndarray
    natural: np.ndarray  # the preconditioned gradient
    length: np.ndarray  # of the next step, as a column
    scale: np.ndarray  # of the first guess at the inverse Hessian, as a column


class _Pair(NamedTuple):
    """What one step taught about the curvature."""

    step: np.ndarray
    gradient_change: np.ndarray
    natural_change: np.ndarray
    inverse: np.ndarray  # 1/(step · gradient_change), or 0 where it taught nothing


def descend(
    evaluate: Evaluate, start: np.ndarray, precondition: Operator, tolerance: float, iterations: int
) -> Descent:
    """Each row stops once the decrease it predicts is under `tolerance`, or rounding stops its progress."""
    x = start.astype(float)
    value, gradient = evaluate(x)
    result = Descent(x.copy(), value.copy(), np.zeros(len(x), bool))
    now = _Iterate(x, value, gradient, precondition(gradient), np.ones((len(x), 1)), np.ones((len(x), 1)))
    active = np.arange(len(x))
    history: deque[_Pair] = deque(maxlen=MEMORY)
    for _ in range(iterations):
        direction = _two_loops(now, history)
        slope = _dot(direction, now.gradient)
        predicted = np.maximum(slope, _dot(now.natural, now.gradient))[:, 0]
        done = (predicted < 2 * tolerance) | ~(now.length[:, 0] > SHORTEST_STEP)
        if done.sum() > RETIRING_SHARE * len(done):
            result.converged[active[done]] = np.isfinite(now.value[done])
            if done.all():
                break
            active = active[~done]
            direction = direction[~done]
            slope = slope[~done]
            now = _Iterate._make(array[~done] for array in now)
            history = deque((_Pair._make(array[~done] for array in pair) for pair in history), maxlen=MEMORY)
        now, pair = _step(now, direction, slope, evaluate, precondition)
        if pair:
            history.append(pair)
        result.x[active] = now.x
        result.value[active] = now.value
    return result


def _step(
    now: _Iterate, direction: np.ndarray, slope: np.ndarray, evaluate: Evaluate, precondition: Operator
) -> tuple[_Iterate, _Pair | None]:
    """Try one step from each row, and take it where it is better."""
    trial = now.x - now.length * direction
    value, gradient = evaluate(trial)
    better = (value < now.value - ARMIJO * (now.length * slope)[:, 0]) & np.isfinite(gradient.sum(1))
    moved = better[:, None]
    gradient = np.where(moved, gradient, now.gradient)
    natural = precondition(gradient)

    step = np.where(moved, trial - now.x, 0)
    gradient_change = gradient - now.gradient
    natural_change = natural - now.natural
    curvature = _dot(step, gradient_change)
    curved = curvature > LEAST_CURVATURE * now.length * slope
    pair = None
    if curved.any():
        pair = _Pair(step, gradient_change, natural_change, curved / np.where(curved, curvature, 1))

    scale = np.where(curved, curvature / np.where(curved, _dot(gradient_change, natural_change), 1), now.scale)
    length = np.where(moved, GROWTH_IF_FLAT * now.length, now.length / SHRINKAGE)
    length = np.where(curved, np.minimum(GROWTH_IF_CURVED * now.length, 1), length)
    return _Iterate(now.x + step, np.where(better, value, now.value), gradient, natural, length, scale), pair


def _two_loops(now: _Iterate, history: deque[_Pair]) -> np.ndarray:
    """The L-BFGS direction. Preconditioned differences are stored, so this needs no product of its own."""
    gradient = now.gradient
    natural = now.natural
    weights = []
    for pair in reversed(history):
        weight = pair.inverse * _dot(pair.step, gradient)
        weights.append(weight)
        gradient = gradient - weight * pair.gradient_change
        natural = natural - weight * pair.natural_change
    direction = now.scale * natural
    for pair, weight in zip(history, reversed(weights), strict=True):
        direction = direction + (weight - pair.inverse * _dot(pair.gradient_change, direction)) * pair.step
    return direction


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.vecdot(a, b)[:, None]

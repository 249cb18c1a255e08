"""Rprop: ascent by the gradient's signs alone, which does not mind an objective that moves as it is climbed."""

import numpy as np

# The coordinates are logarithms, so each of these steps is a relative change.
FIRST_LOG_STEP = 0.1
LEAST_LOG_STEP = 0.004  # so that a coordinate can still follow an optimum that drifts
MOST_LOG_STEP = 0.3  # so that the sites can keep up
SETTLED_LOG_STEP = 0.015  # a change that a fit hardly shows
# Close to Rprop's usual 1.2 and 0.5: a step grows slowly while its sign holds, and is halved after an overshoot.
STEP_GROWTH = 1.25
STEP_CUT = 0.5


class Rprop:
    """A `position` within bounds, with a step of its own for each coordinate."""

    def __init__(self, start: np.ndarray, low: np.ndarray, high: np.ndarray) -> None:
        self.position = start
        self.low = low
        self.high = high
        self.steps = np.full(len(start), FIRST_LOG_STEP)
        self.direction = np.zeros(len(start))
        self.settled = False

    def ascend(self, gradient: np.ndarray) -> None:
        """Take one step. A coordinate whose gradient has changed sign waits for the next."""
        agreement = np.sign(gradient) * self.direction
        factors = np.select([agreement > 0, agreement < 0], [STEP_GROWTH, STEP_CUT], 1.0)
        self.steps = np.clip(self.steps * factors, LEAST_LOG_STEP, MOST_LOG_STEP)
        self.direction = np.where(agreement < 0, 0, np.sign(gradient))
        before = self.position
        self.position = np.clip(before + self.steps * self.direction, self.low, self.high)
        moved = np.abs(self.position - before).max()
        self.settled = bool(moved < SETTLED_LOG_STEP and np.median(self.steps) < SETTLED_LOG_STEP)

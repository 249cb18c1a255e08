"""How a tuning becomes one move: its transitions, their steps and each chain's angle."""

from abc import ABC, abstractmethod

import numpy as np
from typing_extensions import override

from rkhs_langevin.inference.hmc.transition import MAX_TRAJECTORY_STEPS
from rkhs_langevin.inference.hmc.tuning import QUARTER_TURN, AngleRule, Tuning

SMALLEST_ANGLE = 1e-6  # keeps a step that nothing satisfies from underflowing
LARGEST_ANGLE = 1.8  # a little past a quarter turn, so that jitter around that is even
LARGEST_STRETCH = 1.5  # of a rung's tuned angle, so that a whole number of steps fills the trajectory
LEAST_JITTER = 0.1  # of an angle, up or down, on a trajectory of a quarter turn
WIDEST_JITTER = 0.6  # approached on long trajectories, which would else resonate
SHORT_STEP_SHARE = 0.06  # of moves; a rare short step frees a chain from a tight corner
DIFFUSION = 8  # pCN steps × angle² that decorrelate a chain, at an acceptance of a quarter
MAX_PCN_STEPS = 500  # in one move, so that a run can still check its budget


class Proposals(ABC):
    """A kind of move, each of which should carry a chain to a nearly independent point."""

    angle_rule: AngleRule

    @abstractmethod
    def transitions(self, tuning: Tuning) -> int:
        """How many transitions make a move."""

    @abstractmethod
    def steps(self, tuning: Tuning, rng: np.random.Generator) -> tuple[int, np.ndarray]:
        """The number of steps in one transition, and each rung's angle."""


class Trajectories(Proposals):
    """HMC: one trajectory of the tuned length."""

    angle_rule = AngleRule(goal=0.8, smallest=SMALLEST_ANGLE, largest=QUARTER_TURN)  # the usual goal, as in Stan

    @override
    def transitions(self, tuning: Tuning) -> int:
        return 1

    @override
    def steps(self, tuning: Tuning, rng: np.random.Generator) -> tuple[int, np.ndarray]:
        typical = np.sort(tuning.angles)[len(tuning.angles) // 2]
        # Rounded at random, so that the angle is the tuned one on average.
        steps = min(int(tuning.trajectory_length / typical + rng.random()), MAX_TRAJECTORY_STEPS)
        return steps, np.minimum(tuning.trajectory_length / steps, LARGEST_STRETCH * tuning.angles)


class CrankNicolson(Proposals):
    """pCN, for a model without a gradient: many single steps, each with its own accept test."""

    angle_rule = AngleRule(goal=0.25, smallest=SMALLEST_ANGLE, largest=QUARTER_TURN)  # near a random walk's best

    @override
    def transitions(self, tuning: Tuning) -> int:
        return int(np.clip(DIFFUSION / np.median(tuning.angles) ** 2, 1, MAX_PCN_STEPS))

    @override
    def steps(self, tuning: Tuning, rng: np.random.Generator) -> tuple[int, np.ndarray]:
        return 1, tuning.angles


def jittered(angles: np.ndarray, trajectory_length: float, rng: np.random.Generator) -> np.ndarray:
    """Each of the `angles`, changed at random."""
    jitter, shortness = rng.random((2, len(angles)))
    width = WIDEST_JITTER - (WIDEST_JITTER - LEAST_JITTER) * QUARTER_TURN / trajectory_length
    factor = (1 + width * (2 * jitter - 1)) * np.minimum(shortness / SHORT_STEP_SHARE, 1)
    return np.minimum(angles * factor, LARGEST_ANGLE)

"""How a tuning becomes one transition: its number of steps, and each chain's angle."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from typing_extensions import override

from rkhs_langevin.inference.hmc.transition import MAX_TRAJECTORY_STEPS
from rkhs_langevin.inference.hmc.tuning import QUARTER_TURN, AngleRule, Tuning

SMALLEST_ANGLE = 1e-6  # keeps a step that nothing satisfies from underflowing
LARGEST_ANGLE = 1.8  # a little past a quarter turn, so that jitter around that is even
LARGEST_STRETCH = 1.5  # of a rung's tuned angle, so that a whole number of steps fills the trajectory
LEAST_JITTER = 0.1  # of an angle, up or down, on a trajectory of a quarter turn
WIDEST_JITTER = 0.6  # approached on long trajectories, which would else resonate
SHORT_STEP_SHARE = 0.02  # of moves; a rare short step frees a chain from a tight corner
FORCED_SHARE = 0.5  # of pCN's steps; either kind may be the better, and then has half its speed
RANDOM_WALK = 2.4  # the best step in one dimension, in sd (Roberts et al. 1997)
VARIED_LENGTHS = (0.4, 1.5)  # times the tuned length; wide, since a hard target has no one period
MAX_VARIED_STEPS = 512  # half of Stan's longest trajectory, whose draws lie anywhere along it
MAX_TRANSITIONS = 500  # in one move, so that a run can still check its budget


class Steps(NamedTuple):
    """Of one transition."""

    number: int
    angles: np.ndarray  # for each chain of each rung
    is_forced: np.ndarray | bool = True  # by the data's gradient, and not the prior's alone


class Proposals(ABC):
    """A kind of transition."""

    angle_rule: AngleRule
    follows_gradient = True  # if not, a large energy error is no sign of trouble

    @abstractmethod
    def draw(self, tuning: Tuning, chains: int, rng: np.random.Generator) -> Steps:
        """For so many chains on each rung."""


class Trajectories(Proposals):
    """HMC: one trajectory of the tuned length."""

    # Above the usual 0.8: refusals gather in the tails, where they cost the second moments most.
    angle_rule = AngleRule(goal=0.88, smallest=SMALLEST_ANGLE, largest=QUARTER_TURN)

    @override
    def draw(self, tuning: Tuning, chains: int, rng: np.random.Generator) -> Steps:
        length = tuning.trajectory_length
        steps, angles = _filling(length, tuning.angles, MAX_TRAJECTORY_STEPS, rng)
        jitter = WIDEST_JITTER - (WIDEST_JITTER - LEAST_JITTER) * QUARTER_TURN / length
        return Steps(steps, _jittered(angles.repeat(chains), jitter, rng))


class VariedTrajectories(Proposals):
    """HMC for a hard target: cautious steps, on trajectories whose length varies widely."""

    angle_rule = AngleRule(goal=0.88, smallest=SMALLEST_ANGLE, largest=1.0)  # all chains wait for one that is retried

    @override
    def draw(self, tuning: Tuning, chains: int, rng: np.random.Generator) -> Steps:
        length = tuning.trajectory_length * rng.uniform(*VARIED_LENGTHS)
        steps, angles = _filling(length, tuning.angles, MAX_VARIED_STEPS, rng)
        return Steps(steps, _jittered(angles.repeat(chains), 2 * LEAST_JITTER, rng))


class CrankNicolson(Proposals):
    """pCN, for a model without a gradient: a single step.

    Some steps follow the force of a fitted Gaussian, and can reach an independent point. The others walk at random in
    the directions that the data inform (Rudolf and Sprungk 2018), so they cannot stick in a tail that it lacks.
    """

    angle_rule = AngleRule(goal=0.28, smallest=SMALLEST_ANGLE, largest=QUARTER_TURN)  # near a random walk's best
    follows_gradient = False

    @override
    def draw(self, tuning: Tuning, chains: int, rng: np.random.Generator) -> Steps:
        curvatures = tuning.ladder[:, None] * tuning.metric.curvatures
        informed = ((curvatures / (1 + curvatures)) ** 2).sum(1)  # about how many directions the data act on
        walking = np.minimum(tuning.angles, RANDOM_WALK / np.sqrt(informed + 1))
        is_forced = rng.random(len(walking) * chains) < FORCED_SHARE
        angles = np.where(is_forced, tuning.angles.repeat(chains), walking.repeat(chains))
        return Steps(1, _jittered(angles, LEAST_JITTER, rng), is_forced)


def transitions_to_forget(turn: float, acceptance: float) -> int:
    """How many transitions decorrelate a chain, if each that is accepted turns it by this angle."""
    progress = acceptance * (1 - math.cos(min(turn, QUARTER_TURN)))
    return max(1, round(1 / max(progress, 1 / MAX_TRANSITIONS)))


def _filling(length: float, angles: np.ndarray, most: int, rng: np.random.Generator) -> tuple[int, np.ndarray]:
    """Steps that fill a trajectory. Their number is rounded at random, so that an angle is the tuned one on average."""
    typical = np.sort(angles)[len(angles) // 2]
    steps = min(max(int(length / typical + rng.random()), 1), most)
    return steps, np.minimum(length / steps, LARGEST_STRETCH * angles)


def _jittered(angles: np.ndarray, width: float, rng: np.random.Generator) -> np.ndarray:
    jitter, shortness = rng.random((2, len(angles)))
    factor = (1 + width * (2 * jitter - 1)) * np.minimum(shortness / SHORT_STEP_SHARE, 1)
    return np.minimum(angles * factor, LARGEST_ANGLE)

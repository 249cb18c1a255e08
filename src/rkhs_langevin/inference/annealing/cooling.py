"""One round's moves: each chain is heated to a temperature of its own, and cooled by the transitions of `hmc`."""

import numpy as np

from rkhs_langevin.backends.arrays import Array, namespace
from rkhs_langevin.inference.hmc.metric import Metric
from rkhs_langevin.inference.hmc.target import Target
from rkhs_langevin.inference.hmc.transition import Controls, State, Transition, acceptance, energy_thresholds
from rkhs_langevin.inference.hmc.tuning import AngleRule

# Short rounds with a fresh descent after each find more basins than one slow cooling.
MOVES = 36  # temperatures that a round passes through
STEPS = 8  # of the trajectory at each
STEPS_PER_ROUND = MOVES * STEPS
COOLING = 20.0  # the ratio of a round's first temperature to its last; descent does the rest
TOLERATED = 3  # times the temperature: only the minima's places matter, so such an energy error always passes
ANGLE_RULE = AngleRule(goal=0.75, smallest=1e-5, largest=1.0)
# Nobody knows the barriers' heights, so chains draw these from wide ranges.
PEAKS = (0.05, 3.0)  # a round's highest temperature, as a share of the melting point
CAPS = (0.02, 2.0)  # a held chain's prior variance, as a share of the best point's mean square
FREE_CHAINS = 2  # of every `CHAIN_CYCLE` are not held; an even and an odd one, since those start differently
CHAIN_CYCLE = 6


def draw_schedule(chains: int, melting_point: float, best: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each move's inverse temperature of the data, temperature, and energy threshold: (moves, 3, chains)."""
    peaks = melting_point * _log_uniform(rng, PEAKS, chains)
    # Hot chains drift to huge coefficients, where the loss is flat. So most are held near the size of the `best`
    # point, by a cap on their temperature, and flatten the loss instead.
    size = np.mean(best**2) or np.inf
    free = np.arange(chains) % CHAIN_CYCLE < FREE_CHAINS
    caps = np.where(free, np.inf, size * _log_uniform(rng, CAPS, chains))
    cooled = np.geomspace(1, COOLING, MOVES)[:, None]
    temperatures = np.minimum(peaks / cooled, caps)
    inverse_temperatures = temperatures * cooled / peaks
    return np.stack([inverse_temperatures, temperatures, energy_thresholds(rng, temperatures, TOLERATED)], axis=1)


def _log_uniform(rng: np.random.Generator, ends: tuple[float, float], count: int) -> np.ndarray:
    low, high = ends
    return low * (high / low) ** rng.random(count)


class Cooler:
    """Runs schedules on the device."""

    def __init__(self, target: Target, seed: int) -> None:
        self.target = target
        self.backend = target.backend
        self.transition = Transition(target, self.backend.normals(seed, 0))
        self.adapt = self.backend.replayable(_adapted)

    def cool(
        self, v: np.ndarray, angle: np.ndarray, metric: Metric, schedule: np.ndarray, round_number: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each chain's point and angle after the schedule's moves, with one wait for the device."""
        backend = self.backend
        given = self.target.hyperparameters
        on_device = metric.on(backend)
        start = backend.put(v)
        state = State(start, *self.target.evaluate(start, given))
        angle = backend.put(angle, exact=True)
        for counter, move in enumerate(backend.put(schedule, exact=True), round_number * MOVES):
            inverse_temperature, temperature, threshold = move
            controls = Controls(angle, inverse_temperature, temperature, threshold, gradient_weight=inverse_temperature)
            stacked = namespace(angle).stack(controls)
            state, statistics = self.transition(state, on_device, given, stacked, STEPS, counter)
            angle = self.adapt(angle, statistics.energy_error, controls.temperature)
        v, angle = backend.get(state.v, angle)
        return v, angle


def _adapted(angle: Array, energy_error: Array, temperature: Array) -> Array:
    return ANGLE_RULE.adapted(angle, acceptance(energy_error / temperature - TOLERATED))

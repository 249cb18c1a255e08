"""Steps that adapt locally: a trajectory with a large energy error is run again, with twice the steps of half the size.

The proposal is the first trajectory that is accurate. For that choice to be reversible, the way back must make the same
one: so it is rejected if, from its end, a coarser trajectory would have been accurate (Bou-Rabee et al. 2025).
"""

from typing import NamedTuple

import numpy as np

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.inference.hmc.metric import DeviceMetric
from rkhs_langevin.inference.hmc.transition import Controls, Proposal, State, Transition, chosen

ACCURATE = 3.0  # an energy error, up or down, that a well-tuned step on a Gaussian hardly ever reaches
MOST_HALVINGS = 7  # which reach regions a hundred times narrower than the typical one
MAX_RETRY_STEPS = 4096  # bounds the cost of one chain's bad luck


class Retried(NamedTuple):
    """The chains after their retries."""

    state: State
    energy_error: np.ndarray  # of each chain's last trajectory
    halvings: np.ndarray  # of its step
    steps: int  # that the retries took; chains take theirs side by side


class Retries:
    """The retries of one transition, which drew this `noise` and took so many `steps`."""

    def __init__(
        self, transition: Transition, metric: DeviceMetric, controls: Controls, steps: int, noise: Array
    ) -> None:
        self.transition = transition
        self.backend = transition.target.backend
        self.metric = metric
        self.controls = controls
        self.steps = steps
        self.noise = noise
        self.taken = 0

    def run(self, start: State, first: State, first_error: np.ndarray, most_halvings: int) -> Retried:
        """Replace the `first` outcome of the chains whose first trajectory was not accurate."""
        errors = first_error.copy()
        halvings = np.zeros(len(errors), int)
        pending = np.flatnonzero(~is_settled(errors))
        state = chosen(self.backend.put(is_settled(errors)), first, start)
        for level in range(1, most_halvings + 1):
            if not len(pending) or self.steps * 2**level > MAX_RETRY_STEPS:
                break
            index = self.backend.put(pending)
            proposal, errors[pending] = self._propose(_rows(start, index), self.noise[index], pending, level)
            halvings[pending] = level
            settled = is_settled(errors[pending])
            passes = settled & (errors[pending] < self.controls.energy_threshold[pending])
            accepted = self._reversible(proposal, np.flatnonzero(passes), pending, level)
            for array, proposed in zip(state, proposal.state, strict=True):
                array[self.backend.put(pending[accepted])] = proposed[self.backend.put(accepted)]
            pending = pending[~settled]
        return Retried(state, errors, halvings, self.taken)

    def _reversible(self, proposal: Proposal, candidates: np.ndarray, chains: np.ndarray, level: int) -> np.ndarray:
        """The `candidates`, rows of the proposal, from whose ends no coarser trajectory settles."""
        for coarser in reversed(range(level)):  # the likeliest to settle comes first
            if not len(candidates):
                break
            index = self.backend.put(candidates)
            _, errors = self._propose(
                _rows(proposal.state, index), proposal.way_back[index], chains[candidates], coarser
            )
            candidates = candidates[~is_settled(errors)]
        return candidates

    def _propose(self, start: State, noise: Array, chains: np.ndarray, level: int) -> tuple[Proposal, np.ndarray]:
        controls = np.array(self.controls._replace(angle=self.controls.angle / 2**level))[:, chains]
        steps = self.steps * 2**level
        given = self.transition.target.hyperparameters
        proposal = self.transition.propose(
            start, noise, self.metric, given, self.backend.put(controls, exact=True), steps
        )
        self.taken += steps
        return proposal, self.backend.get(proposal.energy_error)[0]


def is_settled(energy_error: np.ndarray) -> np.ndarray:
    """Whether a trajectory was accurate; or left the support, which shorter steps would too."""
    return (np.abs(energy_error) < ACCURATE) | (energy_error == np.inf)


def _rows(state: State, index: Array) -> State:
    return State._make(array[index] for array in state)

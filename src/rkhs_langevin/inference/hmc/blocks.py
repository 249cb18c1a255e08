"""A block of draws: the cold chains after each few moves, with what their transitions said."""

from typing import NamedTuple

import numpy as np

from rkhs_langevin.backends.arrays import Array, namespace
from rkhs_langevin.inference.hmc.ensemble import Ensemble, Record
from rkhs_langevin.inference.hmc.transition import State, acceptance
from rkhs_langevin.inference.hmc.tuning import Tuning

DIVERGENT = 50  # an energy error that no stable trajectory makes; Stan's 1,000 needs longer ones than ours to show


class Block(NamedTuple):
    """Each array is (draws, chains, ...)."""

    state: State
    kinetic_energy: np.ndarray
    angle: np.ndarray  # of the last transition before each draw
    totals: np.ndarray  # over each draw's transitions: (4, draws, chains), in the order of `TOTALS`


TOTALS = ("accepted", "diverged", "left_support", "n_steps")


def draw_block(ensemble: Ensemble, tuning: Tuning, count: int, thin: int, last_step: float) -> Block:
    """`count` draws, `thin` moves apart, with one wait for the device. It stops once `last_step` is reached."""
    if thin <= ensemble.backend.draws_per_wait:
        return _queued(ensemble, tuning, count, thin, last_step)
    # One draw. It queues no more than a move, since memory must not grow with `thin`.
    block = _queued(ensemble, tuning, 1, 1, last_step)
    for _ in range(thin - 1):
        following = _queued(ensemble, tuning, 1, 1, last_step)
        block = following._replace(totals=block.totals + following.totals)
    return block


def _queued(ensemble: Ensemble, tuning: Tuning, count: int, thin: int, last_step: float) -> Block:
    cold = len(ensemble.chains)
    states = []
    records: list[Record] = []
    for _ in range(count):
        for _ in range(thin):
            records += ensemble.queue_move(tuning)
        states.append([_first_rows(array, cold) for array in ensemble.state])
        if ensemble.tally.steps >= last_step:
            break
    first_errors, last_errors, kinetic, angles, steps = zip(*records, strict=True)
    per_draw = thin * tuning.transitions
    lasts = slice(per_draw - 1, None, per_draw)
    on_device = [*zip(*states, strict=True), first_errors, last_errors, kinetic[lasts]]
    v, loss, gradient, first, last, kinetic_energy = ensemble.backend.get(*map(_stacked, on_device))
    ensemble.count_not_finite(first)
    left_support = last == np.inf
    by_transition = np.array([acceptance(first), ~left_support & ~(last < DIVERGENT), left_support, steps])
    totals = by_transition[..., :cold].reshape(len(TOTALS), len(v), per_draw, cold).sum(2)
    return Block(State(v, loss, gradient), kinetic_energy[:, :cold], np.array(angles[lasts])[:, :cold], totals)


def _first_rows(array: Array, count: int) -> Array:
    """A view would keep every rung alive."""
    return array if len(array) == count else namespace(array).asarray(array[:count], copy=True)


def _stacked(arrays: tuple[Array, ...]) -> Array:
    return arrays[0][None] if len(arrays) == 1 else namespace(arrays[0]).stack(arrays)

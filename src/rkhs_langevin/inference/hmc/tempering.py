"""Ladders of inverse temperatures t, from the prior (t = 0) to π (t = 1), and exchanges between their rungs."""

import numpy as np

from rkhs_langevin.backends.arrays import Array, namespace
from rkhs_langevin.inference.hmc.transition import State, acceptance

MAX_RUNGS = 48  # each costs as much as the untempered run
FEWEST_RUNGS = 4  # so that respacing has some to move
RUNG_SPACING = 0.8  # Δt·sd(βL) between neighbours, at which a little over half of the exchanges succeed
RUNGS_PER_STAGE = 0.6  # of cooling, whose stages are closer than exchanges need, since its growth is capped
SLOWEST_GROWTH = 50  # t grows by at least one part in this many, so that cooling ends
LEAST_BARRIER = 1e-3  # between two rungs, so that a pair that never refuses does not merge
NORMAL_IQR = 1.349  # in standard deviations


def next_inverse_temperature(current: float, losses: np.ndarray, stiffest: float) -> float:
    """The next t of a run that cools from the prior, from its chains' βL and the metric's largest curvature."""
    # A bounded loss can look flat from afar. So t grows by half at most, or until the data first rival the prior.
    largest_step = max(current / 2, 1 / (1 + stiffest))
    step = min(RUNG_SPACING / (_spread(losses) + 1e-300), largest_step)
    return min(1.0, current + max(step, current / SLOWEST_GROWTH, 1e-30))


def _spread(values: np.ndarray) -> float:
    """A standard deviation from the quartiles, since βL has heavy tails under the prior."""
    finite = values[np.isfinite(values)]
    if not len(finite):
        return 0.0
    upper, lower = np.percentile(finite, [75, 25])
    return float(upper - lower) / NORMAL_IQR


def first_ladder(cooled_through: np.ndarray) -> np.ndarray:
    """Rungs from the values of t that cooling passed through, coldest first."""
    count = int(np.clip(len(cooled_through) * RUNGS_PER_STAGE, FEWEST_RUNGS, MAX_RUNGS))
    return np.interp(np.linspace(0, 1, count), np.linspace(0, 1, len(cooled_through)), cooled_through)[::-1]


def equalised(ladder: np.ndarray, refusals: np.ndarray) -> np.ndarray:
    """The ladder moved so that each pair of neighbours refuses as often (Syed et al. 2022)."""
    barrier = np.concatenate([[0], np.cumsum(refusals + LEAST_BARRIER)])
    offset = ladder[-2] / 2  # interpolates in log t, and still reaches t = 0
    moved = np.exp(np.interp(np.linspace(0, barrier[-1], len(ladder)), barrier, np.log(ladder + offset))) - offset
    return np.concatenate([[1], moved[1:-1], [0]])


def exchange_thresholds(rungs: int, chains: int, parity: int, rng: np.random.Generator) -> np.ndarray:
    """What the chance of each exchange, (rungs − 1, chains), must exceed.

    Even and odd pairs take turns, so a state keeps its direction along the ladder instead of diffusing.
    """
    thresholds = rng.random((rungs - 1, chains))
    thresholds[1 - parity :: 2] = np.inf
    return thresholds


def exchange(state: State, ladder: Array, thresholds: Array) -> tuple[State, Array]:
    """The state after exchanges between neighbouring rungs, and each pair's refusal rate."""
    xp = namespace(ladder)
    chains = thresholds.shape[1]
    losses = state.loss.reshape(-1, chains)
    chance = acceptance((ladder[:-1] - ladder[1:])[:, None] * (losses[1:] - losses[:-1]))
    jumps = chains * (thresholds < chance).reshape(-1)
    order = xp.arange(len(state.loss), device=ladder.device)
    order[:-chains] += jumps
    order[chains:] -= jumps
    return State._make(array[order] for array in state), 1 - chance.mean(1)

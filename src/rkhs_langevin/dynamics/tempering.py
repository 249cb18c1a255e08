"""Ladders of heats t, from the prior (t = 0) to π (t = 1), and exchanges between their rungs."""

import numpy as np

from rkhs_langevin.backends.primitives import Array, namespace
from rkhs_langevin.dynamics.hamiltonian import Position, acceptance

MAX_RUNGS = 48
RUNG_SPACING = 0.8  # Δt·sd(βL) between neighbours, at which a little over half of the exchanges succeed


def spread(values: np.ndarray) -> float:
    """A standard deviation from the quartiles, since βL has heavy tails under the prior."""
    finite = values[np.isfinite(values)]
    return float(np.subtract(*np.percentile(finite, [75, 25]))) / 1.349 if len(finite) else 0.0


def next_heat(heat: float, losses: np.ndarray, stiffest: float) -> float:
    """The next heat of an annealing run. Growth is capped, as a bounded loss can look flat from afar."""
    step = min(RUNG_SPACING / (spread(losses) + 1e-300), max(heat / 2, 1 / (1 + stiffest)))
    return min(1.0, heat + max(step, heat / 50, 1e-30))


def first_ladder(annealed: np.ndarray) -> np.ndarray:
    """Rungs from the heats that annealing passed through, coldest first."""
    count = int(np.clip(len(annealed) * 0.6, 4, MAX_RUNGS))
    return np.interp(np.linspace(0, 1, count), np.linspace(0, 1, len(annealed)), annealed)[::-1]


def equalised(ladder: np.ndarray, refusals: np.ndarray) -> np.ndarray:
    """The ladder moved so that each pair of neighbours refuses as often (Syed et al. 2022)."""
    barrier = np.concatenate([[0], np.cumsum(refusals + 1e-3)])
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


def exchange(position: Position, ladder: Array, thresholds: Array) -> tuple[Position, Array]:
    """The position after exchanges between neighbouring rungs, and each pair's refusal rate."""
    xp = namespace(ladder)
    chains = thresholds.shape[1]
    losses = position.loss.reshape(-1, chains)
    chance = acceptance((ladder[:-1] - ladder[1:])[:, None] * (losses[1:] - losses[:-1]))
    jumps = chains * (thresholds < chance).reshape(-1)
    order = xp.arange(len(position.loss), device=ladder.device)
    order[:-chains] += jumps
    order[chains:] -= jumps
    return Position._make(array[order] for array in position), 1 - chance.mean(1)

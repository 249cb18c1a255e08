"""Drawing after warm-up: to a fixed number, or until the verdict is good or the budget is spent."""

import math
from collections.abc import Callable

import numpy as np

from rkhs_langevin.inference.callback import Snapshot
from rkhs_langevin.inference.convergence import Thresholds, Verdict
from rkhs_langevin.inference.diagnostics import worst_diagnostics
from rkhs_langevin.inference.hmc.ensemble import Ensemble
from rkhs_langevin.inference.hmc.tuning import Tuning
from rkhs_langevin.limits import usable_memory

MAX_DRAWS = 20_000  # of a run to targets; chains that need more are not mixing
COPIES = 3  # of the draws, that growing and checking them may hold at once
FIRST_CHECK = 16  # draws at least; fewer say little of autocorrelation
TYPICAL_AUTOCORRELATION = 1.5  # the time of a well-tuned run, in moves
# A failed check predicts how many draws are needed. Checks cost time, and the prediction is noisy.
GROWTH_MARGIN = 1.1
LEAST_GROWTH = 1.2
MOST_GROWTH = 3

Progress = Callable[[int, int], None]  # hears the draws made, and the draws wanted


class Draws:
    """The cold chains' draws `x` (chains, draws, modes), with the `loss` and `acceptance` of each."""

    def __init__(self, ensemble: Ensemble, thin: int, thresholds: Thresholds) -> None:
        backend = ensemble.backend
        chains = len(ensemble.chains)
        modes = len(ensemble.target.prior_sd)
        self.ensemble = ensemble
        self.thin = thin
        self.thresholds = thresholds
        self.x = np.empty((chains, 0, modes), backend.dtype)
        self.loss = np.empty((chains, 0))
        self.acceptance = np.empty((chains, 0))
        self.count = 0
        self.next_check = _first_check(thresholds, chains)
        queued_moves = min(backend.draws_per_wait, backend.block_size // (chains * modes))
        self.per_wait = max(1, queued_moves // thin) if ensemble.target.traceable else 1

    def extend(self, tuning: Tuning, wanted: int, progress: Progress, last_step: float = math.inf) -> None:
        """Draw until there are `wanted` draws; or, after the first, until the run has taken `last_step` steps."""
        target = self.ensemble.target
        self._resize(wanted)
        while self.count < wanted and (self.ensemble.tally.steps < last_step or not self.count):
            block = self.ensemble.draw(tuning, min(self.per_wait, wanted - self.count), self.thin, last_step)
            filled = slice(self.count, self.count + len(block.v))
            self.x[:, filled] = block.v.swapaxes(0, 1) * target.prior_sd
            self.loss[:, filled] = block.loss.T / target.beta
            self.acceptance[:, filled] = block.acceptance.T
            self.count = filled.stop
            progress(self.count, wanted)
        self._resize(self.count)

    def extend_until_converged(self, tuning: Tuning, progress: Progress, last_step: float) -> Verdict:
        """Draw and check in turn. The verdict is bad only if the steps, the draws or the memory ran out."""
        chains, _, modes = self.x.shape
        most = min(MAX_DRAWS, usable_memory() // (COPIES * chains * modes * self.x.itemsize))
        while True:
            self.extend(tuning, min(self.next_check, most), progress, last_step)
            verdict = Verdict(worst_diagnostics(self.x), self.thresholds)
            if verdict.converged or self.count < self.next_check:
                return verdict
            self.next_check = _next_check(verdict, self.count)

    def snapshot(self) -> Snapshot:
        """What a checkpoint keeps."""
        x = self.x[:, : self.count]
        return {
            "drawn_x": x,
            "drawn_loss": self.loss[:, : self.count],
            "drawn_acceptance": self.acceptance[:, : self.count],
            "drawn": self.count,
            "next_check": self.next_check,
            "points": x[:, -1:].reshape(-1, x.shape[2]),
        }

    def restore(self, saved: Snapshot) -> None:
        """Continue from a `snapshot`."""
        self.x = saved["drawn_x"]
        self.loss = saved["drawn_loss"]
        self.acceptance = saved["drawn_acceptance"]
        self.count = saved["drawn"]
        self.next_check = max(saved["next_check"], self.count)

    def _resize(self, length: int) -> None:
        self.x = _resized(self.x, self.count, length)
        self.loss = _resized(self.loss, self.count, length)
        self.acceptance = _resized(self.acceptance, self.count, length)


def _resized(array: np.ndarray, filled: int, length: int) -> np.ndarray:
    if array.shape[1] == length:
        return array
    resized = np.empty((len(array), length, *array.shape[2:]), array.dtype)
    resized[:, :filled] = array[:, :filled]
    return resized


def _first_check(thresholds: Thresholds, chains: int) -> int:
    """The draws that well-mixed chains need. R-hat − 1 falls as one over a chain's effective draws."""
    effective = max(thresholds.ess / chains, 1 / (thresholds.rhat - 1))
    return max(FIRST_CHECK, math.ceil(TYPICAL_AUTOCORRELATION * effective))


def _next_check(verdict: Verdict, drawn: int) -> int:
    found = verdict.diagnostics
    wanted = verdict.thresholds
    shortfall = max(wanted.ess / max(found.ess, 1), (found.rhat - 1) / (wanted.rhat - 1))
    return math.ceil(drawn * min(max(GROWTH_MARGIN * shortfall, LEAST_GROWTH), MOST_GROWTH))

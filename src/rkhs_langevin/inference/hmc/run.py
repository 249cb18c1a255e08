"""The course of a run: warm up, draw and check; and if the check shows trouble, start again with more effort."""

import math
from collections.abc import Callable

import numpy as np

from rkhs_langevin.inference.callback import Callback, Snapshot
from rkhs_langevin.inference.convergence import Thresholds, Verdict
from rkhs_langevin.inference.hmc.blocks import draw_block
from rkhs_langevin.inference.hmc.draws import Draws
from rkhs_langevin.inference.hmc.warmups.base import Warmup
from rkhs_langevin.inference.request import Request
from rkhs_langevin.limits import usable_memory

MAX_DRAWS = 20_000  # of a run to targets; chains that need more are not mixing
QUEUED_NUMBERS = 2**18  # that a block of draws may always hold; they stay in cache while they are stored
COPIES = 3  # of the draws, that growing and checking them may hold at once
FIRST_CHECK = 16  # draws at least; fewer say little of autocorrelation
LATEST_FIRST_CHECK = 512  # however high the targets, so that trouble is seen before much is spent
TYPICAL_AUTOCORRELATION = 1.5  # the time of a well-tuned run, in moves
# A failed check predicts how many draws are needed. Checks cost time, and the prediction is noisy.
GROWTH_MARGIN = 1.1
LEAST_GROWTH = 1.2
MOST_GROWTH = 3
# A run of fixed length is checked at counts that do not depend on that length, so that it can be extended.
FIXED_FIRST_CHECK = 64
FIXED_GROWTH = 4
SLOW_MIXING = 0.1  # ESS for each draw, under which a further warm-up is likely to repay its cost
FAULT_CONFIRMATION = 3  # times the first check's draws; before that, two divergences by chance would end a run
LEAST_BUDGET = 5000  # of steps; whoever gives fewer wants a quick answer, and no further warm-up


class Run:
    """Starts from the `first` warm-up. `revive` makes the one that a checkpoint names."""

    def __init__(self, request: Request, first: Warmup, revive: Callable[[str], Warmup], callback: Callback) -> None:
        self.request = request
        self.warmup = first
        self.ensemble = first.ensemble
        self.callback = callback
        self.draws = Draws()
        self.next_check = self._first_check()
        saved = callback.restore()
        if saved:
            self.warmup = revive(saved["warmup"])
            self.warmup.restore(saved)
            self.ensemble.restore(saved)
            self.draws.restore(saved)
            self.next_check = saved["next_check"]
            if request.solves:
                request.solves.restore(saved)

    def finish(self) -> Verdict:
        """Run to the number of draws, or else to the targets or the end of the budget."""
        with np.errstate(all="ignore"):  # proposals that overflow are rejected and counted
            while True:
                self._warm_up()
                verdict, escalation = self._draw_and_check()
                if escalation is None:
                    break
                self.warmup = escalation
                self.draws = Draws()
                self.next_check = self._first_check()
        self.callback.update(self.draws.count, self.draws.count, self._snapshot, final=True)
        return verdict

    def verdict(self) -> Verdict:
        """On the draws so far."""
        has_dynamics = self.ensemble.proposals.follows_gradient and not self.ensemble.target.draws_batches
        diagnostics = self.draws.diagnostics(self.ensemble.target, self.warmup.tuning, has_dynamics)
        return Verdict(diagnostics, self.request.thresholds)

    def _warm_up(self) -> None:
        while True:
            for _ in self.warmup.run():
                self.callback.update(0, self.request.draws or self.next_check, self._snapshot)
            successor = self.warmup.successor()
            if successor is None:
                return
            self.warmup = successor

    def _draw_and_check(self) -> tuple[Verdict, Warmup | None]:
        """The last verdict; and the warm-up to start again with, if there is one to try."""
        request = self.request
        most = request.draws or self._most_draws()
        last_step = math.inf if request.draws else self.warmup.steps + request.max_steps
        while True:
            self._extend(min(self.next_check, most), last_step)
            verdict = self.verdict()
            if self.draws.count < self.next_check:
                return verdict, None
            escalation = self._escalation(verdict)
            if escalation or self.draws.count == most or (verdict.converged and not request.draws):
                return verdict, escalation
            if not request.draws and self._is_beyond_mending(verdict):
                return verdict, None
            growth = FIXED_GROWTH if request.draws else _growth(verdict)
            self.next_check = math.ceil(self.draws.count * growth)

    def _extend(self, wanted: int, last_step: float) -> None:
        """Draw until there are `wanted` draws; or, after the first, until the run has taken `last_step` steps."""
        ensemble = self.ensemble
        tuning = self.warmup.tuning
        thin = self.request.thin
        backend = ensemble.backend
        queued_moves = min(
            backend.draws_per_wait, max(backend.block_size, QUEUED_NUMBERS) // math.prod(ensemble.state.v.shape)
        )
        per_wait = max(1, queued_moves // thin) if ensemble.target.traceable else 1
        while self.draws.count < wanted and (ensemble.tally.steps < last_step or not self.draws.count):
            block = draw_block(ensemble, tuning, min(per_wait, wanted - self.draws.count), thin, last_step)
            self.draws.add(block, ensemble.target, tuning, thin, capacity=self.request.draws or wanted)
            self.callback.update(self.draws.count, self.request.draws or wanted, self._snapshot)

    def _escalation(self, verdict: Verdict) -> Warmup | None:
        if self.request.max_steps < LEAST_BUDGET or not self.warmup.window:
            return None
        is_slow = verdict.diagnostics.ess < SLOW_MIXING * self.draws["loss"].size
        return self.warmup.escalation(is_slow) if is_slow or verdict.faults else None

    def _is_beyond_mending(self, verdict: Verdict) -> bool:
        """Whether more draws are of no use, as when the chains mix well and yet have a fault."""
        is_settled = self.draws.count >= FAULT_CONFIRMATION * self._first_check()
        return bool(verdict.faults) and not verdict.shortfalls and is_settled

    def _first_check(self) -> int:
        if self.request.draws:
            return FIXED_FIRST_CHECK
        return int(np.clip(_draws_if_well_mixed(self.request), FIRST_CHECK, LATEST_FIRST_CHECK))

    def _most_draws(self) -> int:
        draw_bytes = len(self.request.chains) * self.request.problem.n_modes * self.request.backend.dtype.itemsize
        return min(MAX_DRAWS, usable_memory() // (COPIES * draw_bytes))

    def _snapshot(self) -> Snapshot:
        v, loss, _ = self.ensemble.cold()
        points, _ = self.ensemble.target.unwrapped(v, loss)
        parts = {**self.warmup.snapshot(), **self.ensemble.snapshot(), **self.draws.snapshot()}
        if self.request.solves:
            parts |= self.request.solves.snapshot()
        return {**parts, "next_check": self.next_check, "points": points}


def _draws_if_well_mixed(request: Request) -> int:
    """R-hat − 1 falls as one over a chain's effective draws."""
    thresholds: Thresholds = request.thresholds
    effective = max(thresholds.ess / len(request.chains), 1 / (thresholds.rhat - 1))
    return math.ceil(TYPICAL_AUTOCORRELATION * effective)


def _growth(verdict: Verdict) -> float:
    found = verdict.diagnostics
    wanted = verdict.thresholds
    shortfall = max(
        wanted.ess / max(found.ess, 1),
        wanted.tail_ess / max(found.tail_ess or 1, 1),
        (found.rhat - 1) / (wanted.rhat - 1),
    )
    return min(max(GROWTH_MARGIN * shortfall, LEAST_GROWTH), MOST_GROWTH)

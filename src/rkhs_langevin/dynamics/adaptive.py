"""Runs an ensemble through its warm-up, then draws until the targets are met or the budget is spent."""

import math
from dataclasses import dataclass

import numpy as np

from rkhs_langevin.dynamics.ensemble import Ensemble
from rkhs_langevin.dynamics.mixing import Mixing, worst_mixing
from rkhs_langevin.dynamics.warmup import Warmup
from rkhs_langevin.dynamics.watcher import Snapshot, Watcher
from rkhs_langevin.limits import usable_memory

MAX_DRAWS = 20_000


@dataclass(frozen=True)
class Stopping:
    draws: int | None  # a fixed number, or None to run to the targets
    ess: float
    rhat: float
    max_steps: int

    def met(self, mixing: Mixing) -> bool:
        return mixing.ess >= self.ess and mixing.rhat <= self.rhat

    def first_check(self, chains: int) -> int:
        """The draws that well-mixed chains need."""
        return max(16, math.ceil(1.5 * max(self.ess / chains, 1 / (self.rhat - 1))))

    def next_check(self, drawn: int, mixing: Mixing) -> int:
        shortfall = max(self.ess / max(mixing.ess, 1), (mixing.rhat - 1) / (self.rhat - 1))
        return math.ceil(drawn * min(max(1.1 * shortfall, 1.2), 3))


class AdaptiveRun:
    """After `run`, `x` holds the draws (chains, draws, modes), and `loss` and `acceptance` go with them."""

    def __init__(self, ensemble: Ensemble, warmup: Warmup, stopping: Stopping, thin: int, watcher: Watcher) -> None:
        self.ensemble, self.warmup, self.stopping, self.thin, self.watcher = (ensemble, warmup, stopping, thin, watcher)
        chains, modes = len(ensemble.chains), len(ensemble.target.widths)
        self.x = np.empty((chains, 0, modes), ensemble.backend.dtype)
        self.loss, self.acceptance = np.empty((chains, 0)), np.empty((chains, 0))
        self.stage = self.drawn = self.warmup_steps = 0
        self.check_at = stopping.first_check(chains)
        self.most = min(MAX_DRAWS, usable_memory() // (3 * chains * modes * self.x.itemsize))
        backend = ensemble.backend
        self.block = 1  # draws for each wait for the device
        if ensemble.target.model.traceable:
            self.block = max(1, min(backend.draws_per_wait, backend.block_size // (chains * modes)) // thin)

    def run(self) -> Mixing | None:
        """The mixing reached, where the run was to reach targets."""
        if (saved := self.watcher.restore()) and saved["drawn"] <= (self.stopping.draws or math.inf):
            self._restore(saved)
        with np.errstate(all="ignore"):  # proposals that overflow are rejected and counted
            for stage in self.warmup.stages()[self.stage :]:
                stage()
                self.stage, self.warmup_steps = self.stage + 1, self.ensemble.tuning.steps
                self.watcher.update(0, self.stopping.draws or self.check_at, self._snapshot)
            if self.stopping.draws:
                self._draw_until(self.stopping.draws)
            mixing = None if self.stopping.draws else self._draw_to_targets()
        self.watcher.update(self.drawn, self.drawn, self._snapshot, final=True)
        return mixing

    def _draw_to_targets(self) -> Mixing:
        while True:
            self._draw_until(min(self.check_at, self.most), self.stopping.max_steps)
            mixing = worst_mixing(self.x)
            if self.stopping.met(mixing) or self.drawn < self.check_at:
                return mixing
            self.check_at = self.stopping.next_check(self.drawn, mixing)

    def _draw_until(self, count: int, max_steps: float = math.inf) -> None:
        ensemble = self.ensemble
        target = ensemble.target
        last_step = self.warmup_steps + max_steps
        self._resize(count)
        while self.drawn < count and (ensemble.tuning.steps < last_step or not self.drawn):
            draws = ensemble.draw(min(self.block, count - self.drawn), self.thin, last_step)
            filled = slice(self.drawn, self.drawn + len(draws.v))
            self.x[:, filled] = draws.v.swapaxes(0, 1) * target.widths
            self.loss[:, filled] = draws.loss.T / target.beta
            self.acceptance[:, filled] = draws.acceptance.T
            self.drawn = filled.stop
            self.watcher.update(self.drawn, count, self._snapshot)
        self._resize(self.drawn)

    def _resize(self, count: int) -> None:
        for name in ("x", "loss", "acceptance"):
            old = getattr(self, name)
            if old.shape[1] != count:
                new = np.empty((len(old), count, *old.shape[2:]), old.dtype)
                new[:, : self.drawn] = old[:, : self.drawn]
                setattr(self, name, new)

    def _snapshot(self) -> Snapshot:
        kept = {f"drawn_{name}": getattr(self, name)[:, : self.drawn] for name in ("x", "loss", "acceptance")}
        counts = {name: getattr(self, name) for name in ("stage", "drawn", "warmup_steps", "check_at")}
        return {**self.ensemble.snapshot(), **kept, **counts, "annealed": self.warmup.annealed}

    def _restore(self, saved: Snapshot) -> None:
        self.ensemble.restore(saved)
        self.x, self.loss, self.acceptance = saved["drawn_x"], saved["drawn_loss"], saved["drawn_acceptance"]
        self.stage, self.drawn, self.warmup_steps = saved["stage"], saved["drawn"], saved["warmup_steps"]
        self.check_at, self.warmup.annealed = max(saved["check_at"], self.drawn), saved["annealed"]

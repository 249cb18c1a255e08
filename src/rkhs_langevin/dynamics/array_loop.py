"""The fixed-step loop over whole arrays: for torch, and for users' own objectives, losses and schemes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from rkhs_langevin.backends.base import Backend
from rkhs_langevin.backends.noise import Batches, Stream
from rkhs_langevin.backends.primitives import Array, namespace, where
from rkhs_langevin.dynamics.chains import ChainState, Plan, welford
from rkhs_langevin.dynamics.schemes import Scheme, report_of, unchanged
from rkhs_langevin.models.problem import Problem

LONGEST_SEGMENT = 64


class ArrayLoop:
    """Runs segments of steps as pure functions of device arrays, which a GPU replays as one graph."""

    def __init__(self, problem: Problem, plan: Plan, backend: Backend, precision: np.ndarray, limit: float) -> None:
        self.model, self.plan, self.backend, self.limit = problem.model, plan, backend, limit
        self.precision = backend.put(precision)
        self.batches = Batches(plan.seed, plan.chains, plan.gradient.batch_size or 0, self.model.n_rows)
        numbers = len(plan.chains) * max(problem.n_modes, 64) * plan.substeps
        self.length = max(1, min(LONGEST_SEGMENT, backend.block_size // numbers))
        self.segments: dict[tuple[int, bool], Callable[..., Any]] = {}

    def advance(self, state: ChainState, draws: np.ndarray, start: int, stop: int) -> None:
        """The host waits for the device only at the end, to copy back the state and this block of draws."""
        xp = namespace(self.precision)
        current = ChainState._make(self.backend.put(array.copy(), exact=True) for array in state)
        with np.errstate(all="ignore"):  # a diverging chain is reported through `diverged_at`
            current, kept = self.run(current, start, stop)
        for array, result in zip(state, current, strict=True):
            array[...] = self.backend.get(result)
        if kept:
            first = max(start - self.plan.warmup, 0) // self.plan.thin
            draws[:, first : first + len(kept)] = self.backend.get(xp.stack(kept, 1))[..., : draws.shape[2]]

    def run(self, state: ChainState, step: int, stop: int) -> tuple[ChainState, list[Array]]:
        plan, kept = self.plan, []
        period = plan.gradient.svrg_period
        while step < stop:
            if period and step % period == 0:
                self.model.reseed(plan.seed, plan.chains.start, step)
                state = state._replace(anchor=state.x, at_anchor=self.model.grad(state.x))
            ends = [stop, step + self.length, step + period - step % period if period else stop]
            steps = range(step, min(*ends, plan.warmup if step < plan.warmup else stop))
            rows = self.batches.at(step, len(steps))
            segment = self._segment(len(steps), step >= plan.warmup)
            *arrays, reported = segment(self.backend.put(step), self.backend.put(rows), *state)
            if step >= plan.warmup:
                chosen = reported[(plan.warmup - step - 1) % plan.thin :: plan.thin]
                kept.extend(namespace(chosen).asarray(chosen, copy=True))
            state, step = ChainState._make(arrays), steps.stop
        return state, kept

    def _segment(self, length: int, recording: bool) -> Callable[..., Any]:
        if (length, recording) not in self.segments:
            function = partial(self._steps, length, recording)
            ours = self.model.built_in and isinstance(self.plan.scheme, Scheme)
            self.segments[length, recording] = self.backend.replayable(function) if ours else function
        return self.segments[length, recording]

    def _steps(self, length: int, recording: bool, step: Array, rows: Array, *state: Array) -> tuple[Array, ...]:
        plan, d, xp = self.plan, self.precision, namespace(self.precision)
        x, anchor, at_anchor, mean, squares, diverged_at = state
        noise = plan.sigma * self.backend.normal(
            plan.seed, Stream.STEP, plan.chains, step, (length, len(d)), plan.substeps
        )
        path = []
        for i in range(length):
            if self.model.stochastic:
                self.model.reseed(plan.seed, plan.chains.start, int(step) + i)
            batch = rows[i] if plan.gradient.batch_size else None
            gradient = partial(plan.gradient.estimate, self.model, rows=batch, anchor=anchor, at_anchor=at_anchor)
            x = plan.scheme(x, gradient, noise[i], plan.step_size, d)
            path.append(x)
        reported = xp.stack(path)
        stable = ((reported * reported).sum(2) < self.limit).cumprod(0).sum(0)
        diverged_at = where((diverged_at == 0) & (stable < length), step + stable + 1, diverged_at)
        if recording:
            if (report := report_of(plan.scheme)) is not unchanged:
                shape = (length - 1) * plan.substeps + 1, len(d)
                extra = self.backend.normal(plan.seed, Stream.REPORT, plan.chains, (step + 1) * plan.substeps, shape)
                reported = report(reported, plan.sigma * extra[:: plan.substeps], plan.step_size, d)
            counts = xp.arange(1, length + 1, dtype=xp.float64, device=d.device) + (step - plan.warmup)
            for value, share in zip(reported, 1 / counts, strict=True):
                mean, squares = welford(mean, squares, value, share)
        return x, anchor, at_anchor, mean, squares, diverged_at, reported

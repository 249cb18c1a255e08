"""The fixed-step loop over whole arrays: for torch, and for users' own objectives, losses and schemes."""

import math
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from rkhs_langevin.backends.base import Backend
from rkhs_langevin.backends.noise import Stream
from rkhs_langevin.backends.primitives import Array, namespace, where
from rkhs_langevin.dynamics.chains import ChainState, Plan, welford
from rkhs_langevin.dynamics.schemes import Scheme, report_of, unchanged
from rkhs_langevin.models.problem import Problem

LONGEST_SEGMENT = 64  # steps; beyond this, the cost of launching a graph is already hidden
QUEUED_NUMBERS = 2**26  # of draws that wait on the device: a few hundred megabytes


class Randomness(NamedTuple):
    """What a segment draws, with a leading axis of steps."""

    noise: Array  # σξ
    report_noise: Array | None
    rows: Array | None


class ArrayLoop:
    """Runs segments of steps as pure functions of device arrays, which a GPU replays as one graph."""

    def __init__(self, problem: Problem, plan: Plan, backend: Backend, precision: np.ndarray, limit: float) -> None:
        self.model = problem.model
        self.plan = plan
        self.backend = backend
        self.limit = limit
        self.ours = self.model.traceable and isinstance(plan.scheme, Scheme)
        self.length = _segment_length(plan, problem.n_modes, backend.block_size)
        self.first_burst = self.length if self.ours else 1
        self.longest_burst = plan.thin * max(1, QUEUED_NUMBERS // (len(plan.chains) * problem.n_modes))

        # The compiled step takes these as inputs, so it serves any seed, step size and temperature.
        self.precision = backend.put(precision)
        self.step_size = backend.scalar(plan.step_size) if self.ours else plan.step_size
        self.sigma = backend.scalar(plan.sigma)
        self.offsets = [backend.scalar(offset + 1.0, exact=True) for offset in range(self.length)]
        self.normals = backend.normals(plan.seed, plan.chains.start)
        self.batches = backend.batches(plan.seed, plan.chains, plan.gradient.batch_size or 0, self.model.n_rows)
        self.scheme = plan.scheme
        self.gradient = plan.gradient
        self.shape = (len(plan.chains), problem.n_modes)
        self.substeps = plan.substeps

        self.model.prepare(self.precision)
        self.draw_randomness = backend.fused(self._draw_randomness)
        self.step = backend.fused(self._step) if self.ours else self._step
        self.full_gradient = self.model.grad
        if self.ours and plan.gradient.svrg_period:
            self.full_gradient = backend.replayable(backend.fused(self.model.grad))
        self.segments: dict[int, Callable[..., tuple[ChainState, Array]]] = {}

    def burst_end(self, step: int, burst: int) -> int:
        """Where a burst of about `burst` steps ends. Whole segments let a GPU replay the graphs that it has."""
        wanted = step + min(burst, self.longest_burst)
        if not self.ours:
            return wanted
        while step < wanted:
            step = self._segment_end(step)
        return step

    def advance(self, state: ChainState, draws: np.ndarray, start: int, stop: int) -> None:
        """The host waits for the device only at the end, to copy back the state and this block of draws."""
        current = ChainState._make(self.backend.put(array.copy(), exact=True) for array in state)
        with np.errstate(all="ignore"):  # a diverging chain is reported through `diverged_at`
            current, kept = self.run(current, start, stop)
        results = self.backend.get(*current, *kept)
        for array, result in zip(state, results, strict=False):
            array[...] = result
        drawn = max(start - self.plan.warmup, 0) // self.plan.thin
        for block in results[len(state) :]:
            draws[:, drawn : drawn + len(block)] = block.swapaxes(0, 1)[..., : draws.shape[2]]
            drawn += len(block)

    def run(self, state: ChainState, step: int, stop: int) -> tuple[ChainState, list[Array]]:
        """The state at `stop`, and the draws on the way in blocks (draws, chains, modes)."""
        plan = self.plan
        xp = namespace(state.x)
        period = plan.gradient.svrg_period
        kept = []
        while step < stop:
            if period and step % period == 0:
                self.model.reseed(plan.seed, plan.chains.start, step)
                anchor = xp.asarray(state.x, copy=True)  # torch would compile anew for one array in two roles
                state = state._replace(anchor=anchor, at_anchor=self.full_gradient(anchor))
            if step == plan.warmup:
                state = state._replace(mean=xp.zeros_like(state.mean), squares=xp.zeros_like(state.squares))
            end = min(stop, self._segment_end(step))
            recorded = step - plan.warmup
            # One compiled step serves warm-up too. The statistics that it gathers there are dropped above.
            count = self.backend.scalar(max(recorded, 0), exact=True) if recorded >= 0 or self.ours else None
            state, reported = self._segment(end - step)(self.backend.scalar(step), count, state)
            chosen = reported[(-recorded - 1) % plan.thin :: plan.thin]
            if recorded >= 0 and len(chosen):
                kept.append(xp.asarray(chosen, copy=True))
            step = end
        return state, kept

    def _segment_end(self, step: int) -> int:
        """Where a segment that starts at `step` ends: at its full length, the next anchor, or the end of warm-up."""
        end = step + self.length
        if period := self.plan.gradient.svrg_period:
            end = min(end, step - step % period + period)
        if step < self.plan.warmup:
            end = min(end, self.plan.warmup)
        return end

    def _segment(self, length: int) -> Callable[..., tuple[ChainState, Array]]:
        if length not in self.segments:
            function = partial(self._steps, length)
            self.segments[length] = self.backend.replayable(function) if self.ours else function
        return self.segments[length]

    def _steps(self, length: int, step: Array, recorded: Array, state: ChainState) -> tuple[ChainState, Array]:
        """`length` steps from `step` on, when `recorded` steps are in the statistics. Also the reported points."""
        xp = namespace(state.x)
        randomness = self.draw_randomness(step)
        by_step = [[None] * length if array is None else array for array in randomness]
        path, reported = [], []
        for i, (noise, report_noise, rows) in enumerate(islice(zip(*by_step, strict=False), length)):
            if self.model.stochastic:
                self.model.reseed(self.plan.seed, self.plan.chains.start, int(step) + i)
            state, point = self.step(state, noise, report_noise, rows, recorded, self.offsets[i])
            path.append(state.x)
            reported.append(point)
        visited = xp.stack(path)
        stable_steps = (xp.linalg.vector_norm(visited, axis=2) < math.sqrt(self.limit)).cumprod(0).sum(0)
        newly_diverged = (state.diverged_at == 0) & (stable_steps < length)
        state = state._replace(diverged_at=where(newly_diverged, step + stable_steps + 1, state.diverged_at))
        return state, visited if randomness.report_noise is None else xp.stack(reported)

    def _draw_randomness(self, step: Array) -> Randomness:
        """For a segment of full length, even if a shorter one is run, so that one compiled kernel serves all."""
        noise = self.sigma * self.normals.at(Stream.STEP, step, (self.length, *self.shape), self.substeps)
        report_noise = None
        if report_of(self.scheme) is not unchanged:
            fine_steps = (self.length - 1) * self.substeps + 1
            fine_noise = self.normals.at(Stream.REPORT, (step + 1) * self.substeps, (fine_steps, *self.shape))
            report_noise = self.sigma * fine_noise[:: self.substeps]
        rows = self.batches.at(step, self.length) if self.gradient.batch_size else None
        return Randomness(noise, report_noise, rows)

    def _step(
        self, state: ChainState, noise: Array, report_noise: Array, rows: Array, recorded: Array, offset: Array
    ) -> tuple[ChainState, Array]:
        """One step, and the point that it reports. That joins the statistics as number `recorded + offset`."""
        x, anchor, at_anchor, mean, squares, diverged_at = state

        def gradient(point: Array) -> Array:
            return self.gradient.estimate(self.model, point, rows, anchor, at_anchor)

        if not isinstance(self.scheme, Scheme):
            x = namespace(x).asarray(x, copy=True)  # a user's scheme may work in place, and x is also a draw
        x = self.scheme(x, gradient, noise, self.step_size, self.precision)
        reported = x
        if recorded is not None:
            if report_noise is not None:
                reported = report_of(self.scheme)(x, report_noise, self.step_size, self.precision)
            mean, squares = welford(mean, squares, reported, 1 / (recorded + offset))
        return ChainState(x, anchor, at_anchor, mean, squares, diverged_at), reported


def _segment_length(plan: Plan, n_modes: int, block_size: int) -> int:
    """As many steps as have `block_size` random numbers; with SVRG-LD, an even share of a period."""
    normals = max(n_modes, 64) * plan.substeps  # they come in blocks of 64
    numbers = len(plan.chains) * (normals + (plan.gradient.batch_size or 0))
    length = max(1, min(LONGEST_SEGMENT, block_size // numbers))
    if period := plan.gradient.svrg_period:
        return math.ceil(period / math.ceil(period / length))
    return length

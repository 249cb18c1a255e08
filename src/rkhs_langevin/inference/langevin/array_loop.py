"""The fixed-step loop over whole arrays: for torch, and for users' own objectives, losses and schemes.

It is the twin of the compiled loop in `backends.cpu.steps`, and that loop's test oracle.
"""

import math
from collections.abc import Callable
from functools import partial
from itertools import islice, repeat
from typing import NamedTuple, cast

import numpy as np

from rkhs_langevin.backends.arrays import Array, namespace
from rkhs_langevin.backends.base import Backend
from rkhs_langevin.backends.chain_state import ChainState, welford
from rkhs_langevin.backends.noise import NORMALS_PER_BLOCK, Stream
from rkhs_langevin.backends.primitives import where
from rkhs_langevin.inference.langevin.schemes import Scheme, report_of, unchanged
from rkhs_langevin.inference.langevin.settings import LangevinSettings
from rkhs_langevin.models.base import Model

LONGEST_SEGMENT = 64  # steps; beyond this, the cost of launching a graph is already hidden
QUEUED_NUMBERS = 2**26  # of draws that wait on the device: a few hundred megabytes

Segment = Callable[[Array, Array | None, ChainState], tuple[ChainState, Array]]


class Randomness(NamedTuple):
    """What a segment draws, with a leading axis of steps."""

    noise: Array  # σξ
    report_noise: Array | None
    rows: Array | None


class ArrayLoop:
    """Runs segments of steps as pure functions of device arrays.

    If the model and the scheme are `traceable`, the backend may fuse a step, and replay a segment as one graph.
    """

    def __init__(
        self,
        model: Model,
        settings: LangevinSettings,
        backend: Backend,
        precision: np.ndarray,
        limit: float,
        traceable: bool,
    ) -> None:
        self.model = model
        self.settings = settings
        self.backend = backend
        self.limit = limit
        self.traceable = traceable
        self.reseeds = model.stochastic
        self.shape = (len(settings.chains), len(precision))
        self.length = _segment_length(settings, len(precision), backend.block_size)
        self.first_burst = self.length if traceable else 1
        self.longest_burst = settings.thin * max(1, QUEUED_NUMBERS // math.prod(self.shape))

        # A fused step reads these and never the settings, so that it serves any seed, step size and temperature.
        self.precision = backend.put(precision)
        self.step_size = cast(float, backend.scalar(settings.step_size)) if traceable else settings.step_size
        self.sigma = backend.scalar(settings.sigma)
        self.offsets = [backend.scalar(offset + 1.0, exact=True) for offset in range(self.length)]
        self.normals = backend.normals(settings.seed, settings.chains.start)
        self.batches = backend.batches(settings.seed, settings.chains, settings.gradient.batch_size or 0, model.n_rows)
        self.scheme = settings.scheme
        self.gradient = settings.gradient
        self.substeps = settings.substeps

        model.prepare(self.precision)
        self.draw_randomness = backend.fused(self._draw_randomness)
        self.step = backend.fused(self._step) if traceable else self._step
        self.full_gradient = model.grad
        if traceable and settings.gradient.svrg_period:
            self.full_gradient = backend.replayable(backend.fused(model.grad))
        self.segments: dict[int, Segment] = {}

    def burst_end(self, step: int, burst: int) -> int:
        """Where a burst of about `burst` steps ends. Whole segments let a GPU replay the graphs that it has."""
        wanted = step + min(burst, self.longest_burst)
        if not self.traceable:
            return wanted
        while step < wanted:
            step = self._segment_end(step)
        return step

    def advance(self, state: ChainState, draws: np.ndarray, start: int, stop: int) -> None:
        """Take `state` from step `start` to `stop`, in place, and fill in the `draws` on the way.

        The host waits for the device only at the end, to copy both back.
        """
        current = ChainState._make(self.backend.put(array.copy(), exact=True) for array in state)
        with np.errstate(all="ignore"):  # a diverging chain is reported through `diverged_at`
            current, kept = self._run(current, start, stop)
        results = self.backend.get(*current, *kept)
        for array, result in zip(state, results, strict=False):
            array[...] = result
        drawn = self.settings.drawn_after(start)
        for block in results[len(state) :]:
            draws[:, drawn : drawn + len(block)] = block.swapaxes(0, 1)[..., : draws.shape[2]]
            drawn += len(block)

    def _run(self, state: ChainState, step: int, stop: int) -> tuple[ChainState, list[Array]]:
        """The state at `stop`, and the draws on the way in blocks (draws, chains, modes)."""
        settings = self.settings
        xp = namespace(state.x)
        period = settings.gradient.svrg_period
        kept = []
        while step < stop:
            if period and step % period == 0:
                self.model.reseed(settings.seed, settings.chains.start, step)
                anchor = xp.asarray(state.x, copy=True)  # torch would compile anew for one array in two roles
                state = state._replace(anchor=anchor, anchor_gradient=self.full_gradient(anchor))
            if step == settings.warmup:
                state = state._replace(mean=xp.zeros_like(state.mean), squares=xp.zeros_like(state.squares))
            end = min(stop, self._segment_end(step))
            recorded = step - settings.warmup
            count = None
            # One fused step serves warm-up too. The statistics that it gathers there are dropped above.
            if recorded >= 0 or self.traceable:
                count = self.backend.scalar(max(recorded, 0), exact=True)
            state, reported = self._segment(end - step)(self.backend.scalar(step), count, state)
            chosen = reported[(-recorded - 1) % settings.thin :: settings.thin]
            if recorded >= 0 and len(chosen):
                kept.append(xp.asarray(chosen, copy=True))
            step = end
        return state, kept

    def _segment_end(self, step: int) -> int:
        """Where a segment that starts at `step` ends: at its full length, the next anchor, or the end of warm-up."""
        end = step + self.length
        period = self.settings.gradient.svrg_period
        if period:
            end = min(end, step - step % period + period)
        if step < self.settings.warmup:
            end = min(end, self.settings.warmup)
        return end

    def _segment(self, length: int) -> Segment:
        if length not in self.segments:
            function = partial(self._steps, length)
            self.segments[length] = self.backend.replayable(function) if self.traceable else function
        return self.segments[length]

    def _steps(self, length: int, step: Array, recorded: Array | None, state: ChainState) -> tuple[ChainState, Array]:
        """`length` steps from `step` on, when `recorded` steps are in the statistics. Also the reported points."""
        xp = namespace(state.x)
        randomness = self.draw_randomness(step)
        by_step = zip(*(repeat(None) if array is None else array for array in randomness), strict=False)
        visited = []
        reported = []
        for i, (noise, report_noise, rows) in enumerate(islice(by_step, length)):
            if self.reseeds:
                self.model.reseed(self.settings.seed, self.settings.chains.start, int(step) + i)
            state, point = self.step(state, noise, report_noise, rows, recorded, self.offsets[i])
            visited.append(state.x)
            reported.append(point)
        path = xp.stack(visited)
        stable_steps = (xp.linalg.vector_norm(path, axis=2) < math.sqrt(self.limit)).cumprod(0).sum(0)
        newly_diverged = (state.diverged_at == 0) & (stable_steps < length)
        state = state._replace(diverged_at=where(newly_diverged, step + stable_steps + 1, state.diverged_at))
        return state, path if randomness.report_noise is None else xp.stack(reported)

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
        self,
        state: ChainState,
        noise: Array,
        report_noise: Array | None,
        rows: Array | None,
        recorded: Array | None,
        offset: Array,
    ) -> tuple[ChainState, Array]:
        """One step, and the point that it reports. That joins the statistics as number `recorded + offset`."""
        x, anchor, anchor_gradient, mean, squares, diverged_at = state

        def gradient(point: Array) -> Array:
            return self.gradient.estimate(self.model, point, rows, anchor, anchor_gradient)

        if not isinstance(self.scheme, Scheme):
            x = namespace(x).asarray(x, copy=True)  # a user's scheme may work in place, and x is also a draw
        x = self.scheme(x, gradient, noise, self.step_size, self.precision)
        reported = x
        if recorded is not None:
            if report_noise is not None:
                reported = report_of(self.scheme)(x, report_noise, self.step_size, self.precision)
            mean, squares = welford(mean, squares, reported, 1 / (recorded + offset))
        return ChainState(x, anchor, anchor_gradient, mean, squares, diverged_at), reported


def _segment_length(settings: LangevinSettings, n_modes: int, block_size: int) -> int:
    """As many steps as have `block_size` random numbers; with SVRG-LD, an even share of a period."""
    normals = max(n_modes, NORMALS_PER_BLOCK) * settings.substeps
    numbers = len(settings.chains) * (normals + (settings.gradient.batch_size or 0))
    length = max(1, min(LONGEST_SEGMENT, block_size // numbers))
    period = settings.gradient.svrg_period
    if period:
        return math.ceil(period / math.ceil(period / length))
    return length

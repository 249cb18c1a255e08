"""The fixed-step loop for built-in models and schemes on NumPy: no Python between steps."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import types

from rkhs_langevin.backends.compiler import array_type, compile_kernel, subroutine
from rkhs_langevin.backends.kernels import KernelData, copy, dot, signatures
from rkhs_langevin.backends.lanes import LANES, converted, load, store
from rkhs_langevin.backends.noise import Stream, fill_batch, fill_normal
from rkhs_langevin.backends.primitives import Array
from rkhs_langevin.backends.products import GROUP, aligned_copy, aligned_zeros
from rkhs_langevin.backends.threads import in_shares
from rkhs_langevin.dynamics.chains import ChainState, Plan, welford
from rkhs_langevin.dynamics.gradients import variance_reduced
from rkhs_langevin.dynamics.schemes import Scheme, unchanged
from rkhs_langevin.models.problem import Problem


class Settings(NamedTuple):
    eta: float
    sigma: float
    limit: float
    seed: int
    first_chain: int
    warmup: int
    thin: int
    period: int
    substeps: int


class Workspace(NamedTuple):
    """One thread's buffers, with a row for each chain of a group."""

    noise: Array
    point: Array
    gradient: Array
    at_anchor: Array
    scratch: Array
    full_scratch: Array
    rows: Array
    no_rows: Array
    no_values: Array
    uniforms: Array
    taken: Array


@subroutine
def _accumulate(reported: Array, mean: Array, squares: Array, count: int) -> None:
    for k in range(0, len(reported), LANES):
        updated = welford(load(mean, k), load(squares, k), converted(load(reported, k), mean), 1 / count)
        store(mean, k, updated[0])
        store(squares, k, updated[1])


@cache
def _loop(scheme: Scheme, dtype: np.dtype) -> Any:
    update, probe, report = scheme.update, scheme.probe, scheme.report
    probes, reports = probe is not unchanged, report is not unchanged

    def advance(
        model: Any, data: KernelData, full_model: Any, full_data: KernelData, loss: Any, d: Array,
        state: ChainState, draws: Array, space: Workspace, s: Settings, start: int, stop: int,
    ) -> None:  # fmt: skip
        modes = len(d)
        for first in range(0, len(state.x), len(space.noise)):
            last = min(first + len(space.noise), len(state.x))
            x, anchor, full = state.x[first:last], state.anchor[first:last], state.at_anchor[first:last]
            point, g = space.point[: len(x)] if probes else x, space.gradient[: len(x)]
            for step in range(start, stop):
                for c in range(len(x)):
                    chain, noise = s.first_chain + first + c, space.noise[c]
                    if space.rows.shape[1]:
                        fill_batch(space.rows[c], s.seed, chain, step, space.uniforms, space.taken)
                    if probes:
                        fill_normal(noise, s.seed, Stream.STEP.value, chain, step, s.substeps)
                        for k in range(0, modes, LANES):
                            store(point[c], k, probe(load(x[c], k), s.sigma * load(noise, k), s.eta, load(d, k)))
                if s.period and step % s.period == 0:
                    copy(x, anchor)
                    full_model(loss, full_data, anchor, space.no_rows, full, space.no_values, space.full_scratch)
                model(loss, data, point, space.rows, g, space.no_values, space.scratch)
                if s.period:
                    model(loss, data, anchor, space.rows, space.at_anchor, space.no_values, space.scratch)
                    for k in range(0, g.size, LANES):
                        store(g, k, variance_reduced(load(g, k), load(space.at_anchor, k), load(full, k)))
                kept = step + 1 - s.warmup
                for c in range(len(x)):
                    chain, noise, now = s.first_chain + first + c, space.noise[c if probes else 0], x[c]
                    if not probes:
                        fill_normal(noise, s.seed, Stream.STEP.value, chain, step, s.substeps)
                    for k in range(0, modes, LANES):
                        store(now, k, update(load(now, k), load(g[c], k), s.sigma * load(noise, k), s.eta, load(d, k)))
                    if not dot(now, now) < s.limit and not state.diverged_at[first + c]:
                        state.diverged_at[first + c] = step + 1
                    if kept <= 0:
                        continue
                    if reports:
                        fill_normal(noise, s.seed, Stream.REPORT.value, chain, (step + 1) * s.substeps, 1)
                        for k in range(0, modes, LANES):
                            store(noise, k, report(load(now, k), s.sigma * load(noise, k), s.eta, load(d, k)))
                        now = noise
                    _accumulate(now, state.mean[first + c], state.squares[first + c], kept)
                    if kept % s.thin == 0:
                        copy(now, draws[first + c, kept // s.thin - 1])

    loss, data, model = signatures(dtype)
    matrix, rows, doubles = array_type(dtype, 2), array_type(np.int32, 2), array_type(float, 1)
    state = types.NamedTuple([matrix] * 3 + [array_type(float, 2)] * 2 + [array_type(np.int64, 1)], ChainState)
    space = types.NamedTuple([matrix] * 6 + [rows, rows, doubles, doubles, array_type(bool, 1)], Workspace)
    settings = types.NamedTuple([types.float64] * 3 + [types.int64] * 6, Settings)
    arguments = (model, data, model, data, loss, array_type(dtype, 1), state, array_type(dtype, 3), space, settings)
    return compile_kernel(advance, types.none(*arguments, types.int64, types.int64))


class CompiledLoop:
    def __init__(self, problem: Problem, plan: Plan, dtype: np.dtype, precision: np.ndarray, limit: float) -> None:
        assert isinstance(plan.scheme, Scheme)
        self.plan, self.precision, self.n_rows = plan, aligned_copy(precision), problem.model.n_rows
        self.loop = _loop(plan.scheme, dtype)
        kernel = problem.model.kernel(dtype, plan.gradient.batch_size, len(plan.chains))
        assert kernel is not None
        self.kernel = kernel
        self.full: Any = (
            problem.model.kernel(dtype, None, len(plan.chains)) if plan.gradient.svrg_period else self.kernel
        )
        counts = plan.seed, 0, plan.warmup, plan.thin, plan.gradient.svrg_period or 0, plan.substeps
        self.settings = Settings(plan.step_size, plan.sigma, limit, *counts)
        self.work = self.kernel.work + 100 * len(precision) * plan.substeps + 4000
        self.spaces: dict[tuple[int, int], Workspace] = {}
        self.first_burst = max(1, int(2e9 / (self.work * len(plan.chains))))  # a fraction of a second

    def burst_end(self, step: int, burst: int) -> int:
        return step + burst

    def advance(self, state: ChainState, draws: np.ndarray, start: int, stop: int) -> None:
        def run(share: slice) -> None:
            if (key := (share.start, share.stop)) not in self.spaces:
                self.spaces[key] = self._workspace(share.stop - share.start)
            models = (self.kernel.function, self.kernel.data, self.full.function, self.full.data, self.kernel.loss)
            settings = self.settings._replace(first_chain=self.plan.chains.start + share.start)
            # A private copy, or threads would contend for the cache lines where their chains meet.
            part = ChainState._make(aligned_copy(array[share]) for array in state)
            self.loop(*models, self.precision, part, draws[share], self.spaces[key], settings, start, stop)
            for array, advanced in zip(state, part, strict=True):
                array[share] = advanced

        in_shares(run, len(state.x), self.work * len(state.x) * (stop - start))

    def _workspace(self, chains: int) -> Workspace:
        """Chains advance in groups: large where they share a pass over the features, else small, to stay in cache."""
        dtype, modes, batch = self.precision.dtype, len(self.precision), self.plan.gradient.batch_size or 0
        group = min(
            chains, GROUP if self.full.data.offsets.size and not self.full.data.matrix.size else max(1, 8192 // modes)
        )
        shapes = [(group, modes)] * 4 + [self.kernel.scratch_shape, self.full.scratch_shape]
        rows = np.zeros((group, batch), np.int32), np.zeros((group, 0), np.int32)
        drawing = np.zeros(0), np.zeros(batch), np.zeros(self.n_rows if batch else 0, bool)
        return Workspace._make([*(aligned_zeros(shape, dtype) for shape in shapes), *rows, *drawing])

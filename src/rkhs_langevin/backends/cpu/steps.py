"""The compiled loop of the fixed-step schemes: no Python between steps. It is handed the scheme's formulas.

Its array twin, `inference.langevin.array_loop`, is its test oracle and the torch path.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numba import types
from numba.core.dispatcher import Dispatcher
from numba.core.typing import Signature

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.backends.chain_state import ChainState, welford
from rkhs_langevin.backends.cpu.compiler import array_type, compile_kernel, inlined_closure, subroutine
from rkhs_langevin.backends.cpu.interface import Formula, GradientKernel, KernelData, LossKernel, kernel_types
from rkhs_langevin.backends.cpu.lanes import LANES, converted, load, store
from rkhs_langevin.backends.cpu.noise import fill_batch, fill_normal
from rkhs_langevin.backends.cpu.vectors import copy, dot
from rkhs_langevin.backends.noise import Stream


class StepFormulas(NamedTuple):
    """The mathematics of a step, as in `inference.langevin.schemes` and `gradients`."""

    update: Formula
    probe: Formula
    report: Formula
    variance_reduced: Formula
    probes: bool  # whether the gradient is taken elsewhere than at x
    reports: bool  # whether a draw differs from x


class StepNumbers(NamedTuple):
    """The numbers that hold for a whole run."""

    eta: float
    sigma: float
    limit: float  # of ‖x‖², past which a chain has diverged
    seed: int
    first_chain: int
    warmup: int
    thin: int
    period: int  # of SVRG-LD, or 0
    substeps: int


class Workspace(NamedTuple):
    """One thread's buffers. Chains advance in groups, and the first five have a row for each chain of a group."""

    noise: Array
    point: Array  # where the gradient is taken
    gradient: Array
    anchor_gradient: Array  # over the batch
    rows: Array
    scratch: Array
    full_scratch: Array
    no_rows: Array  # empty, which asks a kernel for the full gradient
    no_values: Array  # empty, which spares a kernel the loss's value
    uniforms: Array
    taken: Array


@cache
def compile_steps(formulas: StepFormulas, dtype: np.dtype) -> Dispatcher:
    """The loop that takes `state` from step `start` to `stop`, and fills in the `draws` on the way."""
    begin_step = _begin_step(formulas)
    end_step = _end_step(formulas)
    variance_reduced = formulas.variance_reduced
    probes = formulas.probes

    def advance(
        batch_kernel: GradientKernel,
        batch_data: KernelData,
        full_kernel: GradientKernel,
        full_data: KernelData,
        loss: LossKernel,
        d: Array,
        state: ChainState,
        draws: Array,
        space: Workspace,
        numbers: StepNumbers,
        start: int,
        stop: int,
    ) -> None:
        for first in range(0, len(state.x), len(space.noise)):
            last = min(first + len(space.noise), len(state.x))
            x = state.x[first:last]
            anchor = state.anchor[first:last]
            full = state.anchor_gradient[first:last]
            point = space.point[: len(x)] if probes else x
            g = space.gradient[: len(x)]
            for step in range(start, stop):
                for member in range(len(x)):
                    begin_step(x, d, space, numbers, first, member, step)
                if numbers.period and step % numbers.period == 0:
                    copy(x, anchor)
                    full_kernel(loss, full_data, anchor, space.no_rows, full, space.no_values, space.full_scratch)
                batch_kernel(loss, batch_data, point, space.rows, g, space.no_values, space.scratch)
                if numbers.period:
                    at_anchor = space.anchor_gradient
                    batch_kernel(loss, batch_data, anchor, space.rows, at_anchor, space.no_values, space.scratch)
                    for k in range(0, g.size, LANES):
                        store(g, k, variance_reduced(load(g, k), load(at_anchor, k), load(full, k)))
                for member in range(len(x)):
                    end_step(state, draws, d, space, numbers, first, member, step)

    return compile_kernel(advance, _signature(dtype))


def _begin_step(formulas: StepFormulas) -> Callable[..., None]:
    probe = formulas.probe
    probes = formulas.probes

    @inlined_closure
    def begin_step(
        x: Array, d: Array, space: Workspace, numbers: StepNumbers, first: int, member: int, step: int
    ) -> None:
        """Draw one chain's batch, and find the point at which its gradient is taken."""
        chain = numbers.first_chain + first + member
        if space.rows.shape[1]:
            fill_batch(space.rows[member], numbers.seed, chain, step, space.uniforms, space.taken)
        if probes:
            noise = space.noise[member]
            fill_normal(noise, numbers.seed, Stream.STEP.value, chain, step, numbers.substeps)
            for k in range(0, len(d), LANES):
                probed = probe(load(x[member], k), numbers.sigma * load(noise, k), numbers.eta, load(d, k))
                store(space.point[member], k, probed)

    return begin_step


def _end_step(formulas: StepFormulas) -> Callable[..., None]:
    update = formulas.update
    report = formulas.report
    probes = formulas.probes
    reports = formulas.reports

    @inlined_closure
    def end_step(
        state: ChainState,
        draws: Array,
        d: Array,
        space: Workspace,
        numbers: StepNumbers,
        first: int,
        member: int,
        step: int,
    ) -> None:
        """Move one chain by its gradient and noise, and record where it went."""
        row = first + member
        chain = numbers.first_chain + row
        x = state.x[row]
        g = space.gradient[member]
        noise = space.noise[member if probes else 0]  # chains share one buffer where they can, to stay in cache
        if not probes:
            fill_normal(noise, numbers.seed, Stream.STEP.value, chain, step, numbers.substeps)
        for k in range(0, len(d), LANES):
            store(x, k, update(load(x, k), load(g, k), numbers.sigma * load(noise, k), numbers.eta, load(d, k)))
        if not dot(x, x) < numbers.limit and not state.diverged_at[row]:
            state.diverged_at[row] = step + 1
        recorded = step + 1 - numbers.warmup
        if recorded <= 0:
            return
        reported = x
        if reports:
            fill_normal(noise, numbers.seed, Stream.REPORT.value, chain, (step + 1) * numbers.substeps, 1)
            for k in range(0, len(d), LANES):
                store(noise, k, report(load(x, k), numbers.sigma * load(noise, k), numbers.eta, load(d, k)))
            reported = noise
        _accumulate(reported, state.mean[row], state.squares[row], recorded)
        if recorded % numbers.thin == 0:
            copy(reported, draws[row, recorded // numbers.thin - 1])

    return end_step


@subroutine
def _accumulate(reported: Array, mean: Array, squares: Array, count: int) -> None:
    for k in range(0, len(reported), LANES):
        value = converted(load(reported, k), mean)
        new_mean, new_squares = welford(load(mean, k), load(squares, k), value, 1 / count)
        store(mean, k, new_mean)
        store(squares, k, new_squares)


def _signature(dtype: np.dtype) -> Signature:
    kernels = kernel_types(dtype)
    matrix = array_type(dtype, 2)
    rows = array_type(np.int32, 2)
    doubles = array_type(float, 1)
    statistics = array_type(float, 2)
    state = [matrix, matrix, matrix, statistics, statistics, array_type(np.int64, 1)]
    space = [matrix, matrix, matrix, matrix, rows, matrix, matrix, rows, doubles, doubles, array_type(bool, 1)]
    return types.none(
        kernels.gradient,
        kernels.data,
        kernels.gradient,
        kernels.data,
        kernels.loss,
        array_type(dtype, 1),
        types.NamedTuple(state, ChainState),
        array_type(dtype, 3),
        types.NamedTuple(space, Workspace),
        types.NamedTuple([types.float64] * 3 + [types.int64] * 6, StepNumbers),
        types.int64,
        types.int64,
    )

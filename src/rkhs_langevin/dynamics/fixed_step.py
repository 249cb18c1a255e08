"""Runs fixed-step chains in short bursts, so that progress, checkpoints and Ctrl-C get their turn."""

import time
from dataclasses import dataclass

import numpy as np

from rkhs_langevin.backends.base import Backend, NumpyBackend
from rkhs_langevin.dynamics.array_loop import ArrayLoop
from rkhs_langevin.dynamics.chains import ChainState, Plan
from rkhs_langevin.dynamics.compiled_loop import CompiledLoop
from rkhs_langevin.dynamics.schemes import SCHEMES
from rkhs_langevin.dynamics.watcher import Snapshot, Watcher
from rkhs_langevin.errors import DivergenceError, InputError
from rkhs_langevin.models.problem import Problem

BURST_SECONDS = 0.25


@dataclass
class FixedStepRun:
    draws: np.ndarray  # (chains, draws, kept modes)
    mean: np.ndarray  # (chains, modes), over every step after warm-up
    variance: np.ndarray
    trace_steps: list[int]
    trace: np.ndarray  # (chains, len(trace_steps), modes)


def trace_steps(total: int) -> list[int]:
    """Step 0, then steps a factor √2 apart. A longer run's steps extend a shorter one's."""
    return sorted(step for step in {0, *(round(2 ** (k / 2)) for k in range(90))} if step <= total)


def escape_radius(problem: Problem, start: np.ndarray, beta: float) -> float:
    """A value of ‖x‖² that no stable chain reaches, being 10⁸ times what its energy pays for."""
    ceiling = 1e36  # still finite in float32
    if not (weakest := problem.precision.min()) > 0:
        return ceiling
    with np.errstate(all="ignore"):
        sampled = np.linspace(0, problem.model.n_rows - 1, 64).astype(np.int32)[None]
        rows = sampled if problem.model.n_rows > 4096 else None
        energy = abs(problem.model.value_and_grad(start[:1], rows)[0][0]) + 1 + problem.n_modes / beta
        return float(np.fmin(ceiling, 1e8 * ((start.astype(float) ** 2).sum(1).max() + energy / weakest)))


def run_fixed_step(
    problem: Problem,
    plan: Plan,
    backend: Backend,
    start: np.ndarray,
    *,
    kept_modes: int | None = None,
    trace: bool = False,
    watcher: Watcher | None = None,
) -> FixedStepRun:
    watcher = watcher or Watcher()
    state = ChainState.at(start, backend.dtype, with_anchor=bool(plan.gradient.svrg_period))
    loop = _make_loop(problem, plan, backend, escape_radius(problem, state.x, plan.beta))
    draws = np.zeros((len(start), plan.draws, kept_modes or problem.n_modes), backend.dtype)
    stops = trace_steps(plan.steps) if trace else []
    visited = np.zeros((len(start), len(stops), problem.n_modes), backend.dtype)
    step = 0

    def snapshot() -> Snapshot:
        drawn = max(step - plan.warmup, 0) // plan.thin
        return {**state._asdict(), "step": step, "draws": draws[:, :drawn], "trace": visited}

    if (saved := watcher.restore()) and saved["step"] <= plan.steps:
        step = int(saved["step"])
        for name, array in snapshot().items():
            if name != "step":
                _overlay(array, saved[name])

    burst = loop.first_burst
    while True:
        if step in stops:
            visited[:, stops.index(step)] = state.x
        watcher.update(step, plan.steps, snapshot, final=step == plan.steps)
        if step == plan.steps:
            break
        stop = min(loop.burst_end(step, burst), plan.steps, *(later for later in stops if later > step))
        began = time.perf_counter()
        loop.advance(state, draws, step, stop)
        _raise_if_diverged(state, plan)
        rate = (stop - step) / (time.perf_counter() - began + 1e-9)
        step = stop
        burst = max(1, int(min(rate * BURST_SECONDS, 8 * burst)))
    return FixedStepRun(draws, state.mean, state.squares / (plan.draws * plan.thin), stops, visited)


def _overlay(array: np.ndarray, saved: np.ndarray) -> None:
    shared = tuple(slice(min(lengths)) for lengths in zip(array.shape, saved.shape, strict=True))
    array[shared] = saved[shared]


def _make_loop(problem: Problem, plan: Plan, backend: Backend, limit: float) -> ArrayLoop | CompiledLoop:
    if problem.precision.max() * max(plan.step_size, 1) > np.finfo(backend.dtype).max:
        raise InputError(
            f"the smallest eigenvalues are beyond the range of {backend.dtype}: use float64 or fewer modes"
        )
    precision = problem.precision.astype(backend.dtype)
    if isinstance(backend, NumpyBackend) and problem.model.built_in and plan.scheme in SCHEMES.values():
        return CompiledLoop(problem, plan, backend.dtype, precision, limit)
    return ArrayLoop(problem, plan, backend, precision, limit)


def _raise_if_diverged(state: ChainState, plan: Plan) -> None:
    if (lost := np.flatnonzero(state.diverged_at)).size:
        first = lost[state.diverged_at[lost].argmin()]
        step, chain = int(state.diverged_at[first]), plan.chains[first]
        raise DivergenceError(f"chain {chain} diverged at step {step} with step_size={plan.step_size:g}", step, chain)

"""Runs fixed-step chains in short bursts, so that progress, checkpoints and Ctrl-C get their turn."""

import time
from dataclasses import dataclass

import numpy as np

from rkhs_langevin.backends.base import Backend
from rkhs_langevin.backends.chain_state import ChainState
from rkhs_langevin.backends.cpu.backend import NumpyBackend
from rkhs_langevin.errors import DivergenceError, InputError
from rkhs_langevin.inference.callback import Callback, Snapshot
from rkhs_langevin.inference.langevin.array_loop import ArrayLoop
from rkhs_langevin.inference.langevin.compiled_loop import CompiledLoop
from rkhs_langevin.inference.langevin.schemes import Scheme
from rkhs_langevin.inference.langevin.settings import LangevinSettings
from rkhs_langevin.models.problem import Problem

BURST_SECONDS = 0.25  # Ctrl-C feels prompt, and the pause between bursts costs nothing
BURST_GROWTH = 8  # at most, since a very short burst is timed badly
TRACE_POINTS = 90  # reach past the most steps that a run may take
ESCAPE_FACTOR = 1e8  # times the ‖x‖² that a chain's energy pays for; an unstable one passes it in a few more steps
LARGEST_ESCAPE = 1e36  # still finite in float32
MANY_ROWS = 4096  # beyond this, the energy at the start is estimated from a few rows
FEW_ROWS = 64


@dataclass
class FixedStepRun:
    """What the chains gave."""

    draws: np.ndarray  # (chains, draws, kept modes)
    mean: np.ndarray  # (chains, modes), over every step after warm-up
    variance: np.ndarray
    trace_steps: list[int]
    trace: np.ndarray  # (chains, len(trace_steps), modes)


def run_fixed_step(
    problem: Problem,
    settings: LangevinSettings,
    backend: Backend,
    start: np.ndarray,
    *,
    kept_modes: int | None = None,
    trace: bool = False,
    callback: Callback | None = None,
) -> FixedStepRun:
    """Run chains from `start` (chains, modes). Draws hold only the first `kept_modes`, if that is given."""
    callback = callback or Callback()
    state = ChainState.at(start, backend.dtype, with_anchor=bool(settings.gradient.svrg_period))
    loop = _choose_loop(problem, settings, backend, _escape_radius(problem, state.x, settings.beta))
    draws = np.zeros((len(start), settings.draws, kept_modes or problem.n_modes), backend.dtype)
    stops = trace_steps(settings.steps) if trace else []
    visited = np.zeros((len(start), len(stops), problem.n_modes), backend.dtype)
    arrays = {**state._asdict(), "draws": draws, "trace": visited}
    step = 0

    def snapshot() -> Snapshot:
        return {**arrays, "draws": draws[:, : settings.drawn_after(step)], "step": step, "points": state.x}

    saved = callback.restore()
    if saved and saved["step"] <= settings.steps:
        step = int(saved["step"])
        for name, array in arrays.items():
            _overlay(array, saved[name])

    burst = loop.first_burst
    while True:
        if step in stops:
            visited[:, stops.index(step)] = state.x
        callback.update(step, settings.steps, snapshot, final=step == settings.steps)
        if step == settings.steps:
            break
        stop = min(loop.burst_end(step, burst), settings.steps, *(later for later in stops if later > step))
        began = time.perf_counter()
        loop.advance(state, draws, step, stop)
        _raise_if_diverged(state, settings)
        rate = (stop - step) / (time.perf_counter() - began + 1e-9)
        step = stop
        burst = max(1, int(min(rate * BURST_SECONDS, BURST_GROWTH * burst)))
    return FixedStepRun(draws, state.mean, state.squares / (settings.draws * settings.thin), stops, visited)


def trace_steps(total: int) -> list[int]:
    """Step 0, then steps a factor √2 apart. A longer run's steps extend a shorter one's."""
    steps = {0, *(round(2 ** (k / 2)) for k in range(TRACE_POINTS))}
    return sorted(step for step in steps if step <= total)


def _choose_loop(
    problem: Problem, settings: LangevinSettings, backend: Backend, limit: float
) -> ArrayLoop | CompiledLoop:
    """All that depends on whose code the model and the scheme are is decided here."""
    if problem.precision.max() * max(settings.step_size, 1) > np.finfo(backend.dtype).max:
        raise InputError(
            f"the smallest eigenvalues are beyond the range of {backend.dtype}: use float64 or fewer modes"
        )
    model = problem.model
    scheme = settings.scheme
    precision = problem.precision.astype(backend.dtype)
    if not isinstance(scheme, Scheme):
        return ArrayLoop(model, settings, backend, precision, limit, traceable=False)
    twin = model.compiled_twin()
    if twin and isinstance(backend, NumpyBackend):
        return CompiledLoop(twin, scheme, settings, precision, limit)
    return ArrayLoop(model, settings, backend, precision, limit, traceable=model.built_in)


def _escape_radius(problem: Problem, start: np.ndarray, beta: float) -> float:
    """A value of ‖x‖² that no stable chain reaches."""
    weakest = problem.precision.min()
    if not weakest > 0:
        return LARGEST_ESCAPE
    n_rows = problem.model.n_rows
    rows = np.linspace(0, n_rows - 1, FEW_ROWS).astype(np.int32)[None] if n_rows > MANY_ROWS else None
    with np.errstate(all="ignore"):
        loss, _ = problem.model.value_and_grad(start[:1], rows)
        energy = abs(loss[0]) + 1 + problem.n_modes / beta
        reachable = (start.astype(float) ** 2).sum(1).max() + energy / weakest
        return float(np.fmin(LARGEST_ESCAPE, ESCAPE_FACTOR * reachable))


def _overlay(array: np.ndarray, saved: np.ndarray) -> None:
    """Copy what both hold: a checkpoint may be of a longer or a shorter run."""
    shared = tuple(slice(min(lengths)) for lengths in zip(array.shape, saved.shape, strict=True))
    array[shared] = saved[shared]


def _raise_if_diverged(state: ChainState, settings: LangevinSettings) -> None:
    diverged = np.flatnonzero(state.diverged_at)
    if diverged.size:
        first = diverged[state.diverged_at[diverged].argmin()]
        step = int(state.diverged_at[first])
        chain = settings.chains[first]
        message = f"chain {chain} diverged at step {step} with step_size={settings.step_size:g}"
        raise DivergenceError(message, step, chain)

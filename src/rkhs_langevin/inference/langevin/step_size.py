"""The default step of the fixed-step schemes: a quarter of the largest stable one, which is 2/M."""

from dataclasses import replace

import numpy as np

from rkhs_langevin.backends.cpu.backend import NumpyBackend
from rkhs_langevin.backends.cpu.noise import Batches
from rkhs_langevin.errors import DivergenceError, InputError
from rkhs_langevin.inference.langevin.chains import run_fixed_step
from rkhs_langevin.inference.langevin.schemes import Scheme
from rkhs_langevin.inference.langevin.settings import LangevinSettings
from rkhs_langevin.models.problem import Problem

DIFFERENCE_STEP = 1e-5  # relative: near the cube root of float64's precision
# A pilot costs a fraction of a default run, of 12 chains and 2,000 steps.
PILOT_CHAINS = 8
PILOT_STEPS = 512
PILOT_MARGIN = 2.0  # the run may meet more curvature than the pilot did
CLOSE_ENOUGH = 0.9  # a pilot that allows this share of its own step is not repeated
MOST_SHRINKAGE = 4  # between pilots: one that overshot meets curvature that a stable run never will
MOST_PILOTS = 40  # by then the step has shrunk by up to 10²⁴
POWER_ITERATIONS = 12  # the margin covers what they leave


def stable_step(problem: Problem, settings: LangevinSettings, start: np.ndarray) -> float:
    """1/2M for the batch's smoothness M; where the model has no finite M, from pilot runs."""
    smoothness = problem.model.smoothness()
    if smoothness:
        return _step_for(smoothness.of_batch(problem.model.n_rows, settings.gradient.batch_size), problem, settings)
    # The first chains, whichever chains this job runs, so that all jobs of a split run agree on the step.
    pilot = replace(settings, chains=range(PILOT_CHAINS), warmup=PILOT_STEPS - 1, draws=1, thin=1, substeps=1)
    start = np.resize(start, (PILOT_CHAINS, problem.n_modes))
    step = _step_allowed_at(start, problem, pilot)
    for _ in range(MOST_PILOTS):
        try:
            run = run_fixed_step(problem, replace(pilot, step_size=step), NumpyBackend(), start, trace=True)
            allowed = _step_allowed_at(run.trace.reshape(-1, problem.n_modes), problem, pilot)
        except DivergenceError:
            allowed = 0.0
        if allowed >= CLOSE_ENOUGH * step:
            return min(step, allowed)
        step = max(allowed, step / MOST_SHRINKAGE)
    raise InputError("no stable step was found: the objective or its gradient is not finite near the start")


def _step_allowed_at(points: np.ndarray, problem: Problem, settings: LangevinSettings) -> float:
    return _step_for(PILOT_MARGIN * _steepest_curvature(points, problem, settings), problem, settings)


def _step_for(smoothness: float, problem: Problem, settings: LangevinSettings) -> float:
    if isinstance(settings.scheme, Scheme) and not settings.scheme.implicit:
        stiffness = smoothness + problem.precision.max()
    else:
        stiffness = max(smoothness, problem.precision.min())
    return float(0.5 / stiffness) if stiffness > 0 else 1.0


def _steepest_curvature(points: np.ndarray, problem: Problem, settings: LangevinSettings) -> float:
    """The largest Hessian norm at `points`, each with a batch of its own, by power iteration."""
    model = problem.model
    batch_size = settings.gradient.batch_size
    rows = None
    if batch_size:
        rows = Batches(settings.seed, range(len(points)), batch_size, model.n_rows).at(0)[0]
    model.reseed(settings.seed, 0, 0)
    direction = np.random.default_rng(settings.seed).standard_normal(points.shape)
    h = DIFFERENCE_STEP * (1 + np.linalg.norm(points, axis=1, keepdims=True))
    with np.errstate(all="ignore"):
        base = model.grad(points, rows)
        for _ in range(POWER_ITERATIONS):
            direction /= np.linalg.norm(direction, axis=1, keepdims=True) + 1e-300
            direction = (model.grad(points + h * direction, rows) - base) / h
        return float(np.nan_to_num(np.linalg.norm(direction, axis=1), nan=1e300).max())

"""The default step of the fixed-step schemes: a quarter of the largest stable one."""

from dataclasses import replace

import numpy as np

from rkhs_langevin.backends.base import NumpyBackend
from rkhs_langevin.backends.noise import Batches
from rkhs_langevin.dynamics.chains import Plan
from rkhs_langevin.dynamics.fixed_step import run_fixed_step
from rkhs_langevin.dynamics.schemes import Scheme
from rkhs_langevin.errors import DivergenceError, InputError
from rkhs_langevin.models.problem import Problem

PILOT_CHAINS, PILOT_STEPS = 8, 512
PILOT_MARGIN = 2.0  # the run may meet more curvature than the pilot did


def stable_step(problem: Problem, plan: Plan, start: np.ndarray) -> float:
    """1/2M for the batch's smoothness M; where the model has no finite M, from a pilot run."""
    if smoothness := problem.model.smoothness():
        return _step_for(smoothness.of_batch(problem.model.n_rows, plan.gradient.batch_size), problem, plan)
    # Chains 0 to 7, whichever chains this job runs, so that all jobs of a split run agree on the step.
    pilot = replace(plan, chains=range(PILOT_CHAINS), warmup=PILOT_STEPS - 1, draws=1, thin=1, substeps=1)
    start = np.resize(start, (PILOT_CHAINS, problem.n_modes))
    step = _step_for(PILOT_MARGIN * steepest_curvature(problem, start, pilot), problem, plan)
    for _ in range(40):
        try:
            path = run_fixed_step(problem, replace(pilot, step_size=step), NumpyBackend(), start, trace=True).trace
            met = steepest_curvature(problem, path.reshape(-1, problem.n_modes), pilot)
            allowed = _step_for(PILOT_MARGIN * met, problem, plan)
        except DivergenceError:
            allowed = 0.0
        if allowed >= 0.9 * step:
            return min(step, allowed)
        step = max(allowed, step / 4)  # a pilot that overshot meets curvature that a stable run never will
    raise InputError("no stable step was found: the objective or its gradient is not finite near the start")


def _step_for(smoothness: float, problem: Problem, plan: Plan) -> float:
    if isinstance(plan.scheme, Scheme) and not plan.scheme.implicit:
        stiffness = smoothness + problem.precision.max()
    else:
        stiffness = max(smoothness, problem.precision.min())
    return float(0.5 / stiffness) if stiffness > 0 else 1.0


def steepest_curvature(problem: Problem, points: np.ndarray, plan: Plan) -> float:
    """The largest Hessian norm at `points`, each with a batch of its own, by power iteration."""
    model, size = problem.model, plan.gradient.batch_size
    rows = Batches(plan.seed, range(len(points)), size, model.n_rows).at(0)[0] if size else None
    model.reseed(plan.seed, 0, 0)
    direction = np.random.default_rng(plan.seed).standard_normal(points.shape)
    h = 1e-5 * (1 + np.linalg.norm(points, axis=1, keepdims=True))
    with np.errstate(all="ignore"):
        base = model.grad(points, rows)
        for _ in range(12):
            direction /= np.linalg.norm(direction, axis=1, keepdims=True) + 1e-300
            direction = (model.grad(points + h * direction, rows) - base) / h
        return float(np.nan_to_num(np.linalg.norm(direction, axis=1), nan=1e300).max())

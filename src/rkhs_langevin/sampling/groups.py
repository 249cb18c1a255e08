"""Runs a request under either kind of scheme, and returns the groups and attributes of its result."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from rkhs_langevin.checkpoint import RunWatcher
from rkhs_langevin.checks import whole
from rkhs_langevin.dynamics import control_variates
from rkhs_langevin.dynamics.adaptive import AdaptiveRun, Stopping
from rkhs_langevin.dynamics.chains import Plan
from rkhs_langevin.dynamics.ensemble import Ensemble
from rkhs_langevin.dynamics.fixed_step import run_fixed_step
from rkhs_langevin.dynamics.schemes import StepFunction
from rkhs_langevin.dynamics.step_size import stable_step
from rkhs_langevin.dynamics.target import Target
from rkhs_langevin.dynamics.warmup import Warmup
from rkhs_langevin.errors import ConvergenceWarning, DivergenceError
from rkhs_langevin.limits import MAX_STEPS
from rkhs_langevin.sampling.request import DEFAULT_DRAWS, Request

Groups = dict[str, xr.Dataset]


def fixed_step_groups(
    request: Request, scheme: StepFunction, start: np.ndarray, trace: bool, watcher: RunWatcher
) -> tuple[Groups, dict[str, Any]]:
    problem = request.problem
    counts = request.chains, request.warmup_steps, request.draws or DEFAULT_DRAWS, request.thin
    plan = Plan(scheme, request.gradient, request.beta, 0.0, request.seed, *counts)
    whole("warmup + draws × thin", plan.steps, 1, MAX_STEPS)
    plan = replace(plan, step_size=request.step_size or stable_step(problem, plan, start))
    try:
        run = run_fixed_step(problem, plan, request.backend, start, trace=trace, watcher=watcher)
    except DivergenceError as error:
        stable = stable_step(problem, plan, start) if request.step_size else plan.step_size
        advice = f"a stable step_size is {stable:.3g}" if stable < plan.step_size else f"try {plan.step_size / 10:.3g}"
        raise DivergenceError(f"{error}; {advice}", error.step, error.chain) from None
    by_mode = ("chain", "mode")
    groups = {
        "posterior": request.posterior(run.draws),
        "running": xr.Dataset({"mean": (by_mode, run.mean), "variance": (by_mode, run.variance)}),
    }
    if trace:
        used = plan.gradient.evaluations(np.array(run.trace_steps), problem.model.n_rows)
        coords = {"step": run.trace_steps, "gradients": ("step", used)}
        groups["trace"] = xr.Dataset({"x": (("chain", "step", "mode"), run.trace)}, coords)
    found = {"step_size": plan.step_size, "warmup": plan.warmup, "draws": plan.draws, "steps": plan.steps}
    return groups, found | {"gradients": plan.gradient.evaluations(plan.steps, problem.model.n_rows)}


def adaptive_groups(
    request: Request, scheme: str, start: np.ndarray, stopping: Stopping, temper: bool | None, watcher: RunWatcher
) -> tuple[Groups, dict[str, Any]]:
    problem = request.problem
    batch_size = request.gradient.batch_size
    moves = request.warmup_moves
    ensemble: Ensemble
    if batch_size:
        angle = request.step_size or control_variates.DEFAULT_ANGLE
        ensemble = control_variates.MinibatchEnsemble(
            problem, request.beta, request.backend, request.seed, request.chains, batch_size, angle
        )
        warmup: Warmup = control_variates.ExpansionWarmup(ensemble, start, moves, False)
    else:
        ensemble = Ensemble(Target(problem, request.beta, request.backend), request.seed, request.chains)
        warmup = Warmup(ensemble, start, moves, bool(temper) if problem.model.convex else temper)
    run = AdaptiveRun(ensemble, warmup, stopping, request.thin, watcher)
    mixing, tuning = run.run(), ensemble.tuning
    groups = {"posterior": request.posterior(run.x)}
    found = {
        "step_size": float(tuning.angle[0]),
        "path_length": float(tuning.path),
        "warmup": moves,
        "draws": run.drawn,
        "steps": tuning.steps,
        "gradients": tuning.steps * (3 * batch_size if batch_size else max(problem.model.n_rows, 1)),
        "rank": len(ensemble.reference.curvatures),
        "rungs": len(tuning.ladder),
        "not_finite": tuning.not_finite,
    }
    if isinstance(ensemble, control_variates.MinibatchEnsemble):
        found |= _checked_bias(ensemble, run.x)
    else:
        statistics = {"loss": run.loss, "acceptance_rate": run.acceptance}
        groups["sample_stats"] = xr.Dataset({name: (("chain", "draw"), array) for name, array in statistics.items()})
    if mixing:
        found |= {"ess": mixing.ess, "rhat": mixing.rhat, "converged": int(stopping.met(mixing))}
        if not found["converged"]:
            message = (
                f"{scheme} did not converge within its budget: after {run.drawn} draws, ESS is {mixing.ess:.0f} "
                f"(target {stopping.ess:g}) and R-hat {mixing.rhat:.3f} (target {stopping.rhat:g}). Raise max_steps."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
    return groups, found


def _checked_bias(ensemble: control_variates.MinibatchEnsemble, x: np.ndarray) -> dict[str, float]:
    with np.errstate(all="ignore"):
        bias = ensemble.bias(x)
    if ensemble.tuning.not_finite or not abs(bias["variance_bias"]) < 10:
        raise DivergenceError("the minibatch chains diverged: raise batch_size, lower step_size, or use scheme='hmc'")
    if bias["mean_bias"] > 0.25 or abs(bias["variance_bias"]) > 0.1 + min(3 * bias["variance_bias_error"], 0.1):
        message = (
            f"the minibatch draws are biased: means by up to {bias['mean_bias']:.2f} sd, variances by "
            f"{bias['variance_bias']:+.0%}. Raise batch_size, or use scheme='hmc'."
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
    return bias

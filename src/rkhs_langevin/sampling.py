"""`rl.sample`: checks the request, runs the scheme, and labels the result."""

import json
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from rkhs_langevin import __version__
from rkhs_langevin.backends.base import Backend, make_backend
from rkhs_langevin.backends.threads import thread_limit
from rkhs_langevin.checkpoint import RunWatcher, fingerprint
from rkhs_langevin.checks import positive, whole
from rkhs_langevin.dynamics import control_variates
from rkhs_langevin.dynamics.adaptive import AdaptiveRun, Stopping
from rkhs_langevin.dynamics.chains import Plan
from rkhs_langevin.dynamics.ensemble import QUARTER_TURN, Ensemble
from rkhs_langevin.dynamics.fixed_step import run_fixed_step, trace_steps
from rkhs_langevin.dynamics.gradients import GradientEstimator
from rkhs_langevin.dynamics.schemes import SCHEMES, StepFunction, name_of
from rkhs_langevin.dynamics.step_size import stable_step
from rkhs_langevin.dynamics.target import Target
from rkhs_langevin.dynamics.warmup import DEFAULT_MOVES, Warmup
from rkhs_langevin.errors import ConvergenceWarning, DivergenceError, InputError, unknown
from rkhs_langevin.files import PathLike
from rkhs_langevin.limits import MAX_CHAINS, MAX_SEED, MAX_STEPS, require_memory
from rkhs_langevin.models.problem import Problem

ADAPTIVE = ("hmc", "preconditioned")
Groups = dict[str, xr.Dataset]


def sample(
    problem: Problem,
    beta: float | None = None,
    *,
    scheme: str | StepFunction = "hmc",
    step_size: float | None = None,
    batch_size: int | None = None,
    svrg_period: int | None = None,
    chains: int | None = None,
    warmup: int | None = None,
    draws: int | None = None,
    thin: int = 1,
    init: Any = None,
    seed: int = 0,
    dtype: str = "float64",
    backend: str = "numpy",
    device: str | None = None,
    threads: int | None = None,
    progress: bool = False,
    target_ess: float = 1000,
    target_rhat: float = 1.01,
    max_steps: int = 200_000,
    temper: bool | None = None,
    trace: bool = False,
    first_chain: int = 0,
    checkpoint: PathLike | None = None,
    checkpoint_every: float = 300,
) -> xr.DataTree:
    """Draw from π ∝ exp(−βF), or from a scheme's approximation to it. docs/library.md has each argument.

    Returns a tree in ArviZ's layout: `run["posterior"]["x"]` is (chain, draw, mode).
    """
    if isinstance(scheme, str) and scheme not in (*ADAPTIVE, *SCHEMES):
        raise unknown("scheme", scheme, [*ADAPTIVE, *SCHEMES])
    gradient = GradientEstimator.checked(problem.model, batch_size, svrg_period)
    _check_scheme(problem, scheme, gradient, step_size, temper, trace)
    count = _default_chains(problem, scheme, batch_size) if chains is None else whole("chains", chains, 1, MAX_CHAINS)
    first = whole("first_chain", first_chain, 0, MAX_CHAINS)
    request = _Request(
        problem,
        make_backend(backend, dtype, device),
        positive("beta", problem.beta if beta is None else beta),
        whole("seed", seed, 0, MAX_SEED),
        range(first, first + count),
        gradient,
        None if step_size is None else positive("step_size", step_size),
        None if warmup is None else whole("warmup", warmup, 0, MAX_STEPS),
        None if draws is None else whole("draws", draws, 1, MAX_STEPS),
        whole("thin", thin, 1, MAX_STEPS),
    )
    stored = (request.draws or 1000 * (scheme not in ADAPTIVE)) + 16 + trace * len(trace_steps(MAX_STEPS))
    size = count * problem.n_modes * stored * request.backend.dtype.itemsize
    require_memory(size, "the chains and their draws", "lower draws (raising thin keeps the steps) or chains")
    start = problem.start(init, count)
    stopping = Stopping(
        request.draws,
        positive("target_ess", target_ess),
        1 + positive("target_rhat − 1", target_rhat - 1),
        whole("max_steps", max_steps, 1, MAX_STEPS),
    )
    name = scheme if isinstance(scheme, str) else name_of(scheme)
    settings = {"scheme": name, **request.settings(), "backend": backend, "temper": temper, "trace": trace}

    def identify() -> str:
        """`draws` is left out, so that asking for more extends a finished run."""
        stops = None if draws else stopping
        return fingerprint(problem, {**settings, "draws": stops}, scheme, start, device and device[:3])

    with thread_limit(threads):
        watcher = RunWatcher(progress, "draw" if scheme in ADAPTIVE else "step", checkpoint, checkpoint_every, identify)
        if scheme in ADAPTIVE:
            groups, found = _adaptive(request, name, start, stopping, temper, watcher)
        else:
            step = SCHEMES[scheme] if isinstance(scheme, str) else scheme
            groups, found = _fixed_step(request, step, start, trace, watcher)
    attrs = {"package_version": __version__, "seed": request.seed, "settings": json.dumps(settings | found)}
    attrs |= {"seconds": watcher.seconds, **{key: value for key, value in found.items() if value is not None}}
    return xr.DataTree.from_dict({"/": xr.Dataset(attrs=attrs), **groups})


@dataclass(frozen=True)
class _Request:
    problem: Problem
    backend: Backend
    beta: float
    seed: int
    chains: range
    gradient: GradientEstimator
    step_size: float | None
    warmup: int | None
    draws: int | None
    thin: int

    def settings(self) -> dict[str, Any]:
        plain = {name: getattr(self, name) for name in ("beta", "seed", "step_size", "warmup", "draws", "thin")}
        chains = {"chains": len(self.chains), "first_chain": self.chains.start}
        ridge = {"lam": self.problem.lam, "lam0": self.problem.lam0}
        return {**plain, **chains, **ridge, **vars(self.gradient), "dtype": self.backend.dtype.name}

    def posterior(self, x: np.ndarray) -> xr.Dataset:
        coords = {"chain": np.array(self.chains), "draw": np.arange(x.shape[1]), "mode": np.arange(x.shape[2])}
        return xr.Dataset({"x": (("chain", "draw", "mode"), x), **self.problem.derived(x)}, coords)


def _default_chains(problem: Problem, scheme: Any, batch_size: int | None) -> int:
    """Many chains hide the cost of a call on small problems; few keep warm-up short on large ones."""
    work = (batch_size or problem.model.n_rows) * problem.n_modes
    return (
        12
        if scheme not in ADAPTIVE or not problem.model.built_in
        else 24
        if work > 150_000
        else 48
        if work > 30_000
        else 96
    )


def _check_scheme(
    problem: Problem, scheme: Any, gradient: GradientEstimator, step_size: Any, temper: bool | None, trace: bool
) -> None:
    model = problem.model
    refusals = {
        "a batch_size gives biased draws, so it needs a scheme chosen for it: 'preconditioned' for large n, "
        "or 'semi_implicit', 'postprocessed' or 'explicit'": scheme == "hmc" and gradient.batch_size,
        "hmc tunes its own step: leave step_size out, or choose a fixed-step scheme": scheme == "hmc" and step_size,
        "a stochastic objective needs a fixed-step scheme, such as 'semi_implicit'": scheme in ADAPTIVE
        and model.stochastic,
        "this problem has no gradient, so only the default scheme can run it": scheme != "hmc"
        and not model.has_gradient,
        "only scheme='hmc' can temper": scheme != "hmc" and temper,
        "trace=True needs a fixed-step scheme": scheme in ADAPTIVE and trace,
    }
    if scheme == "preconditioned":
        refusals |= {
            "scheme='preconditioned' needs a batch_size and no svrg_period": gradient.name != "SGLD",
            f"scheme='preconditioned' takes up to {control_variates.MAX_MODES} modes": (
                problem.n_modes > control_variates.MAX_MODES
            ),
            "the step_size of 'preconditioned' is an angle, of at most π/2": (step_size or 0) > QUARTER_TURN,
        }
    for message, refused in refusals.items():
        if refused:
            raise InputError(message)
    if isinstance(scheme, str) and scheme != "explicit":
        problem.require_prior(f"scheme={scheme!r}")


def _fixed_step(
    request: _Request, scheme: StepFunction, start: np.ndarray, trace: bool, watcher: RunWatcher
) -> tuple[Groups, dict[str, Any]]:
    problem, warmup = request.problem, 1000 if request.warmup is None else request.warmup
    counts = request.chains, warmup, request.draws or 1000, request.thin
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


def _adaptive(
    request: _Request, scheme: str, start: np.ndarray, stopping: Stopping, temper: bool | None, watcher: RunWatcher
) -> tuple[Groups, dict[str, Any]]:
    problem, batch_size = request.problem, request.gradient.batch_size
    target, moves = (
        Target(problem, request.beta, request.backend),
        DEFAULT_MOVES if request.warmup is None else request.warmup,
    )
    ensemble: Ensemble
    if batch_size:
        angle = request.step_size or control_variates.DEFAULT_ANGLE
        ensemble = control_variates.MinibatchEnsemble(target, request.seed, request.chains, batch_size, angle)
        warmup: Warmup = control_variates.ExpansionWarmup(ensemble, start, moves, False)
    else:
        ensemble = Ensemble(target, request.seed, request.chains)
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
    if bias["mean_bias"] > 0.25 or abs(bias["variance_bias"]) > 0.1 + 3 * bias["variance_bias_error"]:
        message = (
            f"the minibatch draws are biased: means by up to {bias['mean_bias']:.2f} sd, variances by "
            f"{bias['variance_bias']:+.0%}. Raise batch_size, or use scheme='hmc'."
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
    return bias

"""The public `sample`."""

import json
from typing import Any

import xarray as xr

from rkhs_langevin import __version__
from rkhs_langevin.backends.base import make_backend
from rkhs_langevin.backends.threads import thread_limit
from rkhs_langevin.checkpoint import RunWatcher
from rkhs_langevin.checks import positive, whole
from rkhs_langevin.dynamics.adaptive import Stopping
from rkhs_langevin.dynamics.fixed_step import trace_steps
from rkhs_langevin.dynamics.gradients import GradientEstimator
from rkhs_langevin.dynamics.schemes import SCHEMES, StepFunction, name_of
from rkhs_langevin.errors import unknown
from rkhs_langevin.files import PathLike
from rkhs_langevin.fingerprints.fingerprint import Fingerprint
from rkhs_langevin.limits import MAX_CHAINS, MAX_SEED, MAX_STEPS, require_memory
from rkhs_langevin.models.problem import Problem
from rkhs_langevin.sampling.groups import adaptive_groups, fixed_step_groups
from rkhs_langevin.sampling.request import ADAPTIVE, Request, check_scheme, default_chains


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
    compile: bool | None = None,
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
    check_scheme(problem, scheme, gradient, step_size, temper, trace)
    count = default_chains(problem, scheme, batch_size) if chains is None else whole("chains", chains, 1, MAX_CHAINS)
    first = whole("first_chain", first_chain, 0, MAX_CHAINS)
    request = Request(
        problem,
        make_backend(backend, dtype, device, compile),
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
    request.backend.expect(request.expected_steps(scheme in ADAPTIVE), count * problem.numbers_per_gradient(batch_size))

    def identify() -> Fingerprint:
        """`draws` is left out, so that asking for more extends a finished run."""
        stops = None if draws else stopping
        return Fingerprint(problem, request.backend, [{**settings, "draws": stops}, start], scheme)

    with thread_limit(threads), request.backend.running():
        if scheme in ADAPTIVE:
            watcher = RunWatcher(progress, "draw", checkpoint, checkpoint_every, identify, request.draws)
            groups, found = adaptive_groups(request, name, start, stopping, temper, watcher)
        else:
            steps = request.expected_steps(adaptive=False)
            watcher = RunWatcher(progress, "step", checkpoint, checkpoint_every, identify, steps)
            step = SCHEMES[scheme] if isinstance(scheme, str) else watcher.watching(scheme)
            groups, found = fixed_step_groups(request, step, start, trace, watcher)
    attrs = {"package_version": __version__, "seed": request.seed, "settings": json.dumps(settings | found)}
    attrs |= {"seconds": watcher.seconds, **{key: value for key, value in found.items() if value is not None}}
    return xr.DataTree.from_dict({"/": xr.Dataset(attrs=attrs), **groups})

"""`rl.sample`: checks the request, chooses the sampler, and labels its result."""

import json
import warnings
from typing import Literal

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from rkhs_langevin._version import __version__
from rkhs_langevin.backends.choice import make_backend
from rkhs_langevin.backends.threads import thread_limit
from rkhs_langevin.errors import ConvergenceWarning, InputError, unknown
from rkhs_langevin.inference.convergence import SAMPLE_THRESHOLDS, Thresholds
from rkhs_langevin.inference.fingerprints.fingerprint import Fingerprint
from rkhs_langevin.inference.hmc.minibatch import MinibatchSampler
from rkhs_langevin.inference.hmc.sampler import ExactSampler
from rkhs_langevin.inference.langevin.gradients import GradientEstimator
from rkhs_langevin.inference.langevin.sampler import LangevinSampler
from rkhs_langevin.inference.langevin.schemes import StepFunction, name_of
from rkhs_langevin.inference.monitor import Monitor
from rkhs_langevin.inference.prepared import Prepared
from rkhs_langevin.inference.request import Outcome, Request, Sampler
from rkhs_langevin.inference.scheme_names import ADAPTIVE_SCHEMES, SCHEME_NAMES
from rkhs_langevin.limits import MAX_CHAINS, MAX_SEED, MAX_STEPS, require_memory
from rkhs_langevin.models.problem import Problem
from rkhs_langevin.storage.files import PathLike
from rkhs_langevin.validation import positive, whole

FEWEST_CHAINS = 12  # by default: enough for R-hat, and two whole tiles of a product
# Many chains spread the cost of each call and of the set-up. Few keep a large problem's run short, and its draws small.
SMALL_PROBLEM = 150_000  # rows × modes
HUGE_PROBLEM = 5_000_000
MANY_MODES = 1024
WORKING_POINTS = 16  # for each chain, that a sampler holds besides its draws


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
    init: ArrayLike | None = None,
    bounds: tuple[ArrayLike, ArrayLike] | None = None,
    seed: int = 0,
    dtype: Literal["float64", "float32"] = "float64",
    backend: Literal["numpy", "torch"] = "numpy",
    device: str | None = None,
    compile: bool | None = None,
    threads: int | None = None,
    progress: bool = False,
    target_ess: float = SAMPLE_THRESHOLDS.ess,
    target_rhat: float = SAMPLE_THRESHOLDS.rhat,
    max_steps: int = 200_000,
    max_solves: int | None = None,
    temper: bool | None = None,
    trace: bool = False,
    first_chain: int = 0,
    checkpoint: PathLike | None = None,
    checkpoint_every: float = 300,
) -> xr.DataTree:
    """Draw from π ∝ exp(−βF), or from a scheme's approximation to it.

    Args:
        problem: F.
        beta: β. With a negative log-likelihood as the loss, β = rows makes π the posterior. An `InverseProblem`
            needs none.
        scheme: "hmc", which is exact; "preconditioned"; a fixed-step scheme, "semi_implicit", "postprocessed" or
            "explicit"; or your own function. See [Choosing a scheme](schemes.md).
        step_size: η; by default a stable one. "hmc" tunes its own.
        batch_size: Rows for each gradient, which gives SGLD; by default all, which is GLD.
        svrg_period: Steps between full gradients. With `batch_size`, it gives SVRG-LD.
        chains: By default 12; or up to 96 for "hmc" and "preconditioned" on small built-in models.
        warmup: Steps that are left out, by default 1,000. "hmc" and "preconditioned" count moves, by default 48:
            a near-Gaussian target takes a third at most, and a hard one up to eight times as many again.
        draws: Of each chain, by default 1,000. Without it, "hmc" and "preconditioned" run to the targets.
        thin: Steps or moves between draws. A fixed-step run takes warmup + draws × thin steps.
        init: One start (modes,), or one for each chain (chains, modes); by default zero. Under "hmc", each
            chain's own start is kept, and its basin is weighed.
        bounds: For "hmc", the lower and the upper limits of x: each one number or (modes,), and ±inf for none.
            π is cut off there, and the objective is never called outside.
        seed: For the noise and the batches.
        dtype: The working precision.
        backend: The array library.
        device: For torch, "cpu", "cuda" or "cuda:N"; by default a GPU if there is one.
        compile: Whether torch fuses the step; by default, if the run is long enough to repay that. See
            [GPUs](running.md#gpus).
        threads: By default OMP_NUM_THREADS, else every core.
        progress: Whether to draw a progress bar.
        target_ess: The effective sample size that counts as [converged](schemes.md#what-converged-means), for the
            worst of the coefficients and their centred squares. The tails need 0.4 of it.
        target_rhat: The split R-hat to get under, likewise.
        max_steps: The budget for reaching the targets after warm-up, in gradients for one chain and its tempered
            copies. Drawing also stops at 20,000 draws. Under 5,000, "hmc" never starts again after drawing.
        max_solves: For "hmc" on an `InverseProblem`, the most calls of its forward map, warm-up included. By default
            a million, unless `draws` is given.
        temper: Whether "hmc" uses parallel tempering; by default, if its chains stay in different basins. False also
            skips the search for basins.
        trace: Whether a fixed-step run also keeps the state at steps a factor √2 apart, from the start.
        first_chain: Chains are numbered from here, which lets you split a run.
        checkpoint: A folder to save the state in, and to resume from. See [Long runs](running.md).
        checkpoint_every: Seconds between checkpoints.

    Returns:
        A tree in ArviZ's layout, in which `run["posterior"]["x"]` is (chain, draw, mode). Its groups and attributes
        are those of a [`run` file](formats.md). If it has not converged, `run.attrs["converged"]` is 0, and a
        `ConvergenceWarning` says why.

    Raises:
        InputError: If an argument cannot be used, or does not go with the others.
        DivergenceError: If a chain of a fixed-step or minibatch run is unstable.
    """
    if isinstance(scheme, str) and scheme not in SCHEME_NAMES:
        raise unknown("scheme", scheme, SCHEME_NAMES)
    gradient = GradientEstimator.checked(problem.model, batch_size, svrg_period)
    count = _default_chains(problem, scheme, batch_size) if chains is None else whole("chains", chains, 1, MAX_CHAINS)
    first = whole("first_chain", first_chain, 0, MAX_CHAINS)
    beta = positive("beta", problem.beta if beta is None else beta)
    prepared = Prepared(problem, beta, scheme, bounds, max_solves, to_targets=draws is None)
    request = Request(
        problem=prepared.counted,
        backend=make_backend(backend, dtype, device, compile),
        beta=beta,
        seed=whole("seed", seed, 0, MAX_SEED),
        chains=range(first, first + count),
        scheme=scheme,
        step_size=None if step_size is None else positive("step_size", step_size),
        batch_size=gradient.batch_size,
        svrg_period=gradient.svrg_period,
        warmup=None if warmup is None else whole("warmup", warmup, 0, MAX_STEPS),
        draws=None if draws is None else whole("draws", draws, 1, MAX_STEPS),
        thin=whole("thin", thin, 1, MAX_STEPS),
        temper=temper,
        trace=trace,
        thresholds=Thresholds(positive("target_ess", target_ess), _checked_rhat(target_rhat)),
        max_steps=whole("max_steps", max_steps, 1, MAX_STEPS),
        solves=prepared.solves,
    )
    sampler = _sampler_for(request)
    size = count * problem.n_modes * (sampler.stored_points + WORKING_POINTS) * request.backend.dtype.itemsize
    require_memory(size, "the chains and their draws", "lower draws (raising thin keeps the steps) or chains")
    start = prepared.start(init, count)
    if scheme in ADAPTIVE_SCHEMES:  # the others never look at a value
        prepared.check_gradient(start[0])
    name = scheme if isinstance(scheme, str) else name_of(scheme)
    settings = {"scheme": name, **request.settings(), "backend": backend}
    request.backend.expect(sampler.expected_steps, count * problem.numbers_per_gradient(batch_size))

    def identify() -> Fingerprint:
        """`draws` is left out, so that asking for more extends a finished run."""
        targets = None if draws else [*request.thresholds, request.max_steps]
        return Fingerprint(prepared.problem, request.backend, [{**settings, "draws": targets}, start], scheme)

    with thread_limit(threads), request.backend.running():
        monitor = Monitor(progress, sampler.unit, checkpoint, checkpoint_every, identify, sampler.goal)
        outcome = sampler.run(start, monitor)
    if not outcome.verdict.converged:
        outcome.warnings.append(f"{name} did not converge: {outcome.verdict.explained(outcome.remedy)}")
    for message in outcome.warnings:
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    outcome.draws = prepared.coefficients(outcome.draws)
    if prepared.bounds:
        limits = {"lower": ("mode", prepared.bounds.lower), "upper": ("mode", prepared.bounds.upper)}
        outcome.groups["constant_data"] = xr.Dataset(limits)
    return _labelled(request, outcome, settings, monitor.seconds)


def _sampler_for(request: Request) -> Sampler:
    """The sampler for the request's scheme, if that scheme can run this kind of problem."""
    scheme = request.scheme
    model = request.problem.model
    if model.stochastic and scheme in ADAPTIVE_SCHEMES:
        raise InputError("a stochastic objective needs a fixed-step scheme, such as 'semi_implicit'")
    if request.trace and scheme in ADAPTIVE_SCHEMES:
        raise InputError("trace=True needs a fixed-step scheme")
    if scheme == "hmc":
        return ExactSampler(request)
    if not model.has_gradient:
        raise InputError("this problem has no gradient, so only the default scheme can run it")
    if request.temper:
        raise InputError("only scheme='hmc' can temper")
    return MinibatchSampler(request) if scheme == "preconditioned" else LangevinSampler(request)


def _default_chains(problem: Problem, scheme: str | StepFunction, batch_size: int | None) -> int:
    if scheme not in ADAPTIVE_SCHEMES or problem.model.compiled_twin() is None:
        return FEWEST_CHAINS
    size = (batch_size or problem.model.n_rows) * problem.n_modes
    if size > HUGE_PROBLEM or problem.n_modes > MANY_MODES:
        return 2 * FEWEST_CHAINS
    return 4 * FEWEST_CHAINS if size > SMALL_PROBLEM else 8 * FEWEST_CHAINS


def _checked_rhat(target_rhat: float) -> float:
    return 1 + positive("target_rhat − 1", target_rhat - 1)


def _labelled(request: Request, outcome: Outcome, settings: dict[str, object], seconds: float) -> xr.DataTree:
    x = outcome.draws
    coords = {"chain": np.array(request.chains), "draw": np.arange(x.shape[1]), "mode": np.arange(x.shape[2])}
    posterior = xr.Dataset({"x": (("chain", "draw", "mode"), x), **request.problem.derived(x)}, coords)
    attrs = {
        "package_version": __version__,
        "seed": request.seed,
        "settings": json.dumps({**settings, **outcome.attrs}),
        "seconds": seconds,
        **outcome.attrs,
        **outcome.verdict.attrs(),
    }
    if "sample_stats" in outcome.groups:
        statistics = outcome.groups["sample_stats"].assign_coords(chain=coords["chain"], draw=coords["draw"])
        regulariser = np.array([(chain * chain) @ request.problem.precision for chain in x]) / 2
        outcome.groups["sample_stats"] = statistics.assign(lp=-request.beta * (statistics["loss"] + regulariser))
    return xr.DataTree.from_dict({"/": xr.Dataset(attrs=attrs), "posterior": posterior, **outcome.groups})

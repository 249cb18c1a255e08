"""`rl.minimize`: checks the request, runs the annealer, and labels its result."""

import json
from dataclasses import dataclass
from typing import Literal

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from rkhs_langevin._version import __version__
from rkhs_langevin.backends.choice import make_backend
from rkhs_langevin.backends.threads import thread_limit
from rkhs_langevin.errors import InputError
from rkhs_langevin.inference.annealing.annealer import Annealer
from rkhs_langevin.inference.annealing.cooling import STEPS_PER_ROUND
from rkhs_langevin.inference.fingerprints.fingerprint import Fingerprint
from rkhs_langevin.inference.hmc.target import Target
from rkhs_langevin.inference.monitor import Monitor
from rkhs_langevin.limits import MAX_CHAINS, MAX_ROUNDS, MAX_SEED, require_memory
from rkhs_langevin.models.problem import Problem
from rkhs_langevin.storage.files import PathLike
from rkhs_langevin.validation import whole

BYTES_PER_COEFFICIENT = 400.0  # of a chain: about 50 arrays, most of them the memory of L-BFGS


@dataclass(frozen=True)
class Minimum:
    """What `minimize` returns.

    Args:
        x: The best point, (modes,).
        fun: F(x).
        settled: Whether the search ended by ceasing to improve, and not at `max_rounds`.
        minima: The distinct minima, lowest first: `x` (minimum, mode), `fun`, and `chains`, the number that arrived
            there from elsewhere. `best` is the best value after each round.
    """

    x: np.ndarray
    fun: float
    settled: bool
    minima: xr.Dataset


def minimize(
    problem: Problem,
    *,
    chains: int = 48,
    patience: int = 8,
    max_rounds: int = 60,
    init: ArrayLike | None = None,
    seed: int = 0,
    dtype: Literal["float64", "float32"] = "float64",
    backend: Literal["numpy", "torch"] = "numpy",
    device: str | None = None,
    compile: bool | None = None,
    threads: int | None = None,
    progress: bool = False,
    checkpoint: PathLike | None = None,
    checkpoint_every: float = 300,
) -> Minimum:
    """Search for the global minimum of F, by rounds of annealing.

    No method can prove a minimum global: on a hard problem, raise `patience` and `chains`.

    Args:
        problem: F.
        chains: Annealed chains, at least 2.
        patience: Rounds in a row without improvement that end the search.
        max_rounds: The budget.
        init: One start (modes,), or one for each chain (chains, modes); by default zero.
        seed: For the noise.
        dtype: As for `sample`.
        backend: As for `sample`.
        device: As for `sample`.
        compile: As for `sample`.
        threads: As for `sample`.
        progress: As for `sample`.
        checkpoint: As for `sample`.
        checkpoint_every: As for `sample`.

    Returns:
        The best point, and every distinct minimum that was found.
    """
    model = problem.model
    if model.stochastic or not model.has_gradient:
        raise InputError("minimize needs an objective with an exact gradient")
    chains = whole("chains", chains, 2, MAX_CHAINS)
    seed = whole("seed", seed, 0, MAX_SEED)
    patience = whole("patience", patience, 1, MAX_ROUNDS)
    max_rounds = whole("max_rounds", max_rounds, 1, MAX_ROUNDS)
    require_memory(BYTES_PER_COEFFICIENT * chains * problem.n_modes, "the chains", "lower chains")
    problem.require_prior("minimize")
    start = problem.start(init, chains)
    problem.check_gradient(start[0], beta=1.0)
    settings = {"chains": chains, "seed": seed, "dtype": str(dtype), "backend": backend, "patience": patience}
    needed_patience = 0 if model.convex else patience  # descent alone finds a convex problem's minimum
    arrays = make_backend(backend, dtype, device, compile)
    # A search improves for about as many rounds as it then waits.
    arrays.expect(2 * needed_patience * STEPS_PER_ROUND, chains * problem.numbers_per_gradient())

    def identify() -> Fingerprint:
        """`max_rounds` is left out, so that raising it extends a finished search."""
        return Fingerprint(problem, arrays, [settings, start])

    with thread_limit(threads), arrays.running(), np.errstate(all="ignore"):
        target = Target(problem, 1.0, arrays)
        monitor = Monitor(progress, "round", checkpoint, checkpoint_every, identify, max_rounds)
        annealer = Annealer(target, seed, start, needed_patience)
        search = annealer.run(max_rounds, monitor)
        order = np.argsort(search.minimum_values, kind="stable")
        x = search.minima[order] * target.prior_sd
        values, _ = problem.value_and_grad(x)
    variables = {
        "x": (("minimum", "mode"), x),
        "fun": ("minimum", values),
        "chains": ("minimum", search.reached[order].sum(1).clip(1)),
        "best": ("round", search.history),
    }
    attrs = {
        "package_version": __version__,
        "seed": seed,
        "settings": json.dumps({**settings, "max_rounds": max_rounds}),
        "seconds": monitor.seconds,
    }
    return Minimum(x[0], float(values[0]), annealer.settled(search), xr.Dataset(variables, attrs=attrs))

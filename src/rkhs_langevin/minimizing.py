"""`rl.minimize`: checks the request, runs the annealer, and labels the result."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from rkhs_langevin import __version__
from rkhs_langevin.backends.base import make_backend
from rkhs_langevin.backends.threads import thread_limit
from rkhs_langevin.checkpoint import RunWatcher
from rkhs_langevin.checks import whole
from rkhs_langevin.dynamics.annealing import Annealer, expected_steps
from rkhs_langevin.dynamics.target import Target
from rkhs_langevin.errors import InputError
from rkhs_langevin.files import PathLike
from rkhs_langevin.fingerprints.fingerprint import Fingerprint
from rkhs_langevin.limits import MAX_CHAINS, MAX_SEED, require_memory
from rkhs_langevin.models.problem import Problem


@dataclass(frozen=True)
class Minimum:
    x: np.ndarray
    fun: float  # F(x)
    settled: bool  # whether the search ended by ceasing to improve, rather than at max_rounds
    minima: xr.Dataset  # x, fun and chains for each distinct minimum, lowest first; best for each round


def minimize(
    problem: Problem,
    *,
    chains: int = 48,
    patience: int = 8,
    max_rounds: int = 60,
    init: Any = None,
    seed: int = 0,
    dtype: str = "float64",
    backend: str = "numpy",
    device: str | None = None,
    compile: bool | None = None,
    threads: int | None = None,
    progress: bool = False,
    checkpoint: PathLike | None = None,
    checkpoint_every: float = 300,
) -> Minimum:
    """Search for the global minimum of F, until `patience` rounds in a row bring no improvement."""
    if problem.model.stochastic or not problem.model.has_gradient:
        raise InputError("minimize needs an objective with an exact gradient")
    chains, seed = whole("chains", chains, 2, MAX_CHAINS), whole("seed", seed, 0, MAX_SEED)
    patience, max_rounds = whole("patience", patience, 1, 10**6), whole("max_rounds", max_rounds, 1, 10**6)
    require_memory(400.0 * chains * problem.n_modes, "the chains", "lower chains")
    problem.require_prior("minimize")
    start = problem.start(init, chains)
    settings = {"chains": chains, "seed": seed, "dtype": str(dtype), "backend": backend}
    arrays = make_backend(backend, dtype, device, compile)
    arrays.expect(expected_steps(problem, patience), chains * problem.numbers_per_gradient())
    with thread_limit(threads), arrays.running(), np.errstate(all="ignore"):
        target = Target(problem, 1.0, arrays)
        watcher = RunWatcher(
            progress,
            "round",
            checkpoint,
            checkpoint_every,
            lambda: Fingerprint(problem, arrays, [settings, start, patience]),
            max_rounds,
        )
        annealer = Annealer(target, seed, start)
        search = annealer.run(patience, max_rounds, watcher)
        order = np.argsort(search.minimum_values, kind="stable")
        x = search.minima[order] * target.widths
        values = problem.value_and_grad(x)[0]
    settings |= {"patience": patience, "max_rounds": max_rounds}
    minima = xr.Dataset(
        {
            "x": (("minimum", "mode"), x),
            "fun": ("minimum", values),
            "chains": ("minimum", search.reached[order].sum(1).clip(1)),
            "best": ("round", search.history),
        },
        attrs={
            "package_version": __version__,
            "seed": seed,
            "settings": json.dumps(settings),
            "seconds": watcher.seconds,
        },
    )
    return Minimum(x[0], float(values[0]), annealer.settled(search, patience), minima)

"""What a call to `sample` asks for, and the combinations that it refuses."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from rkhs_langevin.backends.base import Backend
from rkhs_langevin.dynamics import control_variates
from rkhs_langevin.dynamics.ensemble import QUARTER_TURN
from rkhs_langevin.dynamics.gradients import GradientEstimator
from rkhs_langevin.dynamics.warmup import DEFAULT_MOVES
from rkhs_langevin.errors import InputError
from rkhs_langevin.models.problem import Problem

ADAPTIVE = ("hmc", "preconditioned")
DEFAULT_DRAWS = 1000  # of a fixed-step run
DEFAULT_WARMUP_STEPS = 1000
TYPICAL_DRAWS = 200  # that an adaptive run needs to meet its default targets
TYPICAL_TRAJECTORY = 6  # steps


@dataclass(frozen=True)
class Request:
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

    @property
    def warmup_steps(self) -> int:
        """Of a fixed-step run."""
        return DEFAULT_WARMUP_STEPS if self.warmup is None else self.warmup

    @property
    def warmup_moves(self) -> int:
        """Of an adaptive run."""
        return DEFAULT_MOVES if self.warmup is None else self.warmup

    def expected_steps(self, adaptive: bool) -> int:
        if adaptive:
            return TYPICAL_TRAJECTORY * (self.warmup_moves + (self.draws or TYPICAL_DRAWS) * self.thin)
        return self.warmup_steps + (self.draws or DEFAULT_DRAWS) * self.thin

    def settings(self) -> dict[str, Any]:
        plain = {name: getattr(self, name) for name in ("beta", "seed", "step_size", "warmup", "draws", "thin")}
        chains = {"chains": len(self.chains), "first_chain": self.chains.start}
        ridge = {"lam": self.problem.lam, "lam0": self.problem.lam0}
        return {**plain, **chains, **ridge, **vars(self.gradient), "dtype": self.backend.dtype.name}

    def posterior(self, x: np.ndarray) -> xr.Dataset:
        coords = {"chain": np.array(self.chains), "draw": np.arange(x.shape[1]), "mode": np.arange(x.shape[2])}
        return xr.Dataset({"x": (("chain", "draw", "mode"), x), **self.problem.derived(x)}, coords)


def default_chains(problem: Problem, scheme: Any, batch_size: int | None) -> int:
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


def check_scheme(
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

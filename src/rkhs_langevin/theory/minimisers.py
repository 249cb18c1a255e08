"""x*, the minimiser of L alone, which need not exist."""

import math

import numpy as np

from rkhs_langevin.backends.cpu.backend import NumpyBackend
from rkhs_langevin.inference.hmc.laplace import laplace
from rkhs_langevin.inference.hmc.target import Target
from rkhs_langevin.likelihoods.losses import Squared
from rkhs_langevin.models.linear import LinearModel
from rkhs_langevin.models.problem import Problem
from rkhs_langevin.theory.bounds import Minimisers

RIDGE_SHARES = (1e-2, 1e-4, 1e-6, 1e-8)  # in stages, so that each descent starts near its end
DESCENT_TOLERANCE = 1e-10  # of L(x̃): small enough that a slow drift of x is still followed
ROUNDS_PER_RIDGE = 3  # of refitting the metric; where there is no x*, more would only cost time
SETTLED_GROWTH = 1.02  # of ‖x‖ over the last stage; more means that only the ridge holds x


def follow_to_no_ridge(problem: Problem, regularised: np.ndarray) -> Minimisers:
    """Follow x̃ as the ridge shrinks. If ‖x‖ keeps growing, as on separable data, x* is taken not to exist."""
    model = problem.model
    if isinstance(model, LinearModel) and type(model.loss) is Squared:
        x = _least_squares(model)
        return Minimisers(regularised, least_loss=float(problem.loss(x)), norm=float(np.linalg.norm(x)))
    path = _shrinking_ridge_path(problem, regularised)
    norm = float(np.linalg.norm(path[-1]))
    has_settled = norm <= SETTLED_GROWTH * float(np.linalg.norm(path[-2]))
    least_loss = float(problem.loss(np.array(path)).min())
    return Minimisers(regularised, least_loss=least_loss, norm=norm if has_settled else math.inf)


def _least_squares(model: LinearModel) -> np.ndarray:
    roots = np.sqrt(model.weights)
    return np.linalg.lstsq(model.features * roots[:, None], (model.y - model.offsets) * roots)[0]


def _shrinking_ridge_path(problem: Problem, regularised: np.ndarray) -> list[np.ndarray]:
    """x̃, and the minimiser that it leads to under each weaker ridge."""
    rng = np.random.default_rng(0)
    tolerance = DESCENT_TOLERANCE * abs(float(problem.loss(regularised)))
    path = [regularised]
    for share in RIDGE_SHARES:
        weaker = Problem(problem.model, problem.eigenvalues, lam=problem.lam * share, lam0=problem.lam0 * share)
        target = Target(weaker, 1.0, NumpyBackend())
        with np.errstate(all="ignore"):
            start = path[-1][None] / target.prior_sd
            mode, _ = laplace(target, start, rng, tolerance, rounds=ROUNDS_PER_RIDGE, checked=False)
            path.append(mode[0] * target.prior_sd)
    return path

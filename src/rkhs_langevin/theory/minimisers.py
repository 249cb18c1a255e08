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


def follow_to_no_ridge(problem: Problem, regularised: np.ndarray) -> Minimisers:
    """Follow x̃ as the ridge shrinks. If ‖x‖ keeps growing, as on separable data, x* is taken not to exist."""
    model = problem.model
    if isinstance(model, LinearModel) and type(model.loss) is Squared:
        roots = np.sqrt(model.weights)
        x = np.linalg.lstsq(model.features * roots[:, None], (model.y - model.offsets) * roots)[0]
        return Minimisers(regularised, float(problem.loss(x)), float(np.linalg.norm(x)))
    path, rng = [regularised], np.random.default_rng(0)
    tolerance = 1e-10 * abs(float(problem.loss(regularised)))
    for shrink in (1e-2, 1e-4, 1e-6, 1e-8):
        target = Target(
            Problem(model, problem.eigenvalues, problem.lam * shrink, problem.lam0 * shrink), 1.0, NumpyBackend()
        )
        with np.errstate(all="ignore"):
            path.append(
                laplace(target, path[-1][None] / target.prior_sd, rng, tolerance, rounds=3, checked=False)[0][0]
                * target.prior_sd
            )
    before, after = (float(np.linalg.norm(x)) for x in path[-2:])
    return Minimisers(
        regularised, float(problem.loss(np.array(path)).min()), after if after <= 1.02 * before else math.inf
    )

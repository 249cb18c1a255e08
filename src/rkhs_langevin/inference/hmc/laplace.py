"""The Laplace approximation: a minimum of βF, and the metric there."""

import numpy as np

from rkhs_langevin.errors import InputError
from rkhs_langevin.inference.hmc.descent import Descent, descend
from rkhs_langevin.inference.hmc.metric import Metric, fit_metric
from rkhs_langevin.inference.hmc.target import Target

NEAR_MINIMUM = 0.05  # in βF; a draw is typically half a unit higher for each mode
ROUNDS = 12  # of refitting and descending; a near-Gaussian target needs one or two
ITERATIONS = 30  # of L-BFGS in a round; if those do not converge, the metric is out of date
RESOLVED = 0.1  # the most that rounding of the stiffest direction may be, as a share of the prior's precision


def descend_under(target: Target, v: np.ndarray, metric: Metric, tolerance: float, iterations: int) -> Descent:
    """L-BFGS on βF from each row of `v`, preconditioned by the metric."""
    return descend(target.energy, v, lambda gradient: metric.power(gradient, -1), tolerance, iterations)


def laplace(
    target: Target,
    start: np.ndarray,
    rng: np.random.Generator,
    tolerance: float = NEAR_MINIMUM,
    rounds: int = ROUNDS,
    checked: bool = True,
    refitted: bool = False,
) -> tuple[np.ndarray, Metric]:
    """A minimum near `start` (1, modes), and the metric on the way to it or, if `refitted`, at it.

    If `checked`, precision must suffice. Otherwise the descent ends where it does not.
    """
    if not np.isfinite(target.value(start)).all():
        raise InputError("the objective is not finite at the start: pass another init")
    metric = Metric.of_prior(start.shape[1])
    for _ in range(rounds):
        metric = fit_metric(target.hessian(start, metric), metric, rng)
        if checked:
            require_precision(target.backend.dtype, metric.curvatures)
        elif not resolves(target.backend.dtype, metric.curvatures):
            break
        descent = descend_under(target, start, metric, tolerance, ITERATIONS)
        start = descent.x
        if descent.converged.all():
            return start, fit_metric(target.hessian(start, metric), metric, rng) if refitted else metric
    return start, metric


def resolves(dtype: np.dtype, curvatures: np.ndarray) -> bool:
    """Whether this precision can tell the prior's curvature beside the data's."""
    return bool(curvatures.max(initial=0) * np.finfo(dtype).eps <= RESOLVED)


def require_precision(dtype: np.dtype, curvatures: np.ndarray) -> None:
    """Refuse a metric that the precision does not resolve."""
    if not resolves(dtype, curvatures):
        raise InputError(
            f"the data's curvature is {curvatures.max():.0e} times the prior's, beyond what {dtype} resolves: "
            "rescale the features, or raise lam" + (", or use float64" if dtype == np.float32 else "")
        )

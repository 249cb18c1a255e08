"""The bias of inexact draws, from two identities: under π, E[∇βF] = 0 and E[(v − v̄)·∇βF] = 1 for each mode."""

from typing import NamedTuple

import numpy as np

from rkhs_langevin.inference.hmc.metric import Metric
from rkhs_langevin.inference.hmc.target import Target

CHECKED_DRAWS = 96  # full gradients; a compiled kernel takes this many in one pass over the rows
LARGE_MEAN_BIAS = 0.25  # in standard deviations
LARGE_VARIANCE_BIAS = 0.1  # relative; Monte Carlo error may excuse as much again
EXCUSED_ERRORS = 3  # standard errors
DIVERGED_VARIANCE_BIAS = 10  # such draws have nothing to do with π


class Bias(NamedTuple):
    """The fields are attributes of the run."""

    mean_bias: float  # the worst mode's, in standard deviations
    variance_bias: float  # relative, averaged over modes
    variance_bias_error: float

    @property
    def diverged(self) -> bool:
        """Whether the draws are of no use."""
        return not abs(self.variance_bias) < DIVERGED_VARIANCE_BIAS

    @property
    def large(self) -> bool:
        """Whether the user must be warned."""
        excused = min(EXCUSED_ERRORS * self.variance_bias_error, LARGE_VARIANCE_BIAS)
        return self.mean_bias > LARGE_MEAN_BIAS or abs(self.variance_bias) > LARGE_VARIANCE_BIAS + excused


@np.errstate(all="ignore")
def estimate_bias(exact: Target, metric: Metric, x: np.ndarray) -> Bias:
    """For draws `x` (chains, draws, modes).

    Whitened by the metric, the gradient is nearly the draw itself. So all draws estimate that part, and only the small
    remainder needs full gradients.
    """
    v = x.reshape(-1, x.shape[-1]) / exact.prior_sd
    z = metric.power(v - v.mean(0), 0.5)
    chosen = np.linspace(0, len(v) - 1, min(CHECKED_DRAWS, len(v))).astype(int)
    _, gradient = exact.energy(v[chosen])
    remainder = metric.power(gradient, -0.5) - z[chosen]
    spread = (z * z).mean(1).reshape(len(x), -1).mean(1)  # of each chain
    crossed = (z[chosen] * remainder).mean(1)
    return Bias(
        mean_bias=float(np.abs(remainder.mean(0)).max()),
        variance_bias=float(spread.mean() + crossed.mean() - 1),
        variance_bias_error=float(np.sqrt(spread.var() / len(spread) + crossed.var() / len(crossed))),
    )

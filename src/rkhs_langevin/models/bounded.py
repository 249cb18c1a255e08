"""A model within bounds, in free coordinates that have the same prior.

Each bounded coordinate is replaced by the point at the same quantile of the whole prior as it has in the prior cut off
at its bounds. The prior and the change of volume then cancel, so only the loss sees the map.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from typing_extensions import override

from rkhs_langevin.errors import InputError
from rkhs_langevin.models.base import Model
from rkhs_langevin.models.objective import HostModel

FARTHEST_START = 6  # in the prior's sd: where a start on a bound is put, since the bound itself is infinitely far


class Bounds:
    """`limits` is (lower, upper), each one number or (modes,). The prior has the standard deviations `prior_sd`."""

    def __init__(self, limits: tuple[ArrayLike, ArrayLike], prior_sd: np.ndarray) -> None:
        self.lower, self.upper = _checked_limits(limits, len(prior_sd))
        self.bounded = np.flatnonzero(np.isfinite(self.lower) | np.isfinite(self.upper))
        self.sd = prior_sd[self.bounded]
        # Mirrored so that each interval lies mostly below zero, where the normal's tail keeps its digits.
        ends = np.array([self.lower, self.upper])[:, self.bounded] / self.sd
        self.sign = np.where(ends.sum(0) > 0, -1.0, 1.0)
        self.log_below, self.log_up_to = special.log_ndtr(np.sort(self.sign * ends, axis=0))
        self.log_mass = self.log_up_to + np.log(-np.expm1(self.log_below - self.log_up_to))

    def confined(self, free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """x at these free points (..., modes), and the slope of each bounded coordinate."""
        z = self.sign * free[..., self.bounded] / self.sd
        v = special.ndtri_exp(np.logaddexp(self.log_below, self.log_mass + special.log_ndtr(z)))
        x = free.copy()
        x[..., self.bounded] = self.sign * v * self.sd
        return x.clip(self.lower, self.upper, dtype=x.dtype), np.exp(self.log_mass + (v - z) * (v + z) / 2)

    def just_inside(self, x: np.ndarray) -> np.ndarray:
        """The nearest points that keep clear of the bounds: by 1, or less where the prior or they are narrower."""
        lower = self.lower[self.bounded]
        upper = self.upper[self.bounded]
        clearance = np.minimum(np.minimum(self.sd, upper - lower) / 2, 1)
        inside = x.copy()
        inside[:, self.bounded] = x[:, self.bounded].clip(lower + clearance, upper - clearance)
        return inside

    def freed(self, x: np.ndarray) -> np.ndarray:
        """The inverse, for starts (chains, modes)."""
        outside = np.argwhere((x < self.lower) | (x > self.upper))
        if len(outside):
            raise InputError(f"init lies outside the bounds in coordinate {outside[0, 1]}")
        log_up_to = special.log_ndtr(self.sign * x[:, self.bounded] / self.sd)
        quantiles = np.exp(log_up_to - self.log_mass) * -np.expm1(self.log_below - log_up_to)
        free = x.copy()
        free[:, self.bounded] = (
            self.sign * self.sd * special.ndtri(quantiles.clip(0, 1)).clip(-FARTHEST_START, FARTHEST_START)
        )
        return free


class BoundedModel(HostModel):
    """The `inner` model's loss, as a function of the free coordinates."""

    checks_gradient = False

    def __init__(self, inner: Model, bounds: Bounds) -> None:
        self.inner = inner
        self.bounds = bounds
        self.n_modes = inner.n_modes
        self.n_rows = inner.n_rows
        self.convex = inner.convex  # it may not be, in these coordinates, but it still has one basin
        self.stochastic = inner.stochastic
        self.has_gradient = inner.has_gradient

    @override
    def on_host(self, x: np.ndarray, rows: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        confined, slopes = self.bounds.confined(x)
        values, gradient = self.inner.value_and_grad(confined)
        gradient = gradient.copy()
        gradient[:, self.bounds.bounded] *= slopes
        return values, gradient

    @override
    def identity(self) -> list[object]:
        return [self.inner, self.bounds.lower, self.bounds.upper]


def _checked_limits(limits: tuple[ArrayLike, ArrayLike], modes: int) -> tuple[np.ndarray, np.ndarray]:
    try:
        lower, upper = (np.broadcast_to(np.asarray(limit, float), modes) for limit in limits)
    except (TypeError, ValueError):
        raise InputError(f"bounds must be (lower, upper), each one number or {modes} of them") from None
    wrong = np.flatnonzero(~(lower < upper))
    if len(wrong):
        raise InputError(
            f"bounds must be (lower, upper) with lower < upper and ±inf for none, and coordinate {wrong[0]} has "
            f"{lower[wrong[0]]:g} and {upper[wrong[0]]:g}"
        )
    return lower, upper

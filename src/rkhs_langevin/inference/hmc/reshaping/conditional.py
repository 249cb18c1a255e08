"""The other coordinates, made standard normal given one `parent` coordinate. This opens funnels and unbends bananas.

Given the parent q, they are taken to be Gaussian with the precision A + exp(rate · q)·B, and with that times their mean
a combination of 1, q, q² and exp(rate · q). That is exact for a Gaussian hierarchy whose log scale is q. The gradient
is then linear in all the unknowns but the rate, so least squares finds them, even from chains that have not mixed.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg, optimize
from typing_extensions import override

from rkhs_langevin.inference.hmc.reshaping.layer import RIDGE, Image, Layer, Visits

RATES = np.concatenate([-np.geomspace(6, 0.1, 6), np.geomspace(0.1, 6, 6)])  # for each sd of the parent's visits
RATE_TOLERANCE = 1e-3  # a scale five sd away is then right to within a hundredth
LEAST_SHARE = 0.02  # of B in a direction's precision; less may be noise, which a funnel's neck would magnify
MOST_SHARE = 1 - 1e-6  # so that every direction keeps a finite width


class _Law(NamedTuple):
    """Of each direction given each chain's parent, (chains, directions); and the slopes in the parent."""

    precision: np.ndarray
    mean: np.ndarray
    precision_slope: np.ndarray
    mean_slope: np.ndarray


@dataclass(frozen=True)
class Conditional(Layer):
    """It acts along directions in which A and B are both diagonal. None has a part along the parent."""

    parent: int
    centre: np.ndarray  # (modes,)
    unit: float  # q = (parent − its centre) / unit
    rate: float
    directions: np.ndarray  # (directions, modes)
    duals: np.ndarray  # (modes, directions), which give a point's coordinates along them
    shares: np.ndarray  # (directions,): B, where A + B = 1
    coefficients: np.ndarray  # (4, directions), of the precision times the mean

    @classmethod
    def fitted(cls, visits: Visits, parent: int) -> Self | None:
        """None if the fitted precision is not positive."""
        centre = visits.v.mean(0)
        scales = visits.v.std(0)
        others = np.arange(len(centre)) != parent
        q = (visits.v[:, parent] - centre[parent]) / scales[parent]
        y = ((visits.v - centre) / scales)[:, others]
        gradient = (visits.gradient * scales)[:, others]
        rate, steady, scaled = _fitted_precision(q, y, gradient)
        try:
            shares, vectors = linalg.eigh(scaled, steady + scaled)
        except linalg.LinAlgError:
            return None
        shares = np.where(shares < LEAST_SHARE, 0, np.minimum(shares, MOST_SHARE))
        directions = np.zeros((len(shares), len(centre)))
        duals = np.zeros((len(centre), len(shares)))
        directions[:, others] = vectors.T * scales[others]
        duals[others] = (steady + scaled) @ vectors / scales[others, None]
        along = Visits((visits.v - centre) @ duals, gradient @ vectors)
        coefficients = _fitted_means(q, rate, shares, along)
        return cls(parent, centre, scales[parent], rate, directions, duals, shares, coefficients)

    @override
    def forward(self, z: np.ndarray) -> Image:
        law = self._law(z)
        standard = (z - self.centre) @ self.duals
        sd = law.precision**-0.5
        log_sd_slope = -law.precision_slope / (2 * law.precision)

        def pull_back(gradient: np.ndarray) -> np.ndarray:
            along = gradient @ self.directions.T
            pulled = gradient + (along * (sd - 1)) @ self.duals.T
            motion = law.mean_slope + standard * sd * log_sd_slope
            pulled[:, self.parent] += (along * motion - log_sd_slope).sum(1) / self.unit
            return pulled

        return Image(z + (law.mean + standard * (sd - 1)) @ self.directions, np.log(sd).sum(1), pull_back)

    @override
    def inverse(self, v: np.ndarray) -> np.ndarray:
        law = self._law(v)
        along = (v - self.centre) @ self.duals
        return v + ((along - law.mean) * np.sqrt(law.precision) - along) @ self.directions

    def _law(self, points: np.ndarray) -> _Law:
        q = (points[:, self.parent, None] - self.centre[self.parent]) / self.unit
        growth = np.exp(self.rate * q)
        constant, linear, square, growing = self.coefficients
        scaled = self.shares * growth
        precision = 1 - self.shares + scaled
        grown = growing * growth
        mean = (constant + q * (linear + q * square) + grown) / precision
        mean_slope = (linear + 2 * q * square + self.rate * (grown - mean * scaled)) / precision
        return _Law(precision, mean, self.rate * scaled, mean_slope)


def _features(q: np.ndarray, rate: float) -> np.ndarray:
    return np.column_stack([np.ones_like(q), q, q * q, np.exp(rate * q)])


def _fitted_precision(q: np.ndarray, y: np.ndarray, gradient: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """The rate, A and B."""
    sizes = np.linalg.norm(gradient, axis=1, keepdims=True)
    weights = 1 / (sizes + np.median(sizes) + 1e-300)  # or the few points deepest in a neck would decide everything
    regress = partial(_regression, q, y, gradient * weights, weights)
    best = int(np.argmin([regress(rate)[0] for rate in RATES]))
    bracket = RATES[max(best - 1, 0)], RATES[min(best + 1, len(RATES) - 1)]
    rate = optimize.minimize_scalar(lambda rate: regress(rate)[0], bounds=bracket, options={"xatol": RATE_TOLERANCE}).x
    steady, scaled = regress(rate)[1][: 2 * y.shape[1]].reshape(2, y.shape[1], -1)
    return float(rate), (steady + steady.T) / 2, (scaled + scaled.T) / 2


def _regression(
    q: np.ndarray, y: np.ndarray, responses: np.ndarray, weights: np.ndarray, rate: float
) -> tuple[float, np.ndarray]:
    """The squared residual at this rate, and the coefficients: first A's and then B's."""
    features = _features(q, rate)
    design = np.hstack([y, y * features[:, -1:], features]) * weights
    solution = _least_squares(design, responses)
    return float(((responses - design @ solution) ** 2).sum()), solution


def _fitted_means(q: np.ndarray, rate: float, shares: np.ndarray, along: Visits) -> np.ndarray:
    """Each direction's coefficients, given its precision. One whose precision does not grow has no growing term."""
    features = _features(q, rate)
    precisions = 1 - shares + shares * features[:, -1:]
    responses = precisions * along.v - along.gradient
    coefficients = np.zeros((features.shape[1], len(shares)))
    for direction, share in enumerate(shares):
        used = slice(None if share else -1)
        weights = precisions[:, direction, None] ** -0.5
        solution = _least_squares(features[:, used] * weights, responses[:, direction, None] * weights)
        coefficients[used, direction] = solution[:, 0]
    return coefficients


def _least_squares(design: np.ndarray, responses: np.ndarray) -> np.ndarray:
    gram = design.T @ design
    return np.linalg.solve(gram + np.diag(RIDGE * gram.diagonal() + 1e-300), design.T @ responses)

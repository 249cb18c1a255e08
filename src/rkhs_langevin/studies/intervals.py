"""Statistics of independent chains, with intervals. The first axis of `by_chain` is the chain."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

RESAMPLES = 200  # enough for a standard deviation, which is all that is taken from them
UPPER_QUANTILE = 0.975  # of a 95% interval


class Estimate(NamedTuple):
    """A value with its 95% interval."""

    value: float
    low: float
    high: float


def estimate(statistic: Callable[[np.ndarray], float], by_chain: np.ndarray) -> Estimate:
    """A statistic of the mean over chains, with a Student-t interval from its bootstrap standard error."""
    chains = len(by_chain)
    weights = np.random.default_rng(0).multinomial(chains, np.full(chains, 1 / chains), RESAMPLES) / chains
    with np.errstate(all="ignore"):
        value = float(statistic(by_chain.mean(0)))
        resampled = [statistic(mean) for mean in np.tensordot(weights, by_chain, 1)]
        bessel_correction = np.sqrt(chains / (chains - 1))
        half_width = special.stdtrit(chains - 1, UPPER_QUANTILE) * np.std(resampled) * bessel_correction
    return Estimate(value, low=value - half_width, high=value + half_width)


def ratio_of_means(numerator: np.ndarray, denominator: np.ndarray) -> Estimate:
    """Each is (chains,), and they are resampled in pairs."""
    return estimate(lambda mean: mean[0] / mean[1], np.column_stack([numerator, denominator]))


def exponent(x: np.ndarray, by_chain: np.ndarray) -> Estimate:
    """The exponent in |mean| ∝ x^exponent."""
    return estimate(lambda mean: log_slope(x, mean), by_chain)


def decay_rate(x: np.ndarray, by_chain: np.ndarray, skipped: int = 0) -> Estimate:
    """The rate in mean ∝ exp(−rate × x), without the first `skipped` points."""
    return estimate(lambda mean: -np.polyfit(x[skipped:], np.log(mean[skipped:]), 1)[0], by_chain)


def log_slope(x: np.ndarray, y: ArrayLike) -> float:
    """The exponent in |y| ∝ x^exponent, by least squares."""
    centred = np.log(x) - np.log(x).mean()
    return float(centred @ np.log(np.abs(y)) / (centred @ centred))


def first_passage(level: float, paths: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The step, interpolated, at which each of `paths` (chains, steps) first rises to `level`; NaN if it never does."""
    return np.array([np.interp(level, np.maximum.accumulate(path), steps, right=np.nan) for path in paths])

"""Split R-hat and ESS for thousands of quantities at once: the quick check that stops a run."""

from typing import NamedTuple

import numpy as np
from scipy import fft

QUICK_LAGS = 8


class Mixing(NamedTuple):
    ess: float
    rhat: float


def worst_mixing(draws: np.ndarray, with_ess: bool = True) -> Mixing:
    """The smallest ESS and largest R-hat over the columns of (chains, draws, columns) and their centred squares."""
    chains, length, columns = draws.shape
    if length < 8:
        return Mixing(0.0, np.inf)
    ess, rhat, width = np.inf, 1.0, max(16, 2**18 // (chains * length))
    for start in range(0, columns, width):
        halves = draws[:, length % 2 :, start : start + width].reshape(2 * chains, length // 2, -1)
        centred = halves - halves.mean((0, 1), dtype=float)
        values = (centred / (np.abs(centred[:, -1]).max(0) + 1e-300)).astype(np.float32)
        for quantity in (values, values * values):
            block = _mixing(quantity, with_ess)
            ess, rhat = min(ess, block.ess), max(rhat, block.rhat)
    return Mixing(ess, rhat)


def _mixing(halves: np.ndarray, with_ess: bool) -> Mixing:
    count, length, _ = halves.shape
    means = halves.mean(1)
    deviations = halves - means[:, None]
    within = _lagged(deviations, 0) * length / (length - 1)
    if not (within > 1e-12).all():
        return Mixing(0.0, np.inf)  # some quantity never moved
    pooled = within * (length - 1) / length + means.var(0, ddof=1)
    rhat = float(np.sqrt(pooled / within).max())
    if not with_ess:
        return Mixing(0.0, rhat)
    # A few lags settle most columns; the others get every lag, by FFT.
    covariances = np.array([_lagged(deviations, lag) for lag in range(min(QUICK_LAGS, length))])
    times, settled = _geyer(1 - (within - covariances) / pooled)
    if not settled.all():
        size = fft.next_fast_len(2 * length, real=True)
        power = (np.abs(fft.rfft(deviations[:, :, ~settled], size, axis=1)) ** 2).mean(0)
        covariances = fft.irfft(power, size, axis=0)[:length] / length
        times[~settled] = _geyer(1 - (within[~settled] - covariances) / pooled[~settled])[0]
    return Mixing(count * length / max(float(times.max()), 1 / np.log10(count * length)), rhat)


def _lagged(deviations: np.ndarray, lag: int) -> np.ndarray:
    count, length, _ = deviations.shape
    return np.einsum("cnk,cnk->k", deviations[:, lag:], deviations[:, : length - lag]) / (count * length)


def _geyer(correlations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Autocorrelation times by Geyer's initial monotone sequence, and whether that sequence has ended."""
    correlations[0] = 1
    pairs = np.minimum.accumulate(correlations[:-1:2] + correlations[1::2], axis=0)
    return 2 * np.maximum(pairs, 0).sum(0) - 1, pairs[-1] <= 0

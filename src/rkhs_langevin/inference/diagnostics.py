"""Split R-hat and ESS for thousands of quantities at once: the quick check that stops a run."""

import numpy as np
from scipy import fft

from rkhs_langevin.inference.convergence import Diagnostics

FEWEST_DRAWS = 8  # each half of a chain then has two pairs of lags
QUICK_LAGS = 8  # settle most quantities of a well-tuned run, for less than an FFT costs
BLOCK_NUMBERS = 2**18  # at a time, to stay in cache
NARROWEST_BLOCK = 16  # quantities; fewer would not fill a vector register
NO_MOVEMENT = 1e-12  # a variance within chains, of values scaled to about 1

NOT_MIXING = Diagnostics(ess=0.0, rhat=np.inf)


def worst_diagnostics(draws: np.ndarray, with_ess: bool = True) -> Diagnostics:
    """The least ESS and greatest R-hat over the columns of (chains, draws, columns) and their centred squares."""
    chains, length, columns = draws.shape
    if length < FEWEST_DRAWS:
        return NOT_MIXING
    worst = Diagnostics(ess=np.inf, rhat=1.0)
    width = max(NARROWEST_BLOCK, BLOCK_NUMBERS // (chains * length))
    for start in range(0, columns, width):
        halves = draws[:, length % 2 :, start : start + width].reshape(2 * chains, length // 2, -1)
        centred = halves - halves.mean((0, 1), dtype=float)
        values = (centred / (np.abs(centred[:, -1]).max(0) + 1e-300)).astype(np.float32)
        for quantity in (values, values * values):
            found = _diagnose(quantity, with_ess)
            worst = Diagnostics(min(worst.ess, found.ess), max(worst.rhat, found.rhat))
    return worst


def _diagnose(halves: np.ndarray, with_ess: bool) -> Diagnostics:
    count, length, _ = halves.shape
    means = halves.mean(1)
    deviations = halves - means[:, None]
    within = _autocovariance(deviations, 0) * length / (length - 1)
    if not (within > NO_MOVEMENT).all():
        return NOT_MIXING
    pooled = within * (length - 1) / length + means.var(0, ddof=1)
    rhat = float(np.sqrt(pooled / within).max())
    if not with_ess:
        return Diagnostics(0.0, rhat)
    longest = float(_autocorrelation_times(deviations, within, pooled).max())
    shortest_believed = 1 / np.log10(count * length)  # as in Stan and ArviZ
    return Diagnostics(count * length / max(longest, shortest_believed), rhat)


def _autocorrelation_times(deviations: np.ndarray, within: np.ndarray, pooled: np.ndarray) -> np.ndarray:
    """From a few lags where those settle it; from every lag, by FFT, elsewhere."""
    length = deviations.shape[1]
    covariances = np.array([_autocovariance(deviations, lag) for lag in range(min(QUICK_LAGS, length))])
    times, settled = _geyer(1 - (within - covariances) / pooled)
    if not settled.all():
        size = fft.next_fast_len(2 * length, real=True)
        power = (np.abs(fft.rfft(deviations[:, :, ~settled], size, axis=1)) ** 2).mean(0)
        covariances = fft.irfft(power, size, axis=0)[:length] / length
        times[~settled] = _geyer(1 - (within[~settled] - covariances) / pooled[~settled])[0]
    return times


def _autocovariance(deviations: np.ndarray, lag: int) -> np.ndarray:
    count, length, _ = deviations.shape
    return np.einsum("cnk,cnk->k", deviations[:, lag:], deviations[:, : length - lag]) / (count * length)


def _geyer(correlations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Autocorrelation times by Geyer's initial monotone sequence, and whether that sequence has ended."""
    correlations[0] = 1
    pairs = np.minimum.accumulate(correlations[:-1:2] + correlations[1::2], axis=0)
    return 2 * np.maximum(pairs, 0).sum(0) - 1, pairs[-1] <= 0

"""Split R-hat and ESS, of values and of their ranks (Vehtari et al. 2021), for thousands of quantities at once."""

from typing import NamedTuple

import numpy as np
from scipy import fft, special

from rkhs_langevin.backends.threads import in_shares
from rkhs_langevin.inference.convergence import Diagnostics

FEWEST_DRAWS = 8  # each half of a chain then has two pairs of lags
QUICK_LAGS = 6  # settle most quantities of a well-tuned run, for less than an FFT costs
BLOCK_NUMBERS = 2**17  # at a time, to stay in cache
NARROWEST_BLOCK = 16  # quantities; fewer would not fill a vector register
NO_MOVEMENT = 1e-12  # a variance within chains, of values scaled to about 1
WORK_PER_NUMBER = 500  # multiply-adds of a product that take as long
SUSPECTS = 2  # columns that are ranked for each way of looking bad; a sort costs ten times what all else does
TAIL = 0.05  # the mass beyond the quantiles that tail ESS is for

TOO_FEW = Diagnostics(ess=np.nan, rhat=np.nan)
NOT_MIXING = Diagnostics(ess=0.0, rhat=np.inf)


class _Figures(NamedTuple):
    """For each column."""

    ess: np.ndarray
    rhat: np.ndarray
    variance: np.ndarray


def worst_diagnostics(draws: np.ndarray) -> Diagnostics:
    """Over the columns of (chains, draws, columns), their centred squares, and the ranks of those that look worst."""
    if draws.shape[1] < FEWEST_DRAWS:
        return TOO_FEW
    values, squares = _of_moments(draws)
    ess = np.minimum(values.ess, squares.ess)
    rhat = np.maximum(values.rhat, squares.rhat)
    if not np.isfinite(rhat).all() or (draws[:, 1:, 0] == draws[:, :1, 0]).all(1).any():
        return NOT_MIXING
    # Ranks tell more than values only where tails are heavy, which the variance of the squares shows.
    badness = (-ess, rhat, squares.variance / values.variance**2)
    suspects = np.unique([np.argsort(figure)[-SUSPECTS:] for figure in badness])
    if len(ess) <= len(badness) * SUSPECTS:
        suspects = np.arange(len(ess))
    return Diagnostics.worst_of([Diagnostics(ess.min(), rhat.max()), _of_ranks(draws[..., suspects])])


def _halves(draws: np.ndarray) -> np.ndarray:
    chains, length, _ = draws.shape
    return draws[:, length % 2 :].reshape(2 * chains, length // 2, -1)


def _of_moments(draws: np.ndarray) -> tuple[_Figures, _Figures]:
    """The figures of the columns, and of their centred squares."""
    chains, length, columns = draws.shape
    width = max(NARROWEST_BLOCK, BLOCK_NUMBERS // (chains * length))
    blocks = range(0, columns, width)
    figures = np.empty((2, len(_Figures._fields), columns))

    def run(share: slice) -> None:
        for start in blocks[share]:
            block = slice(start, start + width)
            halves = _halves(draws[..., block])
            centred = halves - halves.mean((0, 1), dtype=float)
            values = np.empty(centred.shape, np.float32)
            np.multiply(centred, 1 / (np.abs(centred[:, -1]).max(0) + 1e-300), out=values)
            figures[0, :, block] = _diagnose(values)
            figures[1, :, block] = _diagnose(values * values)

    in_shares(run, len(blocks), WORK_PER_NUMBER * draws.size)
    return _Figures(*figures[0]), _Figures(*figures[1])


def _of_ranks(draws: np.ndarray) -> Diagnostics:
    """Bulk ESS, tail ESS, and R-hat of the ranks and of the ranks of the distances from the median."""
    halves = _halves(draws)
    count = halves.shape[0] * halves.shape[1]
    normal_scores = special.ndtri((np.arange(1, count + 1) - 3 / 8) / (count + 1 / 4)).astype(np.float32)
    ranks = _ranks(halves)
    bulk = _diagnose(normal_scores[ranks])
    folded = _diagnose(normal_scores[_ranks(np.abs(halves - np.median(halves, axis=(0, 1))))])
    in_tails = np.concatenate([ranks < TAIL * count, ranks >= (1 - TAIL) * count - 1], axis=2)
    tails = _diagnose(in_tails.astype(np.float32))
    return Diagnostics(bulk.ess.min(), max(bulk.rhat.max(), folded.rhat.max()), tail_ess=tails.ess.min())


def _ranks(values: np.ndarray) -> np.ndarray:
    """From 0, within each column. Ties come only from rejections, and so are neighbours whose order does not matter."""
    order = np.argsort(np.ascontiguousarray(values.reshape(-1, values.shape[2]).T))
    ranks = np.empty_like(order)
    np.put_along_axis(ranks, order, np.arange(order.shape[1]), axis=1)
    return np.ascontiguousarray(ranks.T).reshape(values.shape)


def _diagnose(halves: np.ndarray) -> _Figures:
    count, length, columns = halves.shape
    means = halves.mean(1)
    deviations = halves - means[:, None]
    within = _autocovariance(deviations, 0) * length / (length - 1)
    if not (within > NO_MOVEMENT).all():
        return _Figures(np.zeros(columns), np.full(columns, np.inf), within)
    pooled = within * (length - 1) / length + means.var(0, ddof=1)
    shortest_believed = 1 / np.log10(count * length)  # as in Stan and ArviZ
    times = np.maximum(_autocorrelation_times(deviations, within, pooled), shortest_believed)
    return _Figures(count * length / times, np.sqrt(pooled / within), pooled)


def _autocorrelation_times(deviations: np.ndarray, within: np.ndarray, pooled: np.ndarray) -> np.ndarray:
    """From a few lags where those settle it; from every lag, by FFT, elsewhere."""
    count, length, _ = deviations.shape
    covariances = np.array([_autocovariance(deviations, lag) for lag in range(min(QUICK_LAGS, length))])
    times, last_pair = _geyer(1 - (within - covariances) / pooled)
    settled = last_pair < 2 / np.sqrt(count * length)  # within noise of zero, where the sequence soon ends anyway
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
    """Autocorrelation times by Geyer's initial monotone sequence, and the last term of that sequence."""
    correlations[0] = 1
    pairs = np.minimum.accumulate(correlations[:-1:2] + correlations[1::2], axis=0)
    return 2 * np.maximum(pairs, 0).sum(0) - 1, pairs[-1]

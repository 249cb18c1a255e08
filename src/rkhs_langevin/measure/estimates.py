"""Estimates from chains, with Monte Carlo errors and ArviZ's diagnostics."""

import numpy as np
import xarray as xr
from arviz_stats.base import array_stats

DIAGNOSED_MODES = 96  # at most, since each costs a sort and an FFT of all its draws
FEWEST_DIAGNOSED_DRAWS = 8  # ArviZ needs four in a chain, and a single chain is cut in two


def summarise(values: np.ndarray, dimension: str) -> xr.Dataset:
    """Mean, its error, bulk ESS and rank-normalised R-hat of each column of (chains, draws, columns)."""
    mean = values.mean((0, 1), dtype=float)
    sd = values.std((0, 1), dtype=float)
    error, ess, rhat = np.full((3, len(mean)), np.nan)
    # ArviZ gives a constant array full ESS, so a column in which any chain is stuck does not reach it.
    moving = (np.ptp(values, axis=1) > 0).all(0)
    ess[~moving] = 0
    rhat[~moving] = np.inf
    if values.shape[1] >= FEWEST_DIAGNOSED_DRAWS and moving.any():
        standard = (values[..., moving] - mean[moving]) / sd[moving]  # ArviZ misreads very small values
        error[moving] = array_stats.mcse(standard, chain_axis=0, draw_axis=1) * sd[moving]
        ess[moving] = array_stats.ess(standard, chain_axis=0, draw_axis=1)
        rhat[moving] = array_stats.rhat(_two_chains_or_more(standard), chain_axis=0, draw_axis=1)
    columns = {"mean": mean, "error": error, "ess": ess, "rhat": rhat}
    return xr.Dataset({name: (dimension, column) for name, column in columns.items()})


def diagnosed_modes(count: int) -> np.ndarray:
    """All modes if they are few; otherwise the leading ones and a geometric spread of the rest."""
    if count <= DIAGNOSED_MODES:
        return np.arange(count)
    leading = np.arange(DIAGNOSED_MODES // 2)
    spread = np.geomspace(1, count, DIAGNOSED_MODES // 2).round().astype(int) - 1
    return np.union1d(leading, spread)


def pooled_moments(means: np.ndarray, variances: np.ndarray) -> xr.Dataset:
    """Each mode's mean and variance from those of each chain, with errors from the spread between chains."""
    about_pooled_mean = variances + (means - means.mean(0)) ** 2
    columns = {
        "mean": means.mean(0),
        "mean_error": _standard_error(means),
        "variance": about_pooled_mean.mean(0),
        "variance_error": _standard_error(about_pooled_mean),
    }
    variables = {name: ("mode", column) for name, column in columns.items()}
    return xr.Dataset(variables, coords={"mode": np.arange(means.shape[1])})


def _two_chains_or_more(values: np.ndarray) -> np.ndarray:
    """R-hat compares chains, so a single one is cut into halves."""
    chains, draws, columns = values.shape
    if chains > 1:
        return values
    return values[:, draws % 2 :].reshape(2, -1, columns)


def _standard_error(by_chain: np.ndarray) -> np.ndarray:
    if len(by_chain) == 1:
        return by_chain[0] * np.nan
    return by_chain.std(0, ddof=1) / np.sqrt(len(by_chain))

"""Estimates from chains, with Monte Carlo errors and ArviZ's diagnostics."""

import numpy as np
import xarray as xr
from arviz_stats.base import array_stats

DIAGNOSED_MODES = 96


def summarise(values: np.ndarray, dimension: str) -> xr.Dataset:
    """Mean, its error, bulk ESS and rank-normalised R-hat of each column of (chains, draws, columns)."""
    mean, spread = values.mean((0, 1), dtype=float), values.std((0, 1), dtype=float)
    error, ess, rhat = np.full((3, len(mean)), np.nan)
    # ArviZ gives a constant array full ESS, and misreads very small values.
    moving = (np.ptp(values, axis=1) > 0).all(0)
    ess[~moving], rhat[~moving] = 0, np.inf
    if values.shape[1] >= 8 and moving.any():
        standard = (values[..., moving] - mean[moving]) / spread[moving]
        halves = standard if len(standard) > 1 else standard[:, standard.shape[1] % 2 :].reshape(2, -1, moving.sum())
        axes = {"chain_axis": 0, "draw_axis": 1}
        error[moving] = array_stats.mcse(standard, **axes) * spread[moving]
        ess[moving], rhat[moving] = array_stats.ess(standard, **axes), array_stats.rhat(halves, **axes)
    columns = {"mean": mean, "error": error, "ess": ess, "rhat": rhat}
    return xr.Dataset({name: (dimension, column) for name, column in columns.items()})


def diagnosed_modes(count: int) -> np.ndarray:
    """The leading modes and a geometric spread of the rest."""
    spread = np.geomspace(1, count, DIAGNOSED_MODES // 2).round().astype(int) - 1
    return np.union1d(np.arange(min(count, DIAGNOSED_MODES // 2 if count > DIAGNOSED_MODES else count)), spread)


def pooled_moments(means: np.ndarray, variances: np.ndarray) -> xr.Dataset:
    """Each mode's mean and variance from those of each chain, with errors from the spread between chains."""
    columns = {}
    for name, by_chain in (("mean", means), ("variance", variances + (means - means.mean(0)) ** 2)):
        columns[name] = by_chain.mean(0)
        columns[f"{name}_error"] = (
            by_chain.std(0, ddof=1) / np.sqrt(len(means)) if len(means) > 1 else by_chain[0] * np.nan
        )
    return xr.Dataset({name: ("mode", column) for name, column in columns.items()}, {"mode": np.arange(means.shape[1])})

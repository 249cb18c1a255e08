"""The diagnostics that can see a region which all chains miss."""

import numpy as np
from scipy import special

from rkhs_langevin.inference.hmc.metric import Metric

WATCHED = 8  # directions of each kind that the identities are tested along: first modes, last modes, and stiffest
BATCHES = 48  # at least, whose means give a standard error
SMALLEST_ERROR = 0.01  # that an identity is credited with, so that a long run is not failed for a miss of no account


def watched(rows: np.ndarray, metric: Metric) -> np.ndarray:
    """The coordinates of points or gradients (..., modes) along the unit vectors that are watched."""
    along_metric = rows @ metric.basis[-WATCHED:].T.astype(rows.dtype)
    if rows.shape[-1] <= 2 * WATCHED:
        return np.concatenate([rows, along_metric], axis=-1)
    return np.concatenate([rows[..., :WATCHED], rows[..., -WATCHED:], along_metric], axis=-1)


def identity_score(v: np.ndarray, gradient: np.ndarray) -> float:
    """The worst miss of E[∇U] = 0 and E[(v − v̄)∇U] = 1, as a normal score. Both are (chains, draws, directions).

    Integration by parts gives these for any smooth density exp(−U) on all of space, along any unit vector.
    """
    scaled = gradient / (np.sqrt(np.mean(gradient**2, axis=(0, 1))) + 1e-300)
    misses = np.concatenate([scaled, (v - v.mean((0, 1))) * gradient - 1], axis=2)
    chains, draws, columns = misses.shape
    per_chain = min(-(-BATCHES // chains), draws)
    means = misses[:, draws % per_chain :].reshape(chains * per_chain, -1, columns).mean(1)
    errors = np.maximum(means.std(0, ddof=1) / np.sqrt(len(means)), SMALLEST_ERROR)
    student = float(np.max(np.abs(means.mean(0)) / errors))
    return float(-special.ndtri(max(special.stdtr(len(means) - 1, -student), 1e-300)))


def bfmi(energy: np.ndarray) -> float:
    """The energy's mean squared change between draws, over its variance (Betancourt 2016). It is (chains, draws)."""
    return float(np.mean(np.diff(energy) ** 2) / (energy.var(1).mean() + 1e-300))

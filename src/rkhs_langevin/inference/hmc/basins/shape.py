"""What values alone tell about a minimum: how far its mass reaches, and whether a barrier parts it from a point."""

import numpy as np

from rkhs_langevin.inference.hmc.basins.mixture import Basin
from rkhs_langevin.inference.hmc.metric import Metric
from rkhs_langevin.inference.hmc.target import Target

RAYS = 2  # each is followed both ways
SCALES = 2 ** np.arange(-6, 10.1, 0.5)  # of the Laplace approximation's spread
PREFERENCE = 1.0  # in log weight, for that spread itself, which noise among the rays would else displace
BARRIER = 1.0  # in βF; trajectories cross a lower one freely
DIP = 2.0  # in log weight, between two scales that each count as a basin
BETWEEN = np.linspace(0, 1, 8)  # where a line is looked at, with its ends


def basins_about(target: Target, minimum: np.ndarray, metric: Metric, rng: np.random.Generator) -> list[Basin]:
    """A basin for each scale at which mass gathers about `minimum` (1, modes): two for a spike within a slab.

    The curvature there may mislead, as at a kink or down a funnel. So the weight comes from values along rays.
    """
    modes = minimum.shape[1]
    noise = rng.standard_normal((RAYS, modes))
    noise *= np.sqrt(modes / np.vecdot(noise, noise))[:, None]
    rays = metric.power(np.concatenate([noise, -noise]), -0.5)
    energies = target.value((minimum + SCALES[:, None, None] * rays).reshape(-1, modes)).reshape(len(SCALES), -1)
    typical = np.sort(energies, axis=1)[:, RAYS - 1 : RAYS + 1].mean(1)
    typical = np.where(np.isfinite(typical), typical, np.minimum(energies.min(1), np.finfo(np.float32).max))
    log_weights = modes * (np.log(SCALES) + 1 / 2) - typical - np.log1p(metric.curvatures).sum() / 2
    peaks = _peaks(log_weights + PREFERENCE * (SCALES == 1))
    return [Basin(minimum[0], metric, SCALES[peak], log_weights[peak]) for peak in peaks]


def _peaks(heights: np.ndarray) -> list[int]:
    """The highest, and then the highest of those that a dip parts from it."""
    top = int(np.argmax(heights))
    lowest_between = np.concatenate(
        [np.minimum.accumulate(heights[top::-1])[:0:-1], np.minimum.accumulate(heights[top:])]
    )
    parted = np.flatnonzero(heights - lowest_between > DIP)
    return [top, int(parted[np.argmax(heights[parted])])] if len(parted) else [top]


def leads_down(target: Target, v: np.ndarray, minima: np.ndarray) -> np.ndarray:
    """For each row, whether the line from the point to the minimum has no barrier, and so the point is in its basin."""
    lines = v + BETWEEN[:, None, None] * (minima - v)
    energies = target.value(lines.reshape(-1, v.shape[1])).reshape(len(BETWEEN), -1)
    return energies.max(0) < energies[0] + BARRIER

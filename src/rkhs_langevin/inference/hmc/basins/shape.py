"""What values alone tell about a minimum: how far its mass reaches, and whether a barrier parts it from a point."""

import numpy as np

from rkhs_langevin.inference.hmc.basins.mixture import Basin
from rkhs_langevin.inference.hmc.laplace import laplace, resolves
from rkhs_langevin.inference.hmc.metric import Metric
from rkhs_langevin.inference.hmc.target import Target

RAYS = 2  # each is followed both ways
CONFIRMING_RAYS = 16  # for a second scale; so many do not all cross other basins
SCALES = 2 ** np.concatenate([np.arange(-16, -4.0), np.arange(-4, 10.1, 0.5)])  # of the Laplace approximation's spread
NEARBY = 2 ** np.arange(-11, 0.0)  # likewise
MOST_RESTARTS = 6  # a saddle takes one
PREFERENCE = 1.0  # in log weight, for that spread itself, which noise among the rays would else displace
BARRIER = 1.0  # in βF; trajectories cross a lower one freely
DIP = 2.0  # in log weight, between two scales that each count as a basin
BETWEEN = np.linspace(0, 1, 8)  # where a line is looked at, with its ends


def proper_minimum(
    target: Target, start: np.ndarray, rng: np.random.Generator, refitted: bool = True
) -> tuple[np.ndarray, Metric | None]:
    """Where descent from `start` (1, modes) ends, and the metric there: None if that is down a funnel's neck.

    Descent also stops on a saddle, or stalls in a neck. So it goes on from any much lower point nearby.
    """
    for _ in range(MOST_RESTARTS):
        minimum, metric = laplace(target, start, rng, checked=False, refitted=refitted)
        if not resolves(target.backend.dtype, metric.curvatures):
            break
        points, energies = _along_rays(target, minimum, metric, NEARBY, rng)
        if energies.min() > target.value(minimum)[0] - BARRIER:
            return minimum, metric
        start = points[[energies.argmin()]]
    return minimum, None


def basins_about(target: Target, minimum: np.ndarray, metric: Metric, rng: np.random.Generator) -> list[Basin]:
    """A basin for each scale at which mass gathers about `minimum` (1, modes): two for a spike within a slab.

    The curvature there may mislead, as at a kink or down a funnel. So the weight comes from values along rays.
    """
    modes = minimum.shape[1]
    _, energies = _along_rays(target, minimum, metric, SCALES, rng)
    typical = np.sort(energies, axis=1)[:, RAYS - 1 : RAYS + 1].mean(1)
    typical = np.where(np.isfinite(typical), typical, np.minimum(energies.min(1), np.finfo(np.float32).max))
    log_weights = modes * (np.log(SCALES) + 1 / 2) - typical - np.log1p(metric.curvatures).sum() / 2
    # A second scale must show on every ray, and then on many more, since a ray may just cross another basin.
    peaks = _two_peaks(modes * np.log(SCALES) - energies.max(1))
    if peaks:
        _, energies = _along_rays(target, minimum, metric, SCALES, rng, CONFIRMING_RAYS)
        peaks = _two_peaks(modes * np.log(SCALES) - energies.max(1))
    peaks = peaks or [np.argmax(log_weights + PREFERENCE * (SCALES == 1))]
    return [Basin(minimum[0], metric, SCALES[peak], log_weights[peak]) for peak in peaks]


def _along_rays(
    target: Target, centre: np.ndarray, metric: Metric, scales: np.ndarray, rng: np.random.Generator, count: int = RAYS
) -> tuple[np.ndarray, np.ndarray]:
    """Points at these multiples of a typical draw's distance, and βF at them, (scales, rays)."""
    modes = centre.shape[1]
    noise = rng.standard_normal((count, modes))
    noise *= np.sqrt(modes / np.vecdot(noise, noise))[:, None]
    rays = metric.power(np.concatenate([noise, -noise]), -0.5)
    points = (centre + scales[:, None, None] * rays).reshape(-1, modes)
    return points, target.value(points).reshape(len(scales), -1)


def _two_peaks(heights: np.ndarray) -> list[np.intp]:
    """The highest place, and the highest of those that a dip parts from it; or nothing, if there are none of those."""
    top = np.argmax(heights)
    before = np.minimum.accumulate(heights[top::-1])[:0:-1]
    lowest_between = np.concatenate([before, np.minimum.accumulate(heights[top:])])
    parted = np.flatnonzero(heights - lowest_between > DIP)
    return [top, parted[np.argmax(heights[parted])]] if len(parted) else []


def leads_down(target: Target, v: np.ndarray, minima: np.ndarray) -> np.ndarray:
    """For each row, whether the line from the point to the minimum has no barrier, and so the point is in its basin."""
    lines = v + BETWEEN[:, None, None] * (minima - v)
    energies = target.value(lines.reshape(-1, v.shape[1])).reshape(len(BETWEEN), -1)
    return energies.max(0) < energies[0] + BARRIER

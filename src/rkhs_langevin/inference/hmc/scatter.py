"""Points for chains to start from, found without any metric."""

from functools import partial
from typing import NamedTuple

import numpy as np

from rkhs_langevin.inference.hmc.descent import descend
from rkhs_langevin.inference.hmc.target import Target

WAYPOINTS = 12  # on a descent, at which the mass is estimated
WAYPOINT_ITERATIONS = 10  # between two; a funnel's mouth is not left in fewer
MASS_ERROR = 2  # in the log, for each mode: the radius is known only to a factor of four
MOST_PUT_BACK = 256  # coordinates that are tried, which bounds the cost on a large problem
FEWEST_SCATTERED = 12  # points, for their spread to be told
RADII = 4.0 ** -np.arange(15)  # of the prior's spread, down to what float64 resolves beside it


class Scatter(NamedTuple):
    """Points about a centre (1, modes), with their typical distance in a coordinate and a guess at the mass there."""

    centre: np.ndarray
    points: np.ndarray
    radius: float
    log_mass: float


def scattered(target: Target, centre: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Points as far from `centre` (1, modes) as the energy of a typical draw allows; the centre where none is found."""
    modes = centre.shape[1]
    ceiling = target.value(centre)[0] + modes
    points = np.repeat(centre, count, axis=0)
    pending = np.arange(count)
    for radius in RADII:
        noise = radius * rng.standard_normal((count, modes))
        for offsets in (noise, np.abs(noise), -np.abs(noise)):  # the centre may be a corner of the support
            energies = target.value(centre + offsets[pending])
            placed = pending[energies < ceiling]
            points[placed] += offsets[placed]
            pending = pending[energies >= ceiling]
            if not len(pending):
                return points
            if np.isfinite(energies).all():
                break
    return points


def weightiest(
    target: Target, start: np.ndarray, minimum: np.ndarray | None, count: int, rng: np.random.Generator
) -> Scatter:
    """`count` points, about the first place on the way down from `start` (1, modes) that has near the most mass.

    On the way into a funnel's neck, the room shrinks at least as fast as the density rises.
    """
    scatters = [_scatter_about(target, start, count, rng)]
    for _ in range(WAYPOINTS):
        last = scatters[-1]
        size = last.radius / (np.linalg.norm(target.energy(last.centre)[1]) + 1e-300)  # of a first step that long
        lower = descend(target.energy, last.centre, partial(np.multiply, size), 0.0, WAYPOINT_ITERATIONS).x
        scatters.append(_scatter_about(target, lower, count, rng))
    if minimum is not None:
        ends = [_out_of_neck(target, minimum, start[0]), minimum]
        scatters += [_scatter_about(target, end[None], count, rng) for end in ends]
    enough = max(scatter.log_mass for scatter in scatters) - MASS_ERROR * start.size
    return next(scatter for scatter in scatters if scatter.log_mass >= enough)


def _out_of_neck(target: Target, minimum: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The minimum, with one coordinate put back to the start's: the cheapest that costs anything, as a log scale is."""
    moved = np.argsort(-np.abs(minimum - start))[:MOST_PUT_BACK]
    trials = np.repeat(minimum[None], len(moved), axis=0)
    trials[np.arange(len(moved)), moved] = start[moved]
    rises = target.value(trials) - target.value(minimum[None])
    return trials[np.argmin(np.where(rises > 1, rises, np.inf))]


def _scatter_about(target: Target, centre: np.ndarray, count: int, rng: np.random.Generator) -> Scatter:
    points = scattered(target, centre, max(count, FEWEST_SCATTERED), rng)
    radius = float(np.median(np.abs(points - centre))) or RADII[-1]
    return Scatter(centre, points[:count], radius, centre.size * np.log(radius) - np.median(target.value(points)))

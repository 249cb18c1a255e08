"""Points for the search for basins to descend from."""

import numpy as np

from rkhs_langevin.inference.hmc.basins.mixture import Basin, Basins
from rkhs_langevin.inference.hmc.target import Target, in_blocks

NEAREST_DISPERSED = (0.003, 0.1)  # of the prior's spread; between these, as far out as the heaviest basin lies
BESIDE = (3, 8)  # times a basin's spread; a barrier that lies farther out is never crossed by a chain
SCREENED_NUMBERS = 8192  # points × modes. A narrow basin is hit by chance only in few dimensions
MOST_SCREENED_MODES = 16
SCREENED_REACH = 1.5  # in the prior's sd
SURPRISING_STARTS = 24  # in a round
SURPRISING = 0.7  # a cosine between gradient and way out of the basin; on a Gaussian it is 1


def dispersed(basins: Basins, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draws from the prior and from narrower ones, in opposite pairs; and the mirror image of the heaviest basin."""
    heaviest = basins.centres[basins.weights.argmax()]
    nearest = np.clip(np.sqrt(np.mean(heaviest**2)), *NEAREST_DISPERSED)
    half = np.geomspace(nearest, 1, count // 2)[:, None] * rng.standard_normal((count // 2, len(heaviest)))
    return np.concatenate([half, -half, -heaviest[None]])


def beside(basins: Basins, count: int, rng: np.random.Generator) -> np.ndarray:
    """Points well outside the basins, from which a descent may fall into a neighbour."""
    index = rng.choice(len(basins), count, p=basins.chances)
    distances = np.geomspace(*BESIDE, count)[:, None]
    return basins.points(index, distances * rng.standard_normal((count, basins.centres.shape[1])))


class Screen:
    """Many points, at every scale from the first basin's to the prior's, and one gradient at each.

    A descent costs dozens of gradients, so it is spent only on points whose gradient no known basin explains.
    """

    def __init__(self, target: Target, first: Basin, rng: np.random.Generator, count: int | None = None) -> None:
        modes = len(first.centre)
        if count is None:
            count = SCREENED_NUMBERS // max(modes, 2) if modes <= MOST_SCREENED_MODES else 0
        self.v = np.empty((0, modes))
        self.gradient = self.v
        if not count:
            return
        nearest = first.scale / np.sqrt(first.metric.diagonal())
        radii = nearest * (SCREENED_REACH / nearest) ** rng.random((count, 1))
        v = radii * rng.standard_normal((count, modes))
        v[::2] += first.centre
        energy, gradient = map(np.concatenate, zip(*map(target.energy, in_blocks(v)), strict=True))
        self.v = v[np.isfinite(energy)]
        self.gradient = gradient[np.isfinite(energy)]

    def take_surprising(self, basins: Basins) -> np.ndarray:
        """The points that slope least towards their likeliest basin. They are not offered again."""
        if not len(self.v):
            return self.v
        index, standard = basins.locate(self.v)
        slope = basins.within(index, self.gradient, -0.5)
        cosines = np.vecdot(slope, standard) / np.sqrt(np.vecdot(slope, slope) * np.vecdot(standard, standard))
        taken = np.argsort(cosines)[:SURPRISING_STARTS]
        taken = taken[cosines[taken] < SURPRISING]
        surprising = self.v[taken]
        self.v = np.delete(self.v, taken, axis=0)
        self.gradient = np.delete(self.gradient, taken, axis=0)
        return surprising

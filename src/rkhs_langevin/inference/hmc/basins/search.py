"""The search for basins: descents from many starts, until the ones that matter have all been reached more than once."""

from typing import NamedTuple

import numpy as np
from scipy import special

from rkhs_langevin.inference.hmc.basins.mixture import Basin, Basins
from rkhs_langevin.inference.hmc.basins.shape import BARRIER, basins_about, leads_down, proper_minimum
from rkhs_langevin.inference.hmc.basins.starts import Screen, beside, dispersed
from rkhs_langevin.inference.hmc.laplace import descend_under
from rkhs_langevin.inference.hmc.metric import Metric
from rkhs_langevin.inference.hmc.target import Target

ROUND_STARTS = 12  # from the prior; a basin that draws a third of the prior is then found 99 times in 100
MOST_ROUNDS = 12
ROUGH_TOLERANCE = 0.3  # in βF: near enough to a minimum to see whether it is a new one
ROUGH_ITERATIONS = 25
MOST_BASINS = 96  # each costs a fit, and a product in every jump
FEWEST_MOST_BASINS = 6
BASIN_NUMBERS = 2**17  # that all their metrics may hold, which limits the basins of a large problem
MOST_FUTILE = 3  # fits in a round that end in a known basin, as they do from along a curved valley
# By Good and Turing's estimate, the basins that were reached once weigh as much as those that were never reached.
UNSEEN_WEIGHT = 2e-4  # that ends the search; a chain that strays into a light, unknown basin is long in leaving it
TOLERABLE_WEIGHT = 0.01  # if the search must end before that
NEGLIGIBLE_LOG_WEIGHT = 20  # under the heaviest basin's: so far that no error in its estimate can matter


class Survey(NamedTuple):
    """What the search found."""

    basins: Basins
    complete: bool  # whether it ended because no more of any weight were likely


class BasinSearch:
    """Begins with one minimum and the metric there. If a gradient is `dear`, it screens no points."""

    def __init__(
        self, target: Target, minimum: np.ndarray, metric: Metric, rng: np.random.Generator, dear: bool = False
    ) -> None:
        self.target = target
        self.rng = rng
        self.dear = dear
        self.found = basins_about(target, minimum, metric, rng)
        self.arrivals = [1] * len(self.found)
        self.fitted = 0  # further basins, some of which may since have been dropped
        numbers = max(metric.basis.size, 1)
        self.most_basins = int(np.clip(BASIN_NUMBERS // numbers, FEWEST_MOST_BASINS, MOST_BASINS))

    def run(self, given: np.ndarray) -> Survey:
        """Search from the user's `given` starts, and from others."""
        if len(given):
            self._descend_from(given, most_futile=len(given))
        screen = Screen(self.target, self.found[0], self.rng, count=0 if self.dear else None)
        doubtful = 0.0
        for _ in range(MOST_ROUNDS):
            fitted_before = self.fitted
            basins = Basins.of(self.found)
            starts = [screen.take_surprising(basins), dispersed(basins, ROUND_STARTS, self.rng)]
            if len(basins) > 1:
                starts.append(beside(basins, 2 * ROUND_STARTS, self.rng))
            self._descend_from(np.concatenate(starts), MOST_FUTILE)
            doubtful = self._doubtful_weight(new=self.fitted - fitted_before) if self.fitted > fitted_before else 0.0
            if doubtful < UNSEEN_WEIGHT or len(self.found) >= self.most_basins:
                break
        # A chain that the user starts in a basin of no weight needs that basin, to jump out of it.
        kept = self.found if len(given) else self._of_any_weight()
        return Survey(Basins.of(kept), complete=doubtful < TOLERABLE_WEIGHT)

    def _of_any_weight(self) -> list[Basin]:
        least = self._heaviest.log_weight - NEGLIGIBLE_LOG_WEIGHT
        return [basin for basin in self.found if basin.log_weight >= least]

    @property
    def _heaviest(self) -> Basin:
        return max(self.found, key=lambda basin: basin.log_weight)

    def _doubtful_weight(self, new: int) -> float:
        """Of the last `new` basins, and of those that were reached only once."""
        weights = special.softmax([basin.log_weight for basin in self.found])
        return float(weights[(np.array(self.arrivals) == 1) | (np.arange(len(weights)) >= len(weights) - new)].sum())

    def _descend_from(self, starts: np.ndarray, most_futile: int) -> None:
        starts = starts[np.isfinite(self.target.value(starts))]
        if not len(starts):
            return
        descent = descend_under(self.target, starts, self._heaviest.metric, ROUGH_TOLERANCE, ROUGH_ITERATIONS)
        ends = self._unknown(descent.x[np.argsort(descent.value)])
        while len(ends) and most_futile and len(self.found) < self.most_basins:
            new = self._fit(ends[:1])
            if new:
                self._drop_saddle(new[0].centre)
            else:
                most_futile -= 1
            self.found += new
            self.fitted += len(new)
            self.arrivals += [1] * len(new)
            ends = self._unknown(ends[1:]) if new else ends[1:]

    def _fit(self, end: np.ndarray) -> list[Basin]:
        """The basins at the minimum below `end`; none if that is known, or lies down a funnel's endless neck."""
        minimum, metric = proper_minimum(self.target, end, self.rng)
        if metric is None or not len(self._unknown(minimum)):
            return []
        return basins_about(self.target, minimum, metric, self.rng)

    def _drop_saddle(self, minimum: np.ndarray) -> None:
        """A start at which the gradient happens to vanish has passed for a minimum, until one is found below it."""
        first = self.found[0].centre
        above, below = self.target.value(np.array([first, minimum]))
        if above > below + BARRIER and leads_down(self.target, first[None], minimum[None])[0]:
            count = sum(np.array_equal(basin.centre, first) for basin in self.found)
            del self.found[:count]
            del self.arrivals[:count]

    def _unknown(self, v: np.ndarray) -> np.ndarray:
        """The points that barriers part from both the likeliest and the nearest basin. The others count as arrivals."""
        basins = Basins.of(self.found)
        for assign in (basins.likeliest, basins.nearest):
            if not len(v):
                break
            index = assign(v)
            joined = leads_down(self.target, v, basins.centres[index])
            for arrived in index[joined]:
                self.arrivals[arrived] += 1
            v = v[~joined]
        return v

"""Global minimisation: rounds of heating and cooling, each ended by a descent."""

import numpy as np

from rkhs_langevin.backends.noise import generator
from rkhs_langevin.inference.annealing.cooling import Cooler, draw_schedule
from rkhs_langevin.inference.annealing.search import Search
from rkhs_langevin.inference.callback import Callback, Snapshot
from rkhs_langevin.inference.hmc.laplace import descend_under, laplace
from rkhs_langevin.inference.hmc.metric import Metric, fit_metric
from rkhs_langevin.inference.hmc.target import Target

# Tolerances are shares of the gain, which is how far F has fallen, so that they do not depend on F's units.
LEAST_GAIN = 0.1  # of |F| at the best point, for a start that was already near it
SAME_VALUE = 1e-5  # minima closer than this may be one, and a smaller improvement is none
FIRST_TOLERANCE = 1e-9  # of F at the start, since there is no gain yet
ROUND_TOLERANCE = 1e-3  # of `SAME_VALUE`, so that a minimum is recognised when it is found again
LAST_TOLERANCE = 1e-16  # the best point is polished until rounding stops it
ROUND_ITERATIONS = 300  # a chain that needs more is on a plateau, and would hold up the others
LAST_ITERATIONS = 2000
NEAREST_START = 1e-3  # of the farthest; enough to leave a saddle
SCHEDULE_STREAM = 0  # each round has a generator for each of these
METRIC_STREAM = 1


class Annealer:
    """A search that ends after `patience` rounds without improvement. With 0, it only descends from the starts."""

    def __init__(self, target: Target, seed: int, start: np.ndarray, patience: int) -> None:
        self.target = target
        self.seed = seed
        self.start = start / target.prior_sd
        self.patience = patience
        self.cooler = Cooler(target, seed)
        self.at_start = float(np.max(self._values(self.start)))

    def run(self, max_rounds: int, callback: Callback) -> Search:
        """The search, once it has settled or taken `max_rounds` rounds."""
        saved = callback.restore()
        search = Search.restored(saved) if saved else None
        if search is None or search.rounds > max_rounds:
            search = self._begin()

        def snapshot() -> Snapshot:
            return {**search.snapshot(), "points": np.concatenate([search.minima, search.v]) * self.target.prior_sd}

        while search.rounds < max_rounds and not self.settled(search):
            self._round(search)
            callback.update(search.rounds, max_rounds, snapshot)
        callback.update(search.rounds, search.rounds, snapshot, final=True)
        self._polish_best(search)
        return search

    def settled(self, search: Search) -> bool:
        """Whether the last `patience` rounds brought no improvement."""
        if search.rounds < self.patience:
            return False
        improvement = search.history[-1 - self.patience] - search.history[-1]
        return bool(improvement < SAME_VALUE * self._gain(search))

    def _begin(self) -> Search:
        rng = generator(self.seed, SCHEDULE_STREAM, 0)
        chains, modes = self.start.shape
        minimum, metric = laplace(self.target, self.start[:1], rng, FIRST_TOLERANCE * abs(self.at_start))
        v = self.start.copy()
        v[0] = minimum[0]
        search = Search.at(v, self._values(v), metric)
        if self.patience and (self.start == self.start[0]).all():
            # Spread the starts from very near to as far as the gain could pay for.
            reach = np.sqrt(self._gain(search) / modes) * np.geomspace(NEAREST_START, 1, chains - 1)[:, None]
            v[1:] += reach * rng.standard_normal(v[1:].shape)
            search.v = np.where(np.isfinite(self._values(v))[:, None], v, self.start)
        self._descend(search, search.v, began_at=np.full(chains, np.inf))
        return search

    def _round(self, search: Search) -> None:
        number = search.rounds + 1
        chains = np.arange(len(search.v))
        best = search.value.argmin()
        # Odd chains start from the best point known; even ones keep to their own, and so keep exploring.
        sources = np.where(chains % 2, best, chains)
        search.metric = self._refit(search, search.v[np.argsort(search.value)])
        # At the melting point, the thermal energy of the directions that the data constrain equals the gain.
        curvatures = search.metric.curvatures
        melting_point = 2 * self._gain(search) / max((curvatures / (1 + curvatures)).sum(), 1)
        rng = generator(self.seed, SCHEDULE_STREAM, number)
        schedule = draw_schedule(len(chains), melting_point, search.v[best], rng)
        v, search.angle = self.cooler.cool(search.v[sources], search.angle, search.metric, schedule, number)
        self._descend(search, v, began_at=search.value[sources])

    def _descend(self, search: Search, v: np.ndarray, began_at: np.ndarray) -> None:
        same = SAME_VALUE * self._gain(search)
        found = descend_under(self.target, v, search.metric, ROUND_TOLERANCE * same, ROUND_ITERATIONS)
        search.record(found, began_at, same)

    def _polish_best(self, search: Search) -> None:
        best = search.minima[:1]
        metric = self._refit(search, best)
        polished = descend_under(self.target, best, metric, LAST_TOLERANCE * self._gain(search), LAST_ITERATIONS)
        search.minima[0] = polished.x[0]
        search.minimum_values[0] = polished.value[0]

    def _refit(self, search: Search, v: np.ndarray) -> Metric:
        rng = generator(self.seed, METRIC_STREAM, search.rounds + 1)
        return fit_metric(self.target.hessian(v, search.metric), search.metric, rng)

    def _gain(self, search: Search) -> float:
        """How far F falls from the start: the scale of its barriers."""
        best = search.value.min()
        return float(max(self.at_start - best, np.median(search.value) - best, LEAST_GAIN * abs(best), 1e-30))

    def _values(self, v: np.ndarray) -> np.ndarray:
        return self.target.energy(v)[0]

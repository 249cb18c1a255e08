"""The first warm-up: a minimum and the metric there, a search for other basins, and the choice of what follows."""

from dataclasses import replace

import numpy as np
from typing_extensions import override

from rkhs_langevin.backends.cpu.backend import NumpyBackend
from rkhs_langevin.inference.hmc.basins.mixture import Basin, Basins
from rkhs_langevin.inference.hmc.basins.search import BasinSearch, Survey
from rkhs_langevin.inference.hmc.basins.shape import proper_minimum
from rkhs_langevin.inference.hmc.laplace import laplace, require_precision, resolves
from rkhs_langevin.inference.hmc.metric import DENSE_MODES, Metric, fit_metric
from rkhs_langevin.inference.hmc.scatter import scattered
from rkhs_langevin.inference.hmc.target import Target
from rkhs_langevin.inference.hmc.warmups.base import Stage, Warmup
from rkhs_langevin.inference.hmc.warmups.gradient_free import GradientFreeWarmup
from rkhs_langevin.inference.hmc.warmups.reshaping import ReshapingWarmup
from rkhs_langevin.inference.hmc.warmups.settling import SOLE_BASIN, SettlingWarmup
from rkhs_langevin.inference.hmc.whitened.whitening import Whitener, can_whiten

SCATTER = 0.7  # of the approximation's spread, since a skewed target's may be much less on one side


class OpeningWarmup(Warmup):
    """It takes no moves, and saves no checkpoint of its own."""

    @override
    def stages(self) -> list[Stage]:
        return []

    @override
    def successor(self) -> Warmup:
        setup = self.setup
        target = setup.target
        rng = self.ensemble.next_generator()
        start = self._finite_start(rng)
        if not target.model.has_gradient:
            self.ensemble.place(setup.start if setup.starts_differ else start.repeat(len(setup.start), axis=0))
            return GradientFreeWarmup(setup, self.tuning, is_rough=setup.searches)

        # A user's function is explored in float64, so that a run in float32 does not take a narrow basin for a neck.
        explored = target if target.traceable else Target(target.problem, target.beta, NumpyBackend())
        whitening = Whitener(target).at_minimum(start) if can_whiten(target) else None
        metric: Metric | None
        if whitening:
            minimum = whitening.centre[None]
            metric = whitening.metric
        else:
            minimum, metric = self._minimum(explored, start, rng)
        if metric is None:
            return ReshapingWarmup(setup, minimum[0])

        basins, complete = self._survey(explored, minimum, metric, rng)
        curvatures = basins.curvatures[basins.weights.argmax()]
        is_lone = complete and basins.weights.max() > SOLE_BASIN
        if is_lone and self._may_be_funnel and not resolves(target.backend.dtype, curvatures):
            return ReshapingWarmup(setup, basins.centres[basins.weights.argmax()])
        require_precision(target.backend.dtype, curvatures)
        v = self._chains_in(basins, rng)
        if (basins.centres[0] != minimum[0]).any() or len(basins) > 1:
            whitening = None
            metric = fit_metric(basins.mean_hessian, metric, rng)
        self.tuning = replace(self.tuning, metric=metric, basins=basins, jumps=complete and len(basins) > 1)
        if setup.by_differences:
            return GradientFreeWarmup(setup, self.tuning, is_rough=not complete).placed(v)
        settling = SettlingWarmup(setup, self.tuning, is_rough=not complete)
        if whitening and complete and not setup.temper:
            settling.whiten(whitening, v)
        else:
            self.ensemble.place(v)
        return settling

    def _minimum(
        self, explored: Target, start: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, Metric | None]:
        refitted = start.size <= DENSE_MODES  # a larger Hessian is left to the warm-up, which may not need it
        if self._may_be_funnel:
            return proper_minimum(explored, start, rng, refitted)
        return laplace(explored, start, rng, refitted=refitted)

    @property
    def _may_be_funnel(self) -> bool:
        """Only a user's own function may lead down a funnel's neck, and only an untempered run can be reshaped."""
        setup = self.setup
        return not (setup.target.traceable or setup.target.model.convex or setup.by_differences or setup.temper)

    def _survey(self, explored: Target, minimum: np.ndarray, metric: Metric, rng: np.random.Generator) -> Survey:
        setup = self.setup
        if not setup.searches:
            return Survey(Basins.of([Basin(minimum[0], metric, scale=1.0, log_weight=0.0)]), complete=True)
        given = np.unique(setup.start, axis=0) if setup.starts_differ else setup.start[:0]
        return BasinSearch(explored, minimum, metric, rng, dear=setup.by_differences).run(given)

    def _chains_in(self, basins: Basins, rng: np.random.Generator) -> np.ndarray:
        """The user's own starts; or else points spread over the basins."""
        setup = self.setup
        if setup.starts_differ:
            return setup.start
        chains = len(setup.start)
        index = np.searchsorted(np.cumsum(basins.chances), (np.arange(chains) + 0.5) / chains)
        v = basins.points(index, SCATTER * rng.standard_normal(setup.start.shape))
        if setup.target.traceable:  # a built-in loss is finite everywhere
            return v
        outside = ~np.isfinite(setup.target.value(v))
        for basin in np.unique(index[outside]):
            moved = outside & (index == basin)
            v[moved] = scattered(setup.target, basins.centres[[basin]], moved.sum(), rng)
        return v

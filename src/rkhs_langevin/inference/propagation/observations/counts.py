"""Counts, which may vary more than Poisson's do."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from typing_extensions import override

from rkhs_langevin.inference.propagation.observations.base import ObservationModel, SamplerLoss
from rkhs_langevin.inference.propagation.observations.predictive import LEAST_OUTLIER_RATE, NumericPredictive
from rkhs_langevin.inference.propagation.observations.tunable import Hyperprior
from rkhs_langevin.inference.propagation.sites import Marginals
from rkhs_langevin.likelihoods.losses.poisson import Poisson, marginal_moments, marginal_quantile
from rkhs_langevin.likelihoods.tilted import Tilted

OVERDISPERSION_PRIOR = Hyperprior(low=1e-8, high=4, median=1e-3, log_sd=5)  # nearly flat, down to none at all
LARGEST_LOG_RATE = 40  # of a leave-one-out prediction; past any count that float64 holds exactly
OUTLIER_REACH = 10  # an outlying count is spread over this many counts, and this many typical ones, beyond its own


@dataclass(frozen=True)
class PoissonCounts(ObservationModel, NumericPredictive):
    """Poisson counts with log-rate `offset` + latent value. `extra` latent variance allows for overdispersion."""

    offset: float = 0.0
    extra: float = 1e-8

    stored_name = "counts"
    additive = False
    calibrated_fields: ClassVar = {"extra": OVERDISPERSION_PRIOR}

    @override
    def tilted(self, y: np.ndarray, latent: Marginals) -> Tilted:
        mean, variance = self._log_rate(latent)
        return Poisson().tilted(y, np.minimum(mean, LARGEST_LOG_RATE), variance)

    @override
    def sampler_loss(self) -> SamplerLoss:
        return SamplerLoss(Poisson(), offset=self.offset)

    @override
    def response(self, values: np.ndarray) -> np.ndarray:
        return Poisson().response(values + self.offset)

    @override
    def moments(self, latent: Marginals) -> tuple[np.ndarray, np.ndarray]:
        mean, variance = self._log_rate(latent)
        return marginal_moments(mean, variance)

    @override
    def quantile(self, level: float, latent: Marginals) -> np.ndarray:
        mean, variance = self._log_rate(latent)
        return marginal_quantile(level, mean, variance)

    @override
    def log_density(self, y: np.ndarray, latent: Marginals) -> np.ndarray:
        return self.log_evidence(y, latent)

    @override
    def outlier_probability(self, y: np.ndarray, latent: Marginals) -> np.ndarray:
        typical = self.response(np.zeros(1))
        as_outlier = LEAST_OUTLIER_RATE / (OUTLIER_REACH + OUTLIER_REACH * typical + y)
        return as_outlier / (as_outlier + np.exp(self.log_density(y, latent)))

    def _log_rate(self, latent: Marginals) -> Marginals:
        return Marginals(latent.mean + self.offset, latent.variance + self.extra)

"""Labels, some of which are wrong."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from typing_extensions import override

from rkhs_langevin.inference.propagation.observations.base import ObservationModel, SamplerLoss
from rkhs_langevin.inference.propagation.observations.predictive import Predictive
from rkhs_langevin.inference.propagation.observations.tunable import Hyperprior
from rkhs_langevin.inference.propagation.sites import Marginals
from rkhs_langevin.likelihoods.losses.flipped_probit import FlippedProbit, marginal_unflipped
from rkhs_langevin.likelihoods.tilted import Tilted

FLIP_PRIOR = Hyperprior(low=1e-4, high=0.4, median=0.01, log_sd=1.5)  # at a half, labels would say nothing
GAIN_PRIOR = Hyperprior(low=0.1, high=10, median=1, log_sd=0.3)  # narrow, since the posterior was drawn at 1


@dataclass(frozen=True)
class NoisyLabels(ObservationModel, Predictive):
    """Probit labels ±1 of `gain` times the latent value, each flipped with probability `flip`."""

    flip: float = 0.03
    gain: float = 1.0

    stored_name = "labels"
    learned_fields: ClassVar = {"flip": FLIP_PRIOR}
    calibrated_fields: ClassVar = {"gain": GAIN_PRIOR}
    length_scale_spread = 0.7  # labels say less than numbers, so their length scales are pooled more

    @override
    def tilted(self, y: np.ndarray, latent: Marginals) -> Tilted:
        return FlippedProbit(self.flip).tilted(y, latent.mean, latent.variance, noise_variance=self.gain**-2)

    @override
    def sampler_loss(self) -> SamplerLoss:
        return SamplerLoss(FlippedProbit(self.flip))

    def unflipped_probability(self, latent: Marginals) -> np.ndarray:
        """The probability that the true label is +1."""
        return marginal_unflipped(latent.mean, latent.variance, noise_variance=self.gain**-2)

"""Any loss in place of a likelihood."""

from dataclasses import dataclass

import numpy as np
from typing_extensions import override

from rkhs_langevin.inference.propagation.observations.base import ObservationModel, SamplerLoss
from rkhs_langevin.inference.propagation.sites import Marginals
from rkhs_langevin.likelihoods.loss import Loss
from rkhs_langevin.likelihoods.tilted import Tilted, TiltedDensity


@dataclass(frozen=True)
class WeightedLoss(ObservationModel):
    """exp(−weight · loss), whether or not that is a density. It has nothing to learn."""

    loss: Loss
    weight: float = 1.0

    @override
    def tilted(self, y: np.ndarray, latent: Marginals) -> Tilted:
        return TiltedDensity(self.loss, y, latent.mean, latent.variance, self.weight).by_laplace()

    @override
    def sampler_loss(self) -> SamplerLoss:
        return SamplerLoss(self.loss, self.weight)

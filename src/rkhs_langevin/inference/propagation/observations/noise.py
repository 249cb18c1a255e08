"""Noise that is added to the latent value. Targets are standardised, so scales are in units of their spread."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from typing_extensions import override

from rkhs_langevin.inference.propagation.observations.base import ObservationModel, SamplerLoss
from rkhs_langevin.inference.propagation.observations.tunable import Hyperprior
from rkhs_langevin.inference.propagation.sites import Marginals
from rkhs_langevin.likelihoods.losses import Squared, StudentT
from rkhs_langevin.likelihoods.tilted import Tilted

# Nearly flat: from a function that is almost interpolated to targets that are all noise.
NOISE_SCALE_PRIOR = Hyperprior(low=1e-3, high=3, median=0.2, log_sd=4)
# Gross outliers are left to the outlier model, so heavier tails would only let a rough function pass for noise.
NOISE_DF_PRIOR = Hyperprior(low=8, high=60, median=15, log_sd=1.5)


@dataclass(frozen=True)
class AdditiveNoise(ObservationModel):
    """Noise of a learned `scale`."""

    scale: float = 0.5

    # Otherwise copies would vouch for each other, and the noise would look too small.
    copies_leave_together = True


@dataclass(frozen=True)
class GaussianNoise(AdditiveNoise):
    """Normal noise, whose `scale` is its standard deviation."""

    learned_fields: ClassVar = {"scale": NOISE_SCALE_PRIOR}

    @override
    def tilted(self, y: np.ndarray, latent: Marginals) -> Tilted:
        return Squared().tilted(y, latent.mean, latent.variance, noise_variance=self.scale**2)

    @override
    def sampler_loss(self) -> SamplerLoss:
        return SamplerLoss(Squared(), weight=self.scale**-2)


@dataclass(frozen=True)
class StudentNoise(AdditiveNoise):
    """Student-t noise with `df` degrees of freedom."""

    df: float = 8.0

    learned_fields: ClassVar = {"scale": NOISE_SCALE_PRIOR, "df": NOISE_DF_PRIOR}

    @override
    def tilted(self, y: np.ndarray, latent: Marginals) -> Tilted:
        return StudentT(self.scale, self.df).tilted(y, latent.mean, latent.variance)

    @override
    def sampler_loss(self) -> SamplerLoss:
        return SamplerLoss(StudentT(self.scale, self.df))

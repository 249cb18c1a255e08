"""What the search, propagation and the sampler ask of a model of the targets."""

from abc import abstractmethod
from typing import ClassVar, NamedTuple, TypeVar

import numpy as np
from typing_extensions import override

from rkhs_langevin.inference.propagation.observations.tunable import Tunable
from rkhs_langevin.inference.propagation.sites import Marginals
from rkhs_langevin.likelihoods.loss import Loss
from rkhs_langevin.likelihoods.tilted import Tilted


class SamplerLoss(NamedTuple):
    """The sampler takes weight · loss(latent value + offset, y) as a row's negative log-likelihood."""

    loss: Loss
    weight: float = 1.0
    offset: float = 0.0


class ObservationModel(Tunable):
    """The likelihood that a latent function is fitted under, with its hyperparameters."""

    # The prior sd of the log length scales about their mean: wide, so that a useless feature can drop out.
    length_scale_spread: ClassVar[float] = 1.5
    # Whether a leave-one-out prediction leaves out every copy of its row, and not only one.
    copies_leave_together: ClassVar[bool] = False

    @abstractmethod
    def tilted(self, y: np.ndarray, latent: Marginals) -> Tilted:
        """log p(y) with the latent value integrated out, and its derivatives."""

    @abstractmethod
    def sampler_loss(self) -> SamplerLoss:
        """The same likelihood, as the sampler takes it."""

    @override
    def log_evidence(self, y: np.ndarray, latent: Marginals) -> np.ndarray:
        return self.tilted(y, latent).log_density


Observations = TypeVar("Observations", bound=ObservationModel)

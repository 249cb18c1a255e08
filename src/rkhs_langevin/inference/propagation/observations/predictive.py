"""What prediction asks of a model of the targets."""

from abc import abstractmethod
from typing import ClassVar, Self

import numpy as np

from rkhs_langevin.inference.propagation.observations.tunable import Tunable
from rkhs_langevin.inference.propagation.sites import Marginals

LEAST_OUTLIER_RATE = 0.01  # when scoring rows: clean training data do not prove that no row can be bad


class Predictive(Tunable):
    """The distribution of a new target, given the latent function's posterior. A model file stores its fields."""

    stored_name: ClassVar[str]  # in a model file

    def widened_to_cover(self, y: np.ndarray, latent: Marginals, weights: np.ndarray) -> Self:
        """With intervals that hold their share of these targets, if it has a width to adjust."""
        return self

    def as_latent_variance(self, variance: np.ndarray) -> np.ndarray:
        """What to add to the latent variance, so that this much reaches the prediction."""
        return variance


class NumericPredictive(Predictive):
    """The distribution of a new quantity or count."""

    # Whether the target is the latent value plus noise. Its mean is then the latent mean, whatever the variance.
    additive: ClassVar[bool]

    @abstractmethod
    def response(self, values: np.ndarray) -> np.ndarray:
        """The target's mean at known latent `values`."""

    @abstractmethod
    def moments(self, latent: Marginals) -> tuple[np.ndarray, np.ndarray]:
        """The mean and standard deviation of a target that is no outlier."""

    @abstractmethod
    def quantile(self, level: float, latent: Marginals) -> np.ndarray:
        """Of a target that is no outlier."""

    @abstractmethod
    def log_density(self, y: np.ndarray, latent: Marginals) -> np.ndarray:
        """Of a target that is no outlier."""

    @abstractmethod
    def outlier_probability(self, y: np.ndarray, latent: Marginals) -> np.ndarray:
        """For each row, at a prior rate of at least `LEAST_OUTLIER_RATE`."""

    def with_outliers_recounted(self, y: np.ndarray, latent: Marginals) -> Self:
        """With no higher a rate of outliers than these predictions show, if it learns one."""
        return self

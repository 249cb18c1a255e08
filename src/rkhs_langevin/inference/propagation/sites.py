"""Training rows, and the Gaussian stand-ins for their likelihoods that expectation propagation refines.

Propagation gives each row a leave-one-out prediction. Those train the hyperparameters, score outliers
and calibrate the intervals; the posterior itself is then sampled.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rkhs_langevin.inference.propagation.observations import Likelihood

LEAST_PRECISION = 1e-7


class Rows(NamedTuple):
    """Distinct rows. `counts` is what each tells about hyperparameters: a mere copy tells nothing new."""

    inputs: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    counts: np.ndarray

    def take(self, index: Any) -> "Rows":
        return Rows._make(array[index] for array in self)


def distinct_rows(inputs: np.ndarray, y: np.ndarray, weights: np.ndarray, seed: int) -> tuple[Rows, np.ndarray]:
    """Merge equal rows, in a shuffled order that does not depend on the given one. Also returns where each went."""
    place = pd.util.hash_pandas_object(pd.DataFrame(inputs + 0.0), index=False).to_numpy()
    keys = pd.util.hash_pandas_object(
        pd.DataFrame({"place": place, "y": y + 0.0, "seed": seed}), index=False
    ).to_numpy()
    _, first, merged = np.unique(keys, return_index=True, return_inverse=True)
    weights = np.bincount(merged, weights)
    # Inputs that recur with different targets are true replicates, and do tell about the noise.
    replicated = pd.Series(place[first]).duplicated(keep=False).to_numpy()
    return Rows(inputs[first], y[first], weights, np.where(replicated, weights, np.minimum(weights, 1))), merged


@dataclass
class Sites:
    """Row i stands in as exp(shiftᵢ u − precisionᵢ u²/2)."""

    precision: np.ndarray
    shift: np.ndarray

    def take(self, index: Any) -> "Sites":
        return Sites(self.precision[index], self.shift[index])

    def cavity(self, mean: np.ndarray, variance: np.ndarray, share: Any) -> tuple[np.ndarray, np.ndarray]:
        """The posterior marginals with a share of each row's own site removed."""
        without = variance / np.maximum(1 - share * self.precision * variance, 1e-10) + 1e-12
        return mean - without * share * (self.shift - self.precision * mean), without

    def update(
        self,
        likelihood: Likelihood,
        y: np.ndarray,
        cavity: tuple[np.ndarray, np.ndarray],
        copies: np.ndarray,
        step: float,
    ) -> None:
        """Move towards the sites that match the tilted means, and the variances wherever precision stays positive."""
        (mean, variance), (_, slope, curvature) = cavity, likelihood.tilted(y, *cavity)
        precision = np.maximum(curvature / np.maximum(1 - variance * curvature, 1e-10), 0)
        self.precision += step * (copies * precision + LEAST_PRECISION - self.precision)
        self.shift += step * (copies * (slope + precision * (mean + variance * slope)) - self.shift)

"""A fitted latent function, and its posterior at new inputs."""

from dataclasses import dataclass, replace

import numpy as np

from rkhs_langevin.backends.arrays import namespace
from rkhs_langevin.inference.convergence import Verdict
from rkhs_langevin.inference.propagation.devices import backend_on
from rkhs_langevin.inference.propagation.observations.predictive import Predictive
from rkhs_langevin.inference.propagation.prior import MaternPrior
from rkhs_langevin.inference.propagation.sites import Marginals
from rkhs_langevin.spectra.landmark_basis import LandmarkBasis

PREDICTION_BLOCK_ROWS = 4096  # enough for efficient products, while a block's features take tens of megabytes


@dataclass(frozen=True, eq=False)
class LatentFunction:
    """Posterior draws of a function's coefficients, and the distribution of a target given its value."""

    prior: MaternPrior
    basis: LandmarkBasis  # whitened: its coefficients have a standard normal prior
    draws: np.ndarray  # (draws, modes)
    verdict: Verdict  # on the run that gave the draws
    predictive: Predictive  # calibrated on leave-one-out predictions

    def marginals(self, inputs: np.ndarray, device: str | None = None) -> Marginals:
        """The posterior mean and variance at each of the `inputs`. The variance includes the modes left out."""
        backend = backend_on(device)
        basis = self.basis.on(backend)
        draws = backend.put(self.draws)
        xp = namespace(draws)
        mean = np.empty(len(inputs))
        variance = np.empty(len(inputs))
        for start in range(0, len(inputs), PREDICTION_BLOCK_ROWS):
            block = slice(start, start + PREDICTION_BLOCK_ROWS)
            features = basis(inputs[block])
            values = features @ draws.T
            truncated = (self.prior.variance - xp.linalg.vecdot(features, features)).clip(min=1e-12)
            mean[block], variance[block] = backend.get(values.mean(1), xp.var(values, 1, correction=0) + truncated)
        return Marginals(mean, variance)

    def mean(self, inputs: np.ndarray, device: str | None = None) -> np.ndarray:
        """The posterior mean alone, which costs one mode and not all."""
        backend = backend_on(device)
        mean_basis = replace(self.basis, coefficients=self.basis.coefficients @ self.draws.mean(0)[:, None])
        (values,) = backend.get(mean_basis.on(backend)(inputs))
        return values[:, 0]

    def joint_draws(self, inputs: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draws (inputs, count) of the function's values, with the modes left out drawn from their prior."""
        features = self.basis(inputs)
        variances, directions = np.linalg.eigh(self.prior(inputs, inputs) - features @ features.T)
        truncated_root = directions * np.sqrt(np.maximum(variances, 0))
        truncated = truncated_root @ rng.standard_normal((len(inputs), count))
        chosen = np.resize(rng.permutation(len(self.draws)), count)  # none is used again until all have been
        return features @ self.draws[chosen].T + truncated

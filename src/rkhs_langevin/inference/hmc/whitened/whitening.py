"""The whitening of a linear model, and how one is fitted."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import linalg

from rkhs_langevin.backends.cpu.backend import NumpyBackend
from rkhs_langevin.backends.threads import in_shares
from rkhs_langevin.inference.hmc.descent import descend
from rkhs_langevin.inference.hmc.laplace import NEAR_MINIMUM, ROUNDS, require_precision, resolves
from rkhs_langevin.inference.hmc.metric import DENSE_MODES, Metric, symmetric_eigenpairs
from rkhs_langevin.inference.hmc.target import Target
from rkhs_langevin.models.linear import LinearModel

MOST_WHITENED_MODES = 1024  # beyond, a whole eigendecomposition costs more than it saves
MOST_WHITENED_FEATURES = 2**25  # numbers; the four copies in float32 then take half a gigabyte
ITERATIONS = 10  # of L-BFGS between Hessians, which are cheap here


@dataclass(frozen=True)
class Whitening:
    """v = centre + z @ root, from all the eigenpairs of the Hessian of βL."""

    centre: np.ndarray
    curvatures: np.ndarray  # ascending, and not negative
    vectors: np.ndarray  # as rows

    @property
    def metric(self) -> Metric:
        """The same Gaussian's, for chains that move in v."""
        return Metric.of_eigenpairs(self.curvatures, self.vectors)

    @property
    def root(self) -> np.ndarray:
        """Of the covariance."""
        return self.vectors / np.sqrt(1 + self.curvatures)[:, None]

    def whitened(self, v: np.ndarray) -> np.ndarray:
        """z for each row of `v`."""
        return (v - self.centre) @ self.vectors.T * np.sqrt(1 + self.curvatures)


def can_whiten(target: Target) -> bool:
    """Whether it is a compiled linear model, of a shape at which whitening pays."""
    model = target.model
    if not isinstance(model, LinearModel) or model.compiled_twin() is None:
        return False
    # With far fewer rows than modes, a metric of low rank is the cheaper.
    most_modes = min(max(2 * model.n_rows, DENSE_MODES), MOST_WHITENED_MODES)
    return model.n_modes <= most_modes and model.features.size <= MOST_WHITENED_FEATURES


class Whitener:
    """Fits whitenings for a target that `can_whiten`. It works on the host, so every backend gets the same one."""

    def __init__(self, target: Target) -> None:
        assert isinstance(target.model, LinearModel)
        self.model = target.model
        self.dtype = target.backend.dtype
        self.target = Target(target.problem, target.beta, NumpyBackend())
        self.features = np.multiply(self.model.features, target.prior_sd, dtype=np.float32)

    def at_minimum(self, start: np.ndarray) -> Whitening:
        """The Laplace approximation, at a minimum near `start` (1, modes)."""
        for _ in range(ROUNDS):
            hessian = self._hessian(self._row_curvatures(start).clip(min=0))
            require_precision(self.dtype, hessian.diagonal())
            factor = linalg.cho_factor(hessian + np.eye(len(hessian)), check_finite=False)
            descent = descend(self.target.energy, start, partial(_solved, factor), NEAR_MINIMUM, ITERATIONS)
            start = descent.x
            if descent.converged.all():
                break
        return self.about(start)

    def about(self, v: np.ndarray) -> Whitening:
        """From the Hessian averaged over these points."""
        curvatures, vectors = symmetric_eigenpairs(self._hessian(self._row_curvatures(v)))
        require_precision(self.dtype, curvatures)
        return Whitening(v.mean(0), curvatures.clip(min=0), vectors)

    def _row_curvatures(self, v: np.ndarray) -> np.ndarray:
        return self.target.beta * self.model.row_curvatures(v * self.target.prior_sd)

    def _hessian(self, weights: np.ndarray) -> np.ndarray:
        """In float32, if that resolves it."""
        hessian = _weighted_gram(self.features, weights)
        if resolves(self.features.dtype, np.abs(hessian.trace(), dtype=float)[None]):
            return hessian.astype(float)
        return _weighted_gram(self.model.features * self.target.prior_sd, weights)


def _solved(factor: tuple[np.ndarray, bool], rows: np.ndarray) -> np.ndarray:
    return linalg.cho_solve(factor, rows.T, check_finite=False).T


def _weighted_gram(features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Φᵀ diag(weights) Φ. A matrix times its own transpose takes half the time of another product."""
    roots = np.sqrt(np.abs(weights)).astype(features.dtype)[:, None]
    halves = np.empty((2, features.shape[1], features.shape[1]), features.dtype)

    def run(share: slice) -> None:
        for half in range(2)[share]:  # always two, so that the rounding does not depend on the threads
            scaled = features[half::2] * roots[half::2]
            negative = scaled[weights[half::2] < 0]
            halves[half] = scaled.T @ scaled - 2 * (negative.T @ negative)

    in_shares(run, 2, features.size * features.shape[1])
    return halves[0] + halves[1]

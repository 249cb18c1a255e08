"""The squared loss."""

import math

import numpy as np
from typing_extensions import override

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.likelihoods.loss import Likelihood
from rkhs_langevin.likelihoods.tilted import Tilted

LARGEST_RESIDUAL = 1e6  # in a tilted moment; a wild target's square would swamp every other row in a sum


class Squared(Likelihood):
    """r²/2, with r = u − y: normal noise of variance 1. Convex."""

    name = "squared"
    convex = True
    bounds = (math.inf, 1.0)
    thrice_differentiable = True

    @staticmethod
    @override
    def value(u: Array, y: Array) -> Array:
        return (u - y) * (u - y) / 2

    @staticmethod
    @override
    def slope(u: Array, y: Array) -> Array:
        return u - y

    @staticmethod
    @override
    def log_normaliser(y: np.ndarray) -> float | np.ndarray:
        return math.log(2 * math.pi) / 2

    @override
    def draw(self, u: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return u + rng.standard_normal(u.shape)

    @override
    def tilted(self, y: np.ndarray, mean: np.ndarray, variance: np.ndarray, noise_variance: float = 1.0) -> Tilted:
        return normal_mixture_tilted(y - mean, variance, np.array([noise_variance]), log_weights=np.zeros(1))


def normal_mixture_tilted(
    residual: np.ndarray, variance: np.ndarray, noise_variances: np.ndarray, log_weights: np.ndarray
) -> Tilted:
    """The closed form under noise that is a mixture of centred normals. `residual` is y less the mean of u."""
    residual = np.clip(residual, -LARGEST_RESIDUAL, LARGEST_RESIDUAL)
    precisions = 1 / (variance + noise_variances[:, None])  # (components, rows)
    log_joints = log_weights[:, None] + (np.log(precisions / (2 * np.pi)) - residual**2 * precisions) / 2
    largest = log_joints.max(0)
    joints = np.exp(log_joints - largest)
    total = joints.sum(0)
    responsibilities = joints / total
    mean_precision = (responsibilities * precisions).sum(0)
    precision_variance = (responsibilities * (precisions - mean_precision) ** 2).sum(0)
    return Tilted(
        log_density=largest + np.log(total),
        slope=residual * mean_precision,
        curvature=mean_precision - residual**2 * precision_variance,
    )

"""Expectation propagation over all rows, in the kernel's modes, a block of rows at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import linalg

from rkhs_langevin.backends.products import multiply, pack
from rkhs_langevin.estimators.likelihoods import Errors, GaussianNoise, Likelihood
from rkhs_langevin.estimators.sites import Rows, Sites
from rkhs_langevin.spectra.spectrum import Spectrum

BLOCK_ROWS = 4096
KEPT_NUMBERS = 8e7  # features are kept up to this many numbers, and computed anew beyond


class Summary:
    """A Gaussian over the whitened coefficients, from their prior and every row's site."""

    def __init__(self, spectrum: Spectrum, prior_variance: float, rows: Rows, known: Sites) -> None:
        """`known` holds first sites for the leading rows. The others join in the first sweep that reaches them."""
        self.spectrum, self.prior_variance, self.rows, count = spectrum, prior_variance, rows, len(rows.y)
        self.sites = Sites(*(np.pad(array, (0, count - len(array))) for array in (known.precision, known.shift)))
        # Each row's leave-one-out mean and variance, and the variance of the modes left out.
        self.mean, self.variance, self.truncated = np.zeros((3, count))
        self.trust = np.ones(count)  # the probability that a row is no gross outlier
        self.kept: dict[int, np.ndarray] = {}
        self.precision, self.shift = np.eye(spectrum.n_modes), np.zeros(spectrum.n_modes)
        for block, features in self._blocks(len(known.shift)):
            self._add(features, self.sites.take(block))

    def sweep(self, likelihood: Likelihood, screen: Errors | None, step: float, limit: int) -> float:
        """Refine the sites of the first `limit` rows. Returns how far their predictions moved, in sd."""
        root, centre = gaussian(self.precision, self.shift)
        panels, before = pack(root, float), self.mean[:limit].copy()
        self.precision, self.shift = np.eye(len(centre)), np.zeros(len(centre))
        for block, features in self._blocks(limit):
            rows, sites, whitened = (
                self.rows.take(block),
                self.sites.take(block),
                multiply(features, panels, len(centre)),
            )
            # Copies of a row leave together, or they would vouch for each other and the noise would look too small.
            share = 1 / np.maximum(rows.counts if isinstance(likelihood, GaussianNoise) else rows.weights, 1)
            cavity = sites.cavity(features @ centre, np.vecdot(whitened, whitened), share)
            self.mean[block], self.variance[block] = cavity
            self.truncated[block] = np.maximum(self.prior_variance - np.vecdot(features, features), 0)
            if screen:
                self.trust[block] = screen.trust(rows.y, cavity[0], cavity[1] + self.truncated[block])
            sites.update(
                likelihood, rows.y, cavity, rows.weights * self.trust[block], step if sites.precision.any() else 1.0
            )
            self._add(features, sites)
        return float(np.sqrt(np.mean((self.mean[:limit] - before) ** 2 / self.variance[:limit])))

    def refit(self, model: Any, limit: int, for_sampler: bool = False) -> Any:
        """`model` tuned to the leave-one-out predictions of the first rows: the sampler's own, or the complete ones."""
        y, mean, variance, counts = (
            array[:limit] for array in (self.rows.y, self.mean, self.variance, self.rows.counts)
        )
        if for_sampler:
            return model.refitted(y, mean, variance, counts * self.trust[:limit], calibrate=False)
        return model.refitted(y, mean, variance + self.truncated[:limit], counts)

    def without(self, chosen: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The root of the covariance, and the mean, with the sites of the `chosen` rows taken out."""
        sites = self.sites.take(chosen)
        return gaussian(self.precision - _gram(features, sites.precision), self.shift - sites.shift @ features)

    def _add(self, features: np.ndarray, sites: Sites) -> None:
        self.precision += _gram(features, sites.precision)
        self.shift += sites.shift @ features

    def _blocks(self, limit: int) -> Iterator[tuple[slice, np.ndarray]]:
        for start in range(0, min(limit, len(self.mean)), BLOCK_ROWS):
            block, features = slice(start, start + BLOCK_ROWS), self.kept.get(start)
            if features is None:
                features = self.spectrum.features(self.rows.inputs[block], gamma=1)
                if start * self.spectrum.n_modes < KEPT_NUMBERS:
                    self.kept[start] = features
            yield block, features


def _gram(features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return multiply(np.multiply(features.T, weights, order="C"), pack(features, float), features.shape[1])


def gaussian(precision: np.ndarray, shift: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """R with RRᵀ the covariance, and the mean."""
    root = linalg.lapack.dtrtri(linalg.cholesky(precision))[0]
    return root, root @ (shift @ root)

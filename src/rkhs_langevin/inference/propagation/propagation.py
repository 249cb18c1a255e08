"""Expectation propagation over all rows, in the kernel's modes, a block of rows at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import linalg

from rkhs_langevin.backends.arrays import Array, namespace
from rkhs_langevin.backends.base import Backend
from rkhs_langevin.backends.cpu.products import PackedMatrix
from rkhs_langevin.inference.propagation.observations import Errors, GaussianNoise, Likelihood
from rkhs_langevin.inference.propagation.sites import Rows, Sites
from rkhs_langevin.spectra.landmarks import LandmarkBasis
from rkhs_langevin.spectra.spectrum import Spectrum

BLOCK_ROWS = 4096
KEPT_NUMBERS = 8e7  # features are kept up to this many numbers, and computed anew beyond


class Summary:
    """A Gaussian over the whitened coefficients, from their prior and every row's site."""

    def __init__(self, spectrum: Spectrum, prior_variance: float, rows: Rows, known: Sites, backend: Backend) -> None:
        """`known` holds first sites for the leading rows. The others join in the first sweep that reaches them.

        Features and their products stay on the backend's device. What belongs to single rows is on the host.
        """
        assert isinstance(spectrum.basis, LandmarkBasis)
        self.backend = backend
        self.basis = spectrum.basis.on(backend)
        self.prior_sd = backend.put(spectrum.eigenvalues**0.5)
        self.prior_variance = prior_variance
        self.rows = rows
        count = len(rows.y)
        self.sites = Sites(*(np.pad(array, (0, count - len(array))) for array in (known.precision, known.shift)))
        # Each row's leave-one-out mean and variance, and the variance of the modes left out.
        self.mean, self.variance, self.truncated = np.zeros((3, count))
        self.trust = np.ones(count)  # the probability that a row is no gross outlier
        self.kept: dict[int, Array] = {}
        self._forget_sites()
        for block, features in self._blocks(len(known.shift)):
            self._add(features, self.sites.take(block))

    def sweep(self, likelihood: Likelihood, screen: Errors | None, step: float, limit: int) -> float:
        """Refine the sites of the first `limit` rows. Returns how far their predictions moved, in sd."""
        backend = self.backend
        vecdot = namespace(self.shift).linalg.vecdot
        host_root, host_centre = self.posterior()
        root = backend.matrix(host_root)
        centre = backend.put(host_centre)
        before = self.mean[:limit].copy()
        self._forget_sites()
        for block, features in self._blocks(limit):
            rows = self.rows.take(block)
            sites = self.sites.take(block)
            whitened = features @ root
            mean, variance, in_modes = backend.get(
                features @ centre, vecdot(whitened, whitened), vecdot(features, features)
            )
            # Copies of a row leave together, or they would vouch for each other and the noise would look too small.
            share = 1 / np.maximum(rows.counts if isinstance(likelihood, GaussianNoise) else rows.weights, 1)
            cavity = sites.cavity(mean, variance, share)
            self.mean[block], self.variance[block] = cavity
            self.truncated[block] = np.maximum(self.prior_variance - in_modes, 0)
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

    def features(self, inputs: np.ndarray) -> Array:
        """Of the whitened coefficients, on the device."""
        values = self.basis(inputs)
        values *= self.prior_sd
        return values

    def posterior(self) -> tuple[np.ndarray, np.ndarray]:
        """The root of the covariance, and the mean."""
        return gaussian(*self.backend.get(self.precision, self.shift))

    def without(self, chosen: np.ndarray, features: Array) -> tuple[np.ndarray, np.ndarray]:
        """The `posterior` with the sites of the `chosen` rows taken out."""
        precision, shift = self._natural_parameters(features, self.sites.take(chosen))
        return gaussian(*self.backend.get(self.precision - precision, self.shift - shift))

    def _forget_sites(self) -> None:
        self.precision = self.backend.put(np.eye(len(self.prior_sd)))
        self.shift = self.backend.put(np.zeros(len(self.prior_sd)))

    def _add(self, features: Array, sites: Sites) -> None:
        precision, shift = self._natural_parameters(features, sites)
        self.precision += precision
        self.shift += shift

    def _natural_parameters(self, features: Array, sites: Sites) -> tuple[Array, Array]:
        """What these rows' sites add to the precision and the shift."""
        return _gram(features, self.backend.put(sites.precision)), self.backend.put(sites.shift) @ features

    def _blocks(self, limit: int) -> Iterator[tuple[slice, Array]]:
        for start in range(0, min(limit, len(self.mean)), BLOCK_ROWS):
            block, features = slice(start, start + BLOCK_ROWS), self.kept.get(start)
            if features is None:
                features = self.features(self.rows.inputs[block])
                if start * len(self.prior_sd) < KEPT_NUMBERS:
                    self.kept[start] = features
            yield block, features


def _gram(features: Array, weights: Array) -> Array:
    if namespace(features) is np:
        return np.multiply(features.T, weights, order="C") @ PackedMatrix(features, features.dtype)
    return (features.T * weights) @ features


def gaussian(precision: np.ndarray, shift: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """R with RRᵀ the covariance, and the mean."""
    root = linalg.lapack.dtrtri(linalg.cholesky(precision))[0]
    return root, root @ (shift @ root)

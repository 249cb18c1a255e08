"""Expectation propagation over all rows, in the kernel's modes, a block of rows at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import linalg

from rkhs_langevin.backends.arrays import Array, namespace
from rkhs_langevin.backends.base import Backend
from rkhs_langevin.backends.cpu.products import PackedMatrix
from rkhs_langevin.inference.propagation.modes import KernelModes
from rkhs_langevin.inference.propagation.observations.base import ObservationModel
from rkhs_langevin.inference.propagation.observations.residuals import ResidualModel
from rkhs_langevin.inference.propagation.rows import TrainingRows
from rkhs_langevin.inference.propagation.sites import Marginals, Sites

SWEEP_BLOCK_ROWS = 4096  # enough for efficient products, while a block's features take tens of megabytes
CACHED_FEATURES = 8e7  # numbers, or 640 megabytes; the features of later rows are computed anew in each sweep


class CoefficientPosterior(NamedTuple):
    """A Gaussian over the whitened coefficients, with covariance `root` · `root`ᵀ."""

    root: np.ndarray
    mean: np.ndarray


class Propagation:
    """Every row's site, and the Gaussian over the whitened coefficients that they and the prior make.

    Features and their products stay on the backend's device. What belongs to single rows is on the host.

    Attributes:
        cavities: Each row's leave-one-out prediction from the kept modes, as of its last sweep.
        truncated_variance: What the modes that were left out add to each row's variance.
        inlier_probability: The probability that each row is no gross outlier, which multiplies its weight.
    """

    def __init__(
        self, modes: KernelModes, prior_variance: float, rows: TrainingRows, first_sites: Sites, backend: Backend
    ) -> None:
        """`first_sites` are for the leading rows. The others join in the first sweep that reaches them."""
        self.backend = backend
        self.basis = modes.basis.on(backend)
        self.prior_sd = backend.put(modes.eigenvalues**0.5)
        self.prior_variance = prior_variance
        self.rows = rows
        self.n_rows = len(rows.y)
        padding = (0, self.n_rows - len(first_sites.shift))
        self.sites = Sites(np.pad(first_sites.precision, padding), np.pad(first_sites.shift, padding))
        self.cavities = Marginals(np.zeros(self.n_rows), np.zeros(self.n_rows))
        self.truncated_variance = np.zeros(self.n_rows)
        self.inlier_probability = np.ones(self.n_rows)
        self._cached_features: dict[int, Array] = {}  # by a block's first row
        self._reset_to_prior()
        for block, features in self._blocks(len(first_sites.shift)):
            self._add(features, self.sites.take(block))

    def sweep(
        self, observations: ObservationModel, outlier_model: ResidualModel | None, step: float, n_rows: int
    ) -> float:
        """Refine the sites of the first `n_rows` rows. Returns how far their predictions moved, in sd."""
        posterior = self.posterior()
        root = self.backend.matrix(posterior.root)
        mean = self.backend.put(posterior.mean)
        vecdot = namespace(mean).linalg.vecdot
        before = self.cavities.mean[:n_rows].copy()
        self._reset_to_prior()
        for block, features in self._blocks(n_rows):
            deviations = features @ root
            row_mean, row_variance, kept_variance = self.backend.get(
                features @ mean, vecdot(deviations, deviations), vecdot(features, features)
            )
            self.truncated_variance[block] = np.maximum(self.prior_variance - kept_variance, 0)
            self._refine(block, Marginals(row_mean, row_variance), observations, outlier_model, step)
            self._add(features, self.sites.take(block))
        after = self.cavities.take(slice(n_rows))
        return float(np.sqrt(np.mean((after.mean - before) ** 2 / after.variance)))

    def leave_one_out(self) -> Marginals:
        """Each row's prediction from the others, with the variance of the modes that were left out."""
        return self.cavities.widened(self.truncated_variance)

    def features(self, inputs: np.ndarray) -> Array:
        """Of the whitened coefficients, on the device."""
        values = self.basis(inputs)
        values *= self.prior_sd
        return values

    def posterior(self) -> CoefficientPosterior:
        """From the prior and every site."""
        return self._factorised(self.precision, self.shift)

    def posterior_without(self, chosen: np.ndarray, features: Array) -> CoefficientPosterior:
        """With the sites of the `chosen` rows, which have these `features`, taken out."""
        precision, shift = self._natural_parameters(features, self.sites.take(chosen))
        return self._factorised(self.precision - precision, self.shift - shift)

    def _refine(
        self,
        block: slice,
        posterior: Marginals,
        observations: ObservationModel,
        outlier_model: ResidualModel | None,
        step: float,
    ) -> None:
        """Update a block's cavities, then its inlier probabilities, then its sites."""
        rows = self.rows.take(block)
        sites = self.sites.take(block)
        copies = rows.evidence_weights if observations.copies_leave_together else rows.weights
        cavity = sites.cavity(posterior, copies)
        self.cavities.mean[block] = cavity.mean
        self.cavities.variance[block] = cavity.variance
        if outlier_model is not None:
            prediction = cavity.widened(self.truncated_variance[block])
            self.inlier_probability[block] = outlier_model.inlier_probability(rows.y, prediction)
        if not sites.precision.any():
            step = 1.0  # these rows have only now joined
        weights = rows.weights * self.inlier_probability[block]
        sites.update(observations.tilted(rows.y, cavity), cavity, weights, step)

    def _reset_to_prior(self) -> None:
        self.precision = self.backend.put(np.eye(len(self.prior_sd)))
        self.shift = self.backend.put(np.zeros(len(self.prior_sd)))

    def _add(self, features: Array, sites: Sites) -> None:
        precision, shift = self._natural_parameters(features, sites)
        self.precision += precision
        self.shift += shift

    def _natural_parameters(self, features: Array, sites: Sites) -> tuple[Array, Array]:
        """What these rows' sites add to the precision and the shift."""
        precision = _weighted_gram(features, self.backend.put(sites.precision))
        return precision, self.backend.put(sites.shift) @ features

    def _factorised(self, precision: Array, shift: Array) -> CoefficientPosterior:
        host_precision, host_shift = self.backend.get(precision, shift)
        root, _ = linalg.lapack.dtrtri(linalg.cholesky(host_precision))
        return CoefficientPosterior(root, root @ (host_shift @ root))

    def _blocks(self, n_rows: int) -> Iterator[tuple[slice, Array]]:
        """The whole blocks that cover the first `n_rows` rows, each with its features."""
        for start in range(0, min(n_rows, self.n_rows), SWEEP_BLOCK_ROWS):
            block = slice(start, start + SWEEP_BLOCK_ROWS)
            features = self._cached_features.get(start)
            if features is None:
                features = self.features(self.rows.inputs[block])
                if start * len(self.prior_sd) < CACHED_FEATURES:
                    self._cached_features[start] = features
            yield block, features


def _weighted_gram(features: Array, weights: Array) -> Array:
    if namespace(features) is np:
        return np.multiply(features.T, weights, order="C") @ PackedMatrix(features, features.dtype)
    return (features.T * weights) @ features

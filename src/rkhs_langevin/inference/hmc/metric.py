"""The metric, or mass matrix: the prior's precision, plus the directions in which the data add curvature.

In prior-whitened coordinates it is I + basisᵀ diag(curvatures) basis.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.backends.base import Backend
from rkhs_langevin.models.base import Operator

DENSE_MODES = 128  # up to here, the whole Hessian costs no more than a search for its leading directions
MAX_RANK = 2048  # its eigendecomposition takes a second or two
NEGLIGIBLE = 2.0  # the Σ curvature² left out; about a hundredth of it reaches the variance of the energy error
NOTICEABLE = 0.2  # a curvature that narrows its direction by a tenth is kept in any case
FIRST_PROBES = 64  # random directions that a search begins with; half as many if it has an earlier basis
MOST_PROBES = 256  # at a time, since the last block is mostly wasted
PROBE_TRACE = 1e-9  # of each probe stays in its image, so that a Hessian of low rank still gives new directions


class DeviceMetric(NamedTuple):
    """A metric as a transition takes it. Directions without curvature, which change nothing, may pad it."""

    basis: Array  # (rank, modes)
    transposed: Array
    curvatures: Array


@dataclass(frozen=True)
class Metric:
    """A metric on the host."""

    basis: np.ndarray  # (rank, modes), orthonormal rows
    curvatures: np.ndarray  # (rank,), ascending; all above −1

    @classmethod
    def of_prior(cls, n_modes: int) -> Self:
        """The identity."""
        return cls(np.empty((0, n_modes)), np.empty(0))

    @classmethod
    def of_hessian(cls, hessian: np.ndarray) -> Self:
        """From the leading eigenpairs of a dense Hessian of βL. Negative curvature is left out."""
        return cls.of_eigenpairs(*symmetric_eigenpairs(hessian))

    @classmethod
    def of_eigenpairs(cls, values: np.ndarray, vectors: np.ndarray) -> Self:
        """The same from all its eigenvalues, ascending, and the eigenvectors as rows."""
        kept = (np.cumsum(np.maximum(values, 0) ** 2) > NEGLIGIBLE) | (values > NOTICEABLE)
        return cls(vectors[kept], values[kept])

    def diagonal(self) -> np.ndarray:
        """Of the matrix, (modes,)."""
        return 1 + self.curvatures @ self.basis**2

    def power(self, v: np.ndarray, exponent: float) -> np.ndarray:
        """Rows of `v` times a power of the metric."""
        return v + ((v @ self.basis.T) * ((1 + self.curvatures) ** exponent - 1)) @ self.basis

    def on(self, backend: Backend) -> DeviceMetric:
        """This metric on the backend's device."""
        rank, modes = self.basis.shape
        padding = backend.padded_length(rank, modes) - rank if rank else 0
        basis = np.concatenate([self.basis, np.zeros((padding, modes))])
        curvatures = np.concatenate([self.curvatures, np.zeros(padding)])
        return DeviceMetric(backend.matrix(basis), backend.matrix(basis.T), backend.put(curvatures))


def symmetric_eigenpairs(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of its symmetric part: the eigenvalues, ascending, and the eigenvectors as rows."""
    values, vectors = linalg.eigh(np.add(matrix, matrix.T, dtype=float) / 2, driver="evd")
    return values, np.ascontiguousarray(vectors.T)


def fit_metric(hessian: Operator, previous: Metric, rng: np.random.Generator) -> Metric:
    """The metric for this Hessian of βL. Random probes extend the previous basis until they find little curvature."""
    basis = previous.basis
    modes = basis.shape[1]
    if modes <= DENSE_MODES or 2 * len(basis) > modes:
        return Metric.of_hessian(hessian(np.eye(modes)))
    images = hessian(basis) if len(basis) else basis
    block = FIRST_PROBES // 2 if len(basis) else FIRST_PROBES
    while len(basis) < MAX_RANK:
        # A probe costs two products, so a basis of two thirds of the modes is dearer than the whole matrix.
        if modes <= MAX_RANK and 3 * (len(basis) + block) > 2 * modes:
            return Metric.of_hessian(hessian(np.eye(modes)))
        probes = rng.standard_normal((block, modes))
        fresh = _orthonormal(hessian(_outside(probes, basis)) + PROBE_TRACE * probes, basis)
        fresh_images = hessian(fresh)
        basis = np.vstack([basis, fresh])
        images = np.vstack([images, fresh_images])
        found = np.sort(np.abs(linalg.eigvalsh(fresh @ fresh_images.T)))
        if (found[: block // 2] ** 2).sum() < NEGLIGIBLE:
            break
        block = min(len(basis), MAX_RANK - len(basis), MOST_PROBES)
    within_basis = Metric.of_hessian(basis @ images.T)
    return Metric(within_basis.basis @ basis, within_basis.curvatures)


def _outside(rows: np.ndarray, basis: np.ndarray) -> np.ndarray:
    return rows - (rows @ basis.T) @ basis


def _orthonormal(rows: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Orthonormal rows that span `rows` outside `basis`. The second pass removes what rounding left."""
    for _ in range(2 if len(basis) else 1):
        rows = linalg.qr(_outside(rows, basis).T, mode="economic")[0].T
    return rows

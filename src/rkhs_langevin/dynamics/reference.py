"""The Gaussian reference: the prior, plus the directions in which the data add curvature.

Samplers work in prior-whitened coordinates v = x / widths, where the prior is standard normal and the
reference's precision is I + basisᵀ diag(curvatures) basis.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from rkhs_langevin.models.base import Operator

DENSE_MODES = 128
MAX_RANK = 2048
NEGLIGIBLE = 2.0  # the Σ curvature² left out; about a hundredth of it reaches the variance of the energy error


@dataclass(frozen=True)
class Reference:
    basis: np.ndarray  # (rank, modes), orthonormal rows
    curvatures: np.ndarray

    @classmethod
    def prior(cls, n_modes: int) -> "Reference":
        return cls(np.empty((0, n_modes)), np.empty(0))

    def power(self, v: np.ndarray, exponent: float) -> np.ndarray:
        """Rows of `v` times a power of the precision."""
        return v + ((v @ self.basis.T) * ((1 + self.curvatures) ** exponent - 1)) @ self.basis


def fit_reference(hessian: Operator, previous: Reference, rng: np.random.Generator) -> Reference:
    """The leading eigenpairs of the whitened data Hessian. Negative curvature is left out."""
    modes = previous.basis.shape[1]
    basis = previous.basis
    if modes <= DENSE_MODES or 2 * len(basis) > modes:
        return from_matrix(hessian(np.eye(modes)))
    images = hessian(basis) if len(basis) else basis
    block = 32 if len(basis) else 64
    while len(basis) < MAX_RANK:
        if modes <= MAX_RANK and 3 * (len(basis) + block) > 2 * modes:
            return from_matrix(hessian(np.eye(modes)))
        probes = rng.standard_normal((block, modes))
        fresh = _orthonormal(hessian(probes - (probes @ basis.T) @ basis) + 1e-9 * probes, basis)
        fresh_images = hessian(fresh)
        basis, images = np.vstack([basis, fresh]), np.vstack([images, fresh_images])
        found = np.sort(np.abs(linalg.eigvalsh(fresh @ fresh_images.T)))
        if (found[: block // 2] ** 2).sum() < NEGLIGIBLE:
            break
        block = min(len(basis), MAX_RANK - len(basis), 256)
    compressed = from_matrix(basis @ images.T)
    return Reference(compressed.basis @ basis, compressed.curvatures)


def from_matrix(hessian: np.ndarray) -> Reference:
    values, vectors = linalg.eigh(np.add(hessian, hessian.T, dtype=float) / 2, driver="evd")
    kept = (np.cumsum(np.maximum(values, 0) ** 2) > NEGLIGIBLE) | (values > 0.2)
    return Reference(np.ascontiguousarray(vectors.T[kept]), values[kept])


def _orthonormal(rows: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Orthonormal rows that span `rows` outside `basis`. The second pass removes what rounding left."""
    rows = linalg.qr((rows - (rows @ basis.T) @ basis).T, mode="economic")[0].T
    if not len(basis):
        return rows
    return linalg.qr((rows - (rows @ basis.T) @ basis).T, mode="economic")[0].T

"""The eigenpairs of a covariance matrix, which is checked to be one."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from rkhs_langevin.errors import InputError


class RoundingAllowance(NamedTuple):
    """How far from a covariance matrix rounding may take one."""

    asymmetry: float  # as a share of the largest entry
    negativity: float  # of an eigenvalue, as a share of the largest


DOUBLE_ALLOWANCE = RoundingAllowance(asymmetry=1e-8, negativity=1e-6)
# A matrix computed in float32 is symmetric and definite only to about seven digits.
SINGLE_ALLOWANCE = RoundingAllowance(asymmetry=1e-5, negativity=1e-4)
LEAST_EIGENVALUE_SHARE = 1e-13  # of the largest; float64 gives a smaller one to three digits at best
NOISE_MARGIN = 10  # a negative eigenvalue shows the size of the errors, and those kept are this many times larger


def eigenpairs(matrix: np.ndarray, what: str) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvalues in decreasing order with eigenvectors as columns, without those that rounding decides."""
    allowance = SINGLE_ALLOWANCE if matrix.dtype == np.float32 else DOUBLE_ALLOWANCE
    if not np.allclose(matrix, matrix.T, rtol=0, atol=allowance.asymmetry * np.abs(matrix).max()):
        raise InputError(f"{what} is not symmetric")
    values, vectors = linalg.eigh(matrix.astype(float), driver="evd")
    least = values[0]
    greatest = values[-1]
    if greatest <= 0 or least < -allowance.negativity * greatest:
        raise InputError(
            f"{what} is not positive semi-definite: its eigenvalues run from {least:.3g} to {greatest:.3g}"
        )
    kept = values > max(LEAST_EIGENVALUE_SHARE * greatest, -NOISE_MARGIN * least)
    return values[kept][::-1], vectors[:, kept][:, ::-1]

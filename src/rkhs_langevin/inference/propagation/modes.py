"""The prior's leading modes, by Nyström's method."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from rkhs_langevin.inference.propagation.prior import MaternPrior
from rkhs_langevin.spectra.landmark_basis import LandmarkBasis
from rkhs_langevin.spectra.nystrom import nystrom

# The decomposition costs the cube of the landmarks, which only a large table's other work outweighs.
USUAL_LANDMARKS = 1500
LARGE_TABLE_LANDMARKS = 2000
LARGE_TABLE_ROWS = 30_000
LEAST_INFORMATION = 0.02  # the data's precision in a mode, over its prior's; with less, the mode is left at its prior
FEWEST_KEPT_MODES = 16  # so few cost next to nothing


@dataclass(frozen=True, eq=False)
class KernelModes:
    """Basis functions, and the prior variance of each one's coefficient."""

    basis: LandmarkBasis
    eigenvalues: np.ndarray

    def whitened_basis(self) -> LandmarkBasis:
        """The basis whose coefficients have a standard normal prior."""
        coefficients = np.multiply(self.basis.coefficients, np.sqrt(self.eigenvalues), order="C")
        return replace(self.basis, coefficients=coefficients)


def leading_modes(
    prior: MaternPrior, inputs: np.ndarray, row_precision: float, n_modes: int | None, seed: int
) -> KernelModes:
    """`n_modes` modes; by default, those that rows of this mean precision can inform."""
    n_landmarks = USUAL_LANDMARKS if len(inputs) < LARGE_TABLE_ROWS else LARGE_TABLE_LANDMARKS
    n_landmarks = max(n_landmarks, n_modes or 0)
    spectrum = nystrom(prior, inputs, n_landmarks, n_landmarks=n_landmarks, seed=seed)
    if n_modes is None:
        information = spectrum.eigenvalues * row_precision * len(inputs)
        n_modes = max(FEWEST_KEPT_MODES, int((information > LEAST_INFORMATION).sum()))
    basis = cast(LandmarkBasis, spectrum.basis)  # as for any kernel that is a function
    kept = replace(basis, coefficients=basis.coefficients[:, :n_modes])
    return KernelModes(kept, spectrum.eigenvalues[:n_modes])

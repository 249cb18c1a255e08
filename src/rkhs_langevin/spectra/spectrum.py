"""Eigenvalues μₖ with their basis functions fₖ."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from rkhs_langevin.likelihoods.losses import Loss
from rkhs_langevin.limits import require_memory
from rkhs_langevin.models.linear import LinearModel
from rkhs_langevin.validation import finite_array, positive

FEWEST_FOR_DECAY = 3  # eigenvalues; any two lie on a power law
HEAD_SHARE = 1 / 8  # of the modes, which come before the tail has set in and are left out of its fit


@dataclass(frozen=True, eq=False)
class Spectrum:
    """A kernel's largest eigenvalues μₖ, with their basis functions fₖ. `bases` and `nystrom` make these.

    Args:
        eigenvalues: μ, (modes,), in decreasing order.
        basis: From inputs (rows, dimension) to a new array of fₖ(zᵢ), (rows, modes).
        dimension: The number of inputs; None for a precomputed kernel, whose basis checks what it is given.
        trace: The sum of all eigenvalues, kept or not.
    """

    eigenvalues: np.ndarray
    basis: Callable[[np.ndarray], np.ndarray]
    dimension: int | None
    trace: float

    @property
    def n_modes(self) -> int:
        """The number of eigenpairs that were kept."""
        return len(self.eigenvalues)

    @property
    def truncated_mass(self) -> float:
        """The share of the trace that the modes left out hold."""
        return max(0.0, 1 - float(self.eigenvalues.sum()) / self.trace)

    @property
    def decay_exponent(self) -> float:
        """p in μₖ ∝ (k + 1)^(−p), fitted past the first eighth of the modes; NaN with fewer than three."""
        return decay_exponent(self.eigenvalues)

    def features(self, inputs: ArrayLike, gamma: float = 0.0) -> np.ndarray:
        """The features Φ = μ^(γ/2) f.

        The prior on the function then has eigenvalues μ^(1+γ)/(βλ). So for a prior kernel with eigenvalues κ, take
        μ = κ^(1/(1+γ)) and λ = 1/β.

        Args:
            inputs: (rows, dimension), or (rows,) for a single input. For a precomputed kernel, see `nystrom`.
            gamma: γ, zero or positive.

        Returns:
            Φ[i, k] = μₖ^(γ/2) fₖ(zᵢ), (rows, modes).
        """
        points = as_inputs(inputs, self.dimension)
        size = len(points) * self.n_modes * np.dtype(float).itemsize
        require_memory(size, "the features", "lower n_modes or the number of rows")
        values = self.basis(points)
        if positive("gamma", gamma, or_zero=True) > 0:
            values *= self.eigenvalues ** (gamma / 2)
        return values

    def model(self, inputs: ArrayLike, y: ArrayLike, loss: Loss | None = None, gamma: float = 0.0) -> LinearModel:
        """The kernel model of the paper's §2.4 (iii).

        Args:
            inputs: As for `features`.
            y: Targets, (rows,).
            loss: ℓ; by default the squared loss.
            gamma: As for `features`.

        Returns:
            The linear model of these inputs' features.
        """
        return LinearModel(self.features(inputs, gamma), y, loss)

    def rescaled(self, decay: float = 2.0) -> "Spectrum":
        """Replace the eigenvalues by a power law, which is how the paper's §2.3 meets its Assumption 1.

        Args:
            decay: The exponent, above 1.

        Returns:
            The same basis, with μₖ = μ₀(k + 1)^(−decay).
        """
        from scipy.special import zeta

        positive("decay − 1", decay - 1)
        largest = self.eigenvalues[0]
        eigenvalues = largest * np.arange(1.0, self.n_modes + 1) ** -decay
        return replace(self, eigenvalues=eigenvalues, trace=float(largest * zeta(decay)))


def as_inputs(inputs: ArrayLike, dimension: int | None = None) -> np.ndarray:
    """Inputs as float64 (rows, dimension); a vector is a single input."""
    points = np.asarray(inputs)
    if points.ndim == 1:
        points = points[:, None]
    return finite_array("inputs", points, (None, dimension)).astype(float, copy=False)


def decay_exponent(eigenvalues: np.ndarray) -> float:
    """p in μₖ ∝ (k + 1)^(−p), fitted to the tail of eigenvalues in any order."""
    count = len(eigenvalues)
    if count < FEWEST_FOR_DECAY:
        return float("nan")
    k = np.arange(int(HEAD_SHARE * count), count)
    decreasing = np.sort(eigenvalues)[::-1]
    weights = (k + 1) ** -0.5  # so that each doubling of k counts alike
    slope, _ = np.polyfit(np.log(k + 1), np.log(decreasing[k]), 1, w=weights)
    return float(-slope)

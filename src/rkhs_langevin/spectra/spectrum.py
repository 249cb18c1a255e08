"""Eigenvalues μₖ with their basis functions fₖ."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rkhs_langevin.likelihoods.losses import Loss
from rkhs_langevin.limits import require_memory
from rkhs_langevin.models.linear import LinearModel
from rkhs_langevin.validation import finite_array, positive


def as_inputs(inputs: Any, dimension: int | None = None) -> np.ndarray:
    """Inputs as (rows, dimension); a vector is a single input."""
    points = np.asarray(inputs)
    return finite_array("inputs", points[:, None] if points.ndim == 1 else points, (None, dimension)).astype(
        float, copy=False
    )


@dataclass(frozen=True, eq=False)
class Spectrum:
    eigenvalues: np.ndarray  # in decreasing order
    basis: Callable[[np.ndarray], np.ndarray]  # inputs (rows, dimension) ↦ fₖ(zᵢ) (rows, modes)
    dimension: int | None  # None for a precomputed kernel, whose basis checks what it is given
    trace: float  # the sum of all eigenvalues, kept or not

    @property
    def n_modes(self) -> int:
        return len(self.eigenvalues)

    @property
    def truncated_mass(self) -> float:
        """The share of the trace that the modes left out hold."""
        return max(0.0, 1 - float(self.eigenvalues.sum()) / self.trace)

    @property
    def decay_exponent(self) -> float:
        return decay_exponent(self.eigenvalues)

    def features(self, inputs: Any, gamma: float = 0.0) -> np.ndarray:
        """Φ[i, k] = μₖ^(γ/2) fₖ(zᵢ)."""
        points = as_inputs(inputs, self.dimension)
        require_memory(8.0 * len(points) * self.n_modes, "the features", "lower n_modes or the number of rows")
        values = self.basis(points)
        if positive("gamma", gamma, or_zero=True):
            values *= self.eigenvalues ** (gamma / 2)
        return values

    def model(self, inputs: Any, y: Any, loss: Loss | None = None, gamma: float = 0.0) -> LinearModel:
        """The kernel model of the paper's §2.4 (iii)."""
        return LinearModel(self.features(inputs, gamma), y, loss)

    def rescaled(self, decay: float = 2.0) -> "Spectrum":
        """The same basis with μₖ = μ₀(k + 1)^(−decay): §2.3's way to meet Assumption 1."""
        from scipy.special import zeta

        positive("decay − 1", decay - 1)
        eigenvalues = self.eigenvalues[0] * np.arange(1.0, self.n_modes + 1) ** -decay
        return replace(self, eigenvalues=eigenvalues, trace=float(self.eigenvalues[0] * zeta(decay)))


def decay_exponent(eigenvalues: np.ndarray) -> float:
    """p in μₖ ∝ (k + 1)^(−p), fitted past the first eighth of the modes, where the tail has set in."""
    if len(eigenvalues) < 3:
        return float("nan")
    index = np.arange(len(eigenvalues) // 8, len(eigenvalues))
    ordered = np.sort(eigenvalues)[::-1]
    return float(-np.polyfit(np.log(index + 1), np.log(ordered[index]), 1, w=(index + 1) ** -0.5)[0])

"""What a kernel with known eigenpairs gives, and how its product over several inputs follows from that."""

import heapq
from abc import ABC, abstractmethod
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np

from rkhs_langevin.limits import MAX_MODES
from rkhs_langevin.spectra.spectrum import Spectrum
from rkhs_langevin.validation import whole

SMALLEST_EIGENVALUE = 1e-100  # geometric decay soon underflows: modes below this are left out
MAX_PRODUCT_INPUTS = 1000  # the search for the largest products takes time and memory as the square of this


class ClosedForm(ABC):
    """A kernel of one input whose eigenpairs are known, under the uniform measure on [0, 1] unless stated."""

    # scipy.fft's name and type for the transform that gives the basis on a midpoint grid
    fast_transform: ClassVar[tuple[str, int] | None] = None

    @abstractmethod
    def eigenvalues(self, k: np.ndarray) -> np.ndarray:
        """The eigenvalues, which do not increase with k.

        Args:
            k: The modes' numbers, from 0, as floats: (modes,).

        Returns:
            μₖ, (modes,).
        """

    @abstractmethod
    def functions(self, z: np.ndarray, k: np.ndarray) -> np.ndarray:
        """The basis functions, which are orthonormal.

        Args:
            z: Inputs, as a column (rows, 1).
            k: 0, 1, 2 and so on, (modes,).

        Returns:
            fₖ(zᵢ), (rows, modes).
        """

    @abstractmethod
    def trace(self) -> float:
        """The kernel's mean variance.

        Returns:
            The sum of all its eigenvalues.
        """

    def spectrum(self, n_modes: int, dimension: int = 1) -> Spectrum:
        """The largest eigenpairs of this kernel, or of its product over several inputs.

        Args:
            n_modes: How many to keep. There may be fewer, since one input's eigenvalues below 10⁻¹⁰⁰ are left out.
            dimension: The number of inputs, at most 1,000.

        Returns:
            Those eigenpairs, largest first.
        """
        whole("n_modes", n_modes, 1, MAX_MODES)
        whole("dimension", dimension, 1, MAX_PRODUCT_INPUTS)
        of_one_input = self.eigenvalues(np.arange(n_modes, dtype=float))
        of_one_input = of_one_input[of_one_input > SMALLEST_EIGENVALUE]
        indices = _largest_products(of_one_input, n_modes, dimension)
        return Spectrum(
            eigenvalues=of_one_input[indices].prod(1),
            basis=partial(self._product_basis, indices),
            dimension=dimension,
            trace=self.trace() ** dimension,
        )

    def _product_basis(self, indices: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """Mode m is the product, over the inputs j, of function number indices[m, j] at input j."""
        n_modes, dimension = indices.shape
        if dimension == 1:
            return self.functions(inputs, np.arange(n_modes))
        values = self._factor(inputs[:, 0], indices[:, 0])
        for axis in range(1, dimension):
            values = values * self._factor(inputs[:, axis], indices[:, axis])
        return values

    def _factor(self, z: np.ndarray, k: np.ndarray) -> np.ndarray:
        """fₖ(z) for numbers `k` in any order. They repeat, so each function is computed once."""
        distinct = self.functions(z[:, None], np.arange(k.max() + 1))
        return distinct[:, k]


class _Product(NamedTuple):
    """A product of one eigenvalue for each input. The largest sorts first."""

    cost: float  # minus its logarithm, counted from that of the largest
    indices: tuple[int, ...]
    raised_axis: int  # the last whose index was raised


def _largest_products(eigenvalues: np.ndarray, count: int, dimension: int) -> np.ndarray:
    """Index tuples (count, dimension) in decreasing order of their product, by best-first search."""
    if dimension == 1:
        return np.arange(len(eigenvalues))[:, None]
    costs = -np.log(eigenvalues)
    frontier = [_Product(cost=0.0, indices=(0,) * dimension, raised_axis=0)]
    found: list[tuple[int, ...]] = []
    while frontier and len(found) < count:
        cost, indices, raised_axis = heapq.heappop(frontier)
        found.append(indices)
        for axis in range(raised_axis, dimension):  # never raising an earlier axis reaches each tuple once
            k = indices[axis] + 1
            if k < len(costs):
                raised = (*indices[:axis], k, *indices[axis + 1 :])
                heapq.heappush(frontier, _Product(cost + costs[k] - costs[k - 1], raised, axis))
    return np.array(found)

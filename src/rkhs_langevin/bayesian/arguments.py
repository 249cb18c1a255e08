"""Arguments that may be given as one number for all."""

import numpy as np
from numpy.typing import ArrayLike

from rkhs_langevin.validation import finite_array


def number_or_vector(name: str, values: ArrayLike, length: int) -> np.ndarray:
    """`values` as a finite vector of `length`. A single number is repeated."""
    if np.ndim(values) == 0:
        values = np.full(length, values)
    return finite_array(name, values, (length,))

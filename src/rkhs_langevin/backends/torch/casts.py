"""Every cast that this package needs. None does anything when it runs, so torch can trace through them all.

The rest of the project annotates a tensor as `Array`, which mypy takes for NumPy's. Here a tensor is a `Tensor`, so
one changes its name on the way in and out.
"""

from collections.abc import Callable
from typing import cast

from torch import Tensor

from rkhs_langevin.backends import noise
from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.backends.primitives import Function

TensorWords = tuple[Tensor, Tensor, Tensor, Tensor]

# The formulas for noise are written for any `Array`.
random_words = cast(Callable[[Tensor, int, Tensor, Tensor, Tensor], TensorWords], noise.random_words)
normal_pair = cast(Callable[[Tensor, Tensor], tuple[Tensor, Tensor]], noise.normal_pair)
uniform_from = cast(Callable[[Tensor, Tensor], Tensor], noise.uniform_from)


def as_array(tensor: Tensor) -> Array:
    """A tensor on its way out."""
    return cast("Array", tensor)


def as_tensor(array: Array | int) -> Tensor:
    """A tensor on its way in. It came from this backend's `put` or `scalar`, and so is never a plain number."""
    return cast("Tensor", array)


def tensors_of(state: object) -> tuple[Tensor, ...]:
    """A loop's state, which is a named tuple of tensors though `Loop` cannot say so."""
    return cast("tuple[Tensor, ...]", state)


def typed_like(function: Function, wrapper: Callable[..., object]) -> Function:
    """A `wrapper` that takes and returns what `function` does."""
    return cast("Function", wrapper)

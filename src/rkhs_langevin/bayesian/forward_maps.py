"""A user's forward map and its derivative, in the one form that the misfit calls."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from rkhs_langevin.errors import InputError

if TYPE_CHECKING:
    import torch

ForwardMap = Callable[[np.ndarray], ArrayLike]
Jacobian = Callable[[np.ndarray], np.ndarray]
Adjoint = Callable[[np.ndarray, np.ndarray], ArrayLike]


def with_adjoint(
    forward: ForwardMap, jacobian: Jacobian | None, adjoint: Adjoint | None
) -> tuple[ForwardMap, Adjoint | None]:
    """The map on NumPy arrays, and its adjoint if there is a way to one."""
    if jacobian and not adjoint:
        adjoint = _Transposed(jacobian)
    if "torch" in sys.modules and isinstance(forward, sys.modules["torch"].nn.Module):
        module = _Module(forward)
        return module.forward, adjoint or module.adjoint
    return forward, adjoint


def shaped(name: str, values: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    """What the user's function `name` returned, if it has this shape. Only axes of length 1 may be left out."""
    array = np.asarray(values, float)
    if array.shape != shape and array.shape != tuple(length for length in shape if length != 1):
        raise InputError(f"{name} returned shape {array.shape}, where {shape} is needed")
    return array.reshape(shape)


@dataclass(frozen=True)
class _Transposed:
    """The `Adjoint` of a Jacobian."""

    jacobian: Jacobian

    def __call__(self, field: np.ndarray, w: np.ndarray) -> np.ndarray:
        matrix = self.jacobian(field)
        if hasattr(matrix, "shape") and matrix.shape == (len(w), len(field)):  # it may be sparse, or an operator
            return w @ matrix
        return w @ shaped("jacobian", matrix, (len(w), len(field)))


@dataclass(frozen=True)
class _Module:
    """A torch module, called in its own precision and on its own device. Autograd gives its adjoint."""

    module: "torch.nn.Module"

    def forward(self, field: np.ndarray) -> np.ndarray:
        return self.module(self._tensor(field)).numpy(force=True)

    def adjoint(self, field: np.ndarray, w: np.ndarray) -> np.ndarray:
        import torch

        point = self._tensor(field).requires_grad_()
        with torch.enable_grad():
            (gradient,) = torch.autograd.grad((self.module(point) * self._tensor(w)).sum(), point)
        return gradient.numpy(force=True)

    def _tensor(self, values: np.ndarray) -> "torch.Tensor":
        import torch

        own = [tensor for tensor in (*self.module.parameters(), *self.module.buffers()) if tensor.is_floating_point()]
        return torch.tensor(values).to(own[0]) if own else torch.tensor(values)

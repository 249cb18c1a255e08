"""A user's own objective, as a NumPy or a torch function of all chains at once."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rkhs_langevin.backends.noise import generator
from rkhs_langevin.backends.primitives import Array, namespace
from rkhs_langevin.checks import positive, whole
from rkhs_langevin.errors import InputError
from rkhs_langevin.limits import MAX_ROWS
from rkhs_langevin.models.base import Model, Smoothness


class HostModel(Model):
    """A model that runs on NumPy arrays, whichever backend holds the chains."""

    def on_host(self, x: np.ndarray, rows: np.ndarray | None) -> tuple[Any, Any]:
        raise NotImplementedError

    def value_and_grad(self, x: Array, rows: Array | None = None) -> tuple[Array, Array]:
        if (xp := namespace(x)) is not np:
            results = self.value_and_grad(x.cpu().numpy(), None if rows is None else rows.cpu().numpy())
            return xp.tensor(results[0], device=x.device), xp.tensor(results[1], device=x.device)
        values, gradient = self.on_host(x.copy(), rows)
        _check_shapes(x, np.shape(values), np.shape(gradient))
        return np.array(values, float), np.array(gradient, x.dtype)


class _UserFunction(Model):
    def __init__(
        self,
        function: Callable[..., Any],
        *,
        n_rows: int = 0,
        convex: bool = False,
        smoothness: float | None = None,
        stochastic: bool = False,
    ) -> None:
        self.function, self.convex, self.stochastic = function, convex, stochastic
        self.n_rows = whole("n_rows", n_rows, 0, MAX_ROWS)
        self._smoothness = None if smoothness is None else positive("smoothness", smoothness, or_zero=True)
        self.reseed(0, 0, 0)

    def reseed(self, seed: int, first_chain: int, step: int) -> None:
        self._key = seed, first_chain, step

    def smoothness(self) -> Smoothness | None:
        return None if self._smoothness is None else Smoothness(self._smoothness, self._smoothness)

    def identity(self) -> list[Any]:
        return [self.function, self.n_rows, self.convex, self.stochastic, self._smoothness]

    def _call(self, x: Array, rows: Array | None) -> Any:
        return self.function(x, *([rows] if self.n_rows else []), *([generator(*self._key)] if self.stochastic else []))


class Objective(_UserFunction, HostModel):
    """`function(x)` returns L (chains,) and ∇L (chains, modes) as NumPy arrays.

    With `n_rows`, it also takes `rows`: (chains, batch), or None for all. With `stochastic`, its last
    argument is a seeded NumPy generator. `smoothness` bounds the Lipschitz constant of every row's gradient.
    """

    def on_host(self, x: np.ndarray, rows: np.ndarray | None) -> tuple[Any, Any]:
        return self._call(x, rows)


class TorchObjective(_UserFunction):
    """`function(x)` returns L (chains,) as a torch tensor, and autograd gives ∇L. Otherwise as `Objective`.

    `device` is where the function's own tensors are, and so where it is given x.
    """

    def __init__(self, function: Callable[..., Any], *, device: str = "cpu", **traits: Any) -> None:
        super().__init__(function, **traits)
        self.device = device

    def value_and_grad(self, x: Array, rows: Array | None = None) -> tuple[Array, Array]:
        import torch

        point = torch.as_tensor(x, device=self.device).detach().clone().requires_grad_()
        with torch.enable_grad():
            values = self._call(point, None if rows is None else torch.as_tensor(rows, device=self.device))
            _check_shapes(x, tuple(values.shape), tuple(x.shape))
            (gradient,) = torch.autograd.grad(values.sum(), point)
        values, gradient = values.detach().double().to(x.device), gradient.to(x.device)
        return (values.numpy(), gradient.numpy()) if namespace(x) is np else (values, gradient)


def _check_shapes(x: Array, values: tuple[int, ...], gradient: tuple[int, ...]) -> None:
    if values != (len(x),) or gradient != tuple(x.shape):
        raise InputError(
            f"for x of shape {tuple(x.shape)} the objective must give {len(x)} values and a gradient of x's "
            f"shape; it gave shapes {values} and {gradient}"
        )

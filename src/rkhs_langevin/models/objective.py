"""A user's own objective, as a NumPy or a torch function of all chains at once."""

import re
from abc import abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Generic, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import override

from rkhs_langevin.backends.arrays import Array, namespace
from rkhs_langevin.backends.noise import generator
from rkhs_langevin.errors import InputError
from rkhs_langevin.limits import MAX_ROWS
from rkhs_langevin.models.base import Model, Smoothness
from rkhs_langevin.validation import positive, whole

if TYPE_CHECKING:
    import torch
    from torch import Tensor

Answer = TypeVar("Answer")


class HostModel(Model):
    """A model that runs on NumPy arrays, whichever backend holds the chains."""

    @abstractmethod
    def on_host(self, x: np.ndarray, rows: np.ndarray | None) -> tuple[ArrayLike, ArrayLike]:
        """`value_and_grad`, for a copy of `x` that it may overwrite."""

    def value_on_host(self, x: np.ndarray) -> np.ndarray:
        """`value`, for a NumPy array."""
        return self._checked(x, None)[0]

    @override
    def value(self, x: Array) -> Array:
        xp = namespace(x)
        return self.value_on_host(x) if xp is np else xp.tensor(self.value_on_host(_to_host(x)), device=x.device)

    @override
    def value_and_grad(self, x: Array, rows: Array | None = None) -> tuple[Array, Array]:
        xp = namespace(x)
        if xp is np:
            return self._checked(x, rows)
        values, gradient = self._checked(_to_host(x), None if rows is None else _to_host(rows))
        return xp.tensor(values, device=x.device), xp.tensor(gradient, device=x.device)

    def _checked(self, x: np.ndarray, rows: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        given_values, given_gradient = self.on_host(x.copy(), rows)
        values = np.array(given_values, float)
        gradient = np.array(given_gradient, x.dtype)
        _check_shapes(x.shape, values.shape, gradient.shape)
        return values, gradient


class _UserFunction(Model, Generic[Answer]):
    def __init__(
        self,
        function: Callable[..., Answer],
        *,
        n_rows: int = 0,
        convex: bool = False,
        smoothness: float | None = None,
        stochastic: bool = False,
    ) -> None:
        self.function = function
        self.n_rows = whole("n_rows", n_rows, 0, MAX_ROWS)
        self.convex = convex
        self.stochastic = stochastic
        self._smoothness = None if smoothness is None else positive("smoothness", smoothness, or_zero=True)
        self.reseed(0, 0, 0)

    @override
    def reseed(self, seed: int, first_chain: int, step: int) -> None:
        self._key = (seed, first_chain, step)

    @override
    def smoothness(self) -> Smoothness | None:
        return None if self._smoothness is None else Smoothness(self._smoothness, self._smoothness)

    @override
    def identity(self) -> list[object]:
        return [self.function, self.n_rows, self.convex, self.stochastic, self._smoothness]

    def _call(self, x: object, rows: object) -> Answer:
        arguments = [x]
        if self.n_rows:
            arguments.append(rows)
        if self.stochastic:
            arguments.append(generator(*self._key))
        return self.function(*arguments)


class Objective(_UserFunction[tuple[ArrayLike, ArrayLike]], HostModel):
    """Your own L, as a NumPy function of all chains at once.

    Args:
        function: From x (chains, modes) to L (chains,) and ∇L (chains, modes).
        n_rows: If given, `function` also takes `rows`, (chains, batch) or None for all, so SGLD and SVRG-LD work.
        convex: Skips the search for other basins.
        smoothness: A bound M on the Lipschitz constant of every row's gradient. It sets the default step without a
            pilot run, and lets the report evaluate the bounds.
        stochastic: If true, the last argument of `function` is a seeded NumPy generator, and its gradient may be
            noisy (the paper's footnote 2). That needs a fixed-step scheme.
    """

    @override
    def on_host(self, x: np.ndarray, rows: np.ndarray | None) -> tuple[ArrayLike, ArrayLike]:
        return self._call(x, rows)


class TorchObjective(_UserFunction["Tensor"]):
    """Your own L, as a torch function of all chains at once. Autograd gives its gradient.

    Args:
        function: From a tensor x (chains, modes) to L (chains,). It gets x in the run's precision, or in the other one
            if its own tensors refuse that.
        device: Where the function's own tensors are, and so where it is given x.
        n_rows: As for `Objective`.
        convex: As for `Objective`.
        smoothness: As for `Objective`.
        stochastic: As for `Objective`.
    """

    checks_gradient = False

    def __init__(
        self,
        function: Callable[..., "Tensor"],
        *,
        device: str = "cpu",
        n_rows: int = 0,
        convex: bool = False,
        smoothness: float | None = None,
        stochastic: bool = False,
    ) -> None:
        super().__init__(function, n_rows=n_rows, convex=convex, smoothness=smoothness, stochastic=stochastic)
        self.device = device
        self._own_dtype: torch.dtype | None = None  # known once the function has refused another

    @override
    def value_and_grad(self, x: Array, rows: Array | None = None) -> tuple[Array, Array]:
        import torch

        point = torch.as_tensor(x, device=self.device)
        batches = None if rows is None else torch.as_tensor(rows, device=self.device)
        try:
            values, gradient = self._differentiated(point.to(self._own_dtype or point.dtype), batches)
        except RuntimeError as error:
            # torch's products refuse mixed precisions, and a function does not tell which its tensors have.
            if self._own_dtype or not re.search("dtype|scalar type|should be the same", str(error)):
                raise
            other = torch.float32 if point.dtype == torch.float64 else torch.float64
            values, gradient = self._differentiated(point.to(other), batches)
            self._own_dtype = other
        return _placed_like(values.double(), x), _placed_like(gradient.to(point.dtype), x)

    def _differentiated(self, x: "Tensor", rows: "Tensor | None") -> tuple["Tensor", "Tensor"]:
        import torch

        point = x.detach().clone().requires_grad_()
        with torch.enable_grad():
            values = self._call(point, rows)
            _check_shapes(tuple(x.shape), tuple(values.shape), tuple(x.shape))
            (gradient,) = torch.autograd.grad(values.sum(), point)
        return values.detach(), gradient


def _to_host(tensor: Array) -> np.ndarray:
    return cast("Tensor", tensor).cpu().numpy()


def _placed_like(tensor: "Tensor", x: Array) -> Array:
    moved = tensor.to(x.device)
    return moved.numpy() if namespace(x) is np else cast(Array, moved)


def _check_shapes(x: tuple[int, ...], values: tuple[int, ...], gradient: tuple[int, ...]) -> None:
    if values != x[:1] or gradient != x:
        raise InputError(
            f"for x of shape {x} the objective must give {x[0]} values and a gradient of x's shape; it gave shapes "
            f"{values} and {gradient}"
        )

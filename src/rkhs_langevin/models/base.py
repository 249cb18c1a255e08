"""What a model is, and what all models of rows and a loss share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from rkhs_langevin.backends.kernels import Kernel, KernelData, loss_kernel, model_kernel
from rkhs_langevin.backends.panels import panel_width, rows_for_sums
from rkhs_langevin.backends.primitives import Array, doubled, namespace, placement
from rkhs_langevin.backends.products import aligned_zeros, pack
from rkhs_langevin.backends.threads import in_shares
from rkhs_langevin.checks import finite_array, whole
from rkhs_langevin.errors import InputError
from rkhs_langevin.limits import MAX_MODES, MAX_ROWS
from rkhs_langevin.models.losses import Loss

Operator = Callable[[Array], Array]
FEW_CHAINS = 4


class Smoothness(NamedTuple):
    """Lipschitz constants of the gradient: of L, and of the worst single row."""

    full: float
    row: float

    def of_batch(self, n_rows: int, batch_size: int | None) -> float:
        if batch_size is None or batch_size >= n_rows:
            return self.full
        mixture = n_rows * (batch_size - 1) * self.full + (n_rows - batch_size) * self.row
        return mixture / (batch_size * (n_rows - 1))


class Model(ABC):
    """The loss term L of the objective. Only `value_and_grad` is required."""

    n_modes: int | None = None
    n_rows = 0  # rows that a batch can be drawn from
    convex = False
    stochastic = False
    has_gradient = True
    built_in = False  # it has a compiled kernel

    @property
    def traceable(self) -> bool:
        """Whether torch may compile its gradient and record it as a CUDA graph."""
        return self.built_in

    @abstractmethod
    def value_and_grad(self, x: Array, rows: Array | None = None) -> tuple[Array, Array]:
        """L (chains,) and ∇L (chains, modes) at x (chains, modes); over `rows` (chains, batch) if given."""

    def grad(self, x: Array, rows: Array | None = None) -> Array:
        return self.value_and_grad(x, rows)[1]

    def value(self, x: Array) -> Array:
        return self.value_and_grad(x)[0]

    def smoothness(self) -> Smoothness | None:
        return None

    def curvature(self, x: Array, widths: Array) -> Operator:
        """The Hessian of L, averaged over the points `x`, as a map of rows of float64 directions.

        By differences of gradients, over a small part of the `widths` that the modes range over.
        """
        xp = namespace(x)
        points = doubled(x[: 8 if self.built_in else 2])

        def multiply(directions: Array) -> Array:
            h = 1e-5 / (xp.amax(abs(directions / widths), 1)[:, None] + 1e-300)
            changes = [self.grad(point + h * directions) - self.grad(point[None]) for point in points]
            return xp.nan_to_num(xp.stack(changes).mean(0) / h, posinf=0, neginf=0)

        return multiply

    def prepare(self, like: Array) -> None:  # noqa: B027
        """Copy the data to the device and precision of `like`, which compiled or recorded code cannot do itself."""

    def reseed(self, seed: int, first_chain: int, step: int) -> None:  # noqa: B027
        """Called before each step, for models whose gradient has randomness of its own."""

    def kernel(self, dtype: np.dtype, batch_size: int | None, chains: int) -> Kernel | None:
        """The compiled gradient, if there is one."""
        return None

    def identity(self) -> list[Any]:
        """The arrays, settings and functions that tell this model from another. A user's subclass need not add any."""
        return [type(self).__qualname__]


class RowModel(Model):
    """L(x) = mean over rows of wᵢ ℓ(uᵢ(x), yᵢ). A subclass gives u, for arrays and as a compiled kernel."""

    def __init__(self, shape: tuple[int, int], y: Any, loss: Loss, weights: Any, **arrays: np.ndarray) -> None:
        if not isinstance(loss, Loss):
            raise InputError(f"loss must be a Loss instance, such as rl.losses.Squared(), not {loss!r}")
        self.n_rows = whole("the number of rows", shape[0], 1, MAX_ROWS)
        self.n_modes: int = whole("the number of modes", shape[1], 1, MAX_MODES)
        self.y, self.loss, self.built_in = finite_array("y", y, (self.n_rows,)), loss, loss.built_in
        loss.check_targets(self.y)
        self.weights = np.ones(self.n_rows) if weights is None else finite_array("weights", weights, (self.n_rows,))
        if self.weights.min() < 0:
            raise InputError("weights must not be negative")
        self.arrays = {"y": self.y, "weights": self.weights, **arrays}
        self._cache: dict[Any, Any] = {}
        self._placed: dict[str, dict[str, Array]] = {}  # apart from the cache, which torch cannot trace

    @abstractmethod
    def forward(self, x: Array, data: dict[str, Array], rows: Array | None) -> tuple[Array, Callable[[Array], Array]]:
        """The predictions u (chains, rows), and the map from ∂L/∂u to ∇L."""

    @abstractmethod
    def _compile(self, dtype: np.dtype, batch_size: int | None, few_chains: bool) -> Kernel:
        """The kernel, through `_assemble`."""

    def prepare(self, like: Array) -> None:
        if namespace(like) is not np:
            self._data_like(like)

    def predict(self, x: Array) -> Array:
        return self.forward(x, self._data_like(x), None)[0]

    def value_and_grad(self, x: Array, rows: Array | None = None) -> tuple[Array, Array]:
        return self._evaluate(x, rows, with_value=True)

    def grad(self, x: Array, rows: Array | None = None) -> Array:
        return self._evaluate(x, rows, with_value=False)[1]

    def kernel(self, dtype: np.dtype, batch_size: int | None, chains: int) -> Kernel | None:
        if not self.built_in:
            return None
        variant = dtype, batch_size, chains <= FEW_CHAINS
        return self._cached(("kernel", *variant), lambda: self._compile(*variant))

    def identity(self) -> list[Any]:
        return [*super().identity(), self.n_modes, self.convex, self.loss, *self.arrays.values()]

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_cache": {}, "_placed": {}}

    def _cached(self, key: Any, make: Callable[[], Any]) -> Any:
        if key not in self._cache:
            self._cache[key] = make()
        return self._cache[key]

    def _assemble(self, function: Any, dtype: np.dtype, scratch: tuple[int, int], work: float, **arrays: Any) -> Kernel:
        kind, parameters = type(self.loss), self.loss.parameters
        loss = loss_kernel(kind.value, kind.slope, len(parameters), dtype)
        data = KernelData.of(dtype, parameters, y=self.y, weights=self.weights, **arrays)
        return Kernel(model_kernel(function, dtype), loss, data, scratch, work)

    def _by_panels(
        self,
        function: Any,
        dtype: np.dtype,
        batch_size: int | None,
        columns: np.ndarray,
        scratch: int,
        work: float,
        **arrays: Any,
    ) -> Kernel:
        """A kernel that takes `columns` (rows, columns) a panel at a time. It has `scratch` rows of its own."""
        layout = {"matrix": columns} if batch_size else {"forward": pack(columns.T, dtype)}
        shape = 3 + columns.shape[1] + scratch + rows_for_sums(self.n_modes), panel_width(dtype)
        return self._assemble(function, dtype, shape, work * (batch_size or self.n_rows), **layout, **arrays)

    def _data_like(self, x: Array) -> dict[str, Array]:
        if placement(x) not in self._placed:
            make = np.asarray if namespace(x) is np else namespace(x).tensor
            self._placed[placement(x)] = {
                name: make(array, dtype=x.dtype, device=x.device) for name, array in self.arrays.items()
            }
        return self._placed[placement(x)]

    def _evaluate(self, x: Array, rows: Array | None, with_value: bool) -> tuple[Array, Array]:
        xp = namespace(x)
        if xp is np:
            x = np.require(x, np.float32 if np.asarray(x).dtype == np.float32 else float, ["C", "W"])
        check_points(x, self.n_modes)
        if xp is np and rows is not None:
            rows = np.require(np.broadcast_to(rows, (len(x), np.shape(rows)[-1])), np.int32, ["C", "W"])
            if not rows.size or rows.min() < 0 or rows.max() >= self.n_rows:
                raise InputError(f"rows must lie from 0 to {self.n_rows - 1}")
        if xp is np and (kernel := self.kernel(x.dtype, None if rows is None else rows.shape[1], len(x))):
            return _run_kernel(kernel, x, np.empty((len(x), 0), np.int32) if rows is None else rows, with_value)
        data = self._data_like(x)
        u, pull_back = self.forward(x, data, rows)
        y, weights = take(data["y"], rows), take(data["weights"], rows) / u.shape[1]
        values = (weights * self.loss(u, y)).sum(1, dtype=xp.float64) if with_value else None
        return values, pull_back(weights * self.loss.derivative(u, y))

    def _smoothness_from(self, full: Callable[[], float], row_norms: np.ndarray) -> Smoothness | None:
        """For predictions linear in x, from λ_max(ΦᵀWΦ/n) and the squared norms of Φ's rows."""
        bound = self.loss.bounds[1]
        if not math.isfinite(bound):
            return None
        return Smoothness(bound * full(), bound * float((self.weights * row_norms).max()))


def check_points(x: Array, n_modes: int) -> None:
    if x.ndim != 2 or x.shape[1] != n_modes:
        raise InputError(f"x has shape {tuple(x.shape)}, where (chains, {n_modes}) is needed")


def take(array: Array, rows: Array | None) -> Array:
    return array if rows is None else array[rows]


def _run_kernel(kernel: Kernel, x: np.ndarray, rows: np.ndarray, with_value: bool) -> tuple[np.ndarray, np.ndarray]:
    values, gradient = np.zeros(len(x) if with_value else 0), np.empty_like(x)

    def run(share: slice) -> None:
        scratch = aligned_zeros(kernel.scratch_shape, x.dtype)
        kernel.function(kernel.loss, kernel.data, x[share], rows[share], gradient[share], values[share], scratch)

    in_shares(run, len(x), kernel.work * len(x))
    return values, gradient

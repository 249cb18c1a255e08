"""What a model is."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from rkhs_langevin.backends.arrays import Array, doubled, namespace
from rkhs_langevin.errors import InputError

if TYPE_CHECKING:
    from rkhs_langevin.backends.cpu.gradient import CompiledModel

Operator = Callable[[Array], Array]  # a symmetric matrix, as its product with each row of an array
# Of a coefficient's scale. The first is long enough for a function that works in float32, and the last short enough for
# one whose features are far narrower than that scale.
DIFFERENCE_STEPS = (1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8)
DIFFERENCES_AGREE = 0.02  # relative; a metric needs no more


class Smoothness(NamedTuple):
    """Lipschitz constants of the gradient: of L, and of the worst single row."""

    full: float
    row: float

    def of_batch(self, n_rows: int, batch_size: int | None) -> float:
        """The expected constant of a batch, which lies between the two."""
        if batch_size is None or batch_size >= n_rows:
            return self.full
        mixture = n_rows * (batch_size - 1) * self.full + (n_rows - batch_size) * self.row
        return mixture / (batch_size * (n_rows - 1))


class Model(ABC):
    """The loss term L of the objective. A subclass needs only `value_and_grad`.

    Attributes:
        n_modes: The length of x, if the model fixes it.
        n_rows: The rows that a batch can be drawn from; 0 for none.
        convex: Whether L is convex, which spares the search for other basins.
    """

    n_modes: int | None = None
    n_rows = 0
    convex = False
    stochastic = False  # whether its gradient has randomness of its own
    has_gradient = True
    checks_gradient = True  # whether a run checks it first; not if autograd gives it, or it has been checked
    by_differences = False  # whether that gradient costs a value for each mode
    built_in = False  # whether it runs only this package's formulas, which torch may then compile and record
    curvature_points = 2  # that `curvature` averages over; each costs a gradient for every direction

    @abstractmethod
    def value_and_grad(self, x: Array, rows: Array | None = None) -> tuple[Array, Array]:
        """L and its gradient.

        Args:
            x: Coefficients, (chains, modes).
            rows: Each chain's batch, (chains, batch); or None for all rows.

        Returns:
            L (chains,) and ∇L (chains, modes).
        """

    def grad(self, x: Array, rows: Array | None = None) -> Array:
        """The gradient alone, which may be quicker.

        Args:
            x: Coefficients, (chains, modes).
            rows: Each chain's batch, (chains, batch); or None for all rows.

        Returns:
            ∇L, (chains, modes).
        """
        return self.value_and_grad(x, rows)[1]

    def value(self, x: Array) -> Array:
        """L alone.

        Args:
            x: Coefficients, (chains, modes).

        Returns:
            L, (chains,).
        """
        return self.value_and_grad(x)[0]

    def smoothness(self) -> Smoothness | None:
        """The gradient's Lipschitz constants, if they are known and finite."""
        return None

    def curvature(self, x: Array, scales: Array) -> Operator:
        """The Hessian of L, averaged over the first points of `x`, as a map of rows of float64 directions.

        `scales` (modes,) are distances over which it changes little.
        """
        xp = namespace(x)
        points = doubled(x[: self.curvature_points])
        step = self._difference_step(points[:1], scales)

        def by_differences(directions: Array) -> Array:
            h = step / (xp.amax(abs(directions / scales), 1)[:, None] + 1e-300)
            changes = [self.grad(point + h * directions) - self.grad(point[None]) for point in points]
            return xp.nan_to_num(xp.stack(changes).mean(0) / h, posinf=0, neginf=0)

        return by_differences

    def _difference_step(self, point: Array, scales: Array) -> float:
        """The longest that agrees with the shortest which rounding does not swamp."""
        direction = scales * namespace(point).cos(scales.cumsum(0) / scales)  # irregular, so that it misses no feature
        at_point = self.grad(point)
        images = [(self.grad(point + step * direction) - at_point) * scales / step for step in DIFFERENCE_STEPS]

        def agree(first: Array, second: Array) -> bool:
            return bool(abs(first - second).max() < DIFFERENCES_AGREE * abs(second).max())

        confirmed = [shorter for longer, shorter in pairwise(images) if agree(longer, shorter)] or images[:1]
        agreeing = [step for step, image in zip(DIFFERENCE_STEPS, images, strict=True) if agree(image, confirmed[-1])]
        return max(agreeing, default=DIFFERENCE_STEPS[0])

    def compiled_twin(self) -> "CompiledModel | None":
        """The same gradient as a kernel for the NumPy backend, if there is one."""
        return None

    def prepare(self, like: Array) -> None:  # noqa: B027
        """Copy the data to the device and precision of `like`, which compiled or recorded code cannot do itself."""

    def reseed(self, seed: int, first_chain: int, step: int) -> None:  # noqa: B027
        """Called before each step, for models whose gradient has randomness of its own."""

    def identity(self) -> list[object]:
        """The arrays, settings and functions that tell this model from another. A user's subclass need not add any."""
        return [type(self).__qualname__]


def checked_points(x: Array, n_modes: int) -> Array:
    """`x`, if it is (chains, modes). On the host it is made contiguous floats, as compiled code needs."""
    if namespace(x) is np:
        x = np.require(x, np.float32 if np.asarray(x).dtype == np.float32 else float, ["C", "W"])
    if x.ndim != 2 or x.shape[1] != n_modes:
        raise InputError(f"x has shape {tuple(x.shape)}, where (chains, {n_modes}) is needed")
    return x

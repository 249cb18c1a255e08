"""A model of rows: a predictor, and a loss of its predictions."""

import math

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import override

from rkhs_langevin.backends.arrays import Array, converted_like, namespace, take
from rkhs_langevin.backends.caches import PlacedArrays
from rkhs_langevin.backends.cpu.gradient import CompiledModel
from rkhs_langevin.errors import InputError
from rkhs_langevin.likelihoods.losses import Loss, Squared
from rkhs_langevin.limits import MAX_MODES, MAX_ROWS
from rkhs_langevin.models.base import Model, checked_points
from rkhs_langevin.models.predictor import Predictor
from rkhs_langevin.validation import finite_array, row_weights, whole

COMPILED_CURVATURE_POINTS = 8  # compiled gradients are cheap enough for a better average


class RowModel(Model):
    """L(x) = mean over rows of wᵢ ℓ(uᵢ(x), yᵢ).

    With a built-in loss, NumPy arrays go to a compiled kernel. `_by_arrays` is its twin, and serves all else.
    """

    n_modes: int

    def __init__(self, predictor: Predictor, y: ArrayLike, loss: Loss, weights: ArrayLike | None) -> None:
        self.n_rows = whole("the number of rows", predictor.n_rows, 1, MAX_ROWS)
        self.n_modes = whole("the number of modes", predictor.n_modes, 1, MAX_MODES)
        require_latents(loss, predictor.latents)
        self.predictor = predictor
        self.built_in = loss.built_in and not self._overrides("grad") and not self._overrides("value_and_grad")
        self._loss = loss
        self._row_arrays = PlacedArrays(
            y=checked_targets(y, self.n_rows, loss), weights=row_weights("weights", weights, self.n_rows)
        )
        self._twin = None
        if loss.built_in and loss.latents == 1:
            kind = type(loss)
            self._twin = CompiledModel(predictor.layout, kind.value, kind.slope, loss.parameters, self.y, self.weights)
            self.curvature_points = COMPILED_CURVATURE_POINTS

    # These cannot be set, since kernels and devices hold copies.
    @property
    def loss(self) -> Loss:
        """ℓ."""
        return self._loss

    @property
    def y(self) -> np.ndarray:
        """The targets, (rows,)."""
        return self._row_arrays.on_host["y"]

    @property
    def weights(self) -> np.ndarray:
        """Each row's weight in the mean, (rows,)."""
        return self._row_arrays.on_host["weights"]

    def predict(self, x: Array) -> Array:
        """The predictions at the model's own rows.

        Args:
            x: Coefficients, (chains, modes).

        Returns:
            u, (chains, rows); or (latents, chains, rows) under a loss of several latent functions.
        """
        return self.predictor.forward(x, None)[0]

    @override
    def value_and_grad(
        self, x: Array, rows: Array | None = None, parameters: Array | None = None
    ) -> tuple[Array, Array]:
        """`parameters` (chains, the loss's fields) gives each chain its own. The caller keeps them in range."""
        return self._evaluate(x, rows, parameters, with_value=True)

    @override
    def grad(self, x: Array, rows: Array | None = None, parameters: Array | None = None) -> Array:
        if not self.built_in and self._overrides("value_and_grad") and not self._overrides("grad"):
            by_chain = () if parameters is None else (parameters,)
            return self.value_and_grad(x, rows, *by_chain)[1]
        return self._evaluate(x, rows, parameters, with_value=False)[1]

    @override
    def compiled_twin(self) -> CompiledModel | None:
        return self._twin if self.built_in else None

    @override
    def prepare(self, like: Array) -> None:
        if namespace(like) is not np:
            self._row_arrays.like(like)
            self.predictor.arrays.like(like)

    @override
    def identity(self) -> list[object]:
        arrays = [self.y, self.weights, *self.predictor.arrays.on_host.values()]
        return [*super().identity(), self.n_modes, self.convex, self.loss, *arrays]

    def _overrides(self, method: str) -> bool:
        """Whether a subclass has its own `method`, which a kernel would bypass."""
        return getattr(type(self), method) is not getattr(RowModel, method)

    def _evaluate(
        self, x: Array, rows: Array | None, parameters: Array | None, with_value: bool
    ) -> tuple[Array, Array]:
        x = checked_points(x, self.n_modes)
        if parameters is not None:
            parameters = _checked_parameters(parameters, len(x), self.loss)
        if namespace(x) is not np:
            return self._by_arrays(x, rows, parameters, with_value)
        if rows is not None:
            rows = _checked_rows(rows, len(x), self.n_rows)
        if self._twin is None:
            return self._by_arrays(x, rows, parameters, with_value)
        gradient = self._twin.gradient(x.dtype, None if rows is None else rows.shape[1], len(x))
        return gradient(x, rows, parameters, with_value)

    def _by_arrays(
        self, x: Array, rows: Array | None, parameters: Array | None, with_value: bool
    ) -> tuple[Array, Array]:
        u, pull_back = self.predictor.forward(x, rows)
        targets = self._row_arrays.like(x)
        y = take(targets["y"], rows)
        weights = take(targets["weights"], rows) / u.shape[-1]
        by_chain = {} if parameters is None else {"parameters": tuple(converted_like(parameters, x).T[:, :, None])}
        values = x[:0, 0]  # empty, unless asked for
        if with_value:
            values = (weights * self.loss(u, y, **by_chain)).sum(1, dtype=namespace(x).float64)
        return values, pull_back(weights * self.loss.derivative(u, y, **by_chain))


def checked_loss(loss: Loss | None) -> Loss:
    """`loss`, which is by default the squared one."""
    if loss is None:
        return Squared()
    if not isinstance(loss, Loss):
        raise InputError(f"loss must be a Loss instance, such as rl.losses.Squared(), not {loss!r}")
    return loss


def require_latents(loss: Loss, latents: int) -> None:
    """Refuse a loss of more latent functions than the model predicts."""
    if loss.latents != latents:
        raise InputError(f"a loss of {loss.latents} latent functions needs a LinearModel")


def checked_targets(y: ArrayLike, n_rows: int | None, loss: Loss) -> np.ndarray:
    """`y` as floats, if `loss` is for such targets."""
    targets = finite_array("y", y, (n_rows,))
    loss.check_targets(targets)
    return targets


def has_bounded_curvature(loss: Loss) -> bool:
    """Whether sup |ℓ″| is known and finite."""
    return math.isfinite(loss.bounds[1])


def _checked_rows(rows: Array, chains: int, n_rows: int) -> np.ndarray:
    """A kernel does not check its indices."""
    rows = np.require(np.broadcast_to(rows, (chains, np.shape(rows)[-1])), np.int32, ["C", "W"])
    if not rows.size or rows.min() < 0 or rows.max() >= n_rows:
        raise InputError(f"rows must lie from 0 to {n_rows - 1}")
    return rows


def _checked_parameters(parameters: Array, chains: int, loss: Loss) -> Array:
    shape = (chains, len(loss.parameters))
    if tuple(parameters.shape) != shape:
        raise InputError(f"parameters has shape {tuple(parameters.shape)}, where {shape} is needed")
    return np.require(parameters, float, ["C", "W"]) if namespace(parameters) is np else parameters

"""What is sampled: βF in prior-whitened coordinates v = x / prior_sd, where it is ½‖v‖² + βL."""

from typing import NamedTuple

import numpy as np

from rkhs_langevin.backends.arrays import Array, namespace
from rkhs_langevin.backends.base import Backend
from rkhs_langevin.backends.cpu.backend import NumpyBackend
from rkhs_langevin.backends.primitives import where
from rkhs_langevin.inference.hmc.metric import Metric
from rkhs_langevin.models.base import Operator
from rkhs_langevin.models.problem import Problem

BLOCK_POINTS = 128  # that a search hands a model at once; a user's function may hold points × rows numbers


def in_blocks(v: np.ndarray) -> list[np.ndarray]:
    """The rows of `v`, a few at a time."""
    return np.split(v, range(BLOCK_POINTS, len(v), BLOCK_POINTS))


class Hyperparameters(NamedTuple):
    """What the target depends on besides v, on the device. Each may differ by chain."""

    prior_sd: Array  # (modes,) or (chains, modes)
    gradient_scale: Array  # β·prior_sd, which turns ∇L into the gradient of βL in v
    model_arguments: tuple[Array, ...] = ()  # none; or a row model's `parameters`, (chains, the loss's fields)


class Target:
    """βL and its derivatives in v."""

    draws_batches = False

    def __init__(self, problem: Problem, beta: float, backend: Backend) -> None:
        self.problem = problem
        self.model = problem.model
        self.beta = beta
        self.backend = backend
        self.traceable = self.model.built_in  # whether the backend may compile, record and queue its gradients
        self.prior_sd = 1 / np.sqrt(beta * problem.precision)
        self.hyperparameters = self.place(self.prior_sd)  # the problem's own
        self._beta = backend.scalar(beta, exact=True)
        self.model.prepare(self.hyperparameters.prior_sd)

    def place(self, prior_sd: np.ndarray, loss_parameters: np.ndarray | None = None) -> Hyperparameters:
        """These hyperparameters on the device."""
        put = self.backend.put
        arguments = () if loss_parameters is None else (put(loss_parameters, exact=True),)
        return Hyperparameters(put(prior_sd), put(self.beta * prior_sd), arguments)

    def evaluate(self, v: Array, given: Hyperparameters, tick: Array | None = None) -> tuple[Array, Array]:
        """βL and its gradient. `tick` numbers the gradients of a run, for a target that draws batches."""
        batch = (None, *given.model_arguments) if given.model_arguments else ()
        values, gradient = self.model.value_and_grad(v * given.prior_sd, *batch)
        return self._beta * values, self._force(gradient, given)

    def gradient(self, v: Array, given: Hyperparameters, tick: Array | None = None) -> Array:
        """The gradient alone."""
        return self.batch_gradient(v, given, None)

    def batch_gradient(self, v: Array, given: Hyperparameters, rows: Array | None) -> Array:
        """The gradient as each chain's `rows` estimate it."""
        return self._force(self.model.grad(v * given.prior_sd, rows, *given.model_arguments), given)

    def _force(self, gradient: Array, given: Hyperparameters) -> Array:
        """Outside its support a user's gradient may be anything. A trajectory coasts there, and may come back."""
        scaled = gradient * given.gradient_scale
        return scaled if self.traceable else where(namespace(scaled).isfinite(scaled), scaled, 0.0)

    def unwrapped(self, v: np.ndarray, loss: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """x and βL at chains' states, on the host. A subclass may move its chains in coordinates of its own."""
        return v * self.prior_sd, loss

    def value(self, v: np.ndarray) -> np.ndarray:
        """βF, on the host; ∞ where it is not finite."""
        blocks = [self.model.value(self.backend.put(block * self.prior_sd)) for block in in_blocks(v)]
        energy = self.beta * np.concatenate(self.backend.get(*blocks)) + np.vecdot(v, v) / 2
        return np.where(np.isfinite(energy), energy, np.inf)

    def energy(self, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """βF and its gradient, on the host."""
        loss, gradient = self.backend.get(*self.evaluate(self.backend.put(v), self.hyperparameters))
        return loss + np.vecdot(v, v) / 2, gradient + v

    def hessian(self, v: np.ndarray, metric: Metric | None = None) -> Operator:
        """The Hessian of βL, averaged over the rows of `v`. It maps host arrays, by products on the device.

        An earlier `metric` tells how short a finite difference must be.
        """
        backend = self.backend if self.traceable else NumpyBackend(self.backend.dtype)  # a user's may need NumPy
        scales = self.prior_sd if metric is None else self.prior_sd / np.sqrt(metric.diagonal())
        curvature = self.model.curvature(backend.put(v * self.prior_sd), backend.put(scales, exact=True))

        def multiply(directions: np.ndarray) -> np.ndarray:
            (images,) = backend.get(curvature(backend.put(directions * self.prior_sd, exact=True)))
            return images * (self.beta * self.prior_sd)

        return multiply

"""βF in prior-whitened coordinates, where it is ½‖v‖² + βL."""

import numpy as np

from rkhs_langevin.backends.base import Backend, NumpyBackend
from rkhs_langevin.backends.primitives import Array
from rkhs_langevin.dynamics.descent import Descent, descend
from rkhs_langevin.dynamics.reference import Reference, fit_reference
from rkhs_langevin.errors import InputError
from rkhs_langevin.models.base import Operator
from rkhs_langevin.models.problem import Problem


class Target:
    draws_batches = False

    def __init__(self, problem: Problem, beta: float, backend: Backend) -> None:
        self.model = problem.model
        self.beta = beta
        self.backend = backend
        self.widths = 1 / np.sqrt(beta * problem.precision)
        self._widths = backend.put(self.widths)
        self._pull_scale = backend.put(beta * self.widths)
        self._beta = backend.scalar(beta, exact=True)
        self.model.prepare(self._widths)

    def evaluate(self, v: Array, tick: Array = None) -> tuple[Array, Array]:
        """βL and its gradient in v. `tick` numbers the gradients of a run, for targets that estimate them."""
        values, gradient = self.model.value_and_grad(v * self._widths)
        return self._beta * values, gradient * self._pull_scale

    def pull(self, v: Array, tick: Array = None) -> Array:
        """The gradient alone."""
        return self.batch_pull(v, None)

    def batch_pull(self, v: Array, rows: Array | None) -> Array:
        return self.model.grad(v * self._widths, rows) * self._pull_scale

    def energy(self, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """βF and its gradient in v, on the host."""
        loss, pull = self.backend.get(*self.evaluate(self.backend.put(v)))
        return loss + np.vecdot(v, v) / 2, pull + v

    def hessian(self, v: np.ndarray) -> Operator:
        """The Hessian of βL in v, averaged over the rows of `v`. It maps host arrays, by products on the device."""
        backend = self.backend if self.model.traceable else NumpyBackend(self.backend.dtype)  # a user's may need NumPy
        curvature = self.model.curvature(backend.put(v * self.widths), backend.put(self.widths, exact=True))

        def multiply(directions: np.ndarray) -> np.ndarray:
            (images,) = backend.get(curvature(backend.put(directions * self.widths, exact=True)))
            return images * (self.beta * self.widths)

        return multiply

    def descend(self, v: np.ndarray, reference: Reference, tolerance: float, iterations: int) -> Descent:
        return descend(self.energy, v, lambda gradient: reference.power(gradient, -1), tolerance, iterations)

    def laplace(
        self,
        start: np.ndarray,
        rng: np.random.Generator,
        tolerance: float = 0.05,
        rounds: int = 12,
        checked: bool = True,
    ) -> tuple[np.ndarray, Reference]:
        """A mode near `start` (1, modes), and the curvature on the way to it."""
        if not all(np.isfinite(part).all() for part in self.energy(start)):
            raise InputError("the objective or its gradient is not finite at the start: pass another init")
        reference = Reference.prior(start.shape[1])
        for _ in range(rounds):
            reference = fit_reference(self.hessian(start), reference, rng)
            if checked and reference.curvatures.max(initial=0) * np.finfo(self.backend.dtype).eps > 0.1:
                raise InputError(
                    f"the data's curvature is {reference.curvatures.max():.0e} times the prior's, beyond what "
                    f"{self.backend.dtype} resolves: rescale the features, or raise lam"
                )
            start, _, converged = self.descend(start, reference, tolerance, 30)
            if converged.all():
                break
        return start, reference

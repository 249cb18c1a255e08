"""The `preconditioned` scheme: Hamiltonian steps with minibatch gradients, and no accept test.

The batch estimates only what a quadratic expansion at the mode leaves out. That shrinks as rows are
added, so a fixed batch serves any n.
"""

from typing import Any

import numpy as np

from rkhs_langevin.backends.base import Backend
from rkhs_langevin.backends.noise import BatchSource
from rkhs_langevin.backends.primitives import Array
from rkhs_langevin.dynamics.ensemble import Ensemble
from rkhs_langevin.dynamics.reference import from_matrix
from rkhs_langevin.dynamics.target import Target
from rkhs_langevin.dynamics.warmup import Stage, Warmup
from rkhs_langevin.dynamics.watcher import Snapshot
from rkhs_langevin.models.problem import Problem

MAX_MODES = 4096  # the expansion's Hessian is dense
DEFAULT_ANGLE = np.pi / 6
CHECKED_DRAWS = 96


class EstimatedTarget(Target):
    """A target whose gradient comes from a batch, and whose value is not known. It needs `expand_at` first."""

    draws_batches = True

    def __init__(self, problem: Problem, beta: float, backend: Backend, batches: BatchSource) -> None:
        super().__init__(problem, beta, backend)
        self.batches = batches
        self.h = float(np.finfo(backend.dtype).eps ** 0.25)  # the step of a finite difference

    def expand_at(self, mode: np.ndarray, gradient: np.ndarray, hessian: np.ndarray) -> None:
        self.mode = self.backend.put(mode)
        self.mode_gradient = self.backend.put(gradient)
        self.mode_hessian = self.backend.matrix(hessian)

    def evaluate(self, v: Array, tick: Array = None) -> tuple[Array, Array]:
        return 0 * v[:, 0], self.pull(v, tick)

    def pull(self, v: Array, tick: Array = None) -> Array:
        rows = self.batches.at(tick)[0]
        shift = v - self.mode
        here, at_mode, nearby = (self.batch_pull(self.mode + t * shift, rows) for t in (1, 0, self.h))
        return self.mode_gradient + shift @ self.mode_hessian + here - at_mode - (nearby - at_mode) / self.h


class MinibatchEnsemble(Ensemble):
    target: EstimatedTarget

    def __init__(
        self, problem: Problem, beta: float, backend: Backend, seed: int, chains: range, batch_size: int, angle: float
    ) -> None:
        batches = backend.batches(seed, chains, batch_size, problem.model.n_rows)
        super().__init__(EstimatedTarget(problem, beta, backend, batches), seed, chains, adjusted=False)
        self.exact = Target(problem, beta, backend)
        self.tuning.angle[:] = angle

    def expand_at(self, mode: np.ndarray, gradient: np.ndarray, hessian: np.ndarray) -> None:
        self.expansion = {"mode": mode, "mode_gradient": gradient, "mode_hessian": hessian}
        self.target.expand_at(mode, gradient, hessian)

    def snapshot(self) -> Snapshot:
        return {**super().snapshot(), **self.expansion}

    def restore(self, saved: Snapshot) -> None:
        self.expand_at(saved["mode"], saved["mode_gradient"], saved["mode_hessian"])
        super().restore(saved)

    def bias(self, x: np.ndarray) -> dict[str, float]:
        """What remains, from full gradients at a few draws: under π, E[∇βF] = 0 and E[(v − v̄)·∇βF] = 1 by mode."""
        v = x.reshape(-1, x.shape[-1]) / self.exact.widths
        z = self.reference.power(v - v.mean(0), 0.5)
        chosen = np.linspace(0, len(v) - 1, min(CHECKED_DRAWS, len(v))).astype(int)
        remainder = self.reference.power(self.exact.energy(v[chosen])[1], -0.5) - z[chosen]
        spread, crossed = (z * z).mean(1).reshape(len(x), -1).mean(1), (z[chosen] * remainder).mean(1)
        return {
            "mean_bias": float(np.abs(remainder.mean(0)).max()),
            "variance_bias": float(spread.mean() + crossed.mean() - 1),
            "variance_bias_error": float(np.sqrt(spread.var() / len(spread) + crossed.var() / len(crossed))),
        }


class ExpansionWarmup(Warmup):
    ensemble: Any

    def stages(self) -> list[Stage]:
        return [self.begin]

    def begin(self) -> None:
        ensemble, exact, rng = self.ensemble, self.ensemble.exact, self.ensemble.rng()
        mode, _ = exact.laplace(self.start[:1] / exact.widths, rng)
        hessian = exact.hessian(mode)(np.eye(mode.shape[1]))
        ensemble.expand_at(mode, exact.energy(mode)[1] - mode, hessian)
        ensemble.use(from_matrix(hessian))
        ensemble.place(mode + ensemble.reference.power(rng.standard_normal(self.start.shape), -0.5))
        self._run(2 * self.window, gain=0)

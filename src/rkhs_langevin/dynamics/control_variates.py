"""The `preconditioned` scheme: Hamiltonian steps with minibatch gradients, and no accept test.

The batch estimates only what a quadratic expansion at the mode leaves out. That shrinks as rows are
added, so a fixed batch serves any n.
"""

from typing import Any

import numpy as np

from rkhs_langevin.backends.noise import Batches
from rkhs_langevin.backends.primitives import Array
from rkhs_langevin.dynamics.ensemble import MAX_STEPS, Ensemble
from rkhs_langevin.dynamics.reference import from_matrix
from rkhs_langevin.dynamics.target import Target
from rkhs_langevin.dynamics.warmup import Stage, Warmup
from rkhs_langevin.dynamics.watcher import Snapshot

MAX_MODES = 4096  # the expansion's Hessian is dense
DEFAULT_ANGLE = np.pi / 6
CHECKED_DRAWS = 96


class MinibatchEnsemble(Ensemble):
    def __init__(self, target: Target, seed: int, chains: range, batch_size: int, angle: float) -> None:
        self.exact, self.batches = target, Batches(seed, chains, batch_size, target.model.n_rows)
        self.estimate = _EstimatedTarget(self)
        super().__init__(self.estimate, seed, chains, adjusted=False)
        self.tuning.angle[:] = angle

    def expand_at(self, mode: np.ndarray, gradient: np.ndarray, hessian: np.ndarray) -> None:
        self.expansion = {"mode": mode, "mode_gradient": gradient, "mode_hessian": hessian}
        self.mode, self.at_mode = self.backend.put(mode), self.backend.put(gradient)
        self.times_hessian = self.backend.multiplier(hessian)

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


class _EstimatedTarget(Target):
    def __init__(self, ensemble: MinibatchEnsemble) -> None:
        vars(self).update(vars(ensemble.exact), replayable=False)
        self.ensemble, self.h = ensemble, float(np.finfo(self.backend.dtype).eps ** 0.25)
        self.counter = (0, 0)

    def pull(self, v: Array, rows: Array | None = None) -> Array:
        ensemble = self.ensemble
        transition = ensemble.tuning.transitions
        self.counter = transition, self.counter[1] + 1 if self.counter[0] == transition else 0
        rows = self.backend.put(ensemble.batches.at(transition * MAX_STEPS + self.counter[1])[0])
        shift = v - ensemble.mode
        here, at_mode, nearby = (ensemble.exact.pull(ensemble.mode + t * shift, rows) for t in (1, 0, self.h))
        return ensemble.at_mode + ensemble.times_hessian(shift) + here - at_mode - (nearby - at_mode) / self.h

    def evaluate(self, v: Array) -> tuple[Array, Array]:
        return 0 * v[:, 0], self.pull(v)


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

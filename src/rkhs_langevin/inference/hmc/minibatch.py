"""`scheme="preconditioned"`: Hamiltonian steps with minibatch gradients, and no accept test.

The batch estimates only what a quadratic expansion at the minimum leaves out. That shrinks as rows are added, so a
fixed batch serves any n.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from typing_extensions import override

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.backends.base import Backend
from rkhs_langevin.backends.noise import BatchSource
from rkhs_langevin.errors import DivergenceError, InputError
from rkhs_langevin.inference.callback import Callback, Snapshot
from rkhs_langevin.inference.convergence import Verdict
from rkhs_langevin.inference.hmc.bias import Bias, estimate_bias
from rkhs_langevin.inference.hmc.ensemble import Ensemble
from rkhs_langevin.inference.hmc.laplace import laplace
from rkhs_langevin.inference.hmc.metric import Metric
from rkhs_langevin.inference.hmc.proposals import Trajectories
from rkhs_langevin.inference.hmc.run import Run
from rkhs_langevin.inference.hmc.sampler import HamiltonianSampler
from rkhs_langevin.inference.hmc.target import Hyperparameters, Target
from rkhs_langevin.inference.hmc.tuning import QUARTER_TURN, Tuning
from rkhs_langevin.inference.hmc.warmups.base import Setup, Stage, Warmup
from rkhs_langevin.inference.request import Outcome, Request
from rkhs_langevin.models.problem import Problem

MAX_EXPANDED_MODES = 4096  # the expansion's Hessian is dense
DEFAULT_ANGLE = np.pi / 6  # three steps to a quarter turn
GRADIENTS_PER_STEP = 3  # of the batch: here, at the minimum, and beside the minimum


class Expansion(NamedTuple):
    """The quadratic expansion of βL at the minimum."""

    minimum: Array
    minimum_gradient: Array
    minimum_hessian: Array


class EstimatedTarget(Target):
    """A target whose gradient comes from a batch, and whose value is not known."""

    draws_batches = True
    expansion: Expansion  # from `expand` on

    def __init__(self, problem: Problem, beta: float, backend: Backend, batches: BatchSource) -> None:
        super().__init__(problem, beta, backend)
        self.batches = batches
        self.h = float(np.finfo(backend.dtype).eps ** 0.25)  # the step of a finite difference

    def expand(self, expansion: Expansion) -> None:
        """Take this expansion, from the host, as the control variate."""
        self.expansion = Expansion(
            self.backend.put(expansion.minimum),
            self.backend.put(expansion.minimum_gradient),
            self.backend.matrix(expansion.minimum_hessian),
        )

    @override
    def evaluate(self, v: Array, given: Hyperparameters, tick: Array | None = None) -> tuple[Array, Array]:
        return 0 * v[:, 0], self.gradient(v, given, tick)

    @override
    def gradient(self, v: Array, given: Hyperparameters, tick: Array | None = None) -> Array:
        """The expansion's gradient, plus the batch's, less the batch's own expansion."""
        assert tick is not None
        rows = self.batches.at(tick)[0]
        minimum, minimum_gradient, minimum_hessian = self.expansion
        shift = v - minimum
        here = self.batch_gradient(minimum + shift, given, rows)
        at_minimum = self.batch_gradient(minimum + 0 * shift, given, rows)
        nearby = self.batch_gradient(minimum + self.h * shift, given, rows)
        return minimum_gradient + shift @ minimum_hessian + here - at_minimum - (nearby - at_minimum) / self.h


class ExpansionWarmup(Warmup):
    """Finds the expansion with full gradients, and starts the chains from its Gaussian. It adapts nothing."""

    expansion: Expansion  # from `begin` on

    def __init__(self, setup: Setup, angle: float) -> None:
        super().__init__(setup, Tuning.untuned(setup.start.shape[1], angle))
        assert isinstance(self.ensemble.target, EstimatedTarget)
        self.target = self.ensemble.target
        self.exact = setup.target

    @override
    def stages(self) -> list[Stage]:
        return [self.begin]

    def begin(self) -> None:
        """Expand, scatter the chains, and let them settle."""
        rng = self.ensemble.next_generator()
        minimum, metric = laplace(self.exact, self.setup.start[:1], rng)
        hessian = self.exact.hessian(minimum, metric)(np.eye(minimum.shape[1]))
        _, energy_gradient = self.exact.energy(minimum)
        self.expansion = Expansion(minimum, energy_gradient - minimum, hessian)
        self.target.expand(self.expansion)
        metric = Metric.of_hessian(hessian)
        self.tuning = replace(self.tuning, metric=metric)
        self.ensemble.place(minimum + metric.power(rng.standard_normal(self.setup.start.shape), -0.5))
        for _ in range(2 * self.window):
            self.ensemble.move(self.tuning)

    @override
    def snapshot(self) -> Snapshot:
        return {**super().snapshot(), **self.expansion._asdict()}

    @override
    def restore(self, saved: Snapshot) -> None:
        super().restore(saved)
        self.expansion = Expansion._make(saved[name] for name in Expansion._fields)
        self.target.expand(self.expansion)


class MinibatchRun(Run):
    """A run that has no accept test to keep its chains from blowing up."""

    def bias(self) -> Bias:
        """Of the draws so far, unless the chains have diverged."""
        bias = estimate_bias(self.warmup.setup.target, self.warmup.tuning.metric, self.draws["x"])
        if self.ensemble.tally.not_finite or bias.diverged:
            raise DivergenceError(
                "the minibatch chains diverged: raise batch_size, lower step_size, or use scheme='hmc'"
            )
        return bias

    @override
    def _is_beyond_mending(self, verdict: Verdict) -> bool:
        return self.bias().large


class MinibatchSampler(HamiltonianSampler):
    """The sampler of this scheme. It ends by estimating its own bias."""

    def __init__(self, request: Request) -> None:
        if not request.batch_size or request.svrg_period:
            raise InputError("scheme='preconditioned' needs a batch_size and no svrg_period")
        if request.problem.n_modes > MAX_EXPANDED_MODES:
            raise InputError(f"scheme='preconditioned' takes up to {MAX_EXPANDED_MODES} modes")
        self.batch_size = request.batch_size
        self.angle = request.step_size or DEFAULT_ANGLE
        if self.angle > QUARTER_TURN:
            raise InputError("the step_size of 'preconditioned' is an angle, of at most π/2")
        super().__init__(request)

    @override
    def run(self, start: np.ndarray, callback: Callback) -> Outcome:
        request = self.request
        problem = request.problem
        batches = request.backend.batches(request.seed, request.chains, self.batch_size, problem.model.n_rows)
        estimated = EstimatedTarget(problem, request.beta, request.backend, batches)
        exact = Target(problem, request.beta, request.backend)
        ensemble = Ensemble(estimated, Trajectories(), request.seed, request.chains, tolerated_error=math.inf)
        setup = Setup(exact, ensemble, start / exact.prior_sd, self.window, temper=False, searches=False)
        warmup = ExpansionWarmup(setup, self.angle)
        run = MinibatchRun(request, warmup, lambda _: warmup, callback)
        verdict = run.finish()
        bias = run.bias()
        outcome = self.outcome(run, verdict, rows_per_step=GRADIENTS_PER_STEP * self.batch_size)
        outcome.attrs |= bias._asdict()
        if bias.large:
            outcome.warnings.append(
                f"the minibatch draws are biased: means by up to {bias.mean_bias:.2f} sd, variances by "
                f"{bias.variance_bias:+.0%}. Raise batch_size, or use scheme='hmc'."
            )
        return outcome

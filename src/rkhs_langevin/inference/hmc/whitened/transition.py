"""The compiled twin of `Transition`, for a whitened target on NumPy. It hands `backends.cpu.trajectories` its data."""

import numpy as np
from typing_extensions import override

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.backends.cpu.noise import Normals
from rkhs_langevin.backends.cpu.products import PackedMatrix, aligned_zeros
from rkhs_langevin.backends.cpu.trajectories import SINGLE, compile_transit
from rkhs_langevin.backends.noise import NormalSource
from rkhs_langevin.backends.threads import in_shares
from rkhs_langevin.inference.hmc.metric import DeviceMetric
from rkhs_langevin.inference.hmc.target import Hyperparameters, Target
from rkhs_langevin.inference.hmc.transition import Controls, State, Statistics, Transition
from rkhs_langevin.inference.hmc.whitened.target import WhitenedTarget
from rkhs_langevin.models.linear import LinearModel

TRIAL_POINTS = 8  # at which the two precisions are compared; their errors then span about three sd
SAFETY = 5  # times that span: a closer test is decided again, in the run's precision
SUM_ROUNDING = 1e-6  # of the sums of squares in float32, for each mode
MOST_MARGIN = 0.05  # past which float32 is too coarse for the model, and too many tests would be repeated


def quickest_transition(target: Target, normals: NormalSource, chains: int) -> Transition:
    """The compiled one, if the target and backend have it and float32 is fine enough; else the array one."""
    if isinstance(target, WhitenedTarget) and isinstance(normals, Normals):
        compiled = CompiledTransition(target, normals, chains)
        if compiled.margin < MOST_MARGIN:
            return compiled
    return Transition(target, normals)


class CompiledTransition(Transition):
    """For so many untempered `chains`, under the identity metric.

    Attributes:
        margin: How close a test must be, for float32 not to be trusted with it.
    """

    def __init__(self, target: WhitenedTarget, normals: Normals, chains: int) -> None:
        super().__init__(target, normals)
        model = target.model
        assert isinstance(model, LinearModel)
        features = model.features @ PackedMatrix(target.root.T, SINGLE)
        offsets = model.offsets + model.features @ target.centre
        single = LinearModel(features, model.y, model.loss, weights=model.weights, offsets=offsets)
        twin = single.compiled_twin()
        assert twin is not None
        self.seed = normals.seed
        self.first_chain = normals.first_chain
        self.gradient = twin.gradient(SINGLE, None, chains)
        self.prior = np.array([target.slope, target.bend], SINGLE)
        self.scratch: dict[int, np.ndarray] = {}
        self.bias = 0.0
        self.margin = 0.0
        if target.backend.dtype != SINGLE:  # or there is no finer precision to turn to
            errors = self._errors_at_typical_points(single)
            self.bias = float(errors.mean())
            self.margin = SAFETY * float(np.ptp(errors) + SUM_ROUNDING * np.sqrt(single.n_modes))

    def _errors_at_typical_points(self, single: LinearModel) -> np.ndarray:
        """Of βL in float32."""
        target = self.target
        z = np.random.default_rng(0).standard_normal((TRIAL_POINTS, len(target.prior_sd)), SINGLE)
        x, _ = target.unwrapped(z, np.zeros(len(z)))
        return target.beta * (single.value(z) - target.model.value(x))

    @override
    def __call__(
        self,
        state: State,
        metric: DeviceMetric,
        hyperparameters: Hyperparameters,
        controls: Array,
        steps: int,
        counter: int,
    ) -> tuple[State, Statistics]:
        given = Controls(*controls)
        start = State(state.v.astype(SINGLE, copy=False), state.loss, state.gradient.astype(SINGLE, copy=False))
        end = State(np.empty_like(start.v), start.loss.copy(), np.empty_like(start.v))
        velocity = np.empty_like(start.v)
        errors, kinetic, values = np.empty((3, len(start.v)))
        lenient = given.energy_threshold + self.margin
        by_chain = (
            start.v,
            start.gradient,
            end.v,
            end.gradient,
            velocity,
            given.angle,
            lenient,
            end.loss,
            errors,
            kinetic,
            values,
        )
        kernel = self.gradient
        transit = compile_transit()

        def run(share: slice) -> None:
            if share.start not in self.scratch:
                self.scratch[share.start] = aligned_zeros(kernel.layout.scratch_shape, SINGLE)
            no_rows = np.empty((share.stop - share.start, 0), np.int32)
            model = (
                kernel.function,
                kernel.loss,
                kernel.data,
                self.scratch[share.start],
                no_rows,
                self.prior,
                self.target.beta,
                self.bias,
            )
            numbers = (steps, self.seed, self.first_chain + share.start, counter)
            transit(*model, *(array[share] for array in by_chain), *numbers)

        in_shares(run, len(start.v), kernel.layout.work * len(start.v) * steps)
        close = np.flatnonzero(np.abs(errors - given.energy_threshold) < self.margin)
        if len(close):
            self._decide_again(start, end, close, given.energy_threshold[close] - errors[close])
        return end, Statistics(np.where(np.isfinite(errors), errors, np.nan), kinetic)

    def _decide_again(self, start: State, end: State, chains: np.ndarray, slack: np.ndarray) -> None:
        """These `chains` have been moved to `end`. Put back those that fail the test on their true losses."""
        both = np.concatenate([start.v[chains], end.v[chains]])
        before, after = np.split(self.target.evaluate(both, self.target.hyperparameters)[0], 2)
        correction = (after - before) - (end.loss[chains] - start.loss[chains])
        failed = chains[~(correction < slack)]
        for moved, original in zip(end, start, strict=True):
            moved[failed] = original[failed]

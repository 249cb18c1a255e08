"""The fixed-step loop for built-in models and schemes on NumPy: it hands `backends.cpu.steps` its formulas."""

import numpy as np

from rkhs_langevin.backends.chain_state import ChainState
from rkhs_langevin.backends.cpu.gradient import CompiledModel
from rkhs_langevin.backends.cpu.products import GROUP_CHAINS, aligned_copy, aligned_zeros
from rkhs_langevin.backends.cpu.steps import StepFormulas, StepNumbers, Workspace, compile_steps
from rkhs_langevin.backends.threads import in_shares
from rkhs_langevin.inference.langevin.gradients import variance_reduced
from rkhs_langevin.inference.langevin.schemes import Scheme, unchanged
from rkhs_langevin.inference.langevin.settings import LangevinSettings

# A step's work beside its gradient, in multiply-adds that take as long.
WORK_PER_NORMAL = 100
WORK_PER_STEP = 4000
FIRST_BURST_WORK = 2e9  # a fraction of a second
CACHED_COEFFICIENTS = 8192  # of a group of chains, whose buffers then stay in the second-level cache


class CompiledLoop:
    """Each thread advances its own share of the chains through a whole burst."""

    def __init__(
        self, model: CompiledModel, scheme: Scheme, settings: LangevinSettings, precision: np.ndarray, limit: float
    ) -> None:
        dtype = precision.dtype
        chains = len(settings.chains)
        self.settings = settings
        self.precision = aligned_copy(precision)
        self.gradient = model.gradient(dtype, settings.gradient.batch_size, chains)
        self.full_gradient = model.gradient(dtype, None, chains) if settings.gradient.svrg_period else self.gradient
        formulas = StepFormulas(
            update=scheme.update,
            probe=scheme.probe,
            report=scheme.report,
            variance_reduced=variance_reduced,
            probes=scheme.probe is not unchanged,
            reports=scheme.report is not unchanged,
        )
        self.steps = compile_steps(formulas, dtype)
        self.numbers = StepNumbers(
            eta=settings.step_size,
            sigma=settings.sigma,
            limit=limit,
            seed=settings.seed,
            first_chain=settings.chains.start,
            warmup=settings.warmup,
            thin=settings.thin,
            period=settings.gradient.svrg_period or 0,
            substeps=settings.substeps,
        )
        self.work = self.gradient.layout.work + WORK_PER_NORMAL * len(precision) * settings.substeps + WORK_PER_STEP
        self.first_burst = max(1, int(FIRST_BURST_WORK / (self.work * chains)))
        self.spaces: dict[tuple[int, int], Workspace] = {}

    def burst_end(self, step: int, burst: int) -> int:
        """Where a burst of `burst` steps from `step` ends."""
        return step + burst

    def advance(self, state: ChainState, draws: np.ndarray, start: int, stop: int) -> None:
        """Take `state` from step `start` to `stop`, in place, and fill in the `draws` on the way."""

        def run(share: slice) -> None:
            # A private copy, or threads would contend for the cache lines where their chains meet.
            part = ChainState._make(aligned_copy(array[share]) for array in state)
            self.steps(
                self.gradient.function,
                self.gradient.data,
                self.full_gradient.function,
                self.full_gradient.data,
                self.gradient.loss,
                self.precision,
                part,
                draws[share],
                self._workspace_of(share),
                self.numbers._replace(first_chain=self.numbers.first_chain + share.start),
                start,
                stop,
            )
            for array, advanced in zip(state, part, strict=True):
                array[share] = advanced

        in_shares(run, len(state.x), self.work * len(state.x) * (stop - start))

    def _workspace_of(self, share: slice) -> Workspace:
        key = (share.start, share.stop)
        if key not in self.spaces:
            self.spaces[key] = self._new_workspace(share.stop - share.start)
        return self.spaces[key]

    def _new_workspace(self, chains: int) -> Workspace:
        """Chains advance in groups: large where they share a pass over the features, else small, to stay in cache."""
        dtype = self.precision.dtype
        modes = len(self.precision)
        batch_size = self.settings.gradient.batch_size or 0
        largest = GROUP_CHAINS if self.full_gradient.layout.shares_pass else max(1, CACHED_COEFFICIENTS // modes)
        group = min(chains, largest)
        return Workspace(
            noise=aligned_zeros((group, modes), dtype),
            point=aligned_zeros((group, modes), dtype),
            gradient=aligned_zeros((group, modes), dtype),
            anchor_gradient=aligned_zeros((group, modes), dtype),
            rows=np.zeros((group, batch_size), np.int32),
            scratch=aligned_zeros(self.gradient.layout.scratch_shape, dtype),
            full_scratch=aligned_zeros(self.full_gradient.layout.scratch_shape, dtype),
            no_rows=np.zeros((group, 0), np.int32),
            no_values=np.zeros(0),
            uniforms=np.zeros(batch_size),
            taken=np.zeros(len(self.gradient.data.y) if batch_size else 0, bool),
        )

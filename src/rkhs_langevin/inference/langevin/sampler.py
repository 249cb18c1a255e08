"""`sample` under a fixed-step scheme: choose the step, run the chains, and say what went wrong if they diverge."""

from dataclasses import replace

import numpy as np
import xarray as xr
from typing_extensions import override

from rkhs_langevin.errors import DivergenceError
from rkhs_langevin.inference.callback import Callback
from rkhs_langevin.inference.convergence import Diagnostics, Verdict
from rkhs_langevin.inference.diagnostics import worst_diagnostics
from rkhs_langevin.inference.langevin.chains import FixedStepRun, run_fixed_step, trace_steps
from rkhs_langevin.inference.langevin.gradients import GradientEstimator
from rkhs_langevin.inference.langevin.schemes import SCHEMES
from rkhs_langevin.inference.langevin.settings import LangevinSettings
from rkhs_langevin.inference.langevin.step_size import stable_step
from rkhs_langevin.inference.request import Outcome, Request, Sampler
from rkhs_langevin.limits import MAX_STEPS
from rkhs_langevin.validation import whole

DEFAULT_DRAWS = 1000
DEFAULT_WARMUP_STEPS = 1000
CHECKED_MODES = 3  # of each kind
# A longer run is thinned for its check, which can only understate its ESS.
MOST_CHECKED_DRAWS = 20_000
FEWEST_CHECKED_OF_CHAIN = 500


class LangevinSampler(Sampler):
    """GLD, SGLD or SVRG-LD, under a built-in scheme or the user's."""

    unit = "step"

    def __init__(self, request: Request) -> None:
        scheme = request.scheme
        if isinstance(scheme, str):
            if SCHEMES[scheme].implicit:
                request.problem.require_prior(f"scheme={scheme!r}")
            scheme = SCHEMES[scheme]
        self.request = request
        self.settings = LangevinSettings(
            scheme=scheme,
            gradient=GradientEstimator(request.batch_size, request.svrg_period),
            beta=request.beta,
            step_size=request.step_size or 0.0,  # `run` replaces 0 by a stable step
            seed=request.seed,
            chains=request.chains,
            warmup=DEFAULT_WARMUP_STEPS if request.warmup is None else request.warmup,
            draws=request.draws or DEFAULT_DRAWS,
            thin=request.thin,
        )
        self.expected_steps = self.settings.steps
        self.goal = self.settings.steps
        self.stored_points = self.settings.draws + (len(trace_steps(MAX_STEPS)) if request.trace else 0)

    @override
    def run(self, start: np.ndarray, callback: Callback) -> Outcome:
        request = self.request
        whole("warmup + draws × thin", self.settings.steps, 1, MAX_STEPS)
        settings = replace(self.settings, scheme=callback.watching(self.settings.scheme))
        if not request.step_size:
            settings = replace(settings, step_size=stable_step(request.problem, settings, start))
        try:
            run = run_fixed_step(
                request.problem, settings, request.backend, start, trace=request.trace, callback=callback
            )
        except DivergenceError as error:
            raise DivergenceError(f"{error}; {self._advice(settings, start)}", error.step, error.chain) from None
        return self._outcome(settings, run)

    def _advice(self, settings: LangevinSettings, start: np.ndarray) -> str:
        if self.request.step_size:
            stable = stable_step(self.request.problem, settings, start)
            if stable < settings.step_size:
                return f"a stable step_size is {stable:.3g}"
        return f"try {settings.step_size / 10:.3g}"

    def _outcome(self, settings: LangevinSettings, run: FixedStepRun) -> Outcome:
        n_rows = self.request.problem.model.n_rows
        by_mode = ("chain", "mode")
        groups = {"running": xr.Dataset({"mean": (by_mode, run.mean), "variance": (by_mode, run.variance)})}
        if self.request.trace:
            used = np.array([settings.gradient.evaluations(step, n_rows) for step in run.trace_steps])
            coords = {"step": run.trace_steps, "gradients": ("step", used)}
            groups["trace"] = xr.Dataset({"x": (("chain", "step", "mode"), run.trace)}, coords)
        attrs = {
            "step_size": settings.step_size,
            "warmup": settings.warmup,
            "draws": settings.draws,
            "steps": settings.steps,
            "gradients": settings.gradient.evaluations(settings.steps, n_rows),
        }
        return Outcome(run.draws, attrs, Verdict(_diagnosed(run), self.request.thresholds), groups=groups)


def _diagnosed(run: FixedStepRun) -> Diagnostics:
    """Of the first modes, and those on which the chains disagree most. Checking all would cost more than the steps."""
    disagreement = run.mean.var(0) / (run.variance.mean(0) + 1e-300)
    modes = np.union1d(np.argsort(disagreement)[-CHECKED_MODES:], np.arange(min(CHECKED_MODES, len(disagreement))))
    chains, draws, _ = run.draws.shape
    stride = max(1, min(chains * draws // MOST_CHECKED_DRAWS, draws // FEWEST_CHECKED_OF_CHAIN))
    return worst_diagnostics(run.draws[:, ::stride][..., modes])
